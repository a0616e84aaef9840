package counting

import (
	"cmp"
	"slices"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/event"
)

// Layout says how readings become counts.
type Layout struct {
	Grouping   Grouping
	CacheLevel int  // for PerCache; 0 is the last
	MergeCores bool // one count for all kinds of core
	HideIdle   bool // leave out counts of zero, and those of tasks that never ran
	Unscaled   bool // leave multiplexed counts as they were read
}

// source is an event and the counters that it has.
type source struct {
	event.Event
	cgroup      string
	counters    []counter
	unsupported error
	hidden      bool // it happens in the kernel only, and the kernel lets us count user code only
}

// counter is where one descriptor counts.
type counter struct {
	place    Place
	cpu, tid int
}

// reading is a counter's total, and the nanoseconds for which it was enabled and really counting.
type reading struct{ value, enabled, running uint64 }

// snapshot is everything that can be read at one moment. The zero value is the start of a workload.
type snapshot struct {
	at           time.Duration
	readings     [][]reading // by source and counter
	user, system time.Duration
	switches     int64
	noTimes      bool // user and system are unknown
	hasSwitches  bool
}

func (s *snapshot) reading(source, counter int) reading {
	if s.readings == nil {
		return reading{}
	}
	return s.readings[source][counter]
}

// table turns snapshots into results.
type table struct {
	Layout
	sources []source
	places  []Place // where an event that has no counters is shown
}

// between returns what happened from one snapshot to a later one.
func (t *table) between(from, to *snapshot) Result {
	r := Result{
		Runs: 1, Elapsed: to.at - from.at, End: to.at,
		User: to.user - from.user, System: to.system - from.system, HasTimes: !from.noTimes && !to.noTimes,
	}
	for i, parts := range t.rows() {
		s := &t.sources[parts[0]]
		count := t.blank(i, s)
		switch {
		case s.Tool != 0:
			r.Counts = append(r.Counts, t.measured(count, s.Tool, &r))
		case s.hidden && s.Generic == "context-switches" && to.hasSwitches && t.Grouping == Total:
			count.Name, count.kind.excluded = s.Written, 0
			count.Value, count.Counters = float64(to.switches-from.switches), 1
			count.Enabled = float64(to.reading(parts[0], 0).enabled)
			count.Running = count.Enabled
			r.Counts = append(r.Counts, count)
		default:
			if s.hidden {
				r.Hidden = append(r.Hidden, s.Written)
			} else if s.unsupported != nil {
				r.Unsupported = append(r.Unsupported, s.unsupported)
			}
			r.Counts = append(r.Counts, t.sum(count, parts, from, to)...)
		}
	}
	if t.HideIdle {
		r.Counts = slices.DeleteFunc(r.Counts, func(c Count) bool { return c.Value == 0 && c.Coverage() > 0 && c.State != NotSupported })
	}
	slices.SortStableFunc(r.Counts, t.order)
	r.derive()
	return r
}

// rows lists the sources that each shown event is the sum of: one name may stand for an event on many PMUs.
func (t *table) rows() (rows [][]int) {
	latest := map[string]int{}
	for i := range t.sources {
		s := &t.sources[i]
		row, begun := latest[t.name(s)]
		switch {
		case s.unsupported != nil && s.Implied && s.Generic != "cycles": // one line is enough to say that there are none
		case begun && s.Instance > 0:
			rows[row] = append(rows[row], i)
		default:
			latest[t.name(s)] = len(rows)
			rows = append(rows, []int{i})
		}
	}
	return rows
}

func (t *table) mergesCores(s *source) bool { return t.MergeCores && s.CPUs != "" && !s.SystemWide }

func (t *table) name(s *source) string {
	if t.mergesCores(s) {
		return s.Written
	}
	return s.Name
}

func (t *table) blank(row int, s *source) Count {
	const modes = abi.AttrExcludeUser | abi.AttrExcludeKernel | abi.AttrExcludeHV | abi.AttrExcludeHost | abi.AttrExcludeGuest
	count := Count{
		Name: t.name(s), Unit: s.Unit, Cgroup: s.cgroup, Implied: s.Implied, Fractional: s.Scale != float64(int64(s.Scale)),
		event: row, kind: kind{generic: s.Generic, excluded: uint64(s.Attr.Flags & modes)},
	}
	if s.CPUs != "" && !t.mergesCores(s) {
		count.kind.core = s.PMU
	}
	return count
}

func (t *table) measured(count Count, tool event.Tool, r *Result) Count {
	// perf gives these a running time of 1 ns.
	count.Place, count.Counters, count.Enabled, count.Running = t.places[0], 1, 1, 1
	switch {
	case tool == event.DurationTime:
		count.Value = float64(r.Elapsed)
	case !r.HasTimes:
		count.State, count.Enabled, count.Running = NotCounted, 0, 0
	case tool == event.UserTime:
		count.Value = float64(r.User)
	default:
		count.Value = float64(r.System)
	}
	return count
}

// share is one task's or one CPU's part of a count. It is scaled by itself, as its own time on a counter demands.
type share struct {
	place                   Place
	value, enabled, running float64
}

func (t *table) shares(parts []int, from, to *snapshot) (shares []share) {
	seen := map[counter]int{}
	for _, i := range parts {
		s := &t.sources[i]
		for j, c := range s.counters {
			before, after := from.reading(i, j), to.reading(i, j)
			if s.Snapshot {
				before.value = 0
			}
			next := share{c.place, float64(after.value-before.value) * s.Scale, float64(after.enabled - before.enabled), float64(after.running - before.running)}
			if s.hidden {
				next = share{place: c.place}
			}
			// A task is on one kind of core at a time, so their running times add up to its enabled time.
			if k, again := seen[c]; again {
				shares[k] = share{c.place, shares[k].value + next.value, max(shares[k].enabled, next.enabled), shares[k].running + next.running}
				continue
			}
			if t.mergesCores(s) {
				seen[c] = len(shares)
			}
			shares = append(shares, next)
		}
	}
	return shares
}

// sum returns one count for each place.
func (t *table) sum(blank Count, parts []int, from, to *snapshot) (counts []Count) {
	index := map[Place]int{}
	for _, s := range t.shares(parts, from, to) {
		if _, seen := index[s.place]; !seen {
			blank.Place, blank.State, index[s.place] = s.place, NotCounted, len(counts)
			counts = append(counts, blank)
		}
		c := &counts[index[s.place]]
		c.Counters++
		c.Enabled += s.enabled
		c.Running += s.running
		if s.running > 0 {
			if c.State = Counted; s.running < s.enabled && !t.Unscaled {
				s.value *= s.enabled / s.running
			}
			c.Value += s.value
		}
	}
	if counts == nil {
		for _, place := range t.places {
			blank.Place, blank.State = place, NotSupported
			counts = append(counts, blank)
		}
	}
	return counts
}

// order is perf's: sets of CPUs each with all their events, but else event by event, with the busiest thread first.
func (t *table) order(a, b Count) int {
	switch {
	case t.Grouping.SumsCPUs():
		return cmp.Or(a.Place.compare(b.Place), a.event-b.event)
	case t.Grouping == PerThread:
		return cmp.Or(a.event-b.event, cmp.Compare(b.Value, a.Value), a.Place.compare(b.Place))
	}
	return cmp.Or(a.event-b.event, a.Place.compare(b.Place))
}
