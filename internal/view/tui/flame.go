package tui

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// flamePage is a flame graph that hangs from its root.
type flamePage struct {
	*browser
	levels   list
	inverted bool
	graph    *graph

	zoomed, node int32   // the node that has the whole width, and that of the cursor
	boxes        [][]box // by depth, as last drawn

	search  string
	matches []bool // by label
	matched uint64 // the period of the paths with a match
}

type graph struct {
	*profile.Portion
	of       *view
	inverted bool
}

type box struct {
	node       int32
	start, end int
}

func (p *flamePage) prepare() job {
	v, inverted := p.view, p.inverted
	if p.graph != nil && p.graph.of == v && p.graph.inverted == inverted {
		return nil
	}
	return func() func() {
		next := &graph{v.table.Portion(v.callTree(inverted)), v, inverted}
		return func() {
			if p.graph != nil {
				p.zoomed, p.node = next.follow(p.graph, p.zoomed), next.follow(p.graph, p.node)
			}
			p.graph = next
			p.find(p.search)
			p.layOut()
		}
	}
}

// path lists the nodes from the root down to one.
func (g *graph) path(node int32) (nodes []int32) {
	for ; node >= 0; node = g.Nodes[node].Parent {
		nodes = append(nodes, node)
	}
	slices.Reverse(nodes)
	return nodes
}

// follow goes as far as it can along the path of another graph's node.
func (g *graph) follow(other *graph, node int32) (reached int32) {
	for _, step := range other.path(node)[1:] {
		from, wanted := reached, other.Label(other.Nodes[step].Label)
		for child := range g.Children(from) {
			if *g.Label(g.Nodes[child].Label) == *wanted && g.Total(child) > 0 {
				reached = child
			}
		}
		if reached == from {
			break
		}
	}
	return reached
}

func (g *graph) name(node int32) string {
	if node == 0 {
		return "all"
	}
	return safetext.Clean(profile.FunctionLabel(g.Label(g.Nodes[node].Label)))
}

func (p *flamePage) find(text string) {
	if p.search, p.matches, p.matched = text, nil, 0; text == "" || p.graph == nil {
		return
	}
	p.matches = make([]bool, p.graph.Labels())
	for label := range p.matches {
		p.matches[label] = strings.Contains(strings.ToLower(safetext.Clean(profile.FunctionLabel(p.graph.Label(int32(label))))), text)
	}
	for node := int32(1); int(node) < len(p.graph.Nodes); node++ {
		if n := &p.graph.Nodes[node]; p.matches[n.Label] {
			p.matched, node = p.matched+p.graph.Total(node), n.After-1
		}
	}
}

// layOut places the nodes that get a column or more, and brings the cursor up to one of them.
func (p *flamePage) layOut() {
	g := p.graph
	p.boxes = nil
	above := g.path(p.zoomed)
	for _, node := range above {
		p.boxes = append(p.boxes, []box{{node, 0, p.width}})
	}
	whole := max(g.Total(p.zoomed), 1)
	scale, least := float64(p.width)/float64(whole), (whole-1)/uint64(max(p.width, 1))+1
	var place func(parent int32, depth int, x float64)
	place = func(parent int32, depth int, x float64) {
		for _, branch := range g.Branches(parent, least) {
			child, width := branch.Node, float64(branch.Total)*scale
			if depth == len(p.boxes) {
				p.boxes = append(p.boxes, nil)
			}
			p.boxes[depth] = append(p.boxes[depth], box{child, int(x + 0.5), int(x + width + 0.5)})
			place(child, depth+1, x)
			x += width
		}
	}
	place(p.zoomed, len(above), 0)
	for depth, node := range slices.Backward(g.path(p.node)) {
		if p.node, p.levels.cursor = node, depth; depth < len(p.boxes) && p.position() >= 0 {
			break
		}
	}
	p.levels.count = len(p.boxes)
}

// position is the cursor's index among the boxes of its level.
func (p *flamePage) position() int {
	return slices.IndexFunc(p.boxes[p.levels.cursor], func(b box) bool { return b.node == p.node })
}

func (p *flamePage) draw(height int) (string, []string) {
	heading := p.newLine(false)
	heading.add(map[bool]string{false: " Flame graph, callers above", true: " Flame graph, callees above"}[p.inverted], bold)
	if p.graph == nil {
		return heading.String(), nil
	}
	if p.search != "" {
		heading.add(fmt.Sprintf("  /%s: %.2f%%", safetext.Clean(p.search), p.graph.of.sheet.Share(p.matched)), p.theme.key)
	} else if t := &p.theme; p.colored {
		heading.pad(2, plain)
		for i, kind := range []string{" user ", " inlined ", " kernel ", " JIT "} {
			heading.add(kind, [][]style{t.user, t.inlined, t.kernel, t.generated}[i][0])
			heading.pad(1, plain)
		}
	}
	p.layOut()
	outer := len(p.graph.path(p.zoomed)) - 1
	return heading.String(), p.levels.visible(height, func(depth int) string {
		l := p.newLine(false)
		for _, b := range p.boxes[depth] {
			name, width := p.graph.name(b.node), b.end-b.start
			if width < 4 {
				name = ""
			} else if len(name) >= width {
				for _, name = range profile.ShorterNames(name) {
					if columnsOf(name) < width {
						break
					}
				}
			}
			l.pad(b.start-(p.width-l.room), plain)
			l.cell("▏"+name, width, p.styleOf(b.node, depth < outer))
		}
		return l.String()
	})
}

