package tui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/annotation"
	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/annotate"
)

// listingPage is one function's source and assembly.
type listingPage struct {
	*browser
	list
	wanted   *profile.Value // the function, until its code has been found
	function annotation.Function
	isStart  bool // the browser was started for it

	of      *view
	listing *annotation.Listing
	rows    []annotate.Row
	titles  string
	rowOf   []int // by instruction
	jumps   []int // the instructions that the cursor has jumped from
	search  string
	placed  bool // the cursor has been centered, which takes a screen
}

func (p *listingPage) prepare() job {
	v, wanted, function := p.view, p.wanted, p.function
	if p.of == v {
		return nil
	}
	return func() func() {
		if wanted != nil {
			var found bool
			if function, found = v.function(wanted); !found {
				return func() { p.take(v, nil, errors.New("there is no code for "+wanted.Text)) }
			}
		}
		annotator, err := v.annotator()
		if err != nil {
			return func() { p.take(v, nil, err) }
		}
		listing, err := annotator.Annotate(function, v.group.Events)
		return func() { p.take(v, listing, err) }
	}
}

func (p *listingPage) take(v *view, listing *annotation.Listing, err error) {
	if p.of = v; err != nil {
		p.pages, p.message = slices.DeleteFunc(p.pages, func(other page) bool { return other == p }), err.Error()
		return
	}
	first := p.listing == nil
	p.listing, p.function, p.wanted = listing, listing.Function, nil
	if p.spell(); first {
		if p.goTo(listing.Hottest()); p.Listing.Source && len(listing.Notes) > 0 {
			if p.message = listing.Notes[0]; len(listing.Notes) > 1 {
				p.message += fmt.Sprintf(" (and %d more notes, which 'perfx annotate --stdio' prints)", len(listing.Notes)-1)
			}
		}
	}
}

// spell makes the rows, and leaves the cursor where it was. A line of source gets the heat of all its instructions.
func (p *listingPage) spell() {
	l, before, old := p.listing, p.rows, p.cursor
	p.rows, p.titles, p.rowOf = p.Listing.Rows(l), p.Listing.Titles(l), make([]int, len(l.Instructions))
	p.count = len(p.rows)
	heat, lineOf := map[string]float64{}, func(index int) string { return profile.FormatLine(l.Instructions[index].Line, true) }
	for at, row := range p.rows {
		if !row.IsSource {
			p.rowOf[row.Index] = at
			heat[lineOf(row.Index)] += row.Heat
		}
	}
	for index, at := range p.rowOf {
		if at > 0 && p.rows[at-1].IsSource {
			p.rows[at-1].Heat = heat[lineOf(index)]
		}
	}
	if before != nil && len(before) != len(p.rows) {
		p.cursor = p.rowOf[min(before[old].Index, len(p.rowOf)-1)]
		p.top += p.cursor - old
	}
}

func (p *listingPage) goTo(instruction int) { p.center(p.rowOf[instruction]) }

func (p *listingPage) instruction() *annotation.Instruction {
	return &p.listing.Instructions[p.rows[p.cursor].Index]
}

func (p *listingPage) draw(height int) (string, []string) {
	if p.listing == nil {
		return "", nil
	}
	if !p.placed {
		p.top, p.placed = p.cursor-height/2, true
	}
	heading := p.newLine(false)
	heading.cell(" "+p.titles, len(p.rows[0].Measures)+4, bold)
	heading.add(safetext.Clean(p.function.Name), bold)
	heading.add("  "+joined(p.function.Object.ShortName, sampleCount(p.listing.Local[0].Count), p.Listing.PercentType.String()), p.theme.dim)
	return heading.String(), p.visible(height, func(index int) string { return p.drawRow(index, p.newLine(index == p.cursor)) })
}

func (p *listingPage) drawRow(index int, l *line) string {
	row := &p.rows[index]
	s := p.theme.heat(row.Heat)
	l.add(row.Measures+" ", s)
	l.add(p.jumpLine(index), p.theme.key)
	switch {
	case p.search != "" && strings.Contains(strings.ToLower(row.Text), p.search):
		s = p.theme.matched
	case row.IsSource && s == plain:
		s = p.theme.source
	case row.IsSource:
		s = bold + ";" + s
	}
	l.add(scrolled(row.Text, p.left), s)
	return l.String()
}

// jumpLine draws a row's part of the line from the jump under the cursor to its target.
func (p *listingPage) jumpLine(index int) string {
	target := p.instruction().TargetIndex
	if target == annotation.NoIndex || p.rows[p.cursor].IsSource || !p.Listing.Arrows {
		return "   "
	}
	to, end := p.rowOf[target], "─ "
	if index == to {
		end = "→ "
	}
	switch first, last := min(to, p.cursor), max(to, p.cursor); {
	case index < first || index > last:
		return "   "
	case index == first:
		return "┌" + end
	case index == last:
		return "└" + end
	}
	return "│  "
}

