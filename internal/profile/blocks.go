package profile

import (
	"cmp"
	"fmt"
	"slices"
)

// FirstRuns is how many of a block's earliest runs are kept, to show how its time varies.
const FirstRuns = 8

// Run is one pass through straight code, up to and including a taken branch.
type Run struct {
	Time   uint64 // of the sample that listed it
	Order  uint16 // within that sample, oldest first
	Cycles uint16
}

func (r Run) compare(other Run) int {
	return cmp.Or(cmp.Compare(r.Time, other.Time), cmp.Compare(r.Order, other.Order), cmp.Compare(r.Cycles, other.Cycles))
}

// Runs sums some runs.
type Runs struct {
	Count, Cycles uint64
	first         [FirstRuns]Run
}

// First returns the earliest runs, in order.
func (r *Runs) First() []Run { return r.first[:min(r.Count, FirstRuns)] }

// Average is the cycles of one run, rounded down.
func (r *Runs) Average() uint64 { return r.Cycles / max(r.Count, 1) }

func (r *Runs) add(other *Runs) {
	kept := r.First()
	for _, run := range other.First() {
		if len(kept) < FirstRuns || run.compare(kept[FirstRuns-1]) < 0 {
			at, _ := slices.BinarySearchFunc(kept, run, Run.compare)
			kept = slices.Insert(kept[:min(len(kept), FirstRuns-1)], at, run)
		}
	}
	r.Count, r.Cycles = r.Count+other.Count, r.Cycles+other.Cycles
}

// stretch is the runs, in one context, from one branch's target to the next branch.
type stretch struct {
	context    int32
	start, end FrameID // start is NoFrame if the branch before is not known
	Runs
}

// stretchSet is a builder's stretches.
type stretchSet struct {
	stretches  []stretch
	stretchIDs index
}

// AddRun counts a run. Its context and frames come from this builder.
func (s *stretchSet) AddRun(context int32, start, end FrameID, run Run) {
	s.addStretch(&stretch{context, start, end, Runs{1, uint64(run.Cycles), [FirstRuns]Run{run}}})
}

// HasRuns reports whether any branch came with its cycles.
func (s *stretchSet) HasRuns() bool { return len(s.stretches) > 0 }

func (s *stretchSet) addStretch(more *stretch) {
	id, added := s.stretchIDs.intern(uint64(more.context)<<32|uint64(uint32(more.start)), uint64(more.end))
	if added {
		s.stretches = append(s.stretches, *more)
	} else {
		s.stretches[id].add(&more.Runs)
	}
}

func (s *stretchSet) mergeStretches(other []stretch, frames []FrameID, contexts []int32) {
	for _, more := range other {
		if more.context, more.end = contexts[more.context], frames[more.end]; more.start != NoFrame {
			more.start = frames[more.start]
		}
		s.addStretch(&more)
	}
}

// Block is the straight code that ends at one taken branch. Other branches may enter it midway.
type Block struct {
	End Site // the branch
	// Start is the offset of the lowest entry that was seen in the same function, or else of the function.
	Start    uint64
	HasStart bool
	All      Runs // wherever they entered
	Whole    Runs // from Start
}

// Blocks returns, by object and address, the blocks of one event that are in named functions and pass the filter,
// and the cycles of all of the event's runs.
func (t *Tabulator) Blocks(event int32) (blocks []Block, cycles uint64) {
	p, places := t.Profile, map[FrameID]int{}
	for i := range p.stretches {
		s := &p.stretches[i]
		context, end := &p.Contexts[s.context], p.site(p.ownSite(s.end))
		if context.Event != event {
			continue
		}
		cycles += s.Cycles
		if end.Symbol.Name == "" || !t.keptContexts[s.context] || !t.Filter.KeepsPlace(end.Frame, end.Place) {
			continue
		}
		if _, known := places[s.end]; !known {
			places[s.end], blocks = len(blocks), append(blocks, Block{End: end, Start: end.Symbol.Start})
		}
		blocks[places[s.end]].add(p, s)
	}
	slices.SortFunc(blocks, func(a, b Block) int {
		x, y := a.End, b.End
		return cmp.Or(cmp.Compare(x.Frame.Object, y.Frame.Object), cmp.Compare(x.Offset, y.Offset), cmp.Compare(x.Version, y.Version))
	})
	return blocks, cycles
}

func (b *Block) add(p *Profile, s *stretch) {
	start, hasStart := b.End.Symbol.Start, false
	if s.start != NoFrame {
		// An interrupt between two branches can make the first one lead elsewhere.
		if from := &p.Frames[s.start]; from.Object == b.End.Frame.Object && start <= from.Offset && from.Offset < b.End.Offset {
			start, hasStart = from.Offset, true
		}
	}
	if b.All.add(&s.Runs); hasStart && (!b.HasStart || start < b.Start) {
		b.Start, b.HasStart, b.Whole = start, true, Runs{}
	}
	if hasStart == b.HasStart && start == b.Start {
		b.Whole.add(&s.Runs)
	}
}

// BlockRange spells a block's two ends, as source lines if both have one.
func (p *Profile) BlockRange(b *Block, style Style) string {
	table, function := p.Resolver.Table(b.End.Place.Object), &b.End.Symbol
	line := func(offset uint64) string {
		return FormatLine(table.SourceLine(offset, b.End.Version), style.SourcePaths)
	}
	if first, last := line(b.Start), line(b.End.Offset); first != "" && last != "" {
		return fmt.Sprintf("[%s -> %s]", first, last)
	}
	return fmt.Sprintf("[%s+%d -> %[1]s+%[3]d]", function.Name, b.Start-function.Start, b.End.Offset-function.Start)
}

// BlockPair is one block in the baseline and in each other profile, or nil where that lacks it.
type BlockPair []*Block

// PairBlocks matches the blocks of several profiles by function, and by their offsets in it. It returns those of
// the baseline that have a match, by the function's identity.
func PairBlocks(blocks [][]Block, alignments []*Alignment, style Style) map[BlockOwner][]BlockPair {
	type place struct {
		BlockOwner
		start, end uint64
	}
	var (
		places []place
		pairs  = map[place]BlockPair{}
	)
	for file := range blocks {
		for i := range blocks[file] {
			b := &blocks[file][i]
			function, a := symbolValue(b.End, style), alignments[file]
			at := place{BlockOwner{a.object(function.Scope), a.function(&function)}, b.Start - function.Number, b.End.Offset - function.Number}
			if file == 0 && pairs[at] == nil {
				pairs[at], places = make(BlockPair, len(blocks)), append(places, at)
			}
			if pair := pairs[at]; pair != nil && pair[file] == nil {
				pair[file] = b
			}
		}
	}
	owned := map[BlockOwner][]BlockPair{}
	for _, at := range places {
		if slices.ContainsFunc(pairs[at][1:], func(b *Block) bool { return b != nil }) {
			owned[at.BlockOwner] = append(owned[at.BlockOwner], pairs[at])
		}
	}
	return owned
}

// BlockOwner is a function, as the baseline names it.
type BlockOwner struct{ Object, Function string }

// Owner returns the function of a row whose keys include KeySymbol.
func (m *Match) Owner(keys []*Key) BlockOwner {
	v := &m.Values[slices.IndexFunc(keys, func(k *Key) bool { return k.Name == KeySymbol })]
	return BlockOwner{v.Scope, v.Text}
}