func (p *flamePage) styleOf(node int32, isOuter bool) style {
	t, label := &p.theme, p.graph.Nodes[node].Label
	switch {
	case node == p.node:
		return t.selected
	case node == 0:
		return t.outer
	case p.matches != nil && p.matches[label]:
		return t.matched
	}
	value, shades := p.graph.Label(label), t.user
	switch site, isCode := p.graph.Site(label); {
	case !isCode || isOuter:
		return t.outer
	case value.Inlined:
		shades = t.inlined
	case value.Mode.IsKernel():
		shades = t.kernel
	case site.Place.Object != nil && site.Place.Object.Kind == locate.KindJIT:
		shades = t.generated
	}
	return shades[crc32.ChecksumIEEE([]byte(value.Text))%uint32(len(shades))]
}

func (p *flamePage) detail() string {
	if p.graph == nil {
		return ""
	}
	sheet := p.graph.of.sheet
	return fmt.Sprintf("%.2f%%, self %.2f%%", sheet.Share(p.graph.Total(p.node)), sheet.Share(p.graph.Self(p.node))) + between +
		joined(p.graph.name(p.node), p.subject().object)
}

func (p *flamePage) subject() (s subject) {
	if p.graph == nil {
		return s
	}
	for _, node := range p.graph.path(p.node)[1:] {
		label := p.graph.Nodes[node].Label
		if _, isCode := p.graph.Site(label); isCode {
			s.function, s.object = p.graph.Label(label), p.graph.Label(label).Scope
		} else {
			s.thread = thread{key: profile.KeyComm, name: p.graph.Label(label).Text}
		}
	}
	return s
}

func (p *flamePage) bindings() []binding {
	return slices.Concat([]binding{
		{keys: "enter", help: "give this box the whole width", footer: "zoom", run: func() { p.zoomed = p.node }},
		{keys: "r", help: "turn the graph over, to start at the functions that were running", footer: "invert", run: func() { p.inverted = !p.inverted }},
		p.searchBinding("mark the functions that have some text, and sum their share", p.find),
	}, p.subjectBindings(p.subject), []binding{
		{keys: "esc", help: "end the search, zoom out, or go back", run: p.escape},
		{keys: "g", help: "go back to the table", run: p.back},
		{keys: "up", help: "go to the box above", run: func() { p.scroll(-1) }},
		{keys: "down", help: "go to the widest box below", run: func() { p.scroll(1) }},
		{keys: "left", help: "go to the box on the left", run: func() { p.sidestep(-1) }},
		{keys: "right", help: "go to the box on the right", run: func() { p.sidestep(1) }},
		{keys: "pgup", help: "go up a page", run: func() { p.scroll(-p.levels.rowsInSight) }},
		{keys: "pgdown space", help: "go down a page", run: func() { p.scroll(p.levels.rowsInSight) }},
		{keys: "home", help: "go to the root", run: func() { p.node = 0 }},
	})
}

func (p *flamePage) escape() {
	switch {
	case p.search != "":
		p.find("")
	case p.zoomed != 0:
		p.zoomed = 0
	case !p.zoomOut():
		p.back()
	}
}

// scroll moves the cursor up its path, or down the widest one that is in sight.
func (p *flamePage) scroll(levels int) {
	if p.graph == nil {
		return
	}
	for ; levels < 0 && p.node > 0; levels++ {
		p.node = p.graph.Nodes[p.node].Parent
	}
	for depth := p.levels.cursor + 1; levels > 0 && depth < len(p.boxes); depth, levels = depth+1, levels-1 {
		at := slices.IndexFunc(p.boxes[depth], func(b box) bool { return p.graph.Nodes[b.node].Parent == p.node })
		if at < 0 {
			return
		}
		p.node = p.boxes[depth][at].node
	}
}

func (p *flamePage) sidestep(step int) {
	if p.graph != nil {
		level := p.boxes[p.levels.cursor]
		p.node = level[min(max(p.position()+step, 0), len(level)-1)].node
	}
}

func (p *flamePage) click(x, y int) {
	depth := p.levels.top + y
	if y < 0 || depth >= len(p.boxes) {
		return
	}
	for _, b := range p.boxes[depth] {
		if x >= b.start && x < b.end {
			if b.node == p.node {
				p.zoomed = b.node
			}
			p.node = b.node
		}
	}
}