func (p *listingPage) detail() string {
	if p.listing == nil {
		return ""
	}
	in := p.instruction()
	return joined(fmt.Sprintf("%#x", in.Address), profile.FormatLine(in.Line, p.Listing.FullPaths), sampleCount(in.Weights[0].Count))
}

func (p *listingPage) bindings() []binding {
	leave := binding{keys: "esc left", help: "return from a jump, or go back", run: p.retreat}
	if p.listing == nil {
		return []binding{leave}
	}
	s := &p.Listing
	restyle := func(keys, help, footer string, change func()) binding {
		return binding{keys, help, footer, func() { change(); p.spell() }}
	}
	toggle := func(keys, help, footer string, on *bool) binding {
		return restyle(keys, help, footer, func() { *on = !*on })
	}
	origin := p.cursor
	return slices.Concat([]binding{
		{keys: "enter right", help: "follow the jump or the call", footer: "follow", run: p.follow},
		{keys: "tab", help: "go to the next hottest instruction", footer: "next hot", run: func() { p.turnHot(1) }},
		{keys: "shift+tab", help: "go to a hotter instruction", run: func() { p.turnHot(-1) }},
		{keys: "H", help: "go to the hottest instruction", run: func() { p.goTo(p.listing.Hottest()) }},
		p.searchBinding("look for some text", func(text string) { p.search = text; p.findFrom(origin, 1) }),
		{keys: "n", help: "go to the next match", run: func() { p.findFrom(p.cursor+1, 1) }},
		{keys: "N", help: "go to the match before", run: func() { p.findFrom(p.cursor-1, -1) }},
		toggle("s", "show the source, or hide it", "source", &s.Source),
		restyle("t", "show shares, samples or periods", "unit", func() { s.Measure = (s.Measure + 1) % (annotate.Period + 1) }),
		toggle("p", "give shares of the function, or of the whole profile", "", &s.PercentType.Global),
		toggle("b", "give shares of periods, or of samples", "", &s.PercentType.Hits),
		toggle("o", "show offsets, or addresses", "", &s.Offsets),
		restyle("O", "show the places of more instructions", "", func() { s.OffsetLevel = s.OffsetLevel%annotate.AtAll + 1 }),
		toggle("j", "show the arrows of jumps, or hide them", "", &s.Arrows),
		toggle("J", "show how many jumps lead to each instruction", "", &s.JumpCounts),
		toggle("k", "number the lines of source", "", &s.LineNumbers),
		toggle("l", "show the file and line of hot instructions", "", &s.HotLines),
		{keys: "v", help: "show the next event", run: func() { p.turnEvent(1) }},
		{keys: "P", help: "write the listing to perf.annotation.N", run: func() { p.save("perf.annotation", p.count, p.drawRow) }},
		leave,
	}, p.list.bindings())
}

func (p *listingPage) follow() {
	in, f := p.instruction(), &p.function
	if in.TargetIndex != annotation.NoIndex {
		p.jumps = append(p.jumps, p.rows[p.cursor].Index)
		p.goTo(in.TargetIndex)
		return
	}
	p.message = "Only a direct jump or call to a function with a name can be followed"
	if in.Flow == disasm.Straight || in.Reference != disasm.LastOperand || in.Unlinked {
		return
	}
	if target, named := p.of.Resolver.Table(f.Object).Lookup(f.Start+in.Target-p.listing.Address, f.Version); named {
		p.open(&listingPage{browser: p.browser, function: annotation.Function{Object: f.Object, Symbol: target, Version: f.Version}})
		p.message = ""
	}
}

func (p *listingPage) retreat() {
	switch last := len(p.jumps) - 1; {
	case p.search != "":
		p.search = ""
	case last >= 0:
		p.goTo(p.jumps[last])
		p.jumps = p.jumps[:last]
	default:
		p.back()
	}
}

// turnHot goes round the instructions that have samples, the hottest first.
func (p *listingPage) turnHot(step int) {
	hot := slices.DeleteFunc(slices.Clone(p.rowOf), func(at int) bool { return p.rows[at].Heat == 0 })
	slices.SortStableFunc(hot, func(a, b int) int { return cmp.Compare(p.rows[b].Heat, p.rows[a].Heat) })
	switch at := slices.Index(hot, p.cursor); {
	case len(hot) == 0:
		p.message = "This function has no samples of its own"
	case at < 0:
		p.center(hot[0])
	default:
		p.center(hot[(at+step+len(hot))%len(hot)])
	}
}

// findFrom goes round the rows to the nearest that has the text.
func (p *listingPage) findFrom(start, step int) {
	for i := range p.count {
		if at := (start + i*step + p.count) % p.count; strings.Contains(strings.ToLower(p.rows[at].Text), p.search) {
			p.center(at)
			return
		}
	}
}

func (p *listingPage) click(_, y int) {
	if p.pick(y) {
		p.follow()
	}
}
