package profile

import (
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

// Merger makes one profile of those of several recordings. In it, a function is known by its name and that of its
// object, wherever it was loaded and whichever build it is in.
type Merger struct {
	merged  *Profile
	objects map[locate.Identity]*timeline.Object
	hosts   map[string]int32
}

// hostThread tells apart the threads of different machines.
type hostThread struct{ host, tid int32 }

// NewMerger returns a merger with no samples.
func NewMerger() *Merger {
	return &Merger{
		merged:  &Profile{Builder: new(Builder), Timeline: timeline.New(), lastComms: map[hostThread]string{}},
		objects: map[locate.Identity]*timeline.Object{}, hosts: map[string]int32{},
	}
}

// Add takes in a profile, and uses it up. Events has the merged number of each of its events.
// Unless hosts are kept apart, memory does not grow with their number.
func (m *Merger) Add(p *Profile, events []int32, keepHosts bool) {
	merged, host := m.merged, ""
	if merged.Resolver == nil {
		merged.Resolver = symbol.NewResolver(p.Resolver.Finder)
	}
	if keepHosts {
		host = p.Hosts[0]
	}
	if _, known := m.hosts[host]; !known {
		m.hosts[host], merged.Hosts = int32(len(merged.Hosts)), append(merged.Hosts, host)
	}
	for id := range p.Contexts {
		c := &p.Contexts[id]
		c.Comm, c.Event, c.Host = merged.Timeline.AdoptComm(p.Comm(c)), events[c.Event], m.hosts[host]
		for _, tid := range [...]int32{c.Pid, c.Tid} {
			merged.lastComms[hostThread{c.Host, tid}] = p.Timeline.LastComm(tid)
		}
	}
	objects := m.adoptObjects(p)
	for id := range p.Frames {
		frame, place := &p.Frames[id], p.Places[id]
		if place.merged = true; place.Object != nil {
			place.Object = objects[frame.Object]
			frame.Object = place.Object.ID
		}
		if at := merged.Intern(frame.Offset, frame.Object, frame.Version, frame.Mode, frame.Return); int(at) == len(merged.Places) {
			merged.Places = append(dense.Room(merged.Places, 1), place)
		}
	}
	merged.Merge(p.Builder)
}

// adoptObjects returns the merged object for each of a profile's that has frames.
func (m *Merger) adoptObjects(p *Profile) []*timeline.Object {
	objects := make([]*timeline.Object, len(p.Timeline.Objects()))
	for id := range p.Places {
		if object := p.Places[id].Object; object != nil {
			objects[object.ID] = object
		}
	}
	for id, object := range objects {
		if object == nil {
			continue
		}
		table := p.Resolver.Table(object)
		if table.IsPortable() {
			if objects[id] = m.objects[object.Identity]; objects[id] != nil {
				continue
			}
		}
		objects[id] = m.merged.Timeline.Adopt(object)
		if m.merged.Resolver.Adopt(objects[id], table); table.IsPortable() {
			m.objects[object.Identity] = objects[id]
		}
	}
	return objects
}

// Profile ends the merger, to which something has been added.
func (m *Merger) Profile() *Profile {
	m.merged.unifyCopies()
	m.merged.indexSites()
	return m.merged
}

// unifyCopies gives a function that builds number differently, such as parse.isra.0 and parse.isra.1, the name
// that it has in the first of them.
func (p *Profile) unifyCopies() {
	build := func(object *timeline.Object) string { return object.ShortName + "\x00" + object.BuildID }
	builds, suffix := p.inventoriesBy(build), copySuffix()
	a, first, seen := &Alignment{functions: map[function]string{}}, map[string]*inventory{}, map[string]bool{}
	for _, object := range p.Timeline.Objects() {
		name := build(object)
		if before := first[object.ShortName]; before == nil {
			first[object.ShortName] = builds[name]
		} else if !seen[name] {
			a.matchCopies(name, before, builds[name], suffix)
		}
		seen[name] = true
	}
	for id := 0; len(a.functions) > 0 && id < len(p.Places); id++ {
		if place := &p.Places[id]; place.Object != nil {
			place.Symbol.Name = a.function(&Value{Scope: build(place.Object), Text: place.Symbol.Name})
		}
	}
}
