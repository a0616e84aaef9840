package profile

import (
	"cmp"
	"slices"
)

// TreeOptions says how to make call trees.
type TreeOptions struct {
	// Keys name a frame in the tree: KeySymbol, and then perhaps a finer one.
	Keys []*Key
	// CallerFirst starts each path at its outermost frame, not at its leaf.
	CallerFirst bool
	// Threshold is the percentage below which a branch is left out: of the period Whole,
	// or if Relative of the branch's siblings together.
	Threshold float64
	Whole     uint64
	Relative  bool
}

// Node is a run of frames that no path enters or leaves midway. A tree's root has no frames.
type Node struct {
	Frames   []int32 // for Forest.Label
	Total    Weight  // of the paths through the run
	Self     Weight  // of those that end with it
	Children []Node  // the heaviest first
}

// Forest makes the call trees of a table's rows, from the samples of its first event.
// A row's tree has the whole path of each of its own samples, and from the row onwards for those of its children.
type Forest struct {
	table   *Table
	options TreeOptions
	labels  *grouping
	least   float64 // the smallest period that is shown, unless Relative

	frames []int32   // every sample's path, as labels
	paths  [][]trail // by row id
}

// trail is what is left of one sample's frames.
type trail struct {
	next, end int32
	sample    int32
}

// Forest gathers the paths of those rows whose trees have anything above the threshold.
func (t *Table) Forest(rows []Row, options TreeOptions) *Forest {
	f := &Forest{table: t, options: options, labels: t.groupSites(options.Keys, t.Style)}
	if !options.Relative {
		f.least = float64(options.Whole) * options.Threshold / 100
	}
	// marks has, by row id, -1 for a row with no tree, else one more than the last sample that it was given.
	marks := slices.Repeat([]int32{-1}, int(t.rowIDs.count))
	wantedSites := make([]bool, t.sites.count)
	for _, row := range rows {
		if float64(row.Stats[0].Children) >= f.least {
			marks[row.id], wantedSites[row.site] = 0, true
		}
	}
	f.frames, f.paths = make([]int32, 0, len(t.stackFrames)), make([][]trail, len(marks))
	give := func(s scope, site int32, p trail) {
		if !wantedSites[site] {
			return
		}
		if id := t.rowIDs.lookup(s.packed(), uint64(site)); marks[id] >= 0 && marks[id] <= p.sample {
			marks[id], f.paths[id] = p.sample+1, append(f.paths[id], p)
		}
	}
	var sites []int32
	for i := range t.Samples {
		sample := &t.Samples[i]
		stack := t.Stack(sample.Stack)
		s, kept := t.scopeOf(sample, stack)
		if !kept || len(stack) == 1 || t.column(sample) != 0 {
			continue
		}
		start := len(f.frames)
		f.frames = f.appendPath(f.frames, stack[1:], f.labels.of)
		p := trail{int32(start), int32(len(f.frames)), int32(i)}
		give(s, t.sites.of[t.ownSite(stack[0])], p)
		if t.Children {
			sites = f.appendPath(sites[:0], stack[1:], t.sites.of)
			for _, site := range sites {
				give(s, site, p)
				p.next++
			}
		}
	}
	return f
}

func (f *Forest) appendPath(dst []int32, chain []FrameID, values []int32) []int32 {
	start := len(dst)
	if dst = f.table.appendSites(dst, chain, values); f.options.CallerFirst {
		slices.Reverse(dst[start:])
	}
	return dst
}

// Labels is the number of distinct labels.
func (f *Forest) Labels() int { return f.labels.count }

// Label returns the values of the options' keys for one of a node's frames.
func (f *Forest) Label(frame int32) []Value { return f.labels.tuple(frame) }

// Grower builds trees for one goroutine.
type Grower struct {
	*Forest
	branchOf []int32 // by label, one more than its index among the current node's branches
	scratch  []trail
}

// NewGrower returns a grower.
func (f *Forest) NewGrower() *Grower {
	return &Grower{Forest: f, branchOf: make([]int32, f.labels.count)}
}

// Tree builds a row's tree. Only the branches that are shown cost any time.
func (g *Grower) Tree(row *Row) (root Node) {
	paths := slices.Clone(g.paths[row.id])
	for _, p := range paths {
		root.Total.Add(g.weight(p))
	}
	g.grow(&root, paths)
	return root
}

func (g *Grower) weight(p trail) Weight { return g.table.Samples[p.sample].Weight }

// branch is the paths that have the same next frame.
type branch struct {
	label       int32
	total       Weight
	paths, next int // how many, and where the next one goes; next is -1 if the branch is not shown
}

// grow sorts the paths that go on from a node into its children. It reorders and advances them.
func (g *Grower) grow(node *Node, paths []trail) {
	var branches []branch
	for _, p := range paths {
		if p.next == p.end {
			node.Self.Add(g.weight(p))
			continue
		}
		label := g.frames[p.next]
		if g.branchOf[label] == 0 {
			branches = append(branches, branch{label: label})
			g.branchOf[label] = int32(len(branches))
		}
		b := &branches[g.branchOf[label]-1]
		b.total.Add(g.weight(p))
		b.paths++
	}
	shown := g.partition(paths, branches, node.Total.Period-node.Self.Period)
	for _, b := range shown {
		own := paths[b.next-b.paths : b.next]
		child := Node{Frames: g.advance(own), Total: b.total}
		g.grow(&child, own)
		node.Children = append(node.Children, child)
	}
}

// partition moves the paths of each branch that is shown together, and returns those branches in order.
func (g *Grower) partition(paths []trail, branches []branch, siblings uint64) []branch {
	least, kept := g.least, 0
	if g.options.Relative {
		least = float64(siblings) * g.options.Threshold / 100
	}
	for i := range branches {
		b := &branches[i]
		if b.next = -1; float64(b.total.Period) >= least {
			b.next, kept = kept, kept+b.paths
		}
	}
	if kept > 0 {
		g.scratch = slices.Grow(g.scratch[:0], kept)[:kept]
		for _, p := range paths {
			if p.next == p.end {
				continue
			}
			if b := &branches[g.branchOf[g.frames[p.next]]-1]; b.next >= 0 {
				g.scratch[b.next] = p
				b.next++
			}
		}
		copy(paths, g.scratch)
	}
	for _, b := range branches {
		g.branchOf[b.label] = 0
	}
	branches = slices.DeleteFunc(branches, func(b branch) bool { return b.next < 0 })
	slices.SortFunc(branches, func(a, b branch) int {
		return cmp.Or(cmp.Compare(b.total.Period, a.total.Period), compareTuples(g.Label(a.label), g.Label(b.label)))
	})
	return branches
}

// advance steps the paths over the frames that they all have next, and returns those.
func (g *Grower) advance(paths []trail) []int32 {
	common := g.frames[paths[0].next:paths[0].end]
	for _, p := range paths[1:] {
		if len(common) == 1 {
			break
		}
		other, same := g.frames[p.next:p.end], 1
		for same < min(len(common), len(other)) && common[same] == other[same] {
			same++
		}
		common = common[:same]
	}
	for i := range paths {
		paths[i].next += int32(len(common))
	}
	return common
}
