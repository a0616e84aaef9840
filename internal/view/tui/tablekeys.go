package tui

import (
	"maps"
	"slices"
	"strings"
)

func (p *tablePage) subject() subject {
	e := p.current()
	if e == nil {
		return subject{}
	}
	s := p.shown.subject(e.row)
	if e.frame != nil {
		s.function, s.object = &e.frame.function, e.frame.function.Scope
	}
	return s
}

func (p *tablePage) bindings() []binding {
	first := binding{keys: "enter +", help: "unfold callees and callers, or fold them", footer: "unfold", run: func() { p.toggle(open) }}
	if !p.Stacks {
		first = binding{keys: "enter right", help: "the same as a", run: func() { p.annotate(p.subject().function) }}
	}
	return slices.Concat([]binding{
		first,
		{keys: "g", help: "show the flame graph", footer: "flame", run: func() { p.open(&flamePage{browser: p.browser}) }},
		p.searchBinding("show only the rows that have some text", p.find),
	}, p.subjectBindings(p.subject), []binding{
		{keys: "right", help: "unfold", run: func() { p.setFold(open) }},
		{keys: "left", help: "fold, go to the line above it in the tree, or zoom out", run: p.retreat},
		{keys: "e", help: "unfold all that is below this line, or fold it", run: func() { p.toggle(whollyOpen) }},
		{keys: "E", help: "unfold all that is below the rows on the screen", run: p.unfoldVisible},
		{keys: "C c", help: "fold everything", run: p.foldAll},
		{keys: "o", help: "sort by the next column of numbers", footer: "sort", run: p.sortNext},
		{keys: "L", help: "hide the rows below a percentage", run: p.askLimit},
		{keys: "P", help: "write the table, as it is unfolded, to perf.hist.N", run: func() { p.saves = true }},
		{keys: "esc", help: "end the search, or zoom out", run: p.escape},
	}, p.list.bindings())
}

func (p *tablePage) find(text string) {
	p.search = text
	if p.rebuild(); text != "" {
		p.moveTo(0)
	}
}

func (p *tablePage) escape() {
	if p.search != "" {
		p.find("")
	} else if !p.zoomOut() {
		p.message = "Nothing is zoomed; q quits"
	}
}

func (p *tablePage) setFold(state fold) {
	if !p.Stacks {
		p.message = "This profile has no stacks; sample with -g to get them"
	} else if e := p.current(); e != nil && e.folds {
		maps.DeleteFunc(p.folds, func(path string, _ fold) bool { return state == whollyOpen && strings.HasPrefix(path, e.path) })
		p.folds[e.path] = state
		p.rebuild()
		p.reveal()
	}
}

// reveal scrolls to show as much as fits of what is unfolded below the cursor.
func (p *tablePage) reveal() {
	end := p.cursor + 1
	for end < p.count && p.entries[end].parent >= p.cursor {
		end++
	}
	p.top = min(max(p.top, end-p.rowsInSight), p.cursor)
}

func (p *tablePage) toggle(opened fold) {
	if e := p.current(); e != nil && e.isOpen {
		opened = closed
	}
	p.setFold(opened)
}

func (p *tablePage) retreat() {
	switch e := p.current(); {
	case e != nil && e.folds && e.isOpen:
		p.setFold(closed)
	case e != nil && e.parent >= 0:
		p.moveTo(e.parent)
	default:
		p.escape()
	}
}

func (p *tablePage) unfoldVisible() {
	clear(p.folds)
	for _, e := range p.entries[min(p.top, p.count):min(p.top+p.rowsInSight, p.count)] {
		if p.Stacks {
			p.folds[p.shown.ids[e.row]] = whollyOpen
		}
	}
	p.setFold(whollyOpen)
	p.rebuild()
}

func (p *tablePage) foldAll() {
	for e := p.current(); e != nil && e.parent >= 0; e = p.current() {
		p.cursor = e.parent
	}
	clear(p.folds)
	p.rebuild()
}

func (p *tablePage) sortNext() {
	shown, sorted := p.shown.report.Layout.Shown, p.layOut().sorted
	for step := range shown {
		if column := shown[(sorted+1+step)%len(shown)]; column.Measure != nil {
			p.choice.order = column.Name
			return
		}
	}
}

func (p *tablePage) click(x, y int) {
	if y >= 0 {
		if p.pick(y) || x < markerWidth && p.Stacks {
			p.bindings()[0].run()
		}
		return
	}
	c, end := p.layOut(), markerWidth
	for at, width := range c.widths[:c.measures] {
		if end += width + 1; x < end {
			p.choice.order = p.shown.report.Layout.Shown[at].Name
			return
		}
	}
}
