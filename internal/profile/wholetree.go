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
	firsts  []int32 // by node, how many of those end before it; and one more
}

// CallNode is one function on one path.
type CallNode struct {
	Parent, Label int32
	After         int32 // the first node that is not this one or below it
}

// CallTree makes the whole tree of one event.
func (t *Tabulator) CallTree(event int32, options CallTreeOptions) *CallTree {
	f := &Forest{
		table: &Table{Tabulator: t}, options: TreeOptions{CallerFirst: !options.Inverted},
		paths: &paths{labels: t.groupSites(KeysNamed(KeySymbol), t.Style).extensible()},
	}
	tree := &CallTree{Ends: make([]int32, len(t.Samples)), labels: f.labels, sites: t.lowestSites(f.labels)}
	commands := make([]int32, len(t.Contexts))
	for id := 0; options.Commands && id < len(commands); id++ {
		commands[id] = f.labels.intern([]Value{{Text: t.Comm(&t.Contexts[id])}})
	}
	f.frames = make([]int32, 0, t.pathFrames(t.Samples)+3*len(t.Samples)) // here a path's end is followed by its sample
	trails := make([]trail, 0, len(t.Samples))
	for i := range t.Samples {
		sample := &t.Samples[i]
		stack := t.Stack(sample.Stack)
		if _, kept := t.scopeOf(sample, stack); !kept || t.Contexts[sample.Context].Event != event {
			continue
		}
		trails = append(trails, trail{Weight: sample.Weight, next: int32(len(f.frames))})
		if options.Commands {
			f.frames = append(f.frames, commands[sample.Context])
		}
		f.frames = append(f.appendWholePath(f.frames, stack), endOfPath, int32(i))
	}
	// Room that is not used is not touched. It is given up afterwards, since the collector would count it as live.
	tree.Nodes, tree.firsts, tree.samples = make([]CallNode, 0, len(f.frames)), make([]int32, 0, len(f.frames)), make([]int32, 0, len(trails))
	tree.grow(f.NewGrower(), -1, []int32{-1}, 0, trails, make([]trail, len(trails)))
	tree.Nodes, tree.firsts = slices.Clone(tree.Nodes), append(slices.Clip(tree.firsts), int32(len(tree.samples)))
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

// grow adds a run of nodes, and all that is below it. The trails are some steps before the run's end.
func (t *CallTree) grow(g *Grower, parent int32, run []int32, steps int, trails, spare []trail) {
	first, last, above := int32(len(t.Nodes)), parent, len(g.branches)
	for _, label := range run {
		t.Nodes, t.firsts = append(t.Nodes, CallNode{Parent: last, Label: label}), append(t.firsts, int32(len(t.samples)))
		last = int32(len(t.Nodes) - 1)
	}
	shown, _ := g.split(trails, spare, steps, 0)
	for i := range trails {
		if trails[i].branch == endOfPath {
			sample := g.frames[trails[i].next+1]
			t.Ends[sample], t.samples = last, append(t.samples, sample)
		}
	}
	for _, b := range shown {
		own := spare[b.next-b.size : b.next]
		below := g.commonFrames(own)
		t.grow(g, last, below, len(below), own, trails[b.next-b.size:b.next])
	}
	g.branches = g.branches[:above]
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
