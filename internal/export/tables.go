package export

import (
	"cmp"
	"slices"

	"github.com/perfx/perfx/internal/dense"
)

// table numbers distinct values in the order that it first sees them. The zero table is ready for use.
type table[T comparable] struct {
	values []T
	ids    map[T]int32
}

func (t *table[T]) id(value T) int32 {
	id, known := t.ids[value]
	if !known {
		if t.ids == nil {
			t.ids = map[T]int32{}
		}
		id = int32(len(t.values))
		t.values, t.ids[value] = append(t.values, value), id
	}
	return id
}

// subset numbers, in the order that it first sees them, some of the ids of a larger table.
type subset struct {
	members []int32
	numbers []int32 // by id, plus one
}

func (s *subset) number(id int32) int32 {
	if *dense.At(&s.numbers, id) == 0 {
		s.members = append(s.members, id)
		s.numbers[id] = int32(len(s.members))
	}
	return s.numbers[id] - 1
}

func (s *subset) reset() {
	for _, id := range s.members {
		s.numbers[id] = 0
	}
	s.members = s.members[:0]
}

// rank returns the place of each item in an order, which is the same for equal ones, and an item for each place.
func rank[T any](items []T, compare func(a, b *T) int) (places, byPlace []int32) {
	order := make([]int32, len(items))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return compare(&items[a], &items[b]) })
	places = make([]int32, len(items))
	for i, item := range order {
		if i == 0 || compare(&items[order[i-1]], &items[item]) != 0 {
			byPlace = append(byPlace, item)
		}
		places[item] = int32(len(byPlace) - 1)
	}
	return places, byPlace
}

func compareOrdered[T cmp.Ordered](a, b *T) int { return cmp.Compare(*a, *b) }

func (s *subset) optional(id int32) int32 {
	if id == none {
		return none
	}
	return s.number(id)
}

// none is an index that is written as null, or as -1.
const none = -1
