package profile

import "math/bits"

// index numbers distinct pairs of integers in the order that it first sees them.
// It is a few times faster than a map, and the garbage collector need not scan it.
type index struct {
	slots []slot // open addressing, at most half full
	count int32
	room  int // how many pairs it takes before it grows
}

type slot struct {
	a, b uint64
	id   int32 // plus one; zero is a free slot
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd1b54a32d192ed03)
	return (high ^ low) * 0x9e3779b97f4a7c15 >> 24 // nearby addresses must not land in nearby slots
}

// lookup returns the number of a pair, or -1.
func (x *index) lookup(a, b uint64) int32 {
	if x.slots == nil {
		return -1
	}
	return x.find(a, b).id - 1
}

// intern returns the number of a pair, and whether it is new.
func (x *index) intern(a, b uint64) (id int32, added bool) {
	if int(x.count) >= x.room {
		x.grow()
	}
	s := x.find(a, b)
	if added = s.id == 0; added {
		x.count++
		*s = slot{a, b, x.count}
	}
	return s.id - 1, added
}

func (x *index) find(a, b uint64) *slot {
	for i := mix(a, b); ; i++ {
		if s := &x.slots[i&uint64(len(x.slots)-1)]; s.a == a && s.b == b || s.id == 0 {
			return s
		}
	}
}

// grow keeps a small index sparse: while it fits in the cache, mispredicted probes are its whole cost.
func (x *index) grow() {
	const cachedSlots = 1 << 15
	old := x.slots
	if size := max(256, 2*len(old)); size <= cachedSlots {
		x.slots, x.room = make([]slot, size), size/4
	} else {
		x.slots, x.room = make([]slot, size), size/2
	}
	for _, s := range old {
		if s.id != 0 {
			*x.find(s.a, s.b) = s
		}
	}
}
