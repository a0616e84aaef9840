package annotation

import "slices"

// Timing is what branch stacks say about an instruction. Zero is not known.
type Timing struct {
	Cycles uint64  // of the block that ends with it, on average
	IPC    float64 // instructions per cycle, in the block that it is part of
}

// time sets the timings of a listing from the blocks of its first event.
func (a *Annotator) time(l *Listing) {
	blocks, _ := a.profile.Blocks(l.Events[0])
	// Where blocks overlap, an instruction goes with the one that ends soonest.
	for _, b := range slices.Backward(blocks) {
		function, _ := FunctionAt(b.End.Frame, b.End.Place)
		first, last := l.IndexOf(b.Start), l.IndexOf(b.End.Offset)
		if function != l.Function || first == NoIndex || last == NoIndex {
			continue
		}
		if l.Timed, l.Instructions[last].Cycles = true, b.All.Average(); !b.HasStart {
			continue
		}
		for i := first; i <= last; i++ {
			l.Instructions[i].IPC = float64(last-first+1) * float64(b.Whole.Count) / float64(b.Whole.Cycles)
		}
	}
}
