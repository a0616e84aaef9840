package text

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

const (
	treeMargin = "            "
	levelBar   = "|          "
	levelBlank = "           "
)

// trees prints the call graphs under a table's rows.
type trees struct {
	*table
	forest  *profile.Forest
	workers []*treeWriter
}

// treeWriter is one worker's part of trees.
type treeWriter struct {
	*trees
	grower *profile.Grower
	labels []string // spelt when first needed
	text   []byte
	spill  func([]byte) []byte // one row may have gigabytes of text
	runs   []pathRun
	frames []int32
	margin []byte // before the current node's branches
}

func newTrees(t *table, rows []profile.Row) *trees {
	g := &t.CallGraph
	forest := t.Forest(rows, profile.TreeOptions{
		Keys: g.Keys(), CallerFirst: g.Order == OrderCaller,
		Threshold: g.Threshold, Whole: t.totals[0].Period, Relative: g.Mode == GraphRelative, Histories: t.Mode == profile.Histories,
	})
	return &trees{t, forest, make([]*treeWriter, parallel.Workers())}
}

func (t *trees) writer(worker int) *treeWriter {
	if t.workers[worker] == nil {
		t.workers[worker] = &treeWriter{trees: t, grower: t.forest.NewGrower(), labels: make([]string, t.forest.Labels())}
	}
	return t.workers[worker]
}

func (t *trees) append(dst []byte, worker int, row *profile.Row) []byte {
	w := t.writer(worker)
	root := w.grower.Tree(row)
	if len(root.Children) == 0 {
		return dst
	}
	if w.text = dst; t.CallGraph.Mode == GraphFlat || t.CallGraph.Mode == GraphFolded {
		w.paths(&root)
	} else {
		w.tree(&root, row)
	}
	return w.text
}

func (w *treeWriter) write(parts ...string) {
	for _, part := range parts {
		w.text = append(w.text, part...)
	}
}

// FrameLabel spells a frame from its values for a call graph's Keys. The result is as recorded: clean it before printing.
func FrameLabel(values []profile.Value) string {
	label := profile.FunctionLabel(&values[0])
	if name := values[0].Text; len(values) > 1 && name != "" {
		// Without a line the value is the function and an offset, and the function has been said.
		label = name + " " + strings.Replace(values[1].Text, name+"+", "+", 1) + label[len(name):]
	}
	return label
}

func (w *treeWriter) indented(parts ...string) {
	w.text = append(w.text, w.margin...)
	w.write(parts...)
}

func (w *treeWriter) label(frame int32) string {
	if w.labels[frame] == "" {
		separator := ""
		if w.CallGraph.Mode == GraphFolded {
			separator = cmp.Or(w.Separator, ";")
		}
		w.labels[frame] = safetext.Field(FrameLabel(w.forest.Label(frame)), separator)
	}
	return w.labels[frame]
}

// frame spells one of a node's frames.
func (w *treeWriter) frame(node *profile.Node, at int) string {
	if node.Ends != nil {
		return w.label(node.Frames[at]) + branchNote(&node.Ends[at])
	}
	return w.label(node.Frames[at])
}

func (w *treeWriter) value(weight profile.Weight, whole uint64) {
	switch w.CallGraph.value {
	case asPeriod:
		w.text = strconv.AppendUint(w.text, weight.Period, 10)
	case asCount:
		w.text = strconv.AppendUint(w.text, weight.Count, 10)
	default:
		w.text = appendPercent(w.text, weight.Period, whole)
	}
}

func (w *treeWriter) limit(n int) int {
	if w.CallGraph.Limit > 0 {
		return min(n, w.CallGraph.Limit)
	}
	return n
}

