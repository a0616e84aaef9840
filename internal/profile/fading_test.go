package profile

import (
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
)

func everyFrame(*Frame) bool { return true }

// distinctSamples makes one sample, of period 1, at each of n addresses.
func distinctSamples(first, n int) *Builder {
	b := new(Builder)
	for i := range n {
		frame := b.Intern(uint64(first+i), 0, 0, abi.ModeUser, false)
		b.Add(b.InternContext(Context{Tid: int32(first)}), []FrameID{frame}, Weight{1, 1})
	}
	return b
}

func TestFadingKeepsTheTotalOfFaintSamples(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			fading Fading
			want   float64
		)
		for step, n := range rapid.SliceOfN(rapid.IntRange(0, 200), 1, 20).Draw(t, "samples") {
			var total Weight
			for _, sample := range fading.Step(0.875, []*Builder{distinctSamples(rapid.IntRange(0, 300).Draw(t, "first"), n)}, everyFrame).Samples {
				total.Add(sample.Weight)
			}
			if want = want*0.875 + float64(n); math.Abs(float64(total.Period)-want) > 0.51 || math.Abs(float64(total.Count)-want) > 0.51 {
				t.Fatalf("step %d: the total is %+v, want %.2f", step, total, want)
			}
		}
	})
}

func TestLaterStepsLeaveASumAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var fading Fading
		describe := func(sum *Builder) (text string) {
			for _, sample := range sum.Samples {
				text += fmt.Sprintln(sum.Contexts[sample.Context].Tid, sum.Frames[sum.Stack(sample.Stack)[0]].Offset, sample.Weight)
			}
			return text
		}
		sums := map[*Builder]string{}
		for _, factor := range rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0.2, 0.875}), 1, 10).Draw(t, "factors") {
			sum := fading.Step(factor, []*Builder{distinctSamples(rapid.IntRange(0, 30).Draw(t, "first"), rapid.IntRange(0, 20).Draw(t, "n"))}, everyFrame)
			sums[sum] = describe(sum)
		}
		for sum, want := range sums {
			if got := describe(sum); got != want {
				t.Fatalf("a sum changed from\n%s\nto\n%s", want, got)
			}
		}
	})
}

func TestFadingForgets(t *testing.T) {
	var (
		fading Fading
		sum    *Builder
	)
	for step := range 200 {
		sum = fading.Step(0.875, []*Builder{distinctSamples(10*step, 10)}, everyFrame)
	}
	const steps = 23 // 0.875 to this power is the first below faintest
	if len(sum.Samples) != 10*steps || len(sum.Frames) > 14*steps || 10*len(sum.Contexts) != len(sum.Frames) {
		t.Errorf("%d samples, %d frames and %d contexts are left of the last %d steps", len(sum.Samples), len(sum.Frames), len(sum.Contexts), steps)
	}
	if sum = fading.Step(0, nil, everyFrame); len(sum.Samples) != 0 {
		t.Errorf("%d samples outlived a factor of zero", len(sum.Samples))
	}
}
