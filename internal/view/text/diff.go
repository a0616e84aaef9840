package text

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

const periodWidth, formulaWidth = 14, 70

// Diff says how to print the differences between recordings.
type Diff struct {
	Files         []string // the baseline first
	Layout        Layout   // its keys are the differences', and its measures are not shown
	Comparison    Comparison
	Order         int // the file whose column orders the rows
	Separator     string
	Periods       bool
	Formulas      bool
	BaselineOnly  bool // leave out the rows that the baseline lacks, or that only it has
	CyclesHistory bool
	Verbose       bool
	Quiet         bool
}

// EventDiff is the difference in one event.
type EventDiff struct {
	*profile.Difference
	Name   string
	IsTime bool // periods are nanoseconds

	// For CompareCycles.
	Blocks   map[profile.BlockOwner][]profile.BlockPair
	Baseline *profile.Profile
}

// diffTable prints one EventDiff.
type diffTable struct {
	*Diff
	*EventDiff
	grid  grid
	pairs []profile.BlockPair // by row, for CompareCycles
}

// Write prints one table for each event.
func (d *Diff) Write(out io.Writer, events []EventDiff) error {
	var text []byte
	for i := range events {
		t := &diffTable{Diff: d, EventDiff: &events[i], grid: grid{separator: d.Separator}}
		t.arrange()
		if t.fill(); !d.Quiet {
			if i > 0 {
				text = append(text, '\n')
			}
			text = t.grid.appendTitles(t.appendHeading(text))
		}
		text = t.grid.appendRows(text)
	}
	_, err := out.Write(text)
	return err
}

func (t *diffTable) arrange() {
	if t.BaselineOnly {
		t.Rows = slices.DeleteFunc(t.Rows, func(m profile.Match) bool {
			return !m.Has(0) || !slices.ContainsFunc(m.Rows[1:], func(r *profile.Row) bool { return r != nil })
		})
	}
	if t.Order == 0 || t.comparesCycles() {
		t.Sort(0, func(m *profile.Match) float64 { return float64(m.Weights[0].Period) })
	} else {
		t.Sort(t.Order, func(m *profile.Match) float64 { return t.Comparison.score(t.Difference, m, t.Order) })
	}
	if t.comparesCycles() {
		t.expandBlocks()
	}
}

func (t *diffTable) comparesCycles() bool {
	return t.Comparison.Method == CompareCycles
}

// showsChanges reports whether to add what perf lacks. Scripts that ask for a separator expect perf's columns.
func (t *diffTable) showsChanges() bool { return t.Separator == "" && !t.comparesCycles() }

func (t *diffTable) appendHeading(dst []byte) []byte {
	dst = fmt.Appendf(dst, "# Event '%s'\n#\n", safetext.Clean(t.Name))
	if t.Verbose || len(t.Files) > 2 {
		dst = fmt.Appendf(dst, "# Data files:\n#  [0] %s (Baseline)\n", safetext.Clean(t.Files[0]))
		for i, file := range t.Files[1:] {
			dst = fmt.Appendf(dst, "#  [%d] %s\n", i+1, safetext.Clean(file))
		}
		dst = append(dst, "#\n"...)
	}
	if !t.showsChanges() {
		return dst
	}
	before, size := t.Totals[0], func(w profile.Weight) string { return strings.TrimPrefix(amount(float64(w.Period), t.IsTime), "+") }
	for i, after := range t.Totals[1:] {
		dst = fmt.Appendf(dst, "# %s: %s -> %s  %s  %s  %s\n", t.numbered("Total", i+1), size(before), size(after),
			absoluteChange(before, after, t.IsTime), relativeChange(before, after), verdict(t.Difference, before, after))
	}
	return append(dst, "#\n"...)
}

func (t *diffTable) numbered(title string, file int) string {
	if len(t.Files) > 2 {
		return title + "/" + strconv.Itoa(file)
	}
	return title
}

// add adds a column about one file.
func (t *diffTable) add(title string, width, file int, cell func(*profile.Match) string) {
	t.grid.add(gridColumn{title: t.numbered(title, file), width: width}, len(t.Rows), func(row int) string { return cell(&t.Rows[row]) })
}

// addWhereSampled adds a column that is blank in the rows that its file lacks.
func (t *diffTable) addWhereSampled(title string, width, file int, cell func(*profile.Match) string) {
	t.add(title, width, file, func(m *profile.Match) string {
		if !m.Has(file) {
			return ""
		}
		return cell(m)
	})
}

func (t *diffTable) fill() {
	t.addWhereSampled("Baseline", 0, 0, func(m *profile.Match) string {
		share := strconv.FormatFloat(t.Share(m, 0), 'f', 2, 64)
		if t.Separator == "" {
			share += "%"
		}
		return share
	})
	if t.Periods {
		t.add("Base period", periodWidth, 0, func(m *profile.Match) string { return strconv.FormatUint(m.Weights[0].Period, 10) })
	}
	for file := 1; file < len(t.Files); file++ {
		t.addFile(file)
	}
	t.addKeys()
}

func (t *diffTable) addKeys() {
	for _, column := range t.Layout.Shown {
		key, at := column.Key, t.Layout.keyIndex(&column)
		if key == nil {
			continue
		}
		t.grid.add(gridColumn{title: key.Title, left: true}, len(t.Rows), func(row int) string {
			return key.Format(&t.Rows[row].Values[at], t.Style)
		})
	}
}

func (t *diffTable) addFile(file int) {
	if title, width := t.Comparison.title(); t.comparesCycles() {
		t.addCycles(file)
	} else {
		t.addWhereSampled(title, width, file, func(m *profile.Match) string { return t.Comparison.result(t.Difference, m, file) })
	}
	if t.Formulas {
		t.addWhereSampled("Formula", formulaWidth, file, func(m *profile.Match) string { return t.Comparison.formula(t.Difference, m, file) })
	}
	if t.Periods {
		t.addWhereSampled("Period", periodWidth, file, func(m *profile.Match) string { return strconv.FormatUint(m.Weights[file].Period, 10) })
	}
	if !t.showsChanges() {
		return
	}
	change := func(title string, cell func(before, after profile.Weight) string) {
		t.add(title, 0, file, func(m *profile.Match) string {
			if !m.Has(0) && !m.Has(file) {
				return ""
			}
			return cell(m.Weights[0], m.Weights[file])
		})
	}
	change("Change", func(before, after profile.Weight) string { return absoluteChange(before, after, t.IsTime) })
	change("Relative", relativeChange)
	change("Verdict", func(before, after profile.Weight) string { return verdict(t.Difference, before, after) })
}
