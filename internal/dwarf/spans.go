package dwarf

import (
	"cmp"
	"slices"
	"sort"
)

// maxOverlaps bounds the spans that one search looks at.
const maxOverlaps = 1 << 10

// span leads from a range of addresses to the index of something that covers them.
type span struct {
	low, high uint64
	target    uint32
	outer     int32 // the nearest earlier span that reaches past low, or -1
}

// spans may overlap and nest.
type spans []span

// sorted prepares the list for searches. Among equal spans a search meets the lowest target first.
func (list spans) sorted() spans {
	slices.SortFunc(list, func(a, b span) int {
		if a.low != b.low {
			return cmp.Compare(a.low, b.low)
		}
		return cmp.Or(cmp.Compare(b.high, a.high), cmp.Compare(b.target, a.target))
	})
	for i := range list {
		outer := int32(i - 1)
		for outer >= 0 && list[outer].high <= list[i].low {
			outer = list[outer].outer
		}
		list[i].outer = outer
	}
	return list
}

// first returns the lowest target at an address. Where several units describe the same code, the linker kept the first's.
func (list spans) first(address uint64) (uint32, bool) {
	return list.pick(address, func(a, b uint32) uint32 { return min(a, b) })
}

// last returns the highest target at an address. Entries are numbered in the file's order, so that is the innermost.
func (list spans) last(address uint64) (uint32, bool) {
	return list.pick(address, func(a, b uint32) uint32 { return max(a, b) })
}

func (list spans) pick(address uint64, choose func(a, b uint32) uint32) (target uint32, found bool) {
	i := sort.Search(len(list), func(i int) bool { return list[i].low > address }) - 1
	for steps := 0; i >= 0 && steps < maxOverlaps; i, steps = int(list[i].outer), steps+1 {
		switch s := &list[i]; {
		case address >= s.high:
		case found:
			target = choose(target, s.target)
		default:
			target, found = s.target, true
		}
	}
	return target, found
}
