package profile

import (
	"cmp"
	"slices"
)

// Portion is a CallTree that counts only some of its samples. It takes far less to make than a tree of its own.
type Portion struct {
	*CallTree
	before []uint64 // the period of the kept samples before each of the tree's, and of them all
}

// Portion narrows a tree of the same profile to the samples that the query keeps.
func (t *Tabulator) Portion(tree *CallTree) *Portion {
	periods, before := make([]uint64, len(t.Samples)), make([]uint64, len(tree.samples)+1)
	for i := range t.Samples { // in the order of their stacks in memory
		if t.Keeps(&t.Samples[i]) {
			periods[i] = t.Samples[i].Period
		}
	}
	for i, id := range tree.samples {
		before[i+1] = before[i] + periods[id]
	}
	return &Portion{tree, before}
}

// period is that of the paths which end at a range of nodes.
func (p *Portion) period(from, to int32) uint64 {
	return p.before[p.firsts[to]] - p.before[p.firsts[from]]
}

// Total is the period of the paths through a node.
func (p *Portion) Total(node int32) uint64 { return p.period(node, p.Nodes[node].After) }

// Self is the period of the paths that end at a node.
func (p *Portion) Self(node int32) uint64 { return p.period(node, node+1) }

// Branch is a node, and its Total.
type Branch struct {
	Node  int32
	Total uint64
}

// Branches returns the nodes just below one that have at least some period, the heaviest first.
func (p *Portion) Branches(node int32, least uint64) (branches []Branch) {
	for child := range p.Children(node) {
		if total := p.Total(child); total >= least {
			branches = append(branches, Branch{child, total})
		}
	}
	slices.SortFunc(branches, func(a, b Branch) int {
		if a.Total != b.Total {
			return cmp.Compare(b.Total, a.Total)
		}
		return p.Label(p.Nodes[a.Node].Label).Compare(p.Label(p.Nodes[b.Node].Label))
	})
	return branches
}
