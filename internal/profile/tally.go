package profile

import (
	"cmp"
	"slices"
)

// tally is the fading weights of sampled addresses, in far less memory than a profile of them. It never changes.
type tally map[origin][]hit // in the order of their offsets

// origin is what many hits share. Its frame has only the high half of their offsets.
type origin struct {
	context Context
	frame   Frame
}

type hit struct {
	offset uint32
	count  float32
	period float64
}

func (h hit) weight() fraction { return fraction{float64(h.count), h.period} }

func (h hit) with(weight fraction) hit { return hit{h.offset, float32(weight.count), weight.period} }

// step is to a tally what Fading.Step is to a sum.
func (t tally) step(factor float64, fresh []*Builder, weigh func(*Builder, *Sample) fraction) tally {
	next, most := make(tally, len(t)), 0
	for _, b := range fresh {
		most += len(b.Samples)
	}
	for from, old := range t {
		next[from] = make([]hit, len(old), len(old)+min(len(old)/2, most)) // the fresh hits go after room for the old
	}
	for _, b := range fresh {
		for i := range b.Samples {
			sample := &b.Samples[i]
			from := origin{b.Contexts[sample.Context], b.Frames[b.Stack(sample.Stack)[0]]}
			h := hit{offset: uint32(from.frame.Offset)}.with(weigh(b, sample))
			from.frame.Offset -= uint64(h.offset)
			next[from] = append(next[from], h)
		}
	}
	for from, hits := range next {
		if next[from] = mergeHits(t[from], factor, hits); len(next[from]) == 0 {
			delete(next, from)
		}
	}
	return next
}

// mergeHits fades the old hits, and adds the fresh ones, which are in no order. It writes over the list that has those.
func mergeHits(old []hit, factor float64, list []hit) []hit {
	merged, added := list[:0], list[len(old):]
	slices.SortFunc(added, func(a, b hit) int { return cmp.Compare(a.offset, b.offset) })
	for len(old)+len(added) > 0 {
		var h hit
		if len(added) == 0 || len(old) > 0 && old[0].offset < added[0].offset {
			h, old = old[0].with(old[0].weight().fade(factor)), old[1:]
		} else {
			h, added = added[0], added[1:]
		}
		if last := len(merged) - 1; last >= 0 && merged[last].offset == h.offset {
			merged[last] = h.with(merged[last].weight().plus(h.weight()))
		} else if h.count > 0 {
			merged = append(merged, h)
		}
	}
	return merged
}

// ByAddress returns the same samples under the same filter, each at the address that was sampled.
// Those of a Fading that sums by function lose their callers.
func (t *Tabulator) ByAddress() (*Tabulator, error) {
	if t.tally == nil {
		return t, nil
	}
	var (
		b       Builder
		carried fraction
	)
	for from, hits := range t.tally {
		context, f := b.InternContext(from.context), from.frame
		for _, h := range hits {
			b.Add(context, []FrameID{b.Intern(f.Offset+uint64(h.offset), f.Object, f.Version, f.Mode, f.Return)}, h.weight().round(&carried))
		}
	}
	p, err := New(&b, t.Timeline, t.Resolver, Detail{})
	return p.Tabulate(Query{Filter: t.Filter}), err
}
