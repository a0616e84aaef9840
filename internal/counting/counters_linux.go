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
	scope   *capture.Scope
	set     *capture.Set
	started time.Time
}

// startsAtExec reports whether the kernel starts an event, so that nothing from before the workload's exec is counted.
func (o *Options) startsAtExec(e *event.Event) bool {
	return o.Target.IsWorkload() && o.Delay == 0 && !o.Off && !e.SystemWide
}

// Requests returns the events with the attrs that are asked of the kernel. They are the ones that perf asks for.
func (o *Options) Requests() []event.Event {
	events := slices.Clone(o.Events)
	for _, group := range event.Groups(events) {
		for i := range group {
			e := &group[i]
			e.Attr.SampleType, e.Attr.ReadFormat = abi.SampleIdentifier, capture.CountFormat
			if len(group) > 1 && len(group) <= capture.MaxGroupRead {
				e.Attr.ReadFormat = capture.GroupCountFormat
			}
			e.Attr.Set(abi.AttrInherit, !o.NoInherit)
			e.Attr.Set(abi.AttrDisabled, !e.Member)
			e.Attr.Set(abi.AttrEnableOnExec, !e.Member && o.startsAtExec(e))
		}
	}
	return events
}

func (o *Options) open(workload int) (*counters, error) {
	target, perEvent := o.Target, len(o.Target.Cgroups) > 1
	if perEvent {
		target.Cgroups = nil
	}
	var events []event.Event
	for i, e := range o.Requests() {
		if e.Tool == 0 {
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
		s := source{Event: e}
		if e.Tool == 0 {
			o := &opened[0]
			s = source{Event: o.Event, cgroup: o.Cgroup, unsupported: o.Err, hidden: o.UserOnly && o.InKernelOnly()}
			for _, d := range o.Descriptors {
				s.counters = append(s.counters, counter{placeOf(d.Place), d.CPU, d.Thread.Tid})
			}
			opened = opened[1:]
		}
		c.sources = append(c.sources, s)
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
			places[cpu] = c.cpuPlace(os.DirFS("/sys/devices/system/cpu"), cpu)
		}
	}
	for _, place := range places {
		c.places = append(c.places, place)
	}
	slices.SortFunc(c.places, Place.compare)
	c.places = slices.Compact(c.places)
	return func(at capture.Place) Place { return places[key(at)] }
}

// start returns the state that counts are taken from. If on, it enables the events that exec does not.
func (c *counters) start(on bool) (*snapshot, error) {
	byHand := capture.Set{Events: slices.DeleteFunc(slices.Clone(c.set.Events), func(e capture.Opened) bool {
		return !on || e.Attr.Has(abi.AttrEnableOnExec)
	})}
	first := &snapshot{}
	c.readTimes(first)
	c.started = time.Now()
	return first, byHand.Enable()
}

// readTimes asks /proc, which knows whole processes only, in hundredths of a second.
func (c *counters) readTimes(s *snapshot) {
	s.noTimes = true
	if len(c.scope.Pids) > 0 && len(c.scope.Tids) == 0 && slices.ContainsFunc(c.sources, func(s source) bool { return s.Tool > event.DurationTime }) {
		var complete bool
		s.user, s.system, complete = c.scope.CPUTime()
		s.noTimes = !complete
	}
}

// read returns the totals so far. A counter that cannot be read keeps its earlier total.
func (c *counters) read(earlier *snapshot) (*snapshot, error) {
	s := &snapshot{at: time.Since(c.started), readings: make([][]reading, len(c.sources))}
	counts, err := c.set.Counts()
	if err != nil {
		return nil, err
	}
	for i := range c.sources {
		if c.sources[i].Tool != 0 {
			continue
		}
		for j, count := range counts[0] {
			now := reading{count.Value, count.Enabled, count.Running}
			if count.Lost {
				now = earlier.reading(i, j)
			}
			s.readings[i] = append(s.readings[i], now)
		}
		counts = counts[1:]
	}
	c.readTimes(s)
	return s, nil
}
