package unwind

import (
	"fmt"
	"slices"
)

// goodPercent is the share of whole stacks below which the user is told the cause and the fix.
const goodPercent = 95

// Tally counts stacks by outcome.
type Tally [Outcomes]uint64

// Add counts one stack.
func (t *Tally) Add(outcome Outcome) { t[outcome]++ }

// Merge counts another tally's stacks.
func (t *Tally) Merge(other *Tally) {
	for outcome, count := range other {
		t[outcome] += count
	}
}

// Total is the number of stacks.
func (t *Tally) Total() (total uint64) {
	for _, count := range t {
		total += count
	}
	return total
}

// isPoor reports whether so many stacks are truncated that the user should act.
func (t *Tally) isPoor() bool { return 100*t[Whole] < goodPercent*t.Total() }

// Summary gives the share of whole stacks and, if that is poor, the main cause and its fix. It is empty without stacks.
func (t *Tally) Summary() string {
	total := t.Total()
	if total == 0 {
		return ""
	}
	// Rounding down keeps "100.0%" for a profile with no truncated stack at all.
	text := fmt.Sprintf("%.1f%% of stacks are whole", float64(1000*t[Whole]/total)/10)
	cause := Outcome(1 + slices.Index(t[1:], slices.Max(t[1:])))
	switch {
	case t.isPoor():
		return fmt.Sprintf("%s. %d of %d are truncated because %s. To fix that, %s", text, t[cause], total, cause.Cause(), cause.Fix())
	case t[FellBehind] > 0:
		return fmt.Sprintf("%s. %d of %d are truncated because %s", text, t[FellBehind], total, FellBehind.Cause())
	}
	return text
}
