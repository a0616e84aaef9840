package profile

import (
	"math/bits"
	"slices"

	"github.com/perfx/perfx/internal/timeline"
)

// Context is everything about a sample other than its stack and its weight.
// CPU and Time are zero unless the view asked for them, so that more samples fold together.
type Context struct {
	Event    int32
	Pid, Tid int32
	CPU      int32
	Comm     timeline.CommID
	Time     uint64 // rounded down to the view's quantum
}

// Weight is how much a set of samples counts for.
type Weight struct{ Count, Period uint64 }

// Add adds other to w.
func (w *Weight) Add(other Weight) {
	w.Count += other.Count
	w.Period += other.Period
}

// Minus returns w without a part of it.
func (w Weight) Minus(part Weight) Weight {
	return Weight{w.Count - part.Count, w.Period - part.Period}
}

// Sample is the sum of the recorded samples that have the same context and stack.
type Sample struct {
	Context, Stack int32
	Weight
}

// Builder sums samples for one goroutine. The zero Builder is ready for use.
type Builder struct {
	FrameSet
	Contexts []Context
	Samples  []Sample

	stackFrames  []FrameID
	stackEnds    []int
	stackIDs     index
	hashedStacks []int32     // by number in stackIDs
	loneStacks   []loneStack // by frame
	contextIDs   map[Context]int32
	sampleIDs    index
}

// Stack returns a stack's frames: the sampled address, then the callchain if any, leaf first.
// A callchain normally repeats the sampled address.
func (b *Builder) Stack(id int32) []FrameID {
	start := 0
	if id > 0 {
		start = b.stackEnds[id-1]
	}
	return b.stackFrames[start:b.stackEnds[id]]
}

// Add counts a sample. It copies the stack, whose frames come from this builder, as does the context.
func (b *Builder) Add(context int32, stack []FrameID, weight Weight) {
	if len(stack) > 1 {
		b.Samples[b.internSample(context, b.internStack(stack))].Add(weight)
		return
	}
	lone := b.lone(stack[0])
	if lone.context != context+1 {
		lone.context, lone.sample = context+1, b.internSample(context, b.internStack(stack))
	}
	b.Samples[lone.sample].Add(weight)
}

// loneStack is the stack that has only one frame, with the sample that it was last in. Zero ids are none.
type loneStack struct {
	stack, context int32 // plus one
	sample         int32
}

func (b *Builder) lone(frame FrameID) *loneStack {
	for len(b.loneStacks) <= int(frame) {
		b.loneStacks = append(b.loneStacks, loneStack{})
	}
	return &b.loneStacks[frame]
}

func (b *Builder) internSample(context, stack int32) int32 {
	id, added := b.sampleIDs.intern(uint64(context), uint64(stack))
	if added {
		b.Samples = append(grown(b.Samples, 1), Sample{Context: context, Stack: stack})
	}
	return id
}

// grown makes room for more elements by doubling: append's gentler growth would copy a large table five times over.
func grown[T any](list []T, more int) []T {
	if cap(list)-len(list) >= more {
		return list
	}
	return slices.Grow(list, len(list)+more)
}

// InternContext returns a context's index in Contexts.
func (b *Builder) InternContext(context Context) int32 {
	id, known := b.contextIDs[context]
	if !known {
		if b.contextIDs == nil {
			b.contextIDs = map[Context]int32{}
		}
		id = int32(len(b.Contexts))
		b.Contexts, b.contextIDs[context] = append(b.Contexts, context), id
	}
	return id
}

func (b *Builder) internStack(stack []FrameID) int32 {
	if len(stack) == 1 {
		lone := b.lone(stack[0])
		if lone.stack == 0 {
			lone.stack = b.appendStack(stack) + 1
		}
		return lone.stack - 1
	}
	var hash uint64
	for _, frame := range stack {
		hash = bits.RotateLeft64((hash^uint64(frame))*0x9e3779b97f4a7c15, 29) + 1
	}
	for collisions := uint64(0); ; collisions++ {
		id, added := b.stackIDs.intern(hash, collisions)
		if added {
			b.hashedStacks = append(b.hashedStacks, b.appendStack(stack))
		}
		if id = b.hashedStacks[id]; added || slices.Equal(b.Stack(id), stack) {
			return id
		}
	}
}

func (b *Builder) appendStack(stack []FrameID) int32 {
	b.stackFrames = append(grown(b.stackFrames, len(stack)), stack...)
	b.stackEnds = append(grown(b.stackEnds, 1), len(b.stackFrames))
	return int32(len(b.stackEnds) - 1)
}

// Merge adds the samples of another builder of the same recording, and uses that builder up.
func (b *Builder) Merge(other *Builder) {
	frames := make([]FrameID, len(other.Frames))
	for i, frame := range other.Frames {
		frames[i] = b.Intern(frame.Offset, frame.Object, frame.Version, frame.Mode, frame.Return)
	}
	contexts := make([]int32, len(other.Contexts))
	for i, context := range other.Contexts {
		contexts[i] = b.InternContext(context)
	}
	for i, frame := range other.stackFrames {
		other.stackFrames[i] = frames[frame]
	}
	b.stackFrames = slices.Grow(b.stackFrames, len(other.stackFrames))
	stacks := make([]int32, len(other.stackEnds))
	for i := range stacks {
		stacks[i] = b.internStack(other.Stack(int32(i)))
	}
	for _, sample := range other.Samples {
		b.Samples[b.internSample(contexts[sample.Context], stacks[sample.Stack])].Add(sample.Weight)
	}
	*other = Builder{}
}
