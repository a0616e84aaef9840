package export

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
)

func TestRanksFollowTheOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := rapid.SliceOf(rapid.IntRange(0, 20)).Draw(t, "items")
		places, byPlace := rank(items, compareOrdered)
		distinct := slices.Compact(slices.Sorted(slices.Values(items)))
		for i, item := range items {
			if len(byPlace) != len(distinct) || distinct[places[i]] != item || items[byPlace[places[i]]] != item {
				t.Fatalf("%d has the place %d of %d", item, places[i], len(byPlace))
			}
		}
	})
}

func TestASpanGroupsItsPathsInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spelt := rapid.SliceOfN(rapid.SliceOfN(rapid.Int32Range(-1, 2), 1, 3), 0, 900).Draw(t, "steps")
		period := rapid.Uint64().Draw(t, "period")
		all := &paths{blocks: [][]block{{{}}, {{}}}}
		for i, steps := range spelt {
			words := append(appendHeader(nil, &profile.Sample{Weight: profile.Weight{Count: 1, Period: period}}), steps...)
			words[sizeWord] = int32(len(steps))
			all.blocks[i%2][0].add(words)
		}
		slices.SortFunc(spelt, slices.Compare)
		var got [][]int32
		for group := range all.groups(0, new([]path)) {
			if len(got) > 0 && slices.Equal(got[len(got)-1], group[0].steps()) {
				t.Fatalf("%v has two groups", group[0].steps())
			}
			if sum := weightOf(group); sum.Period != sum.Count*period {
				t.Fatalf("%v weighs %v", group[0].steps(), sum)
			}
			got = append(got, slices.Repeat([][]int32{group[0].steps()}, int(weightOf(group).Count))...)
		}
		if !slices.EqualFunc(got, spelt, slices.Equal) {
			t.Fatalf("got %v, want %v", got, spelt)
		}
	})
}

// Location n has n+1 frames here, whose addresses are 10n and up.
func TestTracksGiveBackTheirSamples(t *testing.T) {
	f := &firefox{header: &perfdata.Header{Events: []*perfdata.Event{{Name: perfdata.OffCPUName}}}, events: make([]eventTotals, 1)}
	f.runs = []frameRun{{0, 1}, {10, 12}, {20, 23}, {30, 34}}
	f.functions.id(function{library: none, source: none})
	for address := range int64(40) {
		f.frames = append(f.frames, frame{address: address, symbol: none})
	}
	writer := trackWriter{firefox: f} // it serves one track after another
	rapid.Check(t, func(t *rapid.T) {
		type sample struct {
			microseconds, period uint64
			frames               []int
		}
		var want []sample
		own, time := new(track), uint64(0)
		for range rapid.IntRange(1, 3).Draw(t, "parts") {
			p := new(part)
			own.parts = append(own.parts, p)
			for _, path := range rapid.SliceOfN(rapid.SliceOfN(rapid.Int32Range(0, 3), 1, 5), 1, 60).Draw(t, "paths") {
				time += rapid.Uint64Range(0, 3e9).Draw(t, "gap")
				next := sample{time / 1e3, rapid.SampledFrom([]uint64{0, 1, 250_000, 1 << 40}).Draw(t, "period"), nil}
				for _, location := range slices.Backward(p.begin(&Row{Period: next.period, Path: path}, time)) {
					p.addRun(location)
				}
				for _, location := range path {
					for depth := location; depth >= 0; depth-- {
						next.frames = append(next.frames, int(10*location+depth))
					}
				}
				want = append(want, next)
			}
		}
		var got struct {
			Samples struct {
				Stack              []int
				TimeDeltas, Weight []float64
			}
			StackTable struct {
				Prefix []*int
				Frame  []int
			}
			FrameTable struct{ Address []int }
		}
		if err := json.Unmarshal(writer.append(nil, own), &got); err != nil || len(got.Samples.Stack) != len(want) {
			t.Fatalf("%d samples, %v", len(got.Samples.Stack), err)
		}
		var read sample
		for i, wanted := range want {
			read.microseconds += uint64(math.Round(1e3 * got.Samples.TimeDeltas[i]))
			read.period, read.frames = uint64(math.Round(1e6*got.Samples.Weight[i])), nil
			for stack := &got.Samples.Stack[i]; stack != nil; stack = got.StackTable.Prefix[*stack] {
				read.frames = append(read.frames, got.FrameTable.Address[got.StackTable.Frame[*stack]])
			}
			if cmp.Or(cmp.Compare(read.microseconds, wanted.microseconds), cmp.Compare(read.period, wanted.period), slices.Compare(read.frames, wanted.frames)) != 0 {
				t.Fatalf("sample %d is %v, want %v", i, read, wanted)
			}
		}
	})
}
