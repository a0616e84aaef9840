package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// The ways to compare a row with the baseline's.
const (
	CompareDelta    = "delta"
	CompareDeltaAbs = "delta-abs"
	CompareRatio    = "ratio"
	CompareWeighted = "wdiff"
	CompareCycles   = "cycles"
)

// Comparison is the value of diff's -c.
type Comparison struct {
	Method                 string
	baseWeight, nextWeight int64
}

// Set reads a method's name, or wdiff:W1,W2.
func (c *Comparison) Set(text string) error {
	methods := []string{CompareDelta, CompareDeltaAbs, CompareRatio, CompareWeighted, CompareCycles}
	method, weights, weighted := strings.Cut(text, ":")
	switch c.Method = method; method {
	case CompareWeighted:
		first, second, _ := strings.Cut(weights, ",")
		var baseErr, nextErr error
		c.baseWeight, baseErr = strconv.ParseInt(first, 10, 32)
		c.nextWeight, nextErr = strconv.ParseInt(second, 10, 32)
		if baseErr != nil || nextErr != nil || c.baseWeight == 0 || c.nextWeight == 0 {
			return fmt.Errorf("wdiff needs two whole weights other than zero, the baseline's first, as in wdiff:1,2")
		}
	case CompareDelta, CompareDeltaAbs, CompareRatio, CompareCycles:
		if weighted {
			return fmt.Errorf("%s takes no weights", method)
		}
	default:
		return fmt.Errorf("write one of %s%s", strings.Join(methods, ", "), safetext.Suggest(method, methods))
	}
	return nil
}

// String is part of pflag.Value.
func (c *Comparison) String() string { return c.Method }

// Type is part of pflag.Value.
func (*Comparison) Type() string { return "method" }

func (c *Comparison) title() (title string, width int) {
	switch c.Method {
	case CompareDelta:
		return "Delta", 7
	case CompareRatio:
		return "Ratio", periodWidth
	case CompareWeighted:
		return "Weighted diff", periodWidth
	}
	return "Delta Abs", 7
}

func (c *Comparison) weighted(m *profile.Match, file int) int64 {
	return int64(m.Weights[file].Period)*c.nextWeight - int64(m.Weights[0].Period)*c.baseWeight
}

func ratio(m *profile.Match, file int) float64 {
	return float64(m.Weights[file].Period) / float64(m.Weights[0].Period)
}

// needsBaseline reports whether the method has no result for a row that the baseline lacks.
func (c *Comparison) needsBaseline() bool {
	return c.Method == CompareRatio || c.Method == CompareWeighted
}

// score is what a file's rows are ordered by.
func (c *Comparison) score(d *profile.Difference, m *profile.Match, file int) float64 {
	switch {
	case c.needsBaseline() && m.Weights[0].Period == 0:
		return 0
	case c.Method == CompareRatio:
		return ratio(m, file)
	case c.Method == CompareWeighted:
		return float64(c.weighted(m, file))
	case c.Method == CompareDelta:
		return d.Delta(m, file)
	}
	return math.Abs(d.Delta(m, file))
}

func (c *Comparison) result(d *profile.Difference, m *profile.Match, file int) string {
	switch {
	case c.needsBaseline() && m.Weights[0].Period == 0:
		return "N/A"
	case c.Method == CompareRatio:
		return strconv.FormatFloat(ratio(m, file), 'f', 6, 64)
	case c.Method == CompareWeighted && c.weighted(m, file) == 0:
		return "" // as in perf
	case c.Method == CompareWeighted:
		return strconv.FormatInt(c.weighted(m, file), 10)
	}
	return signed(d.Delta(m, file), 2) + "%"
}

func (c *Comparison) formula(d *profile.Difference, m *profile.Match, file int) string {
	before, after := m.Weights[0].Period, m.Weights[file].Period
	switch c.Method {
	case CompareRatio:
		return fmt.Sprintf("%d / %d", after, before)
	case CompareWeighted:
		return fmt.Sprintf("(%d * %d) - (%d * %d)", after, c.nextWeight, before, c.baseWeight)
	}
	return fmt.Sprintf("(%d * 100 / %d) - (%d * 100 / %d)", after, d.Totals[file].Period, before, d.Totals[0].Period)
}

func signed(value float64, decimals int) string {
	text := strconv.FormatFloat(value, 'f', decimals, 64)
	if text[0] == '-' {
		return text
	}
	return "+" + text
}

// amount spells a signed number of events, or of nanoseconds, in a few digits.
func amount(value float64, isTime bool) string {
	units, unit := []string{"", "K", "M", "G", "T", "P", "E"}, 0
	if isTime {
		units = []string{"ns", "us", "ms", "s"}
	}
	for ; math.Abs(value) >= 1000 && unit < len(units)-1; unit++ {
		value /= 1000
	}
	if value == 0 {
		return "0"
	}
	return signed(value, min(unit, 1)*2) + units[unit]
}

func absoluteChange(before, after profile.Weight, isTime bool) string {
	return amount(float64(after.Period)-float64(before.Period), isTime)
}

func relativeChange(before, after profile.Weight) string {
	if before.Period == 0 {
		return "new"
	}
	return signed(profile.Percent(after.Period, before.Period)-100, 1) + "%"
}

func verdict(d *profile.Difference, before, after profile.Weight) string {
	switch {
	case d.IsNoise(before, after):
		return "noise"
	case after.Period > before.Period:
		return "MORE"
	}
	return "LESS"
}
