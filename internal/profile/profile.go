// Package profile is the model under every aggregating view: interned frames and stacks with their weights,
// the tables that sort keys make of them, and call trees.
//
// Ids depend on how work was shared between goroutines, so nothing that is shown may depend on their order.
package profile

import (
	"cmp"
	"slices"
	"sync"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

// Profile is a recording's samples, summed and named. It never changes.
type Profile struct {
	*Builder
	Places   []Place // by FrameID
	Timeline *timeline.Timeline
	Resolver *symbol.Resolver
	Hosts    []string // the names of the machines

	lastComms map[hostThread]string // of merged recordings, whose Timeline has no threads
	byObject  [][]FrameID           // what sortFrames gave, if New named them
	tally     tally                 // of a Fading that sums by function

	// A site is one function at one frame. A frame's sites are consecutive, the innermost first.
	firstSite  []int32 // by FrameID, with one more at the end
	siteFrames []FrameID
	groupings  parallel.Memo[siteKeys, *grouping]
	paths      parallel.Memo[pathsKey, *paths]

	summingUses sync.Once
	uses        []ObjectUse
}

// Site is one function at one frame: the frame's own, or one that is inlined there.
type Site struct {
	*Frame
	*Place
	Depth int
}

// IsInlined reports whether the site's function was inlined into the frame's.
func (s Site) IsInlined() bool { return s.Depth < s.Inlined() }

// New names the frames of the summed samples. It merges other builders of the same recording into them meanwhile.
func New(samples *Builder, history *timeline.Timeline, resolver *symbol.Resolver, detail Detail, others ...*Builder) (*Profile, error) {
	frames := make([][]FrameID, len(others))
	for i, other := range others {
		frames[i] = samples.mergeFrames(other)
	}
	p := &Profile{Builder: samples, Places: make([]Place, len(samples.Frames)), Timeline: history, Resolver: resolver}
	merge := func() error {
		for i, other := range others {
			samples.mergeSamples(other, frames[i])
		}
		return nil
	}
	return p, parallel.Both(merge, func() error { return p.name(detail) })
}

func (p *Profile) indexSites() {
	p.firstSite = make([]int32, len(p.Places)+1)
	p.siteFrames = make([]FrameID, 0, len(p.Places))
	for id := range p.Places {
		for range p.Places[id].Inlined() + 1 {
			p.siteFrames = append(p.siteFrames, FrameID(id))
		}
		p.firstSite[id+1] = int32(len(p.siteFrames))
	}
}

// Comm returns the name of a context's thread.
func (p *Profile) Comm(context *Context) string {
	return p.Timeline.FinalComm(context.Comm, context.Tid)
}

// ownSite returns the number of the site of a frame's own function.
func (p *Profile) ownSite(frame FrameID) int32 { return p.firstSite[frame+1] - 1 }

func (p *Profile) site(number int32) Site {
	frame := p.siteFrames[number]
	return Site{&p.Frames[frame], &p.Places[frame], int(number - p.firstSite[frame])}
}

// appendSites appends values[site] for the sites of a callchain, leaf first.
func (p *Profile) appendSites(dst []int32, chain []FrameID, values []int32) []int32 {
	for _, frame := range chain {
		for site, end := p.firstSite[frame], p.firstSite[frame+1]; site < end; site++ {
			dst = append(dst, values[site])
		}
	}
	return dst
}

// ObjectUse is how much of a profile was sampled in one object.
type ObjectUse struct {
	Object           *timeline.Object // nil for addresses where nothing was mapped
	Sampled, Unnamed Weight
	GuestUser        Weight // the part of Unnamed that is in guests' programs, which a host cannot name
}

// Objects returns the objects on any stack, the most sampled first.
func (p *Profile) Objects() []ObjectUse {
	p.summingUses.Do(func() { p.uses = p.sumUses() })
	return slices.Clone(p.uses)
}

func (p *Profile) sumUses() []ObjectUse {
	all := p.Timeline.Objects()
	uses, onStack := make([]ObjectUse, len(all)+1), make([]bool, len(all)+1)
	slot := func(frame FrameID) int32 { return max(p.Frames[frame].Object, NoObject) - NoObject }
	for id := range p.Frames {
		at := slot(FrameID(id))
		uses[at].Object, onStack[at] = p.Places[id].Object, true
	}
	for _, sample := range p.Samples {
		leaf := p.Stack(sample.Stack)[0]
		use := &uses[slot(leaf)]
		if use.Sampled.Add(sample.Weight); p.Places[leaf].Symbol.Name == "" {
			if use.Unnamed.Add(sample.Weight); p.Frames[leaf].Mode == abi.ModeGuestUser {
				use.GuestUser.Add(sample.Weight)
			}
		}
	}
	used := uses[:0]
	for at, use := range uses {
		if onStack[at] {
			used = append(used, use)
		}
	}
	slices.SortStableFunc(used, func(a, b ObjectUse) int { return cmp.Compare(b.Sampled.Count, a.Sampled.Count) })
	return used
}

// LastComm returns the name that a context's thread had in the end.
func (p *Profile) LastComm(c *Context) string {
	if p.lastComms != nil {
		return p.lastComms[hostThread{c.Host, c.Tid}]
	}
	return p.Timeline.LastComm(c.Tid)
}

// HasEvent reports whether any sample is of an event.
func (p *Profile) HasEvent(event int) bool {
	return slices.ContainsFunc(p.Contexts, func(c Context) bool { return int(c.Event) == event })
}
