package profile

import (
	"cmp"
	"slices"

	"github.com/perfx/perfx/internal/parallel"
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
	// FromRow starts the paths of a row's own samples at the row too, so that a tree is only its callers or only its callees.
	FromRow bool
	// Histories says that the profile has them, and that nodes are to sum their branches.
	Histories bool
}

// Node is a run of frames that no path enters or leaves midway. A tree's root has no frames.
type Node struct {
	Frames   []int32      // for Forest.Label
	Total    Weight       // of the paths through the run
	Self     Weight       // of those that end with it
	Children []Node       // the heaviest first
	Ends     []BranchEnds // by frame, with Histories
}

// Forest makes the call trees of a table's rows, from the samples of its first event.
// A row's tree has the whole path of each of its own samples, and from the row onwards for those of its children.
type Forest struct {
	table   *Table
	options TreeOptions
	*paths
	least float64 // the smallest period that is shown, unless Relative

	starts [][][]start // by part of the samples, and then by row id
}

// start is where one sample's path begins in one row's tree.
type start struct{ frame, sample int32 }

// Forest gathers the paths of those rows whose trees have anything above the threshold.
func (t *Table) Forest(rows []Row, options TreeOptions) *Forest {
	f := &Forest{table: t, options: options}
	f.paths = f.sharedPaths()
	if !options.Relative {
		f.least = float64(options.Whole) * options.Threshold / 100
	}
	g := gathering{Forest: f, wantedSites: make([]bool, t.sites.count), wantedFrames: make([]bool, len(t.Frames))}
	for i := range rows {
		if float64(rows[i].Stats[0].Children) >= f.least {
			g.rows, g.wantedSites[rows[i].site] = append(g.rows, &rows[i]), true
		}
	}
	for site, group := range t.sites.of {
		g.wantedFrames[t.siteFrames[site]] = g.wantedFrames[t.siteFrames[site]] || g.wantedSites[group]
	}
	f.starts = make([][][]start, min(parallel.Workers(), maxParts))
	t.eachPart(len(f.starts), func(part, from, to int) { f.starts[part] = g.gather(from, to) })
	return f
}

// gathering says which rows have trees, and which sites and frames lead to them.
type gathering struct {
	*Forest
	rows                      []*Row
	wantedSites, wantedFrames []bool
}

// gather returns the starts of some samples by row id.
func (g *gathering) gather(from, to int) [][]start {
	t := g.table
	rowIDs := rowIndex{all: t.rowIDs.all, recent: make([]recentRow, t.sites.count)} // all has every row, so it is only read
	starts := make([][]start, len(rowIDs.all.pairs))
	for _, row := range g.rows {
		share := row.Stats[0].stacks * (to - from) / len(t.Samples)
		starts[row.id] = make([]start, 0, min(share+share/4+1, row.Stats[0].stacks))
	}
	given := make([]int32, len(starts)) // by row id, one more than its last sample
	// A row that is on a path more than once gets the place that comes first.
	give := func(s scope, site int32, at start) {
		switch id := rowIDs.intern(s, site); {
		case starts[id] == nil:
		case given[id] <= at.sample:
			given[id], starts[id] = at.sample+1, append(starts[id], at)
		default:
			last := &starts[id][len(starts[id])-1]
			last.frame = min(last.frame, at.frame)
		}
	}
	for i := from; i < to; i++ {
		sample := &t.Samples[i]
		stack := t.Stack(sample.Stack)
		s, kept := t.scopeOf(sample, stack)
		if !kept || len(stack) == 1 || t.column(sample) != 0 {
			continue
		}
		own := t.sites.of[t.ownSite(stack[0])]
		if !g.options.FromRow {
			if give(s, own, start{g.firsts[i], int32(i)}); !t.Children {
				continue
			}
		}
		leaf, step := g.firsts[i], int32(1)
		if g.options.CallerFirst {
			leaf, step = g.firsts[i+1]-2, -1
		}
		counted, depth := 1, int32(0) // the sites of the frames before this one
		for at := 1; at < len(stack); at++ {
			if !g.wantedFrames[stack[at]] {
				continue
			}
			if at-counted <= len(stack)-at {
				depth += t.countSites(stack[counted:at])
			} else { // the other end is nearer
				depth = g.firsts[i+1] - 1 - g.firsts[i] - t.countSites(stack[at:])
			}
			for _, site := range t.sites.of[t.firstSite[stack[at]]:t.firstSite[stack[at]+1]] {
				if g.wantedSites[site] && (t.Children || site == own) {
					give(s, site, start{leaf + step*depth, int32(i)})
				}
				depth++
			}
			counted = at + 1
		}
	}
	return starts
}

// Labels is the number of distinct labels.
func (f *Forest) Labels() int { return f.labels.count }

// Label returns the values of the options' keys for one of a node's frames.
func (f *Forest) Label(frame int32) []Value { return f.labels.tuple(frame) }

