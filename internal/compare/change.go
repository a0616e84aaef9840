// Package compare runs commands in turn, and says whether they differ by more than chance.
package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/perfx/perfx/internal/counting"
)

const (
	// Confidence is the chance that a measure's intervals hold the true changes of all the commands at once.
	Confidence = 0.99
	// trim is the share of the rounds that is set aside at each end, as those that something else disturbed.
	trim = 0.2
)

// Verdict is what an interval allows us to say.
type Verdict string

// The verdicts. Time is faster or slower; everything else is less or more.
const (
	Faster       Verdict = "faster"
	Slower       Verdict = "slower"
	Less         Verdict = "less"
	More         Verdict = "more"
	Same         Verdict = "same"
	Inconclusive Verdict = "inconclusive"
)

// Change is a difference from the first command, with its confidence interval.
type Change struct {
	Estimate float64 `json:"estimate"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
	// Relative changes are in percent. A measure that was ever zero has no ratio, and changes by its own unit.
	Relative bool    `json:"relative"`
	Verdict  Verdict `json:"verdict"`
}

// test holds the settings that every change of one comparison is judged by.
type test struct {
	alpha     float64 // the chance that one interval misses
	tolerance float64 // percent
}

// newTest shares the chance of a miss among the commands that are set against the first (Bonferroni).
func newTest(commands int, tolerance float64) test {
	return test{(1 - Confidence) / float64(commands-1), tolerance}
}

// change compares the values of each round, so that whatever drifts on the machine cancels out. Because a
// round's order is random, the differences of identical commands are symmetric about zero.
func (t test) change(first, other []float64, isTime bool) Change {
	c := Change{Relative: slices.Min(first) > 0 && slices.Min(other) > 0}
	differences := make([]float64, len(first))
	for i := range first {
		if differences[i] = other[i] - first[i]; c.Relative {
			differences[i] = math.Log(other[i] / first[i])
		}
	}
	tolerance := t.tolerance
	if c.Relative {
		center, margin := trimmedInterval(differences, trim, t.alpha)
		// The cap keeps the interval of very few rounds finite.
		percent := func(logRatio float64) float64 { return 100 * math.Expm1(min(logRatio, 100)) }
		c.Estimate, c.Low, c.High = percent(center), percent(center-margin), percent(center+margin)
	} else {
		// Rare events are all in the ends, so nothing is trimmed.
		center, margin := trimmedInterval(differences, 0, t.alpha)
		c.Estimate, c.Low, c.High = center, center-margin, center+margin
		tolerance *= counting.MomentsOf(first).Mean() / 100
	}
	down, up := Less, More
	if isTime {
		down, up = Faster, Slower
	}
	switch {
	case -tolerance <= c.Low && c.High <= tolerance:
		c.Verdict = Same
	case c.High < 0:
		c.Verdict = down
	case c.Low > 0:
		c.Verdict = up
	default:
		c.Verdict = Inconclusive
	}
	return c
}

// trimmedInterval returns a trimmed mean, and the half-width of Yuen's interval for it: Student's t on the
// values that are kept, with the variance of the winsorized ones. It needs two values, and sorts them.
func trimmedInterval(values []float64, share, alpha float64) (center, margin float64) {
	slices.Sort(values)
	cut := int(share * float64(len(values)))
	kept := values[cut : len(values)-cut]
	winsorized := make([]float64, len(values))
	for i, value := range values {
		winsorized[i] = min(max(value, kept[0]), kept[len(kept)-1])
	}
	n, h := float64(len(values)), float64(len(kept))
	standardError := math.Sqrt(counting.MomentsOf(winsorized).Variance() * (n - 1) / (h * (h - 1)))
	return counting.MomentsOf(kept).Mean(), standardError * criticalT(h-1, alpha)
}

// criticalT returns the t that Student's distribution exceeds, either way, with chance alpha. That chance is
// the incomplete beta function I(freedom/(freedom+t²); freedom/2, 1/2). gonum's distuv would say the same, but
// it brings in a matrix package whose init slows every start of perfx.
func criticalT(freedom, alpha float64) float64 {
	x := mathext.InvRegIncBeta(freedom/2, 0.5, alpha)
	return math.Sqrt(freedom * (1 - x) / x)
}
