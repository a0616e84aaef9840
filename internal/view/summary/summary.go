// Package summary prints a profile on one screen: where the time went, by which calls, how far to trust that,
// and what to run next.
package summary

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// What fits on one screen.
const (
	narrowest     = 60
	widest        = 100
	objectWidth   = 24
	mostFunctions = 8
	mostPaths     = 4
	mostShares    = 4

	leastPercent = 0.5
)

// Summary is what the profile itself does not say.
type Summary struct {
	Title string
	Width int // of the terminal; zero if there is none
	// Goroutines, if not nil, matches the frame at the root of each one's stack. The paths then leave out other threads.
	Goroutines *regexp.Regexp
	Quality    []string
	Next       []Step
}

// Step is a command that the user may want next.
type Step struct{ Command, Purpose string }

// page is a summary being written.
type page struct {
	strings.Builder
	profile *profile.Profile
	total   uint64
	width   int
}

// Write prints the summary of a profile's first event.
func (s *Summary) Write(out io.Writer, p *profile.Profile) error {
	page := &page{profile: p, width: min(max(cmp.Or(s.Width, widest), narrowest), widest)}
	page.paragraph("", s.Title)
	if functions := page.table(profile.Query{Children: true}, profile.KeySymbol); len(functions.Rows) > 0 {
		page.heading("Where the time went")
		page.shares("Commands", profile.KeyComm)
		page.shares("Objects", profile.KeyObject)
		page.functions(functions)
		page.paths(s.Goroutines)
	}
	page.heading("Quality")
	for _, text := range s.Quality {
		page.paragraph("  ", text)
	}
	if len(s.Next) > 0 {
		page.heading("Next")
	}
	page.steps(s.Next)
	_, err := io.WriteString(out, page.String())
	return err
}

// steps puts each purpose beside its command or, if they do not all fit, above it. Either way they can be pasted.
func (p *page) steps(steps []Step) {
	commands, purposes := 0, 0
	for _, step := range steps {
		commands, purposes = max(commands, utf8.RuneCountInString(step.Command)), max(purposes, len(step.Purpose))
	}
	for _, step := range steps {
		if command := safetext.Clean(step.Command); len("    # ")+commands+purposes <= p.width {
			fmt.Fprintf(p, "  %-*s  # %s\n", commands, command, step.Purpose)
		} else {
			fmt.Fprintf(p, "  # %s\n  %s\n", step.Purpose, command)
		}
	}
}

// table returns the rows of one key, with the most samples of their own first.
func (p *page) table(query profile.Query, key string) *profile.Table {
	query.Keys = profile.KeysNamed(key)
	table := p.profile.Tabulate(query).Table([]int32{0})
	table.Sort(
		profile.Criterion{Measure: func(s *profile.Stat) uint64 { return s.Period }},
		profile.Criterion{Measure: func(s *profile.Stat) uint64 { return s.Children }},
	)
	p.total = table.Totals[0].Period
	return table
}

func (p *page) percent(period uint64) float64 {
	return profile.Percent(period, p.total)
}

// leading returns the first rows of a table that are worth a line. The very first always is.
func (p *page) leading(table *profile.Table, most int) []profile.Row {
	n := min(1, len(table.Rows))
	for n < min(most, len(table.Rows)) && p.percent(table.Rows[n].Stats[0].Period) >= leastPercent {
		n++
	}
	return table.Rows[:n]
}

// shares lists the largest values of a key, unless one has everything.
func (p *page) shares(title, key string) {
	table := p.table(profile.Query{}, key)
	var parts []string
	for _, row := range p.leading(table, mostShares) {
		parts = append(parts, fmt.Sprintf("%s %.1f%%", fit(table.Value(&row, 0).Text, objectWidth), p.percent(row.Stats[0].Period)))
	}
	if len(parts) > 1 {
		p.paragraph("  ", title+": "+strings.Join(parts, ", "))
	}
}

func (p *page) functions(table *profile.Table) {
	rows, width := p.leading(table, mostFunctions), len("Function")
	names, objects, objectsWidth := make([]string, len(rows)), make([]string, len(rows)), len("Object")
	for i := range rows {
		objects[i] = fit(table.Value(&rows[i], 0).Scope, objectWidth)
		objectsWidth = max(objectsWidth, utf8.RuneCountInString(objects[i]))
	}
	for i := range rows {
		names[i] = fitFunction(profile.FunctionLabel(table.Value(&rows[i], 0)), p.width-len("  100.0%  100.0%    ")-objectsWidth)
		width = max(width, utf8.RuneCountInString(names[i]))
	}
	fmt.Fprintf(p, "  %6s  %6s  %-*s  %s\n", "Self", "Total", width, "Function", "Object")
	for i := range rows {
		stat := &rows[i].Stats[0]
		fmt.Fprintf(p, "  %5.1f%%  %5.1f%%  %-*s  %s\n", p.percent(stat.Period), p.percent(stat.Children), width, names[i], objects[i])
	}
}

func (p *page) heading(text string) { p.WriteString("\n" + text + "\n") }

func (p *page) paragraph(indent, text string) {
	p.fill(indent, indent+"  ", " ", strings.Fields(safetext.Clean(text)))
}

// fill joins pieces into lines, each of which starts with a margin.
func (p *page) fill(first, later, separator string, pieces []string) {
	line := first
	for i, piece := range pieces {
		if i > 0 {
			piece = separator + piece
			if utf8.RuneCountInString(line+piece) > p.width {
				p.WriteString(line + "\n")
				line, piece = later, piece[1:]
			}
		}
		line += piece
	}
	p.WriteString(line + "\n")
}

// fitFunction gives up a name's type arguments before any of the name itself.
func fitFunction(name string, width int) string {
	if utf8.RuneCountInString(name) > width {
		name = profile.BriefName(name)
	}
	return fit(name, width)
}

// fit cleans a name, and shortens it in the middle, since both ends of a qualified name matter.
func fit(name string, width int) string {
	letters := []rune(safetext.Clean(name))
	if len(letters) <= width {
		return string(letters)
	}
	head := (width - 1) / 2
	return string(letters[:head]) + "…" + string(letters[len(letters)-(width-1-head):])
}
