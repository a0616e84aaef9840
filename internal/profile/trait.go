package profile

import (
	"hash/maphash"
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/dense"
)

// Trait is what hardware said about a branch or a memory access, or what a tracepoint said. A context has one only
// in the views that ask, and then only the parts that they name are filled in, so that as many samples as possible fold together.
type Trait struct {
	// A branch's source, the sampled address, and the data that was accessed. Each may be NoFrame.
	From, Sampled, Data FrameID

	Branch   Hop
	IsNewest bool // of its sample's branches

	Source                     abi.DataSource
	Weights                    [3]uint64
	IP, Address, Physical      uint64
	DataPageSize, CodePageSize uint64
	LineSize                   uint64 // of the caches

	Texts, Cgroup       int32 // from InternTexts
	Socket, Parallelism int32

	firstHop, hops int32 // in Builder.hops
}

// NoFrame is the absence of a FrameID.
const NoFrame FrameID = -1

// Hop is one branch, less its two ends.
type Hop struct {
	Cycles                                 uint16 // since the branch before; zero if not measured
	Kind                                   abi.BranchKind
	Mispredicted, Predicted, InTx, Aborted bool
	Backward, Crosses4K, Crosses2M         bool
	// In a history, the branches of a loop are listed once. The newest of them has these.
	Repeats    uint16
	LoopCycles uint32
}

// TraitParts says which parts of a Trait a view needs.
type TraitParts uint16

// The parts. Branches, Accesses and Histories also change what is summed.
const (
	Branches     TraitParts = 1 << iota // each branch counts once, at its target, in place of its sample
	Accesses                            // a sample counts for its weight, not its period
	Histories                           // a sample's stack starts with the branches that led to it
	SampledPlace                        // for filters, which pick a branch by its sample
	DataSources
	Weights
	CodeAddresses
	DataAddresses
	PhysicalAddresses
	PageSizes
	TraceTexts
	Cgroups
	Sockets
	Parallelism // how many threads were running
)

// Has reports whether any of some parts is wanted.
func (p TraitParts) Has(some TraitParts) bool { return p&some != 0 }

// traitSet numbers a builder's distinct traits, from one.
type traitSet struct {
	traits   []Trait
	traitIDs hashTable
	seed     maphash.Seed
	hops     []Hop
	textSet
}

// InternTrait returns the value of Context.Trait for a trait whose frames come from this builder.
func (s *traitSet) InternTrait(trait *Trait) int32 {
	if s.traits == nil {
		s.seed = maphash.MakeSeed()
	}
	hash := uint32(maphash.Comparable(s.seed, *trait))
	id := s.traitIDs.find(hash, func(id int32) bool { return s.traits[id] == *trait })
	if id < 0 {
		id, s.traits = int32(len(s.traits)), append(dense.Room(s.traits, 1), *trait)
		s.traitIDs.insert(hash, id)
	}
	return id + 1
}

// SetHistory gives a trait the branches whose targets and sources, in turn, start its sample's callchain.
func (s *traitSet) SetHistory(trait *Trait, hops []Hop) {
	trait.firstHop, trait.hops = int32(len(s.hops)), int32(len(hops))
	s.hops = append(s.hops, hops...)
}

// Trait returns the trait of a context that has one.
func (s *traitSet) Trait(c *Context) *Trait { return &s.traits[c.Trait-1] }

func (s *traitSet) history(c *Context) []Hop {
	trait := s.Trait(c)
	return s.hops[trait.firstHop:][:trait.hops]
}

// mergeTraits takes in another builder's traits, and renumbers its contexts to match.
func (b *Builder) mergeTraits(other *Builder, frames []FrameID) {
	if len(other.traits) == 0 {
		return
	}
	ids := make([]int32, len(other.traits)+1)
	for i, trait := range other.traits {
		for _, frame := range []*FrameID{&trait.From, &trait.Sampled, &trait.Data} {
			if *frame != NoFrame {
				*frame = frames[*frame]
			}
		}
		for _, text := range []*int32{&trait.Texts, &trait.Cgroup} {
			if *text > 0 {
				*text = b.InternTexts([]byte(other.texts[*text-1]))
			}
		}
		if trait.hops > 0 {
			trait.firstHop += int32(len(b.hops))
		}
		ids[i+1] = b.InternTrait(&trait)
	}
	b.hops = append(b.hops, other.hops...)
	for i := range other.Contexts {
		other.Contexts[i].Trait = ids[other.Contexts[i].Trait]
	}
}

// filterBySample picks branches by where their samples were taken, not by their targets.
func (t *Tabulator) filterBySample() {
	for id := range t.Contexts {
		if c := &t.Contexts[id]; c.Trait != 0 {
			t.keptContexts[id] = t.keptContexts[id] && t.keptFrames[t.Trait(c).Sampled]
		}
	}
	t.keptFrames = slices.Repeat([]bool{true}, len(t.Frames))
}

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
