package profile

import (
	"slices"

	"github.com/perfx/perfx/internal/abi"
)

// HopTotals sums some branches.
type HopTotals struct {
	Count, Predicted, Mispredicted, Aborted, Cycles uint64
	Loops, Repeats, LoopCycles                      uint64
	Backward, Crosses4K, Crosses2M                  uint64 // Backward counts only conditional branches
	Kinds                                           [abi.BranchKinds]uint64
}

func (t *HopTotals) add(h *Hop, times uint64) {
	count := func(sum *uint64, holds bool) {
		if holds {
			*sum += times
		}
	}
	t.Count += times
	t.Kinds[h.Kind] += times
	t.Cycles += times * uint64(h.Cycles)
	t.Repeats += times * uint64(h.Repeats)
	t.LoopCycles += times * uint64(h.LoopCycles)
	count(&t.Predicted, h.Predicted)
	count(&t.Mispredicted, h.Mispredicted)
	count(&t.Aborted, h.Aborted)
	count(&t.Loops, h.Repeats > 0)
	count(&t.Backward, h.Backward && h.Kind == abi.BranchKindConditional)
	count(&t.Crosses4K, h.Crosses4K)
	count(&t.Crosses2M, h.Crosses2M)
}

// BranchEnds sums the branches that went to one frame of some histories, and those that left from it.
type BranchEnds struct{ To, From HopTotals }

// appendEnds appends, for each frame of a sample's path, twice the index of its branch, plus one for a source; or -1.
// A branch belongs to the innermost function at its end.
func (f *Forest) appendEnds(dst []int32, sample *Sample) []int32 {
	t, start := f.table, len(dst)
	trait := t.Trait(&t.Contexts[sample.Context])
	for at, frame := range t.Stack(sample.Stack)[1:] {
		for depth := range t.Places[frame].Inlined() + 1 {
			if dst = append(dst, -1); depth == 0 && int32(at) < 2*trait.hops {
				dst[len(dst)-1] = 2*trait.firstHop + int32(at)
			}
		}
	}
	if f.options.CallerFirst {
		slices.Reverse(dst[start:])
	}
	return dst
}

// sumEnds sums the branches at each of the frames that some trails have next.
func (f *Forest) sumEnds(trails []trail, frames int) []BranchEnds {
	sums := make([]BranchEnds, frames)
	for _, t := range trails {
		for i, end := range f.ends[t.next:][:frames] {
			switch {
			case end < 0:
			case end%2 == 0:
				sums[i].To.add(&f.table.hops[end/2], t.Count)
			default:
				sums[i].From.add(&f.table.hops[end/2], t.Count)
			}
		}
	}
	return sums
}

// TraitTotals sums the traits of the samples in one row.
type TraitTotals struct {
	Samples uint64
	Weights [3]uint64
	History HopTotals
}

// TraitTotals returns the totals of each of some rows, for the table's first event.
func (t *Table) TraitTotals(rows []Row) []TraitTotals {
	totals, places := make([]TraitTotals, len(rows)), make(map[int32]*TraitTotals, len(rows))
	for i, row := range rows {
		places[row.id] = &totals[i]
	}
	for i := range t.Samples {
		sample := &t.Samples[i]
		stack, context := t.Stack(sample.Stack), &t.Contexts[sample.Context]
		s, kept := t.scopeOf(sample, stack)
		if !kept || t.column(sample) != 0 {
			continue
		}
		total := places[t.rowIDs.intern(s, t.sites.of[t.ownSite(stack[0])])]
		if total == nil {
			continue
		}
		total.Samples += sample.Count
		for n, weight := range t.Trait(context).Weights {
			total.Weights[n] += weight * sample.Count
		}
		for _, hop := range t.history(context) {
			total.History.add(&hop, sample.Count)
		}
	}
	return totals
}

// BranchTotals sums, in a profile of Branches, those that pass the filter.
func (t *Tabulator) BranchTotals() (totals HopTotals) {
	for _, sample := range t.Samples {
		if t.keptContexts[sample.Context] {
			totals.add(&t.Trait(&t.Contexts[sample.Context]).Branch, sample.Count)
		}
	}
	return totals
}

// BranchSamples counts, in a profile of Branches, the samples that listed those of the table's events.
func (t *Table) BranchSamples(keptOnly bool) (samples uint64) {
	for i := range t.Samples {
		s := &t.Samples[i]
		if t.column(s) >= 0 && t.Trait(&t.Contexts[s.Context]).IsNewest && (!keptOnly || t.keptContexts[s.Context]) {
			samples += s.Count
		}
	}
	return samples
}
