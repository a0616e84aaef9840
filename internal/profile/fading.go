package profile

import (
	"math"
	"slices"

	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

// faintest is the part of one sample below which it is forgotten.
const faintest = 0.05

// Fading is a running sum in which old samples count for less and less. Its size follows what still counts, and does
// not grow with time. The zero Fading is empty. It takes no traits.
//
// Its frames, stacks and names are only added to, until much has been forgotten, so successive sums share them.
type Fading struct {
	all    Builder
	exact  []fraction // beside all.Samples
	places []Place    // of the first of all.Frames
}

type fraction struct{ count, period float64 }

// Step multiplies the weights so far by a factor, and adds the fresh samples whose sampled frames are wanted.
// It returns the new sum, which never changes and is only to be read. Some of its frames may be on no stack.
func (f *Fading) Step(factor float64, fresh []*Builder, wanted func(*Frame) bool) *Builder {
	forgotten := 0
	for i, exact := range f.exact {
		if f.exact[i] = (fraction{exact.count * factor, exact.period * factor}); f.exact[i].count < faintest {
			f.exact[i], forgotten = fraction{}, forgotten+1
		}
	}
	if 4*forgotten > len(f.exact) {
		old := *f
		*f = Fading{}
		f.take(&old.all, func(sample int) fraction { return old.exact[sample] })
	}
	for _, b := range fresh {
		f.take(b, func(sample int) fraction {
			if s := &b.Samples[sample]; wanted(&b.Frames[b.Stack(s.Stack)[0]]) {
				return fraction{float64(s.Count), float64(s.Period)}
			}
			return fraction{}
		})
	}
	sum := &Builder{
		FrameSet: FrameSet{Frames: slices.Clip(f.all.Frames)}, Contexts: slices.Clip(f.all.Contexts), Samples: make([]Sample, 0, len(f.exact)),
		stacks: stackSet{blocks: slices.Clone(f.all.stacks.blocks), places: slices.Clip(f.all.stacks.places)},
	}
	// Each rounding error is carried to the next sample. Otherwise code that has many faint stacks would lose its share.
	var carried fraction
	for i, exact := range f.exact {
		if sample := f.all.Samples[i]; exact.count > 0 {
			sample.Weight = Weight{carry(exact.count, &carried.count), carry(exact.period, &carried.period)}
			sum.Samples = append(sum.Samples, sample)
		}
	}
	return sum
}

// Name is New for the latest sum. It names only the frames that are new since the last call.
func (f *Fading) Name(sum *Builder, history *timeline.Timeline, resolver *symbol.Resolver, detail Detail) (*Profile, error) {
	named := len(f.places)
	f.places = append(f.places, make([]Place, len(sum.Frames)-named)...)
	p := &Profile{Builder: sum, Places: slices.Clip(f.places), Timeline: history, Resolver: resolver}
	return p, p.name(named, detail)
}

// ForgetNames has the next call of Name name every frame.
func (f *Fading) ForgetNames() { f.places = nil }

func carry(exact float64, carried *float64) uint64 {
	whole := max(math.Round(exact+*carried), 0)
	*carried += exact - whole
	return uint64(whole)
}

// take copies a builder's samples with new weights, and only the frames and contexts that they use.
func (f *Fading) take(from *Builder, weigh func(sample int) fraction) {
	frames := make([]FrameID, len(from.Frames)) // plus one
	var stack []FrameID
	for i, sample := range from.Samples {
		weight := weigh(i)
		if weight.count < faintest {
			continue
		}
		stack = stack[:0]
		for _, id := range from.Stack(sample.Stack) {
			if frame := &from.Frames[id]; frames[id] == 0 {
				frames[id] = 1 + f.all.Intern(frame.Offset, frame.Object, frame.Version, frame.Mode, frame.Return)
			}
			stack = append(stack, frames[id]-1)
		}
		id := f.all.Add(f.all.InternContext(from.Contexts[sample.Context]), stack, Weight{})
		if int(id) == len(f.exact) {
			f.exact = append(f.exact, fraction{})
		}
		f.exact[id].count += weight.count
		f.exact[id].period += weight.period
	}
}