// Grower builds trees for one goroutine.
type Grower struct {
	*Forest
	// Least, if it is above the forest's threshold, is the smallest period that the next trees show.
	Least float64

	branchOf       []int32 // by label, one more than its index among the current node's branches
	trails, spares []trail
	branches       []branch // of the nodes that are being grown, the outermost first
}

// trail is what is left of one sample's path.
type trail struct {
	Weight
	next   int32 // in the forest's frames
	branch int32 // of the current node, or endOfPath
}

// NewGrower returns a grower.
func (f *Forest) NewGrower() *Grower {
	return &Grower{Forest: f, branchOf: make([]int32, f.labels.count)}
}

// Tree builds a row's tree. Only the branches that are shown cost any time.
func (g *Grower) Tree(row *Row) (root Node) {
	count := 0
	for _, part := range g.starts {
		count += len(part[row.id])
	}
	if count > len(g.trails) {
		g.trails, g.spares = make([]trail, count), make([]trail, count)
	}
	trails := g.trails[:0]
	for _, part := range g.starts {
		for _, s := range part[row.id] {
			weight := g.table.Samples[s.sample].Weight
			trails = append(trails, trail{Weight: weight, next: s.frame})
			root.Total.Add(weight)
		}
	}
	g.grow(&root, trails, g.spares[:count])
	return root
}

// branch is the trails that have the same next frame.
type branch struct {
	label      int32
	total      Weight
	size, next int // how many, and where the next one goes; next is -1 if the branch is not shown
}

// grow gives a node its children. Spare is as long as trails; both are overwritten.
func (g *Grower) grow(node *Node, trails, spare []trail) {
	above := len(g.branches)
	shown, self := g.split(trails, spare, len(node.Frames), node.Total.Period)
	node.Self, node.Children = self, slices.Grow(node.Children, len(shown))
	for _, b := range shown {
		own := spare[b.next-b.size : b.next]
		child := Node{Frames: g.commonFrames(own), Total: b.total}
		if g.options.Histories {
			child.Ends = g.sumEnds(own, len(child.Frames))
		}
		g.grow(&child, own, trails[b.next-b.size:b.next])
		node.Children = append(node.Children, child)
	}
	g.branches = g.branches[:above]
}

// split steps trails over some frames, and sorts those that go on into spare. It pushes the branches that are shown on g.branches.
func (g *Grower) split(trails, spare []trail, frames int, period uint64) (shown []branch, ended Weight) {
	// Each trail is a cache miss. In a loop that does nothing else, the processor waits for many at once.
	for i, labels := 0, g.frames; i < len(trails); i++ {
		t := &trails[i]
		t.next += int32(frames)
		t.branch = labels[t.next]
	}
	above := len(g.branches)
	for i := range trails {
		t := &trails[i]
		label := t.branch
		if label == endOfPath {
			ended.Add(t.Weight)
			continue
		}
		if g.branchOf[label] == 0 {
			g.branches = append(g.branches, branch{label: label})
			g.branchOf[label] = int32(len(g.branches) - above)
		}
		t.branch = g.branchOf[label] - 1
		b := &g.branches[above+int(t.branch)]
		b.total.Add(t.Weight)
		b.size++
	}
	shown = g.partition(spare, trails, g.branches[above:], period-ended.Period)
	g.branches = g.branches[:above+len(shown)]
	return shown, ended
}

// partition copies the trails of each branch that is shown together into dst, and returns those branches in order.
func (g *Grower) partition(dst, trails []trail, branches []branch, siblings uint64) []branch {
	least, kept := max(g.least, g.Least), 0
	if g.options.Relative {
		least = float64(siblings) * g.options.Threshold / 100
	}
	for i := range branches {
		b := &branches[i]
		if g.branchOf[b.label], b.next = 0, -1; float64(b.total.Period) >= least {
			b.next, kept = kept, kept+b.size
		}
	}
	if kept == 0 {
		return nil
	}
	for i := range trails {
		if at := trails[i].branch; at >= 0 && branches[at].next >= 0 {
			dst[branches[at].next] = trails[i]
			branches[at].next++
		}
	}
	branches = slices.DeleteFunc(branches, func(b branch) bool { return b.next < 0 })
	slices.SortFunc(branches, func(a, b branch) int {
		return cmp.Or(cmp.Compare(b.total.Period, a.total.Period), compareTuples(g.Label(a.label), g.Label(b.label)))
	})
	return branches
}

// commonFrames returns the frames that some trails all have next. They have at least one.
func (g *Grower) commonFrames(trails []trail) []int32 {
	common := g.frames[trails[0].next:]
	common = common[:slices.Index(common, endOfPath)]
	for i := 1; i < len(trails) && len(common) > 1; i++ {
		other, same := g.frames[trails[i].next:], 1
		for same < len(common) && common[same] == other[same] {
			same++
		}
		common = common[:same]
	}
	return common
}
