package profile

import (
	"iter"
	"slices"
)

// CallTreeOptions says how the paths of a CallTree run.
type CallTreeOptions struct {
	// Inverted starts each path at the function that a table charges the sample to, and goes on to its callers.
	Inverted bool
	// Commands starts each path with the name of its thread.
	Commands bool
}

// CallTree is the samples of one event that a query keeps, by their paths of functions.
// A path has exactly the functions that a table with children charges for the sample.
type CallTree struct {
	// Nodes are in depth-first order, the heaviest child first. The first is the root, which has no label.
	Nodes []CallNode
	// Ends has the node where the path of each of the profile's samples ends, or zero if it is left out.
	Ends []int32

	labels  *grouping
	sites   []Site  // by label
	samples []int32 // those that are not left out, in the order of their ends
}

// CallNode is one function on one path.
type CallNode struct {
	Parent, Label int32
	After         int32  // the first node that is not this one or below it
	Total, Self   Weight // of the paths through the node, and of those that end there
}

// CallTree makes the whole tree of one event.
func (t *Tabulator) CallTree(event int32, options CallTreeOptions) *CallTree {
	f := &Forest{
		table: &Table{Tabulator: t}, options: TreeOptions{CallerFirst: !options.Inverted},
		paths: &paths{labels: t.groupSites(KeysNamed(KeySymbol), t.Style).extensible()}, starts: [][][]start{{nil}}, listsSamples: true,
	}
	tree := &CallTree{Ends: make([]int32, len(t.Samples)), labels: f.labels, sites: t.lowestSites(f.labels)}
	commands := make([]int32, len(t.Contexts))
	for id := 0; options.Commands && id < len(commands); id++ {
		commands[id] = f.labels.intern([]Value{{Text: t.Comm(&t.Contexts[id])}})
	}
	f.frames, f.starts[0][0] = make([]int32, 0, t.pathFrames(t.Samples)+3*len(t.Samples)), make([]start, 0, len(t.Samples))
	for i := range t.Samples {
		sample := &t.Samples[i]
		stack := t.Stack(sample.Stack)
		if _, kept := t.scopeOf(sample, stack); !kept || t.Contexts[sample.Context].Event != event {
			continue
		}
		f.starts[0][0] = append(f.starts[0][0], start{int32(len(f.frames)), int32(i)})
		if options.Commands {
			f.frames = append(f.frames, commands[sample.Context])
		}
		f.frames = append(f.appendWholePath(f.frames, stack), endOfPath, int32(i))
	}
	root := f.NewGrower().Tree(&Row{})
	tree.Nodes = append(make([]CallNode, 0, 1+countFrames(&root)), CallNode{Parent: -1, Label: -1, Total: root.Total})
	tree.samples = make([]int32, 0, len(f.starts[0][0]))
	tree.flatten(&root, 0)
	tree.Nodes[0].After = int32(len(tree.Nodes))
	return tree
}

// appendWholePath appends the labels of a stack, whose callchain may be absent, or start elsewhere than the sample.
func (f *Forest) appendWholePath(dst []int32, stack []FrameID) []int32 {
	p, labels, start := f.table.Profile, f.labels.of, len(dst)
	own, chain := labels[p.ownSite(stack[0])], stack[1:]
	switch {
	case len(chain) == 0 || labels[p.ownSite(chain[0])] != own:
		dst = append(dst, own)
	case !f.options.CallerFirst:
		dst, chain = append(dst, own), chain[1:]
	}
	if dst = p.appendSites(dst, chain, labels); f.options.CallerFirst {
		slices.Reverse(dst[start:])
	}
	return dst
}

func countFrames(run *Node) int {
	count := len(run.Frames)
	for i := range run.Children {
		count += countFrames(&run.Children[i])
	}
	return count
}

func (t *CallTree) flatten(run *Node, parent int32) {
	first, last := int32(len(t.Nodes)), parent
	for _, label := range run.Frames {
		t.Nodes = append(t.Nodes, CallNode{Parent: last, Label: label, Total: run.Total})
		last = int32(len(t.Nodes) - 1)
	}
	t.Nodes[last].Self = run.Self
	for _, sample := range run.samples {
		t.Ends[sample], t.samples = last, append(t.samples, sample)
	}
	for i := range run.Children {
		t.flatten(&run.Children[i], last)
	}
	for node := first; node <= last; node++ {
		t.Nodes[node].After = int32(len(t.Nodes))
	}
}

// Children returns the nodes just below one, the heaviest first.
func (t *CallTree) Children(node int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for child := node + 1; child < t.Nodes[node].After && yield(child); {
			child = t.Nodes[child].After
		}
	}
}

// Labels is the number of distinct labels.
func (t *CallTree) Labels() int { return t.labels.count }

// Label returns the value of KeySymbol that a label stands for. A command's has only its Text.
func (t *CallTree) Label(label int32) *Value { return &t.labels.values[label] }

// Site returns the lowest site of a label's function. A command has none.
func (t *CallTree) Site(label int32) (Site, bool) {
	if int(label) >= len(t.sites) {
		return Site{}, false
	}
	return t.sites[label], true
}
