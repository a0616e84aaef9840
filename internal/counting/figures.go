package counting

import (
	"math"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/event"
)

// Figure is a rate or a ratio that goes with a count. Its Value is NaN if a count that it needs is missing.
type Figure struct {
	Name, Unit string
	Value      float64
}

// formula is count / per * factor. A clock is in milliseconds.
type formula struct {
	event, name, unit, per string
	factor                 float64
}

const perClock, perElapsed = "task-clock cpu-clock", "elapsed"

// The names and units are those that perf prints for -x and -j.
var formulas = [...]formula{
	{"task-clock", "CPUs_utilized", "CPUs", perElapsed, 1},
	{"cpu-clock", "CPUs_utilized", "CPUs", perElapsed, 1},
	{"context-switches", "cs_per_second", "cs/sec", perClock, 1e3},
	{"cpu-migrations", "migrations_per_second", "migrations/sec", perClock, 1e3},
	{"page-faults", "page_faults_per_second", "faults/sec", perClock, 1e3},
	{"branches", "branch_frequency", "M/sec", perClock, 1e-3},
	{"cycles", "cycles_frequency", "GHz", perClock, 1e-6},
	{"instructions", "insn_per_cycle", "instructions", "cycles", 1},
	{"stalled-cycles-frontend", "frontend_cycles_idle", "", "cycles", 1},
	{"stalled-cycles-backend", "backend_cycles_idle", "", "cycles", 1},
	{"branch-misses", "branch_miss_rate", "%", "branches", 100},
	{"cache-misses", "cache_miss_rate", "%", "cache-references", 100},
	{"L1-dcache-load-misses", "l1d_miss_rate", "%", "L1-dcache-loads", 100},
	{"LLC-load-misses", "llc_miss_rate", "%", "LLC-loads", 100},
	{"L1-icache-load-misses", "l1i_miss_rate", "%", "L1-icache-loads", 100},
	{"dTLB-load-misses", "dtlb_miss_rate", "%", "dTLB-loads", 100},
	{"iTLB-load-misses", "itlb_miss_rate", "%", "iTLB-loads", 100},
	{"L1-dcache-prefetch-misses", "l1_prefetch_miss_rate", "%", "L1-dcache-prefetches", 100},
}

// HasFigure reports whether a figure is derived from an event.
func HasFigure(e event.Event) bool {
	return slices.ContainsFunc(formulas[:], func(f formula) bool { return f.event == e.Generic })
}

// DefaultEvents returns perf's default set of events.
func DefaultEvents(wholeCPUs bool) string {
	software := "context-switches,cpu-migrations,page-faults,task-clock"
	if wholeCPUs {
		software = "context-switches,cpu-clock,cpu-migrations,page-faults"
	}
	return software + ",branch-misses,branches,cpu-cycles,instructions,stalled-cycles-frontend,stalled-cycles-backend"
}

// DetailedEvents returns the events that -d, given that many times, adds.
func DetailedEvents(level int) []string {
	return []string{
		"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
		"L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
		"L1-dcache-prefetches,L1-dcache-prefetch-misses",
	}[:min(max(level, 0), 3)]
}

// derive gives each count its figure. A ratio takes two counts of the same place, cgroup, kind of core and modes.
func (r *Result) derive() {
	type key struct {
		place  Place
		cgroup string
		kind   kind
	}
	keyOf := func(c *Count, generic string) key {
		if strings.HasSuffix(generic, "-clock") {
			return key{c.Place, c.Cgroup, kind{generic: generic}} // a clock runs in every mode
		}
		return key{c.Place, c.Cgroup, kind{generic, c.kind.core, c.kind.excluded}}
	}
	values := map[key]float64{}
	for i := range r.Counts {
		if c := &r.Counts[i]; c.State == Counted && c.kind.generic != "" {
			values[keyOf(c, c.kind.generic)] = c.Value
		}
	}
	for i := range r.Counts {
		c := &r.Counts[i]
		for _, f := range formulas {
			if f.event != c.kind.generic {
				continue
			}
			c.Figure = &Figure{Name: f.name, Unit: f.unit, Value: math.NaN()}
			for per := range strings.FieldsSeq(f.per) {
				divisor := values[keyOf(c, per)]
				if per == perElapsed {
					divisor = r.Elapsed.Seconds() * 1e3
				}
				if c.State == Counted && divisor > 0 {
					c.Figure.Value = c.Value / divisor * f.factor
					break
				}
			}
		}
	}
}
