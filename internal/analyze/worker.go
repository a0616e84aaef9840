package analyze

import (
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/timeline"
	"github.com/perfx/perfx/internal/unwind"
)

// Sample is a decoded sample with its frames. A worker reuses it, and its slices, for the next one.
type Sample struct {
	abi.Sample
	Event *perfdata.Event
	Comm  timeline.CommID
	// Stack is the sampled address and then the callchain, leaf first, as ids among the worker's frames.
	Stack []profile.FrameID
	// Addresses has the run-time address of each frame in Stack.
	Addresses []uint64
}

// Worker turns records into samples on one goroutine, without allocating.
type Worker struct {
	*Session
	samples profile.Builder

	cursor   *timeline.Cursor
	unwinder *unwind.Unwinder
	quality  Quality
	picky    bool // the options leave some samples out

	sample     Sample
	lastRecord Record
	context    *timeline.Context
	time       uint64 // on the timeline
	unwound    []uint64

	prefetched [maxPrefetched]bool // by object
	summer     *summer
	tracing    *tracing // once it has met a tracepoint

	// The last mapping that was found: the next address is most often in it too.
	space     timeline.Space
	mapping   *timeline.Mapping
	versioned bool // its code may be replaced in place

	callers [1 << callerBits]recentCaller
}

func newWorker(s *Session) *Worker {
	return &Worker{picky: len(s.options.CPUs)+len(s.options.Times) > 0 || s.switching != nil, Session: s, cursor: s.Timeline.NewCursor(), unwinder: s.tables.NewUnwinder()}
}

// Frame returns one of the worker's frames.
func (w *Worker) Frame(id profile.FrameID) *profile.Frame { return &w.samples.Frames[id] }

// Describe names one of the worker's frames.
func (w *Worker) Describe(id profile.FrameID, detail profile.Detail) profile.Place {
	return profile.Describe(w.samples.Frames[id], w.Timeline.Objects(), w.Resolver, detail)
}

// Locate returns the frame of an address that the current sample mentions, in the kernel or in its process.
func (w *Worker) Locate(address uint64) profile.FrameID { return w.locate(address, abi.ModeUser) }

// locate is Locate with the mode for an address where nothing is mapped.
func (w *Worker) locate(address uint64, mode abi.CPUMode) profile.FrameID {
	const kernelAlignment = 1 << 20
	switch sampled, kernel := w.sample.Misc.Mode(), w.context.Kernel.Find(address); {
	case sampled.IsGuest():
		mode = sampled
	case w.context.User.Find(address) != nil:
		mode = abi.ModeUser
	case kernel == nil:
	case kernel.Start == 0 && address < max(kernel.Object.RefAddress&^(kernelAlignment-1), 1):
		// Old versions of perf say that the kernel starts at address zero.
		return w.samples.Intern(address, profile.NoObject, 0, mode, false)
	default:
		mode = abi.ModeKernel
	}
	return w.frame(w.spaceOf(mode), address, mode, false)
}

// visit calls use for a sample, or once for each counter that the sample read.
func (w *Worker) visit(c *chunk, entry *perfdata.Entry, use func(*Sample)) {
	if w.decode(c, entry) {
		w.resolve(c, entry, use)
	}
}

// decode makes a record the current sample, all but its frames. It reports whether the sample is wanted.
func (w *Worker) decode(c *chunk, entry *perfdata.Entry) bool {
	s := &w.sample
	s.Event = w.events[entry.Event]
	if !s.Event.Layout.DecodeSample(c.record(entry), &s.Sample) {
		w.quality.malformed++
		return false
	}
	if w.quality.Samples++; w.picky && (!w.wantsSample(s) || !w.switching.keepsEntry(c, entry)) {
		return false
	}
	w.time, w.context = entry.Time, w.cursor.At(s.Pid, s.Tid, entry.Time)
	if s.Comm = w.context.Comm; s.Misc.Mode().IsGuest() {
		s.Comm = timeline.Unnamed // the host's thread is not the command that the guest ran
	}
	return true
}

// resolve is the rest of visit.
func (w *Worker) resolve(c *chunk, entry *perfdata.Entry, use func(*Sample)) {
	s, mode := &w.sample, w.sample.Misc.Mode()
	s.Stack, s.Addresses = s.Stack[:0], s.Addresses[:0]
	if w.push(w.spaceOf(mode), s.IP, mode, false); w.options.Stacks {
		w.pushStack()
	}
	if c.readings != nil {
		if moved, found := c.readings[entry.Offset]; found {
			for _, r := range moved {
				if s.Event, s.Period = r.event, r.delta; w.switching.keeps(entry.Time, int32(r.event.Index)) {
					use(s)
				}
			}
			return
		}
	}
	use(s)
}

// wantsSample is wants that also cuts a wait to the ranges of time.
func (w *Worker) wantsSample(s *Sample) bool {
	if ranges := w.options.Times; len(ranges) > 0 && w.isWait(s) && !clip(s, ranges) {
		return false
	}
	return w.wants(&s.Origin)
}

func (w *Worker) wants(origin *abi.Origin) bool {
	if cpus := w.options.CPUs; len(cpus) > 0 {
		if _, listed := slices.BinarySearch(cpus, int(origin.CPU)); !listed {
			return false
		}
	}
	return inRanges(w.options.Times, origin.Time)
}

func (w *Worker) spaceOf(mode abi.CPUMode) timeline.Space {
	switch mode {
	case abi.ModeUser:
		return w.context.User
	case abi.ModeKernel:
		return w.context.Kernel
	case abi.ModeGuestKernel:
		return w.context.GuestKernel
	}
	return timeline.Space{}
}

func (w *Worker) frame(space timeline.Space, address uint64, mode abi.CPUMode, isReturn bool) profile.FrameID {
	if w.space != space || w.mapping == nil || !w.mapping.Contains(address) {
		w.enter(space, space.Find(address))
	}
	m, version := w.mapping, uint32(0)
	if m == nil {
		return w.samples.Intern(address, profile.NoObject, 0, mode, false)
	}
	if w.expected.OnlyObjects {
		return w.samples.Intern(0, m.Object.ID, 0, mode, false)
	}
	if w.versioned {
		version = w.Resolver.Version(m.Object, address, w.time)
	}
	return w.samples.Intern(m.Offset(address), m.Object.ID, version, mode, isReturn)
}

func (w *Worker) enter(space timeline.Space, m *timeline.Mapping) {
	w.space, w.mapping = space, m
	w.versioned = m != nil && m.Object.Kind == locate.KindJIT && !w.expected.OnlyObjects && w.Resolver.HasVersions(m.Object)
	if m != nil && (w.expected.Inlines || w.expected.Lines) {
		w.prefetch(m.Object)
	}
}

// forgetRecent is called when a summing worker's builder, or a table of generated code, has been replaced.
func (w *Worker) forgetRecent() {
	w.summer.reset()
	w.mapping = nil
	clear(w.callers[:])
}

func (w *Worker) push(space timeline.Space, address uint64, mode abi.CPUMode, isReturn bool) {
	s := &w.sample
	s.Stack, s.Addresses = append(s.Stack, w.frame(space, address, mode, isReturn)), append(s.Addresses, address)
}
