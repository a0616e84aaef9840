// Package dense has what the large tables on the hot paths share: how they grow, and how their keys are scattered.
package dense

// Room makes room for more elements by doubling: append's gentler growth would copy a long list five times over.
// Unlike slices.Grow, it leaves the pages that are not used untouched.
func Room[List ~[]T, T any](list List, more int) List {
	if more <= cap(list)-len(list) {
		return list
	}
	return append(make(List, 0, 2*len(list)+max(more, 16)), list...)
}

// At returns an element of a list that grows to hold it, and never shrinks.
func At[T any, I ~int32](list *[]T, index I) *T {
	if more := int(index) + 1 - len(*list); more > 0 {
		*list = Room(*list, more)[:index+1]
	}
	return &(*list)[index]
}

// Golden is 2⁶⁴ over the golden ratio. Multiplying by it spreads close keys evenly over the high bits.
const Golden = 0x9e3779b97f4a7c15

// Slot returns a key's place in a table of 1<<bits entries.
func Slot(key uint64, bits int) uint64 { return key * Golden >> (64 - bits) }
