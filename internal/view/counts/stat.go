// Package counts prints what stat, compare and list have found.
package counts

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/counting"
	"github.com/perfx/perfx/internal/safetext"
)

// Stat prints stat's results as text, or as perf's separated fields or JSON lines.
type Stat struct {
	Out         io.Writer
	Separator   string
	JSON        bool
	Subject     string // what was counted, for the heading
	Plain       bool   // no commas between thousands
	Repeated    bool   // -r was given, so that each count has a spread
	Cgroups     bool   // -G was given, so that each count has a cgroup
	ShowTimes   bool   // the result's user and system times are a workload's
	FiguresOnly bool
	HideZeros   bool
	Clears      bool // each interval replaces the one before on the screen
	BareSummary bool // the totals after intervals have no first field

	intervals int
}

// Interval prints the counts of one interval.
func (v *Stat) Interval(r counting.Result) error {
	var b bytes.Buffer
	if v.Clears {
		b.WriteString("\x1b[H\x1b[2J")
	}
	titled := v.intervals == 0 || v.Clears
	if v.isText() && titled && !v.FiguresOnly {
		place := ""
		if len(r.Counts) > 0 {
			place = placeColumns(r.Counts[0].Place.Grouping, r.Counts[0].Place.Grouping.String(), "ctrs")
		}
		fmt.Fprintf(&b, "#%15s %s%18s unit events\n", "time", place, "counts")
	}
	v.intervals++
	v.lines(&b, &r, fmt.Sprintf("%.9f", r.End.Seconds()), titled)
	_, err := b.WriteTo(v.Out)
	return err
}

// Total prints the counts of the whole time.
func (v *Stat) Total(r counting.Result) error {
	var b bytes.Buffer
	switch {
	case v.isText():
		runs := ""
		if v.Repeated {
			runs = fmt.Sprintf(" (%s)", plural(r.Runs, "run"))
		}
		fmt.Fprintf(&b, "\n Performance counter stats for %s%s:\n\n", safetext.Clean(v.Subject), runs)
		v.lines(&b, &r, "", true)
		v.times(&b, &r)
	case v.intervals > 0 && !v.JSON && !v.BareSummary:
		v.lines(&b, &r, "summary", false)
	default:
		v.lines(&b, &r, "", v.intervals == 0)
	}
	_, err := b.WriteTo(v.Out)
	return err
}

func (v *Stat) isText() bool { return !v.JSON && v.Separator == "" }

func (v *Stat) lines(b *bytes.Buffer, r *counting.Result, when string, titled bool) {
	if v.FiguresOnly {
		v.figures(b, r, when, titled)
		return
	}
	for i := range r.Counts {
		switch c := &r.Counts[i]; {
		case v.HideZeros && c.State == counting.Counted && c.Value == 0:
		case v.JSON:
			v.object(b, c, when)
		case v.Separator != "":
			v.fields(b, c, when)
		default:
			v.line(b, c, when)
		}
	}
}

func (v *Stat) times(b *bytes.Buffer, r *counting.Result) {
	seconds := r.Elapsed.Seconds()
	if len(r.RunTimes) > 0 {
		b.WriteString("\n       # Table of individual measurements:\n")
		for _, run := range r.RunTimes {
			const marksInMean, mostMarks = 20, 60
			gap := run.Seconds() - seconds
			fmt.Fprintf(b, "%18.9f (%+.9f) %s\n", run.Seconds(), gap, strings.Repeat("#", 1+int(min(mostMarks, marksInMean*math.Abs(gap)/max(seconds, 1e-9)))))
		}
		b.WriteString("\n       # Final result:")
	}
	if r.Runs > 1 {
		fmt.Fprintf(b, "\n%18.9f +- %.9f seconds time elapsed  ( +- %5.2f%% )\n\n", seconds, seconds*r.ElapsedSpread, 100*r.ElapsedSpread)
	} else {
		fmt.Fprintf(b, "\n%18.9f seconds time elapsed\n\n", seconds)
	}
	if v.ShowTimes && r.HasTimes {
		fmt.Fprintf(b, "%18.9f seconds user\n%18.9f seconds sys\n\n", r.User.Seconds(), r.System.Seconds())
	}
}

