package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
)

// Grouping says which events share a table.
type Grouping int

// The groupings.
const (
	GroupAsRecorded Grouping = iota
	GroupNone
	GroupAll // the recorded groups, or if there are none, all events as one
)

// Group is the events of one table.
type Group struct {
	Name   string
	Leader int
	Events []int32
}

// Groups parts the events that have samples.
func (grouping Grouping) Groups(p *profile.Profile, events []*perfdata.Event) (groups []Group) {
	sampled := make([]bool, len(events))
	for _, context := range p.Contexts {
		sampled[context.Event] = true
	}
	recorded := slices.ContainsFunc(events, func(e *perfdata.Event) bool { return e.GroupSize > 1 })
	for _, event := range events {
		leader := event.Leader
		if grouping == GroupNone {
			leader = event.Index
		} else if grouping == GroupAll && !recorded {
			leader = 0
		}
		if !sampled[event.Index] {
			continue
		}
		if len(groups) == 0 || groups[len(groups)-1].Leader != leader {
			groups = append(groups, Group{Leader: leader})
		}
		last := &groups[len(groups)-1]
		last.Events = append(last.Events, int32(event.Index))
	}
	for i := range groups {
		g := &groups[i]
		names := make([]string, len(g.Events))
		for n, event := range g.Events {
			names[n] = events[event].Name
		}
		if g.Name = strings.Join(names, ", "); grouping != GroupNone && events[g.Leader].GroupSize > 1 {
			g.Name = cmp.Or(events[g.Leader].GroupName, "anon group") + " { " + g.Name + " }"
		}
	}
	return groups
}