func (w *treeWriter) tree(root *profile.Node, row *profile.Row) {
	node, shared, margin := root, root.Total.Minus(root.Self), treeMargin
	if trunk := &root.Children[0]; len(root.Children) == 1 && trunk.Total.Period == row.Stats[0].Children {
		// All of the row goes one way, which needs no figure.
		frames := trunk.Frames
		if len(w.Keys) > 0 && w.Keys[0].Name == profile.KeySymbol && w.label(frames[0]) == profile.FunctionLabel(w.Value(row, 0)) {
			frames = frames[1:] // the row has just said it
		}
		for i := range frames {
			if i == 0 {
				w.write(margin, "|\n", margin, "---")
				margin += "   "
			} else {
				w.write(margin)
			}
			w.write(w.frame(trunk, len(trunk.Frames)-len(frames)+i), "\n")
		}
		node, shared = trunk, trunk.Total // as in perf, stacks that end in the trunk count at its fork
	}
	node.Children = node.Children[:w.limit(len(node.Children))]
	w.margin = append(w.margin[:0], margin...)
	w.branches(node, shared)
	w.write("\n")
}

// branches takes the weight that a fractal graph's shares are of.
func (w *treeWriter) branches(node *profile.Node, shared profile.Weight) {
	whole, rest := w.totals[0].Period, profile.Weight{}
	if w.CallGraph.Mode == GraphRelative && len(node.Children) > 0 {
		whole, rest = shared.Period, shared
		for _, child := range node.Children {
			rest = rest.Minus(child.Total)
		}
	}
	fork := func(level string, weight profile.Weight, label string) {
		w.indented(levelBar, "\n")
		w.indented(level[:1], "--")
		w.value(weight, whole)
		w.write("--", label, "\n")
	}
	for i := range node.Children {
		child, level := &node.Children[i], levelBar
		if i == len(node.Children)-1 && rest.Period == 0 {
			level = levelBlank
		}
		fork(level, child.Total, w.frame(child, 0))
		for at := 1; at < len(child.Frames); at++ {
			w.indented(level, w.frame(child, at), "\n")
		}
		w.text, w.margin = w.spill(w.text), append(w.margin, level...)
		w.branches(child, child.Total.Minus(child.Self))
		w.margin = w.margin[:len(w.margin)-len(level)]
	}
	if rest.Period > 0 {
		w.indented(" --")
		w.value(rest, whole)
		w.write("--[...]\n")
	}
}

// pathRun is a node of a tree, with the index of the one above it.
type pathRun struct {
	*profile.Node
	above int
}

// gather lists a tree's nodes in runs, and appends the indexes of those at which a path that is shown ends.
func (w *treeWriter) gather(ends []int, node *profile.Node, above int) []int {
	own := len(w.runs)
	w.runs = append(w.runs, pathRun{node, above})
	if node.Self.Count > 0 && profile.Percent(node.Self.Period, w.totals[0].Period) >= w.CallGraph.Threshold {
		ends = append(ends, own)
	}
	for i := range node.Children {
		ends = w.gather(ends, &node.Children[i], own)
	}
	return ends
}

func (w *treeWriter) appendPath(frames []int32, run int) []int32 {
	if run == 0 {
		return frames
	}
	return append(w.appendPath(frames, w.runs[run].above), w.runs[run].Frames...)
}

func (w *treeWriter) paths(root *profile.Node) {
	w.runs = w.runs[:0]
	ends := w.gather(nil, root, 0)
	slices.SortStableFunc(ends, func(a, b int) int { return cmp.Compare(w.runs[b].Self.Period, w.runs[a].Self.Period) })
	before, first, between, after := "", " ", cmp.Or(w.Separator, ";"), "\n"
	if w.CallGraph.Mode == GraphFlat {
		before, first, after = levelBlank, "\n"+treeMargin+"    ", "\n\n"
		between = first
	}
	for _, end := range ends[:w.limit(len(ends))] {
		w.frames = w.appendPath(w.frames[:0], end)
		w.write(before)
		w.value(w.runs[end].Self, w.totals[0].Period)
		w.write(first, w.label(w.frames[0]))
		for _, frame := range w.frames[1:] {
			w.write(between, w.label(frame))
		}
		w.text = w.spill(append(w.text, after...))
	}
}
