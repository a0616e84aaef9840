package profile

import (
	"hash/maphash"
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/dense"
)

// Trait is what few views need of a sample: a branch, a memory access, a tracepoint's fields, or the state of the machine.
// A context has one only in the views that ask, and only the parts that they name, so that as many samples as possible fold together.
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

// Circumstances are the parts of a Trait that come from the recording's other records.
const Circumstances = Cgroups | Sockets | Parallelism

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
