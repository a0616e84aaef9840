package tui

import (
	"maps"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/text"
)

// tablePage is a report's rows, which unfold into their callees and callers.
type tablePage struct {
	*browser
	list
	outline
	shown  *view
	known  map[string]*relatives // by row id
	search string
	saves  bool // once all that is unfolded is known
}

func newTablePage(b *browser) *tablePage {
	p := &tablePage{browser: b, outline: outline{folds: map[string]fold{}}, known: map[string]*relatives{}}
	p.rebuild()
	return p
}

// rebuild keeps the cursor on its line wherever that has gone, unless the order is new, or it is at the top of a live table.
func (p *tablePage) rebuild() {
	var path string
	if e := p.current(); e != nil && p.shown.choice.order == p.view.choice.order && (p.cursor > 0 || e.isOpen || p.shown.Snapshot == p.view.Snapshot) {
		path = e.path
	}
	p.shown, p.entries = p.view, p.entries[:0]
	for row, id := range p.shown.ids {
		if p.search == "" || strings.Contains(p.shown.names()[row], p.search) {
			p.addRow(row, id, p.Stacks, p.known[id])
		}
	}
	p.count = len(p.entries)
	if p.cursor < p.count && p.entries[p.cursor].path == path {
		return
	}
	p.moveTo(slices.IndexFunc(p.entries, func(e entry) bool { return e.path == path }))
}

func (p *tablePage) current() *entry {
	if p.cursor >= len(p.entries) {
		return nil
	}
	return &p.entries[p.cursor]
}

func (p *tablePage) prepare() job {
	if p.shown != p.view {
		p.rebuild()
	}
	v, rows := p.view, p.lacking()
	if len(rows) == 0 {
		maps.DeleteFunc(p.known, func(_ string, r *relatives) bool { return r.of != v })
		if p.saves {
			c := p.layOut()
			p.saves = false
			p.save("perf.hist", p.count, func(index int, l *line) string { return p.drawEntry(&c, index, l) })
		}
		return nil
	}
	return func() func() {
		found := v.relatives(rows)
		return func() {
			e := p.current()
			isNew := e != nil && e.isOpen && p.known[p.shown.ids[e.row]] == nil
			maps.Copy(p.known, found)
			if p.rebuild(); isNew {
				p.reveal()
			}
		}
	}
}

// lacking returns the unfolded rows whose relatives are wanted next. The first new one in sight comes by itself,
// since it may push the others out of sight.
func (p *tablePage) lacking() (rows []int) {
	top := max(min(p.top, p.cursor), p.cursor-p.rowsInSight)
	for i := 0; len(p.folds) > 0 && i < len(p.entries); i++ {
		e := &p.entries[i]
		if e.parent >= 0 || !e.isOpen {
			continue
		}
		switch known := p.known[e.path]; {
		case known != nil && known.of == p.view:
		case known != nil || p.saves:
			rows = append(rows, e.row)
		case i >= top && i <= top+p.rowsInSight:
			return []int{e.row}
		}
	}
	return rows
}

// columns is where things go across the screen.
type columns struct {
	widths   []int
	measures int // how many come before the bar
	bar      int
	longest  float64 // the share that fills the bar
	sorted   int     // the measure that the bar draws, or -1
}

const (
	markerWidth = 2
	gap         = 2
)

// layOut fits the columns to the first rows. If they are too wide, it keeps most of the room for the functions.
func (p *tablePage) layOut() (c columns) {
	const (
		measuredRows, narrowest = 100, 7
		favor                   = 3
		leastShare              = 0.01
	)
	v := p.shown
	shown := v.report.Layout.Shown
	c.sorted = slices.IndexFunc(shown, func(column text.Column) bool {
		return column.Measure != nil && column.Name == v.report.Layout.Sorted[0].Name
	})
	for c.measures < len(shown) && shown[c.measures].Measure != nil {
		c.measures++
	}
	if c.sorted >= 0 && c.sorted < c.measures {
		c.bar, c.longest = min(max(p.width/11, 4), 20), leastShare
		if len(v.sheet.Rows) > 0 {
			c.longest = max(p.barShare(&c, 0), leastShare)
		}
	}
	room := p.width - markerWidth - c.bar
	for at := range shown {
		width := len(v.sheet.Title(at))
		for row := range min(len(v.sheet.Rows), measuredRows) {
			width = max(width, min(columnsOf(v.sheet.Cell(row, at)), p.width))
		}
		c.widths, room = append(c.widths, width), room-width-gap
	}
	for ; room < 0; room++ {
		widest, most := -1, 0
		for at, column := range shown {
			weight := c.widths[at] * favor
			if strings.HasPrefix(column.Name, "sym") {
				weight /= favor
			}
			if column.Measure == nil && c.widths[at] > narrowest && weight > most {
				widest, most = at, weight
			}
		}
		if widest < 0 {
			break
		}
		c.widths[widest]--
	}
	return c
}

func (p *tablePage) barShare(c *columns, row int) float64 {
	if c.bar == 0 {
		return 0
	}
	return p.shown.sheet.CellShare(row, c.sorted)
}

