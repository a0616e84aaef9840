package analyze

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"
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
