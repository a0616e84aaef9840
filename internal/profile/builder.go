package profile

import (
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/timeline"
)

// Context is everything about a sample other than its stack and its weight.
// CPU and Time are zero unless the view asked for them, so that more samples fold together.
type Context struct {
	Event    int32
	Pid, Tid int32
	CPU      int32
	Comm     timeline.CommID
	Trait    int32  // from InternTrait; zero is none
	Host     int32  // in Profile.Hosts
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

// Percent is a part's share of a whole, which may be nothing.
func Percent(part, whole uint64) float64 {
	if whole == 0 {
		return 0
	}
	return 100 * float64(part) / float64(whole)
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

	stacks     stackSet
	contextIDs hashTable
	// Most stacks occur in one context, so a stack knows its first sample, and only the others are looked up.
	firstSamples []int32 // by stack
	laterIDs     index
	laterSamples []int32 // by number in laterIDs

	traitSet
	stretchSet
}

// Stack returns a stack's frames: the sampled address, then the callchain if any, leaf first.
// A callchain normally repeats the sampled address.
func (b *Builder) Stack(id int32) []FrameID { return b.stacks.frames(id) }

// Add counts a sample. It copies the stack, whose frames come from this builder, as does the context.
// It returns the index in Samples that the sample was added to.
func (b *Builder) Add(context int32, stack []FrameID, weight Weight) int32 {
	return b.add(context, b.stacks.intern(stack), weight)
}

func (b *Builder) add(context, stack int32, weight Weight) int32 {
	id := int32(len(b.Samples))
	if int(stack) == len(b.firstSamples) {
		b.firstSamples = append(dense.Room(b.firstSamples, 1), id)
	} else if first := b.firstSamples[stack]; b.Samples[first].Context == context {
		id = first
	} else if later, added := b.laterIDs.intern(uint64(context), uint64(stack)); added {
		b.laterSamples = append(dense.Room(b.laterSamples, 1), id)
	} else {
		id = b.laterSamples[later]
	}
	if int(id) == len(b.Samples) {
		b.Samples = append(dense.Room(b.Samples, 1), Sample{Context: context, Stack: stack})
	}
	b.Samples[id].Add(weight)
	return id
}

// InternContext returns a context's index in Contexts.
func (b *Builder) InternContext(context Context) int32 {
	c := &context
	hash := hashPair(pack(c.Event, int32(c.Comm))^c.Time*dense.Golden, pack(c.Tid, c.Trait)^pack(c.CPU, c.Host)*dense.Golden)
	id := b.contextIDs.find(hash, func(id int32) bool { return b.Contexts[id] == context })
	if id < 0 {
		id, b.Contexts = int32(len(b.Contexts)), append(dense.Room(b.Contexts, 1), context)
		b.contextIDs.insert(hash, id)
	}
	return id
}

// OrderByStack puts the samples in the order of their stacks in memory, which makes each pass over them a quarter quicker.
// Nothing may be added afterwards.
func (b *Builder) OrderByStack() {
	next, ordered := make([]int32, len(b.stacks.places)+1), make([]Sample, len(b.Samples))
	for i := range b.Samples {
		next[b.Samples[i].Stack+1]++
	}
	for stack := range b.stacks.places {
		next[stack+1] += next[stack]
	}
	for _, sample := range b.Samples {
		ordered[next[sample.Stack]] = sample
		next[sample.Stack]++
	}
	b.Samples = ordered
}

// Reset empties the builder. It keeps the memory of its largest parts.
func (b *Builder) Reset() {
	b.ids.reset(len(b.Frames))
	*b = Builder{
		FrameSet: FrameSet{b.Frames[:0], b.ids}, Samples: b.Samples[:0], firstSamples: b.firstSamples[:0],
		stacks: stackSet{places: b.stacks.places[:0], lone: b.stacks.lone[:0]},
	}
}

// Merge adds the samples of another builder of the same recording, and uses that builder up.
func (b *Builder) Merge(other *Builder) { b.mergeSamples(other, b.mergeFrames(other)) }

// mergeFrames returns the ids that another builder's frames have here.
func (b *Builder) mergeFrames(other *Builder) []FrameID {
	frames := make([]FrameID, len(other.Frames))
	for i, frame := range other.Frames {
		frames[i] = b.Intern(frame.Offset, frame.Object, frame.Version, frame.Mode, frame.Return)
	}
	return frames
}

// mergeSamples does not touch Frames.
func (b *Builder) mergeSamples(other *Builder, frames []FrameID) {
	b.mergeTraits(other, frames)
	contexts := make([]int32, len(other.Contexts))
	for i, context := range other.Contexts {
		contexts[i] = b.InternContext(context)
	}
	b.mergeStretches(other.stretches, frames, contexts)
	stacks := b.stacks.adopt(&other.stacks, frames)
	for _, sample := range other.Samples {
		b.add(contexts[sample.Context], stacks[sample.Stack], sample.Weight)
	}
	*other = Builder{}
}
