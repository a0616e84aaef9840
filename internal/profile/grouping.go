package profile

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/perfx/perfx/internal/dense"
)

// grouping numbers the distinct tuples of values that some keys give to a set of items.
type grouping struct {
	of     []int32 // by item
	values []Value // by group, width of them each
	width  int
	count  int

	ids  hashTable
	seed maphash.Seed
}

func newGrouping(items, width int) *grouping {
	const itemsPerGroup, fewItems, usualGroups = 6, 1 << 11, 1 << 15 // room that is not used is not touched
	values := make([]Value, 0, min(max(items/itemsPerGroup, min(items, fewItems)), usualGroups)*width)
	return &grouping{of: make([]int32, items), values: values, width: width, seed: maphash.MakeSeed()}
}

func (g *grouping) tuple(group int32) []Value { return g.values[int(group)*g.width:][:g.width] }

// intern returns the group of a tuple.
func (g *grouping) intern(tuple []Value) int32 {
	var hash uint32
	for i := range tuple {
		v := &tuple[i]
		hash = hashPair(maphash.String(g.seed, v.Text)+v.Number, maphash.String(g.seed, v.Scope)+uint64(hash))
	}
	id := g.ids.find(hash, func(id int32) bool { return slices.Equal(g.tuple(id), tuple) })
	if id < 0 {
		for _, value := range tuple {
			g.values = append(dense.Room(g.values, 1), value)
		}
		id, g.count = int32(g.count), g.count+1
		g.ids.insert(hash, id)
	}
	return id
}

func (p *Profile) groupContexts(keys []*Key, style Style) *grouping {
	g, tuple := newGrouping(len(p.Contexts), len(keys)), make([]Value, len(keys))
	for id := range p.Contexts {
		for i, key := range keys {
			switch c := &p.Contexts[id]; {
			case key.ofContext != nil:
				tuple[i] = key.ofContext(p, c)
			case c.Trait != 0: // otherwise the context is only that of some runs, and has no row
				tuple[i] = key.ofTrait(traitView{p.Trait(c), p, c, style})
			}
		}
		g.of[id] = g.intern(tuple)
	}
	return g
}

// siteKeys tells apart the groupings of a profile's sites.
type siteKeys struct {
	names string
	style Style
}

// groupSites returns a grouping that is shared, and must not be changed.
func (p *Profile) groupSites(keys []*Key, style Style) *grouping {
	id := siteKeys{style: style}
	for _, key := range keys {
		id.names += key.Name + ","
	}
	return p.groupings.Get(id, func() *grouping { return p.newSiteGrouping(keys, style) })
}

// extensible returns a copy that can take more tuples.
func (g grouping) extensible() *grouping {
	g.values, g.ids.slots = slices.Clip(g.values), slices.Clone(g.ids.slots)
	return &g
}

func (p *Profile) newSiteGrouping(keys []*Key, style Style) *grouping {
	g, tuple := newGrouping(len(p.siteFrames), len(keys)), make([]Value, len(keys))
	perAddress := slices.ContainsFunc(keys, (*Key).IsPerAddress)
	var (
		functions      index
		functionGroups []int32
	)
	for number := range g.of {
		site, function := p.site(int32(number)), int32(-1)
		if !perAddress && site.Symbol.Name != "" && !site.IsInlined() {
			// Most sites are in a function that has been seen, and integers find that much faster than names.
			var added bool
			if function, added = functions.intern(site.Symbol.Start, frameTag(site.Frame.Object, site.Version, site.Mode, false)); !added {
				g.of[number] = functionGroups[function]
				continue
			}
		}
		for i, key := range keys {
			tuple[i] = key.ofSite(site, style)
		}
		if g.of[number] = g.intern(tuple); function >= 0 {
			functionGroups = append(functionGroups, g.of[number])
		}
	}
	return g
}

// lowestSites returns, for each group of sites, the one with the lowest address.
func (p *Profile) lowestSites(g *grouping) []Site {
	lowest := make([]Site, g.count)
	for number, group := range g.of {
		site, best := p.site(int32(number)), &lowest[group]
		if best.Frame == nil || cmp.Or(cmp.Compare(site.Offset, best.Offset), cmp.Compare(site.Frame.Object, best.Frame.Object)) < 0 {
			*best = site
		}
	}
	return lowest
}

func compareTuples(a, b []Value) int {
	for i := range a {
		if order := a[i].Compare(&b[i]); order != 0 {
			return order
		}
	}
	return 0
}
