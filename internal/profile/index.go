package profile

import (
	"math/bits"

	"github.com/perfx/perfx/internal/dense"
)

// hashTable numbers distinct things in the order that it first sees them; its user keeps the things.
// It is a few times faster and smaller than a map, and the garbage collector need not scan it.
type hashTable struct {
	slots  []slot // open addressing
	room   int    // how many more it takes before it grows
	sparse bool   // while it fits in the cache, where mispredicted probes are the whole cost of a lookup
}

type slot struct {
	hash uint32
	id   int32 // plus one; zero is a free slot
}

func hashPair(a, b uint64) uint32 {
	high, low := bits.Mul64(a^dense.Golden, b^0xd1b54a32d192ed03)
	return uint32((high ^ low) * dense.Golden >> 32)
}

func pack(high, low int32) uint64 { return uint64(high)<<32 | uint64(uint32(low)) }

// find returns the number of the thing with this hash for which same holds, or -1.
func (t *hashTable) find(hash uint32, same func(id int32) bool) int32 {
	for i := hash; t.slots != nil; i++ {
		if s := t.slots[i&uint32(len(t.slots)-1)]; s.id == 0 || s.hash == hash && same(s.id-1) {
			return s.id - 1
		}
	}
	return -1
}

// insert adds a thing that find did not find.
func (t *hashTable) insert(hash uint32, id int32) {
	if t.room == 0 {
		t.grow()
	}
	t.place(slot{hash, id + 1})
}

func (t *hashTable) place(s slot) {
	mask := uint32(len(t.slots) - 1)
	i := s.hash & mask
	for t.slots[i].id != 0 {
		i = (i + 1) & mask
	}
	t.slots[i] = s
	t.room--
}

func (t *hashTable) grow() {
	const cachedSlots = 1 << 15
	old := t.slots
	t.slots = make([]slot, max(256, 2*len(old)))
	if t.room = len(t.slots) * 5 / 8; t.sparse && len(t.slots) <= cachedSlots {
		t.room = len(t.slots) / 4
	}
	clear(t.slots) // a fresh page that is read before it is written faults twice
	for _, s := range old {
		if s.id != 0 {
			t.place(s)
		}
	}
}

// reset empties a table that has some things. It keeps its memory, unless that is far more than it needed.
func (t *hashTable) reset(things int) {
	const sparsest = 64
	if len(t.slots) > sparsest*things {
		*t = hashTable{}
	} else {
		t.room += things
		clear(t.slots)
	}
}

// index numbers distinct pairs of integers.
type index struct {
	table hashTable
	pairs [][2]uint64
}

// lookup returns the number of a pair, or -1.
func (x *index) lookup(a, b uint64) int32 {
	return x.table.find(hashPair(a, b), func(id int32) bool { return x.pairs[id][0] == a && x.pairs[id][1] == b })
}

// intern returns the number of a pair, and whether it is new.
func (x *index) intern(a, b uint64) (id int32, added bool) {
	if id = x.lookup(a, b); id >= 0 {
		return id, false
	}
	id, x.pairs = int32(len(x.pairs)), append(dense.Room(x.pairs, 1), [2]uint64{a, b})
	x.table.insert(hashPair(a, b), id)
	return id, true
}

// PairSet numbers distinct pairs of integers, in the order that it first sees them. The zero PairSet is ready for use.
type PairSet struct{ index index }

// Intern returns the number of a pair, and whether it is new.
func (s *PairSet) Intern(a, b uint64) (id int32, added bool) { return s.index.intern(a, b) }

// Pairs returns the pairs by number.
func (s *PairSet) Pairs() [][2]uint64 { return s.index.pairs }

// Reset empties the set, and keeps its memory.
func (s *PairSet) Reset() {
	s.index.table.reset(len(s.index.pairs))
	s.index.pairs = s.index.pairs[:0]
}
