package profile

import (
	"math"
	"slices"
)

// faintest is the part of one sample below which it is forgotten.
const faintest = 0.05

// Fading is a running sum in which old samples count for less and less. Its size follows what still counts, and does
// not grow with time. It takes no traits.
//
// Its frames, stacks and names are only added to, until much has been forgotten, so successive sums share them.
type Fading struct {
	Describe func(Frame) Place
	Wanted   func(sampled *Frame) bool
	// ByFunction lets the first frame that is seen in a function stand for all of them. A program has ten times more
	// hot addresses than hot functions. Describe must then give no lines or inlined calls.
	ByFunction bool
	// Tallies keeps the sampled addresses too, without their stacks and names, for Tabulator.ByAddress.
	Tallies bool

	faded
	tally tally
}

// faded is the part of a Fading that is made anew to forget.
type faded struct {
	all    Builder
	exact  []fraction // beside all.Samples
	places []Place    // beside all.Frames
	ids    index      // of all.Frames, by address or by function
}

type fraction struct{ count, period float64 }

func (f fraction) plus(other fraction) fraction {
	return fraction{f.count + other.count, f.period + other.period}
}

// fade returns zero for what is to be forgotten.
func (f fraction) fade(factor float64) fraction {
	if f.count*factor < faintest {
		return fraction{}
	}
	return fraction{f.count * factor, f.period * factor}
}

// round carries each rounding error to the next weight. Otherwise code that has many faint stacks would lose its share.
func (f fraction) round(carried *fraction) Weight {
	due := f.plus(*carried)
	count, period := max(math.Round(due.count), 0), max(math.Round(due.period), 0)
	*carried = fraction{due.count - count, due.period - period}
	return Weight{uint64(count), uint64(period)}
}

// Step multiplies the weights so far by a factor, and adds the fresh samples that are wanted.
// It returns the new sum, which lacks its Timeline and Resolver. Some of its frames may be on no stack.
func (f *Fading) Step(factor float64, fresh []*Builder) *Profile {
	forgotten := 0
	for i := range f.exact {
		if f.exact[i] = f.exact[i].fade(factor); f.exact[i].count == 0 {
			forgotten++
		}
	}
	if 4*forgotten > len(f.exact) {
		old := f.faded
		f.faded = faded{}
		f.take(&old.all, func(sample int) fraction { return old.exact[sample] })
	}
	for _, b := range fresh {
		f.take(b, func(sample int) fraction { return f.weigh(b, &b.Samples[sample]) })
	}
	if f.ByFunction && f.Tallies {
		f.tally = f.tally.step(factor, fresh, f.weigh)
	}
	sum := &Profile{Places: slices.Clip(f.places), tally: f.tally, Builder: &Builder{
		FrameSet: FrameSet{Frames: slices.Clip(f.all.Frames)}, Contexts: slices.Clip(f.all.Contexts), Samples: make([]Sample, 0, len(f.exact)),
		stacks: stackSet{blocks: slices.Clone(f.all.stacks.blocks), places: slices.Clip(f.all.stacks.places)},
	}}
	var carried fraction
	for i, exact := range f.exact {
		if sample := f.all.Samples[i]; exact.count > 0 {
			sample.Weight = exact.round(&carried)
			sum.Samples = append(sum.Samples, sample)
		}
	}
	sum.indexSites()
	return sum
}

// Rename describes every frame again.
func (f *Fading) Rename() {
	f.places = make([]Place, len(f.places))
	for id, frame := range f.all.Frames {
		f.places[id] = f.Describe(frame)
	}
}

// weigh returns zero for a fresh sample that is not wanted.
func (f *Fading) weigh(b *Builder, s *Sample) fraction {
	if f.Wanted(&b.Frames[b.Stack(s.Stack)[0]]) {
		return fraction{float64(s.Count), float64(s.Period)}
	}
	return fraction{}
}

// take copies a builder's samples with new weights, and only the frames and contexts that they use.
func (f *Fading) take(from *Builder, weigh func(sample int) fraction) {
	frames := make([]FrameID, len(from.Frames)) // plus one
	var stack []FrameID
	for i, sample := range from.Samples {
		weight := weigh(i)
		if weight.count == 0 {
			continue
		}
		stack = stack[:0]
		for _, id := range from.Stack(sample.Stack) {
			if frames[id] == 0 {
				frames[id] = 1 + f.intern(from.Frames[id])
			}
			stack = append(stack, frames[id]-1)
		}
		id := f.all.Add(f.all.InternContext(from.Contexts[sample.Context]), stack, Weight{})
		if int(id) == len(f.exact) {
			f.exact = append(f.exact, fraction{})
		}
		f.exact[id] = f.exact[id].plus(weight)
	}
}

// intern returns the frame that stands for one.
func (f *Fading) intern(frame Frame) FrameID {
	const wholeFunction = 1 << 31 // no object's number reaches this bit of a tag
	offset, tag := frame.Offset, frameTag(frame.Object, frame.Version, frame.Mode, frame.Return)
	if id := f.ids.lookup(offset, tag); id >= 0 {
		return FrameID(id)
	}
	place := f.Describe(frame)
	if f.ByFunction && place.Symbol.Name != "" {
		function := frameTag(frame.Object, frame.Version, frame.Mode, false) | wholeFunction
		if id := f.ids.lookup(place.Symbol.Start, function); id < 0 {
			offset, tag = place.Symbol.Start, function
		} else if f.places[id].Symbol == place.Symbol { // generated code may have been replaced since
			return FrameID(id)
		}
	}
	id, _ := f.ids.intern(offset, tag)
	f.all.Frames, f.places = append(f.all.Frames, frame), append(f.places, place)
	return FrameID(id)
}
