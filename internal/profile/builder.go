package profile

import (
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
	hashedStacks []int32 // by number in stackIDs
	loneStacks   []int32 // by frame, the stack that has only that frame, plus one
	contextIDs   map[Context]int32
	lastContext  int32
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

// Add counts a sample. It copies the stack, whose frames come from this builder.
func (b *Builder) Add(context *Context, stack []FrameID, weight Weight) {
	if len(b.Contexts) == 0 || b.Contexts[b.lastContext] != *context {
		b.lastContext = b.internContext(*context)
	}
	b.add(b.lastContext, b.internStack(stack), weight)
}

func (b *Builder) add(context, stack int32, weight Weight) {
	id, added := b.sampleIDs.intern(uint64(context), uint64(stack))
	if added {
		b.Samples = append(b.Samples, Sample{Context: context, Stack: stack})
	}
	b.Samples[id].Add(weight)
}

func (b *Builder) internContext(context Context) int32 {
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
		for len(b.loneStacks) <= int(stack[0]) {
			b.loneStacks = append(b.loneStacks, 0)
		}
		known := &b.loneStacks[stack[0]]
		if *known == 0 {
			*known = b.appendStack(stack) + 1
		}
		return *known - 1
	}
	var hash uint64
	for _, frame := range stack {
		hash = mix(hash, uint64(frame))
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
	if cap(b.stackFrames)-len(b.stackFrames) < len(stack) {
		// Doubling: append's gentler growth would copy this, the largest table, five times over.
		b.stackFrames = slices.Grow(b.stackFrames, len(b.stackFrames)+len(stack))
	}
	b.stackFrames = append(b.stackFrames, stack...)
	b.stackEnds = append(b.stackEnds, len(b.stackFrames))
	return int32(len(b.stackEnds) - 1)
}

// Merge adds the samples of another builder of the same recording, and uses that builder up.
func (b *Builder) Merge(other *Builder) {
	frames := make([]FrameID, len(other.Frames))
	for i, frame := range other.Frames {
		frames[i] = b.Intern(frame)
	}
	contexts := make([]int32, len(other.Contexts))
	for i, context := range other.Contexts {
		contexts[i] = b.internContext(context)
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
		b.add(contexts[sample.Context], stacks[sample.Stack], sample.Weight)
	}
	*other = Builder{}
}
