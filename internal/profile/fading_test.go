package profile

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

// newFading names a function at every 16 addresses, but not those below 16.
func newFading() *Fading {
	return &Fading{Wanted: func(*Frame) bool { return true }, Describe: func(frame Frame) (place Place) {
		if start := frame.Offset &^ 15; start > 0 {
			place.Symbol = symbol.Symbol{Name: fmt.Sprint("f", start), Start: start, End: start + 16}
		}
		return place
	}}
}

// distinctSamples makes one sample, of period 1, at each of n addresses.
func distinctSamples(first, n int) *Builder {
	b := new(Builder)
	for i := range n {
		frame := b.Intern(uint64(first+i), NoObject, 0, abi.ModeUser, false)
		b.Add(b.InternContext(Context{Tid: int32(first)}), []FrameID{frame}, Weight{1, 1})
	}
	return b
}

func TestFadingKeepsTheTotalOfFaintSamples(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fading, want := newFading(), 0.0
		for step, n := range rapid.SliceOfN(rapid.IntRange(0, 200), 1, 20).Draw(t, "samples") {
			var total Weight
			for _, sample := range fading.Step(0.875, []*Builder{distinctSamples(rapid.IntRange(0, 300).Draw(t, "first"), n)}).Samples {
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
		fading := newFading()
		fading.ByFunction, fading.Tallies = rapid.Bool().Draw(t, "by function"), true
		describe := func(sum *Profile) string {
			var lines []string
			for _, sample := range sum.Samples {
				lines = append(lines, fmt.Sprintln(sum.Contexts[sample.Context].Tid, sum.Frames[sum.Stack(sample.Stack)[0]].Offset, sample.Weight))
			}
			for from, hits := range sum.tally {
				lines = append(lines, fmt.Sprintln(from, hits))
			}
			slices.Sort(lines)
			return strings.Join(lines, "")
		}
		sums := map[*Profile]string{}
		for _, factor := range rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0.2, 0.875}), 1, 10).Draw(t, "factors") {
			sum := fading.Step(factor, []*Builder{distinctSamples(rapid.IntRange(0, 30).Draw(t, "first"), rapid.IntRange(0, 20).Draw(t, "n"))})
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
	var sum *Profile
	fading := newFading()
	for step := range 200 {
		sum = fading.Step(0.875, []*Builder{distinctSamples(10*step, 10)})
	}
	const steps = 23 // 0.875 to this power is the first below faintest
	if len(sum.Samples) != 10*steps || len(sum.Frames) > 14*steps || 10*len(sum.Contexts) != len(sum.Frames) {
		t.Errorf("%d samples, %d frames and %d contexts are left of the last %d steps", len(sum.Samples), len(sum.Frames), len(sum.Contexts), steps)
	}
	if sum = fading.Step(0, nil); len(sum.Samples) != 0 {
		t.Errorf("%d samples outlived a factor of zero", len(sum.Samples))
	}
}

// rowsOf leaves out what depends on the order of the samples.
func rowsOf(t *Tabulator) map[Value][3]uint64 {
	table, rows := t.Table([]int32{0}), map[Value][3]uint64{}
	for i := range table.Rows {
		stat := &table.Rows[i].Stats[0]
		rows[*table.Value(&table.Rows[i], 0)] = [3]uint64{stat.Count, stat.Period, stat.Children}
	}
	return rows
}

func addressesOf(t *Tabulator) map[Frame]Weight {
	addresses := map[Frame]Weight{}
	for i, sample := range t.Samples {
		if frame := t.Frames[t.Stack(sample.Stack)[0]]; t.Keeps(&t.Samples[i]) {
			sample.Add(addresses[frame])
			addresses[frame] = sample.Weight
		}
	}
	return addresses
}

func TestFadingByFunctionKeepsRowsAndAddresses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain, folded := newFading(), newFading()
		folded.ByFunction, folded.Tallies = true, true
		folded.Wanted = func(sampled *Frame) bool { return sampled.Offset%7 > 0 }
		plain.Wanted = folded.Wanted
		// With these factors no weight is rounded.
		for _, factor := range rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0.5, 1}), 1, 6).Draw(t, "factors") {
			var b Builder
			for range rapid.IntRange(0, 30).Draw(t, "samples") {
				var stack []FrameID
				for at, address := range rapid.SliceOfN(rapid.Uint64Range(1, 60), 1, 4).Draw(t, "stack") {
					stack = append(stack, b.Intern(address+address%2<<32, NoObject, 0, abi.ModeUser, at > 1))
				}
				b.Add(b.InternContext(Context{Tid: rapid.Int32Range(1, 3).Draw(t, "tid")}), stack, Weight{64, 64 * rapid.Uint64Range(1, 9).Draw(t, "period")})
			}
			query := Query{Keys: KeysNamed(KeySymbol), Children: true, Filter: Filter{Tids: []int32{1, 2}}}
			tabulate := func(f *Fading) *Tabulator {
				sum := f.Step(factor, []*Builder{&b})
				sum.Timeline = timeline.New()
				return sum.Tabulate(query)
			}
			want, got := tabulate(plain), tabulate(folded)
			if !maps.Equal(rowsOf(got), rowsOf(want)) || len(got.Frames) > 2*15+2*4 {
				t.Fatalf("%d frames give the rows %v, want %v", len(got.Frames), rowsOf(got), rowsOf(want))
			}
			if got, err := got.ByAddress(); err != nil || !maps.Equal(addressesOf(got), addressesOf(want)) {
				t.Fatalf("the addresses are %v, %v; want %v", addressesOf(got), err, addressesOf(want))
			}
		}
	})
}

func TestFadingTellsApartCodeThatWasReplaced(t *testing.T) {
	fading := newFading()
	fading.ByFunction = true
	fading.Step(1, []*Builder{distinctSamples(30, 1)})
	fading.Describe = func(frame Frame) Place { // the function at 16 is now two
		if frame.Offset < 24 {
			return Place{Symbol: symbol.Symbol{Name: "first", Start: 16, End: 24}}
		}
		return Place{Symbol: symbol.Symbol{Name: "second", Start: 24, End: 32}}
	}
	fading.Rename()
	sum, counts := fading.Step(1, []*Builder{distinctSamples(17, 3)}), map[string]uint64{}
	for _, sample := range sum.Samples {
		counts[sum.Places[sum.Stack(sample.Stack)[0]].Symbol.Name] += sample.Count
	}
	if !maps.Equal(counts, map[string]uint64{"first": 3, "second": 1}) {
		t.Errorf("the samples are in %v", counts)
	}
}
