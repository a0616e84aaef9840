package counting

import (
	"os"
	"slices"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/event"
)

// counters are the open events of one run.
type counters struct {
	table
	scope       *capture.Scope
	set         *capture.Set
	descriptors [][]capture.Descriptor // by source
	started     time.Time
}

// startsAtExec reports whether the kernel starts an event, so that nothing from before the workload's exec is counted.
func (o *Options) startsAtExec(e *event.Event) bool {
	return o.Target.IsWorkload() && o.Delay == 0 && !e.SystemWide
}

// Attr returns what is asked of the kernel to count an event.
func (o *Options) Attr(e *event.Event) abi.Attr {
	attr := e.Attr
	attr.ReadFormat = capture.CountingFormat
	attr.Set(abi.AttrInherit, !o.NoInherit)
	attr.Set(abi.AttrDisabled, !e.Member)
	attr.Set(abi.AttrEnableOnExec, !e.Member && o.startsAtExec(e))
	return attr
}

func (o *Options) open(workload int) (*counters, error) {
	target, perEvent := o.Target, len(o.Target.Cgroups) > 1
	if perEvent {
		target.Cgroups = nil
	}
	var events []event.Event
	for i, e := range o.Events {
		if e.Tool == 0 {
			e.Attr = o.Attr(&e)
			if events = append(events, e); perEvent && i < len(o.Target.Cgroups) {
				target.Cgroups = append(target.Cgroups, o.Target.Cgroups[i])
			}
		}
	}
	scope, err := target.Resolve(workload)
	if err != nil {
		return nil, err
	}
	set, err := capture.Open(events, scope, capture.OpenOptions{SkipUnsupported: true})
	if err != nil {
		return nil, err
	}
	c := &counters{table: table{Layout: o.Layout}, scope: scope, set: set}
	c.describe(o.Events)
	return c, nil
}

// describe fills in the table's sources and places.
func (c *counters) describe(events []event.Event) {
	placeOf := c.findPlaces()
	opened := c.set.Events
	for _, e := range events {
		s, descriptors := source{Event: e}, []capture.Descriptor(nil)
		if e.Tool == 0 {
			o := &opened[0]
			s = source{Event: o.Event, cgroup: o.Cgroup, unsupported: o.Err != nil, hidden: o.UserOnly && o.InKernelOnly()}
			descriptors, opened = o.Descriptors, opened[1:]
		}
		for _, d := range descriptors {
			s.counters = append(s.counters, counter{placeOf(d.Place), d.CPU, d.Thread.Tid})
		}
		c.sources, c.descriptors = append(c.sources, s), append(c.descriptors, descriptors)
	}
}

// findPlaces lists the places, and returns what tells a descriptor's.
func (c *counters) findPlaces() func(capture.Place) Place {
	places := map[int]Place{}
	key := func(at capture.Place) int { return at.CPU }
	switch c.Grouping {
	case Total:
		c.places = []Place{{}}
	case PerThread:
		key = func(at capture.Place) int { return at.Thread.Tid }
		for _, thread := range c.scope.Threads {
			places[thread.Tid] = Place{Grouping: PerThread, ID: thread.Tid, Name: thread.Name()}
		}
	default:
		for _, cpu := range c.scope.Watched {
			places[cpu] = c.Grouping.cpuPlace(os.DirFS("/sys/devices/system/cpu"), cpu)
		}
	}
	for _, place := range places {
		c.places = append(c.places, place)
	}
	slices.SortFunc(c.places, Place.compare)
	c.places = slices.Compact(c.places)
	return func(at capture.Place) Place { return places[key(at)] }
}

// start enables the events that exec does not, and returns the state that counts are taken from.
func (c *counters) start() (*snapshot, error) {
	byHand := capture.Set{Events: slices.DeleteFunc(slices.Clone(c.set.Events), func(e capture.Opened) bool {
		return e.Attr.Has(abi.AttrEnableOnExec)
	})}
	first := &snapshot{}
	c.readTimes(first)
	c.started = time.Now()
	return first, byHand.Enable()
}

// readTimes asks /proc, which counts in hundredths of a second. The end of a workload gives better.
func (c *counters) readTimes(s *snapshot) {
	s.noTimes = true
	if len(c.scope.Threads) > 0 && slices.ContainsFunc(c.sources, func(s source) bool { return s.Tool > event.DurationTime }) {
		var complete bool
		s.user, s.system, complete = c.scope.CPUTime()
		s.noTimes = !complete
	}
}

// read returns the totals so far. A counter that cannot be read keeps its earlier total.
func (c *counters) read(earlier *snapshot) (*snapshot, error) {
	s := &snapshot{at: time.Since(c.started), readings: make([][]reading, len(c.sources))}
	for i, descriptors := range c.descriptors {
		s.readings[i] = make([]reading, len(descriptors))
		for j, d := range descriptors {
			value, enabled, running, ok, err := d.Count()
			if err != nil {
				return nil, err
			}
			if s.readings[i][j] = (reading{value, enabled, running}); !ok {
				s.readings[i][j] = earlier.reading(i, j)
			}
		}
	}
	c.readTimes(s)
	return s, nil
}
