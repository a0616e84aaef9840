// Package counting counts events over a command, running tasks or CPUs, and sums them up as stat shows them.
package counting

import (
	"math"
	"time"
)

// State says whether a count could be had.
type State int

// The states of a count.
const (
	Counted      State = iota
	NotCounted         // it never got a counter, its task never ran, or the kernel hides it from this user
	NotSupported       // the machine does not have it
)

// Absence returns why there is no count, or nothing.
func (s State) Absence() string {
	return [...]string{Counted: "", NotCounted: "not counted", NotSupported: "not supported"}[s]
}

// Count is one event at one place.
type Count struct {
	Place              Place
	Name, Unit, Cgroup string
	State              State
	Value              float64 // in Unit, scaled up to the whole time; the mean, over several runs
	Spread             float64 // the standard error of that mean, as a fraction of it
	Enabled, Running   float64 // nanoseconds
	Counters           int     // how many were summed
	Figure             *Figure // nil for an event that has none
	Implied            bool    // from the default set or -d
	Fractional         bool    // Value is not a whole number of events

	event int // its position among the events
	kind  kind
}

// kind is what derived figures need to know about an event.
type kind struct {
	generic  string
	core     string // the PMU, on a machine with several kinds of core
	excluded uint64 // the modes that it leaves out
}

// Coverage returns the fraction of the time for which the event was really counted.
func (c *Count) Coverage() float64 {
	if c.Running >= c.Enabled {
		return 1
	}
	return c.Running / c.Enabled
}

// Result is the counts of one stretch of time, or their means over several runs.
type Result struct {
	Counts        []Count
	Runs          int
	Elapsed       time.Duration
	ElapsedSpread float64
	RunTimes      []time.Duration // the elapsed time of each run, with Options.ListRuns
	End           time.Duration   // since counting began
	User, System  time.Duration   // the workload's, if HasTimes
	HasTimes      bool
	// Hidden names the events that only happen in the kernel, which this user may not count.
	Hidden      []string
	Unsupported []error // why the machine could not count some
}

// Moments accumulates a mean and a variance by Welford's method.
type Moments struct{ n, mean, squares float64 }

func (m *Moments) add(x float64) {
	m.n++
	step := x - m.mean
	m.mean += step / m.n
	m.squares += step * (x - m.mean)
}

// MomentsOf returns the moments of some values.
func MomentsOf(values []float64) *Moments {
	m := new(Moments)
	for _, x := range values {
		m.add(x)
	}
	return m
}

// Mean returns the mean.
func (m *Moments) Mean() float64 { return m.mean }

// Variance returns the unbiased variance. It needs two values.
func (m *Moments) Variance() float64 { return m.squares / (m.n - 1) }

func (m *Moments) spread() float64 {
	if m.n < 2 || m.mean == 0 {
		return 0
	}
	return math.Sqrt(m.Variance()/m.n) / m.mean
}

// average is the mean of several runs, in memory that does not grow with their number.
type average struct {
	last                  Result
	elapsed, user, system Moments
	counts                []countAverage
	index                 map[rowKey]int
}

type countAverage struct {
	Count
	value, enabled, running Moments
}

type rowKey struct {
	event int
	place Place
}

func (a *average) add(run Result) {
	if a.index == nil {
		a.index = map[rowKey]int{}
	}
	a.last = run
	a.elapsed.add(float64(run.Elapsed))
	a.user.add(float64(run.User))
	a.system.add(float64(run.System))
	for _, count := range run.Counts {
		key := rowKey{count.event, count.Place}
		if _, seen := a.index[key]; !seen {
			a.index[key] = len(a.counts)
			a.counts = append(a.counts, countAverage{Count: count})
		}
		c := &a.counts[a.index[key]]
		c.enabled.add(count.Enabled)
		c.running.add(count.Running)
		if count.State == Counted {
			c.State = Counted
		}
		// A task that never ran had no events, but one that never got a counter had an unknown number.
		if count.State == Counted || count.Enabled == 0 {
			c.value.add(count.Value)
		}
	}
}

func (a *average) result() Result {
	r := a.last
	r.Runs, r.Counts = int(a.elapsed.n), nil
	r.Elapsed, r.ElapsedSpread = time.Duration(a.elapsed.mean), a.elapsed.spread()
	r.User, r.System = time.Duration(a.user.mean), time.Duration(a.system.mean)
	for _, c := range a.counts {
		c.Value, c.Spread, c.Enabled, c.Running = c.value.mean, c.value.spread(), c.enabled.mean, c.running.mean
		r.Counts = append(r.Counts, c.Count)
	}
	r.derive()
	return r
}
