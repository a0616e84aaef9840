package analyze

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/perfdata"
)

func TestSortRefsIsAStableSort(t *testing.T) {
	var scratch []ref
	rapid.Check(t, func(t *rapid.T) {
		var refs []ref
		for i, time := range rapid.SliceOf(rapid.Uint64Range(0, 12)).Draw(t, "times") {
			refs = append(refs, ref{time: time, index: int32(i)})
		}
		want := slices.SortedStableFunc(slices.Values(refs), func(a, b ref) int { return cmp.Compare(a.time, b.time) })
		if got := sortRefs(refs, &scratch); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestSequenceGivesEverySampleOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			q         sequence
			m         merger
			held      chunks
			want, got []uint64
		)
		for _, until := range []uint64{10, 20, 20, math.MaxUint64} {
			for range rapid.IntRange(0, 3).Draw(t, "chunks") {
				c := &chunk{Batch: &perfdata.Batch{Data: make([]byte, 3*sliceBytes)}}
				for _, time := range rapid.SliceOf(rapid.Uint64Range(slices.Max(append(got, 0)), 30)).Draw(t, "times") {
					c.Samples, want = append(c.Samples, perfdata.Entry{Time: time}), append(want, time)
				}
				held.add(c)
				q.add(c, nil)
			}
			for _, slice := range q.cut(until) {
				for _, r := range q.gather(slice, &m) {
					got = append(got, held.of(r).Samples[r.index].Time)
				}
			}
			q.drop(until)
		}
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
