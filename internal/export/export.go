// Package export writes profiles in the formats of other tools. Folded stacks and pprof are written from sums.
// The formats that keep every sample are sinks of a Stream.
//
// The model's ids depend on scheduling, so whatever is written is first sorted by content, or numbered as it comes
// up in time order.
package export

import (
	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// Options says which samples to write, and how much of each.
type Options struct {
	Filter  profile.Filter
	Inlines bool // give inlined functions frames of their own
	Lines   bool

	KeptAny bool // set once a sample has been written
}

// Detail is what must be known about frames. The line of a function is that of its outermost inlined call,
// so lines need those calls even if they are not shown.
func (o *Options) Detail() profile.Detail {
	return profile.Detail{Inlines: o.Inlines || o.Lines, Lines: o.Lines}
}

// innermost is the depth of the first function at a place that gets a frame.
func (o *Options) innermost(place *profile.Place) int {
	if o.Inlines {
		return 0
	}
	return place.Inlined()
}

// functionName is the clean name of the function at a depth. Code with none goes by its object, as [libc.so.6].
func functionName(place *profile.Place, depth int) string {
	name := place.Function(depth)
	if name == "" {
		name = profile.NameByObject(place.ObjectName(false))
	}
	return safetext.Clean(name)
}

// instruction is a frame's offset, moved back from a return address into its call.
func instruction(frame *profile.Frame) uint64 {
	if frame.Return && frame.Offset > 0 {
		return frame.Offset - 1
	}
	return frame.Offset
}

// wholePath returns the frames of a stack that lead to the sampled function, leaf first. A callchain
// normally starts in that function, which then must not count twice.
func wholePath(stack []profile.FrameID, placeOf func(profile.FrameID) *profile.Place) []profile.FrameID {
	if len(stack) == 1 {
		return stack
	}
	if stack[0] != stack[1] {
		if own, first := placeOf(stack[0]), placeOf(stack[1]); own.Symbol.Name == "" || own.Object != first.Object || own.Symbol != first.Symbol {
			return stack
		}
	}
	return stack[1:]
}

// isCPUTime reports whether an event's periods are nanoseconds on a processor.
func isCPUTime(event *perfdata.Event) bool { return event.Attr.IsClock() && !analyze.HasWaits(event) }

// nominalPeriod is the period that an event was asked to have, or zero if the kernel kept adjusting it.
func nominalPeriod(event *perfdata.Event) uint64 {
	switch attr := &event.Attr; {
	case !attr.Has(abi.AttrFreq):
		return attr.SamplePeriod
	case isCPUTime(event):
		return 1e9 / max(attr.SamplePeriod, 1)
	}
	return 0
}