func absence(state counting.State) string {
	if state == counting.Counted {
		return ""
	}
	return "<" + state.Absence() + ">"
}

func digits(c *counting.Count) string {
	if c.Fractional {
		return fmt.Sprintf("%.2f", c.Value)
	}
	return fmt.Sprintf("%.0f", c.Value)
}

func placeColumns(grouping counting.Grouping, label, counters string) string {
	switch {
	case grouping == counting.Total:
		return ""
	case grouping == counting.PerThread:
		return fmt.Sprintf("%24s ", label)
	case grouping.SumsCPUs():
		return fmt.Sprintf("%-14s %4s ", label, counters)
	}
	return fmt.Sprintf("%-8s", label)
}

func (v *Stat) line(b *bytes.Buffer, c *counting.Count, when string) {
	if when != "" {
		fmt.Fprintf(b, "%16s ", when)
	}
	value := digits(c)
	if !v.Plain {
		value = withCommas(value)
	}
	text := placeColumns(c.Place.Grouping, safetext.Clean(c.Place.String()), strconv.Itoa(c.Counters)) +
		fmt.Sprintf("%18s %-4s %-32s", cmp.Or(absence(c.State), value), safetext.Clean(c.Unit), safetext.Clean(c.Name))
	if v.Cgroups {
		text += fmt.Sprintf(" %-16s", safetext.Clean(c.Cgroup))
	}
	figure := ""
	if f := c.Figure; f != nil && !math.IsNaN(f.Value) {
		figure = fmt.Sprintf("# %10.2f %s", f.Value, figureLabel(f))
	}
	text += fmt.Sprintf(" %-50s", figure)
	if v.Repeated && c.Spread > 0 {
		text += fmt.Sprintf("  ( +- %5.2f%% )", 100*c.Spread)
	}
	if c.Coverage() < 1 {
		// Rounded down, so that a scaled count never passes for a whole one.
		text += fmt.Sprintf("  (%.2f%%)", math.Floor(1e4*c.Coverage())/100)
	}
	b.WriteString(strings.TrimRight(text, " ") + "\n")
}

func figureLabel(f *counting.Figure) string { return strings.TrimSpace(f.Unit + "  " + f.Name) }

// scriptFigure returns the figure that perf gives scripts: one for its default events only.
func scriptFigure(c *counting.Count) *counting.Figure {
	if c.Implied {
		return c.Figure
	}
	return nil
}

func scriptValue(f *counting.Figure) string {
	if f.Unit == "" {
		return fmt.Sprintf("%.2f", f.Value)
	}
	return fmt.Sprintf("%.1f", f.Value)
}

func (v *Stat) fields(b *bytes.Buffer, c *counting.Count, when string) {
	var fields []string
	number := func(format string, value any) { fields = append(fields, fmt.Sprintf(format, value)) }
	text := func(s string) { fields = append(fields, safetext.Cell(s, v.Separator)) }
	if when != "" {
		number("%s", when)
	}
	if c.Place.Grouping != counting.Total {
		text(c.Place.String())
	}
	if c.Place.Grouping.SumsCPUs() {
		number("%d", c.Counters)
	}
	if c.State == counting.Counted {
		number("%s", digits(c))
	} else {
		text(absence(c.State))
	}
	text(c.Unit)
	text(c.Name)
	if v.Cgroups {
		text(c.Cgroup)
	}
	if v.Repeated {
		number("%.2f%%", 100*c.Spread)
	}
	number("%.0f", c.Running)
	number("%.2f", 100*c.Coverage())
	f := scriptFigure(c)
	if f == nil || math.IsNaN(f.Value) {
		text("")
	} else {
		number("%s", scriptValue(f))
	}
	if f == nil {
		f = &counting.Figure{}
	}
	text(figureLabel(f))
	b.WriteString(strings.Join(fields, v.Separator) + "\n")
}

// withCommas parts the thousands of a decimal number, the same way in every locale.
func withCommas(number string) string {
	whole, _, _ := strings.Cut(number, ".")
	for at := len(whole) - 3; at > 0; at -= 3 {
		number = number[:at] + "," + number[at:]
	}
	return number
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
