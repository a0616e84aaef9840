package analyze

import (
	"slices"
	"sort"

	"github.com/perfx/perfx/internal/perfdata"
)

// ref points to one record. It has no pointers, because there are millions to move about.
type ref struct {
	time  uint64
	chunk uint32 // its number
	index int32  // into the chunk's Samples, or the complement of one into its Others
}

// chunks finds the chunks that are not yet released by their numbers.
type chunks struct {
	first uint32
	list  []*chunk
}

func (h *chunks) add(c *chunk) {
	c.number = h.first + uint32(len(h.list))
	h.list = append(h.list, c)
}

func (h *chunks) of(r ref) *chunk { return h.list[r.chunk-h.first] }

func (h *chunks) release(c *chunk) {
	if h.list[c.number-h.first] = nil; !c.joined {
		c.Release()
	}
	for len(h.list) > 0 && h.list[0] == nil {
		h.first, h.list = h.first+1, h.list[1:]
	}
}

// other returns a record other than a sample, with its event.
func (s *Session) other(r ref) (*perfdata.Event, []byte) {
	c := s.chunks.of(r)
	entry := &c.Others[^r.index]
	return s.Header.Events[entry.Event], c.record(entry)
}

// countUntil counts the sorted refs that are no later than a time.
func countUntil(refs []ref, time uint64) int {
	return sort.Search(len(refs), func(i int) bool { return refs[i].time > time })
}

// sortRefs sorts by time, keeping the order of equal times. Each ring gives one long sorted run a round,
// so it merges the runs that it finds. Scratch, if not nil, is memory to reuse.
func sortRefs(refs []ref, scratch *[]ref) []ref {
	starts := make([]int, 1, 16)
	for i := 1; i < len(refs); i++ {
		if refs[i].time < refs[i-1].time {
			starts = append(starts, i)
		}
	}
	if scratch == nil {
		scratch = new([]ref)
	}
	for starts = append(starts, len(refs)); len(starts) > 2; {
		merged := slices.Grow((*scratch)[:0], len(refs))[:len(refs)]
		pairs := len(starts) / 2
		for pair := range pairs {
			low, middle, high := starts[2*pair], starts[2*pair+1], starts[min(2*pair+2, len(starts)-1)]
			merge(merged[low:high], refs[low:middle], refs[middle:high])
			starts[pair] = low
		}
		starts = append(starts[:pairs], len(refs))
		refs, *scratch = merged, refs
	}
	return refs
}

func merge(dst, first, second []ref) {
	for len(first) > 0 && len(second) > 0 {
		if second[0].time < first[0].time {
			dst[0], second = second[0], second[1:]
		} else {
			dst[0], first = first[0], first[1:]
		}
		dst = dst[1:]
	}
	copy(dst[copy(dst, first):], second)
}
