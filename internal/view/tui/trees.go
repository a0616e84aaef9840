package tui

import (
	"slices"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/text"
)

// relatives are what one row calls, and what calls it.
type relatives struct {
	of               *view
	callees, callers []twig
}

// twig is a run of frames that unfolds as one. It needs nothing of the view that it came from.
type twig struct {
	frames   []treeFrame
	share    float64
	children []twig
}

type treeFrame struct {
	label    string
	function profile.Value
}

// relatives finds those of some rows, by row id. It is for a job.
func (v *view) relatives(indexes []int) map[string]*relatives {
	if len(indexes) == 1 {
		return map[string]*relatives{v.ids[indexes[0]]: v.relativesOfRow(indexes[0])}
	}
	return v.findRelatives(indexes)
}

// relativesOfRow keeps its result for the views of the same samples.
func (v *view) relativesOfRow(index int) *relatives {
	key := rowKey{v.choice, v.ids[index]}
	key.of.order, key.of.limit = "", 0
	known := v.unfolded.Get(key, func() relatives {
		found := v.findRelatives([]int{index})[key.id]
		return relatives{nil, found.callees, found.callers}
	})
	known.of = v
	return &known
}

func (v *view) findRelatives(indexes []int) map[string]*relatives {
	rows := make([]profile.Row, len(indexes))
	for i, index := range indexes {
		rows[i] = v.sheet.Rows[index]
	}
	callers, callees := make([][]twig, len(rows)), make([][]twig, len(rows))
	var below *profile.Forest
	if v.table.Children { // a heavy row's callees take longest to grow, so they are gathered first, on every core
		below = v.forest(rows, true)
	}
	_ = parallel.Both(func() error { // trees read no file
		if below != nil {
			callees = v.trees(below, rows)
		}
		return nil
	}, func() error {
		callers = v.trees(v.forest(rows, false), rows)
		return nil
	})
	found := map[string]*relatives{}
	for i, index := range indexes {
		found[v.ids[index]] = &relatives{v, callees[i], callers[i]}
	}
	return found
}

func (v *view) forest(rows []profile.Row, callerFirst bool) *profile.Forest {
	return v.table.Forest(rows, profile.TreeOptions{Keys: v.report.CallGraph.Keys(), CallerFirst: callerFirst, FromRow: true})
}

// trees takes the call graph's threshold as a share of each row, so that small rows have trees too.
func (v *view) trees(forest *profile.Forest, rows []profile.Row) (trees [][]twig) {
	graph, grower := &v.report.CallGraph, forest.NewGrower()
	areFunctions := slices.ContainsFunc(v.table.Keys, func(key *profile.Key) bool { return key.Name == profile.KeySymbol })
	for _, row := range rows {
		grower.Least = float64(row.Stats[0].Children) * graph.Threshold / 100
		nodes := grower.Tree(&row).Children
		if areFunctions && len(nodes) == 1 { // the row has just said its first frame
			if nodes[0].Frames = nodes[0].Frames[1:]; len(nodes[0].Frames) == 0 {
				nodes = nodes[0].Children
			}
		}
		trees = append(trees, v.twigs(grower, nodes))
	}
	return trees
}

func (v *view) twigs(grower *profile.Grower, nodes []profile.Node) []twig {
	twigs := make([]twig, len(nodes))
	for i, node := range nodes {
		twigs[i] = twig{share: v.sheet.Share(node.Total.Period), children: v.twigs(grower, node.Children)}
		for _, frame := range node.Frames {
			values := grower.Label(frame)
			twigs[i].frames = append(twigs[i].frames, treeFrame{safetext.Clean(text.FrameLabel(values)), values[0]})
		}
	}
	return twigs
}

// fold is how far something is unfolded.
type fold uint8

const (
	asParent fold = iota // closed, unless what it is in is wholly open
	closed
	open
	whollyOpen
)

// outline is the lines of a table, with those of its unfolded rows among them.
type outline struct {
	entries []entry
	folds   map[string]fold // by path
}

// entry is one line: a row, a caption, or a frame.
type entry struct {
	row    int
	parent int    // the entry that folds it away; -1 for a row
	path   string // the same in any view
	folds  bool
	isOpen bool

	indent  int
	caption string
	frame   *treeFrame
	share   float64 // of a twig's first frame
}

func (o *outline) foldOf(path string, parent fold) fold {
	switch own := o.folds[path]; {
	case own != asParent:
		return own
	case parent == whollyOpen:
		return whollyOpen
	}
	return closed
}

// addRow takes nil for relatives that are not yet known.
func (o *outline) addRow(row int, id string, folds bool, known *relatives) {
	state, at := o.foldOf(id, closed), len(o.entries)
	o.entries = append(o.entries, entry{row: row, parent: -1, path: id, folds: folds, isOpen: state != closed})
	if state == closed || known == nil {
		return
	}
	section := func(caption string, twigs []twig) {
		if len(twigs) > 0 {
			o.entries = append(o.entries, entry{row: row, parent: at, path: id + caption, caption: caption})
			o.addTwigs(twigs, entry{row: row, parent: at, path: id + caption}, state)
		}
	}
	section("calls", known.callees)
	if section("called by", known.callers); len(o.entries) == at+1 {
		o.entries = append(o.entries, entry{row: row, parent: at, path: id + "none", caption: "no callers or callees were recorded"})
	}
}

// addTwigs takes an entry that has the twigs' row, parent and indent, and the start of their paths.
func (o *outline) addTwigs(twigs []twig, place entry, above fold) {
	for i := range twigs {
		t, first := &twigs[i], place
		first.path += "\x00" + t.frames[0].label + t.frames[0].function.Scope
		state := o.foldOf(first.path, above)
		first.frame, first.share, first.folds, first.isOpen = &t.frames[0], t.share, len(t.frames)+len(t.children) > 1, state != closed
		if o.entries = append(o.entries, first); state == closed {
			continue
		}
		inner := entry{row: place.row, parent: len(o.entries) - 1, path: first.path, indent: place.indent}
		for at := 1; at < len(t.frames); at++ {
			link := inner
			link.path, link.frame = first.path+"\x01"+t.frames[at].label, &t.frames[at]
			o.entries = append(o.entries, link)
		}
		inner.indent++
		o.addTwigs(t.children, inner, state)
	}
}
