package compare

import (
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

// noisyRuns makes the wall times of a 70 ms program on a busy machine: its speed drifts by 20%, each run
// varies by 4%, the first of a round is 2% slower, and one run in ten is held up by as much as its own length.
func noisyRuns(random *rand.Rand, rounds int, work ...float64) [][]float64 {
	times := make([][]float64, len(work))
	for round := range rounds {
		drift := 1 + 0.2*math.Sin(float64(round)/9)
		for turn, i := range random.Perm(len(work)) {
			seconds := 0.07 * work[i] * drift * math.Exp(0.04*random.NormFloat64())
			if turn == 0 {
				seconds *= 1.02
			}
			if random.IntN(10) == 0 {
				seconds += 0.07 * random.Float64()
			}
			times[i] = append(times[i], seconds)
		}
	}
	return times
}

const trials = 1000

// share returns the fraction of seeded trials in which any command's change passes a check.
func share(rounds int, check func(Change) bool, work ...float64) float64 {
	random, hits := rand.New(rand.NewPCG(1, uint64(rounds))), 0
	for range trials {
		times := noisyRuns(random, rounds, work...)
		for _, other := range times[1:] {
			if check(newTest(len(work), 1).change(times[0], other, true)) {
				hits++
				break
			}
		}
	}
	return float64(hits) / trials
}

func TestIdenticalCommandsAreRarelyCalledDifferent(t *testing.T) {
	different := func(c Change) bool { return c.Verdict == Faster || c.Verdict == Slower }
	for _, rounds := range []int{MinRounds, 5, 10, 30, 140} {
		for _, work := range [][]float64{{1, 1}, {1, 1, 1, 1, 1}} {
			rate := share(rounds, different, work...)
			if t.Logf("%d commands, %d rounds: %.1f%%", len(work), rounds, 100*rate); rate > 0.03 {
				t.Error("that is above 3%")
			}
		}
	}
}

func TestThreePercentIsFoundInTwentySeconds(t *testing.T) {
	const rounds = 130
	found := share(rounds, func(c Change) bool { return c.Verdict == Slower }, 1, 1.03)
	covered := share(rounds, func(c Change) bool { return c.Low <= 3 && 3 <= c.High }, 1, 1.03)
	if t.Logf("found in %.1f%%, within the interval in %.1f%%", 100*found, 100*covered); found < 0.9 || covered < 0.97 {
		t.Error("want 90% and 97%")
	}
}

func TestVerdicts(t *testing.T) {
	first := []float64{100, 101, 99, 100, 100}
	for _, c := range []struct {
		first, other []float64
		isTime       bool
		want         Verdict
	}{
		{first, first, true, Same},
		{first, []float64{100.5, 101.5, 99.5, 100.5, 100.5}, true, Same},
		{first, []float64{50, 51, 50, 49, 500}, true, Faster},
		{first, []float64{200, 201, 199, 202, 200}, true, Slower},
		{first, []float64{200, 201, 199, 202, 200}, false, More},
		{first, []float64{90, 110, 95, 105, 100}, true, Inconclusive},
		{first, []float64{0, 0, 0, 0, 0}, false, Less},
		{[]float64{0, 0, 0}, []float64{0, 0, 0}, false, Same},
		{[]float64{0, 0, 0}, []float64{0, 1, 0}, false, Inconclusive},
	} {
		if got := newTest(2, 1).change(c.first, c.other, c.isTime); got.Verdict != c.want {
			t.Errorf("%v to %v: %+v", c.first, c.other, got)
		}
	}
}

func TestCriticalTMatchesTheTables(t *testing.T) {
	for _, c := range [][3]float64{{2, 0.01, 9.925}, {10, 0.05, 2.228}, {30, 0.01, 2.750}, {1e6, 0.01, 2.576}} {
		if got := criticalT(c[0], c[1]); math.Abs(got-c[2]) > 0.001 {
			t.Errorf("%v: %v", c, got)
		}
	}
}

func TestSwappingTheCommandsMirrorsTheChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rounds := rapid.IntRange(MinRounds, 40).Draw(t, "rounds")
		values := rapid.SliceOfN(rapid.Float64Range(0.5, 2), rounds, rounds)
		a, b := values.Draw(t, "a"), values.Draw(t, "b")
		there, back := newTest(2, 0).change(a, b, true), newTest(2, 0).change(b, a, true)
		if product := (1 + there.Low/100) * (1 + back.High/100); !(there.Low <= there.Estimate && there.Estimate <= there.High) || math.Abs(product-1) > 1e-6 {
			t.Fatalf("%+v and %+v", there, back)
		}
	})
}