// addCells lays out a row or the heading.
func (p *tablePage) addCells(l *line, c *columns, share float64, cell func(at int) (string, style)) {
	for at, width := range c.widths {
		if at == c.measures && c.bar > 0 {
			l.cell(shareBar(share/c.longest, c.bar), c.bar+1, p.theme.bar)
		}
		switch text, s := cell(at); {
		case p.shown.report.Layout.Shown[at].Measure != nil:
			l.pad(width-columnsOf(text), plain)
			l.add(text, s)
			l.pad(1, plain)
		case at == len(c.widths)-1 && p.shown.report.Layout.Shown[at].Name == profile.KeySymbol:
			mode, name, found := strings.Cut(text, "] ")
			if found {
				l.add(mode+"] ", s)
				text = name
			}
			l.add(p.nameIn(text, l.room), s)
		case at == len(c.widths)-1 && p.shown.report.Layout.Shown[at].Name == profile.KeyLine: // FUNCTION+OFFSET, where there is no line
			l.add(p.nameIn(text, l.room), s)
		case at == len(c.widths)-1:
			l.add(scrolled(text, p.left), s)
		default:
			l.cell(text, width, s)
			l.pad(gap, plain)
		}
	}
}

func (p *tablePage) draw(height int) (string, []string) {
	if p.shown != p.view {
		p.rebuild()
	}
	c, heading := p.layOut(), p.newLine(false)
	heading.pad(markerWidth, plain)
	p.addCells(heading, &c, 0, func(at int) (string, style) {
		title := p.shown.sheet.Title(at)
		if len(title) > c.widths[at] {
			title = strings.TrimPrefix(title, "Shared ")
		}
		if at == c.sorted {
			return title, bold + ";" + underline
		}
		return title, bold
	})
	if p.count == 0 {
		return heading.String(), []string{p.styled("  "+p.whyEmpty(), p.theme.dim)}
	}
	return heading.String(), p.visible(height, func(index int) string { return p.drawEntry(&c, index, p.newLine(index == p.cursor)) })
}

func (p *tablePage) whyEmpty() string {
	switch {
	case len(p.shown.sheet.Rows) > 0:
		return "No row has that text; Esc shows them all"
	case len(p.shown.Samples) > 0:
		return "No row passes the zoom, the filters and the limit"
	case p.Updates != nil:
		return "No samples lately"
	}
	return "There are no samples"
}

func (e *entry) marker() string {
	switch {
	case !e.folds:
		return "  "
	case e.isOpen:
		return "▾ "
	}
	return "▸ "
}

func (p *tablePage) drawEntry(c *columns, index int, l *line) string {
	e, v := &p.entries[index], p.shown
	if e.parent >= 0 {
		p.drawTwig(c, e, l)
		return l.String()
	}
	shown, stat := v.report.Layout.Shown, &v.sheet.Rows[e.row].Stats[0]
	l.add(e.marker(), p.theme.dim)
	p.addCells(l, c, p.barShare(c, e.row), func(at int) (string, style) {
		if shown[at].Name == text.Overhead {
			return v.sheet.Cell(e.row, at), p.theme.heat(v.sheet.Share(stat.Period))
		}
		return v.sheet.Cell(e.row, at), plain
	})
	return l.String()
}

func (p *tablePage) drawTwig(c *columns, e *entry, l *line) {
	figure, width := "", len(shareText(0))+1
	if e.share > 0 {
		figure = shareText(e.share)
	}
	if c.measures > 0 {
		width = c.measures
		for _, w := range c.widths[:c.measures] {
			width += w
		}
	}
	l.pad(markerWidth, plain)
	l.cell(figure, width, p.theme.dim)
	if c.bar > 0 {
		l.cell(shareBar(e.share/c.longest, c.bar), c.bar+1, p.theme.dim)
	}
	if e.frame == nil {
		l.add(e.caption, p.theme.dim)
		return
	}
	// The deepest levels of a tree would otherwise leave no room for names.
	indent := strings.Repeat("│ ", min(e.indent, max(l.room/4, 1)))
	l.add(indent+e.marker(), p.theme.dim)
	l.add(p.nameIn(e.frame.label, l.room), p.theme.source)
}

// nameIn gives a name that does not fit in brief, since it may start with a template's types or a package's directories.
// Scrolling shows it whole.
func (p *tablePage) nameIn(name string, room int) string {
	if p.left > 0 || columnsOf(name) <= room {
		return scrolled(name, p.left)
	}
	bare := strings.TrimSuffix(name, " (inlined)")
	mark := name[len(bare):]
	for _, form := range profile.ShorterNames(bare) {
		if name = form + mark; columnsOf(name) <= room || form == profile.BriefName(form) && !strings.Contains(form, "/") {
			break
		}
	}
	return name
}

func (p *tablePage) detail() string {
	var parts []string
	if p.search != "" {
		parts = append(parts, "/"+safetext.Clean(p.search))
	}
	switch e := p.current(); {
	case e == nil:
	case e.frame != nil:
		parts = append(parts, e.frame.label, safetext.Clean(e.frame.function.Scope))
	default:
		for at, column := range slices.Backward(p.shown.report.Layout.Shown) {
			if column.Measure == nil {
				parts = append(parts, strings.TrimSpace(p.shown.sheet.Cell(e.row, at)))
			}
		}
	}
	return strings.Join(parts, between)
}
