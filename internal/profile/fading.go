package profile

import "math"

// faintest is the part of one sample below which it is forgotten.
const faintest = 0.05

// Fading is a running sum in which old samples count for less and less. It holds only what still counts, so its
// size does not grow with time. The zero Fading is empty. It takes no traits.
type Fading struct {
	sum   *Builder
	exact []fraction // beside sum.Samples
}

type fraction struct{ count, period float64 }

// Step multiplies the weights so far by a factor, and adds the fresh samples whose sampled frames are wanted.
// It returns the new sum, which it never changes afterwards.
func (f *Fading) Step(factor float64, fresh []*Builder, wanted func(*Frame) bool) *Builder {
	old := *f
	f.sum, f.exact = new(Builder), make([]fraction, 0, len(old.exact))
	if old.sum != nil {
		f.take(old.sum, func(sample int) fraction {
			return fraction{old.exact[sample].count * factor, old.exact[sample].period * factor}
		})
	}
	for _, b := range fresh {
		f.take(b, func(sample int) fraction {
			if s := &b.Samples[sample]; wanted(&b.Frames[b.Stack(s.Stack)[0]]) {
				return fraction{float64(s.Count), float64(s.Period)}
			}
			return fraction{}
		})
	}
	// Each rounding error is carried to the next sample. Otherwise code that has many faint stacks would lose its share.
	var carried fraction
	for i, exact := range f.exact {
		f.sum.Samples[i].Weight = Weight{carry(exact.count, &carried.count), carry(exact.period, &carried.period)}
	}
	return f.sum
}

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
				frames[id] = 1 + f.sum.Intern(frame.Offset, frame.Object, frame.Version, frame.Mode, frame.Return)
			}
			stack = append(stack, frames[id]-1)
		}
		id := f.sum.Add(f.sum.InternContext(from.Contexts[sample.Context]), stack, Weight{})
		if int(id) == len(f.exact) {
			f.exact = append(f.exact, fraction{})
		}
		f.exact[id].count += weight.count
		f.exact[id].period += weight.period
	}
}
