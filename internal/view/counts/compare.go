package counts

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/perfx/perfx/internal/compare"
	"github.com/perfx/perfx/internal/safetext"
)

// ComparisonJSON prints a report for scripts.
func ComparisonJSON(w io.Writer, report *compare.Report) error { return jsonEncoder(w).Encode(report) }

// Comparison prints a table for each command after the first, and then the verdicts.
func Comparison(w io.Writer, report *compare.Report) error {
	var b bytes.Buffer
	first := &report.Commands[0]
	fmt.Fprintf(&b, "Medians of %s of each command.\n", plural(report.Rounds, "run"))
	for i, command := range report.Commands[1:] {
		fmt.Fprintf(&b, "\n#1  %s\n#%d  %s\n\n", safetext.Clean(first.Text), i+2, safetext.Clean(command.Text))
		width := 0
		for _, m := range command.Measures {
			width = max(width, len(safetext.Clean(m.Name)))
		}
		table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', tabwriter.AlignRight)
		fmt.Fprintf(table, "%*s\t#1\t#%d\tchange\t%.0f%% interval\t\n", width, "", i+2, 100*report.Confidence)
		for j, m := range command.Measures {
			fmt.Fprintf(table, "%-*s\t%s\t%s\t", width, safetext.Clean(m.Name), median(&first.Measures[j]), median(&m))
			if c := m.Change; c != nil {
				fmt.Fprintf(table, "%s\t%s\t  %s\n", difference(c, c.Estimate), interval(c), c.Verdict)
			} else {
				fmt.Fprint(table, "-\t-\t\n")
			}
		}
		_ = table.Flush() // a buffer takes everything
	}
	b.WriteString("\n")
	for i, command := range report.Commands[1:] {
		fmt.Fprintf(&b, "#%d: %s\n", i+2, verdict(&command, report.Tolerance))
	}
	_, err := b.WriteTo(w)
	return err
}

func verdict(command *compare.Command, tolerance float64) string {
	c := command.Measures[0].Change
	switch command.Verdict {
	case compare.Same:
		return fmt.Sprintf("same. Its wall time is within %g%% of #1's.", tolerance)
	case compare.Inconclusive:
		text := fmt.Sprintf("inconclusive. Its wall time changed by anything from %s.\n    A longer --duration or a quieter machine narrows that.", interval(c))
		if cpu := command.Measures[1].Change; cpu != nil && (cpu.Verdict == compare.Faster || cpu.Verdict == compare.Slower) {
			text += fmt.Sprintf("\n    By CPU time it is %s: %s (%s).", cpu.Verdict, difference(cpu, cpu.Estimate), interval(cpu))
		}
		return text
	}
	return fmt.Sprintf("%s. It takes %.3g times as long as #1: %s (%s).", command.Verdict, 1+c.Estimate/100, difference(c, c.Estimate), interval(c))
}

func interval(c *compare.Change) string { return difference(c, c.Low) + " to " + difference(c, c.High) }

func difference(c *compare.Change, value float64) string {
	if c.Relative {
		return fmt.Sprintf("%+.1f%%", value)
	}
	return fmt.Sprintf("%+.1f", value)
}

func median(m *compare.Measure) string {
	switch {
	case m.Absent != "":
		return "<" + m.Absent + ">"
	case m.AtMost:
		return fmt.Sprintf("≤ %.1f MB", math.Ceil(m.Median/1e5)/10)
	case m.Unit == compare.Bytes:
		return withCommas(fmt.Sprintf("%.1f MB", m.Median/1e6))
	case m.Unit == compare.Seconds && m.Median < 1:
		return fmt.Sprintf("%.2f ms", m.Median*1e3)
	case m.Unit == compare.Seconds:
		return fmt.Sprintf("%.3f s", m.Median)
	case m.Unit != "":
		return withCommas(fmt.Sprintf("%.2f %s", m.Median, safetext.Clean(m.Unit)))
	}
	return withCommas(fmt.Sprintf("%.0f", m.Median))
}

// Progress is a bar on a terminal. It draws only when called, so that it never competes with a run.
type Progress struct {
	Out   io.Writer
	drawn time.Time
}

const (
	barWidth  = 30
	barPeriod = 100 * time.Millisecond
	clearLine = "\r\x1b[K"
)

// Update shows the fraction that is done. Rounds is negative while warming up.
func (p *Progress) Update(done float64, rounds int) {
	if rounds > 0 && time.Since(p.drawn) < barPeriod {
		return
	}
	p.drawn = time.Now()
	label := plural(rounds, "run") + " of each"
	if rounds < 0 {
		label = "warming up"
	}
	fmt.Fprintf(p.Out, "%s[%-*s] %3.0f%%  %s", clearLine, barWidth, strings.Repeat("#", int(done*barWidth)), 100*done, label)
}

// Clear removes the bar.
func (p *Progress) Clear() { fmt.Fprint(p.Out, clearLine) }
