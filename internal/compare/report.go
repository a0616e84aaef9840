package compare

import (
	"math"
	"slices"

	"github.com/perfx/perfx/internal/counting"
)

// MinRounds is the fewest rounds that give an interval worth printing.
const MinRounds = 3

// Units of the measures that every comparison has.
const (
	Seconds = "seconds"
	Bytes   = "bytes"
)

// Report is the result of a comparison. Its JSON is described in docs/compare.md.
type Report struct {
	Version    int       `json:"version"`
	Rounds     int       `json:"rounds"`
	Confidence float64   `json:"confidence"`
	Tolerance  float64   `json:"tolerance"`
	Commands   []Command `json:"commands"`
}

// Command is one command's measures. The first is its wall time, which gives the verdict.
type Command struct {
	Text     string    `json:"command"`
	Verdict  Verdict   `json:"verdict,omitempty"`
	Measures []Measure `json:"measures"`
}

// Measure is one quantity of one command.
type Measure struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
	// Absent says why there is no value: "not supported" or "not counted".
	Absent string `json:"absent,omitempty"`
	// AtMost marks values that are only upper bounds.
	AtMost bool      `json:"at_most,omitempty"`
	Values []float64 `json:"values,omitempty"` // by round
	*Summary
	Change *Change `json:"change,omitempty"`

	isTime bool
}

// Summary describes a measure's values.
type Summary struct {
	Median    float64 `json:"median"`
	Mean      float64 `json:"mean"`
	Deviation float64 `json:"stddev"`
	Min       float64 `json:"min"`
	Max       float64 `json:"max"`
}

func summarize(values []float64) *Summary {
	sorted := slices.Sorted(slices.Values(values))
	last := len(sorted) - 1
	s := &Summary{Median: (sorted[last/2] + sorted[(last+1)/2]) / 2, Min: sorted[0], Max: sorted[last]}
	moments := counting.MomentsOf(values)
	s.Mean, s.Deviation = moments.Mean(), math.Sqrt(moments.Variance())
	return s
}

// add takes one run's measures, each with one value or none. Every run of a comparison has the same ones.
func (c *Command) add(run []Measure) {
	if c.Measures == nil {
		c.Measures = run
		return
	}
	for i, next := range run {
		m := &c.Measures[i]
		m.Values, m.AtMost = append(m.Values, next.Values...), m.AtMost || next.AtMost
		if next.Absent != "" {
			m.Absent = next.Absent
		}
	}
}

// newReport judges the first rounds of the commands' values.
func newReport(commands []Command, rounds int, tolerance float64) *Report {
	test := newTest(len(commands), tolerance)
	for i := range commands {
		c := &commands[i]
		for j := range c.Measures {
			m, first := &c.Measures[j], &commands[0].Measures[j]
			if m.Absent != "" {
				m.Values = nil
				continue
			}
			m.Values = m.Values[:rounds]
			if m.Summary = summarize(m.Values); i > 0 && first.Absent == "" && !first.AtMost && !m.AtMost {
				m.Change = new(test.change(first.Values, m.Values, m.isTime))
			}
		}
		if i > 0 {
			c.Verdict = c.Measures[0].Change.Verdict
		}
	}
	return &Report{Version: 1, Rounds: rounds, Confidence: Confidence, Tolerance: tolerance, Commands: commands}
}

// Above reports whether the command's wall time grew by more than that many percent, and whether it is
// certain that it grew at all.
func (c *Command) Above(percent float64) (above, certain bool) {
	change := c.Measures[0].Change
	if change == nil {
		return false, false
	}
	return change.Estimate > percent, change.Low > 0
}
