package timeline

import (
	"iter"

	"github.com/perfx/perfx/internal/dense"
)

// Mapping is a range of addresses backed by one object. It never changes.
type Mapping struct {
	Start, End uint64
	Object     *Object
	IsData     bool // it is not executable
	IsShared   bool
	Prot       uint8

	bias uint64 // address minus offset
}

// Offset returns the place of an address within the object: a file offset for files and the vDSO,
// and the address itself for everything else.
func (m *Mapping) Offset(address uint64) uint64 { return address - m.bias }

// Contains reports whether the mapping covers an address.
func (m *Mapping) Contains(address uint64) bool { return address-m.Start < m.End-m.Start }

// Space is an address space at one moment. It never changes, so a fork shares it, and spaces that
// compare equal have the same mappings. The zero Space is empty.
type Space struct{ root *node }

// node is part of a treap ordered by address, whose changes copy only the path to them.
type node struct {
	*Mapping
	left, right *node
}

// Find returns the mapping that covers an address, or nil.
func (s Space) Find(address uint64) *Mapping {
	for n := s.root; n != nil; {
		switch {
		case address < n.Start:
			n = n.left
		case address >= n.End:
			n = n.right
		default:
			return n.Mapping
		}
	}
	return nil
}

// All yields the mappings in the order of their addresses.
func (s Space) All() iter.Seq[*Mapping] {
	return func(yield func(*Mapping) bool) { s.root.each(yield) }
}

func (n *node) each(yield func(*Mapping) bool) bool {
	return n == nil || n.left.each(yield) && yield(n.Mapping) && n.right.each(yield)
}

// with returns the space after an mmap, which replaces whatever it overlaps.
func (s Space) with(m *Mapping) Space { return Space{insert(s.root, &node{Mapping: m})} }

// insert cuts the tree only below the place that the new node takes, since every node that it visits is copied.
func insert(n, added *node) *node {
	switch {
	case n == nil:
		return added
	case added.priority() > n.priority():
	case added.End <= n.Start:
		return &node{n.Mapping, insert(n.left, added), n.right}
	case added.Start >= n.End:
		return &node{n.Mapping, n.left, insert(n.right, added)}
	}
	below, rest := split(n, added.Start)
	_, above := split(rest, added.End)
	return join(join(below, added), above)
}

// without returns the space with a range unmapped.
func (s Space) without(start, end uint64) Space {
	below, rest := split(s.root, start)
	_, above := split(rest, end)
	return Space{join(below, above)}
}

// split parts a tree at an address, cutting in two any mapping that straddles it.
func split(n *node, address uint64) (below, above *node) {
	switch {
	case n == nil:
		return nil, nil
	case n.End <= address:
		if below, above = split(n.right, address); above == nil {
			return n, nil
		}
		return &node{n.Mapping, n.left, below}, above
	case n.Start >= address:
		if below, above = split(n.left, address); below == nil {
			return nil, n
		}
		return below, &node{n.Mapping, above, n.right}
	}
	low, high := *n.Mapping, *n.Mapping
	low.End, high.Start = address, address
	return &node{&low, n.left, nil}, join(&node{Mapping: &high}, n.right)
}

// join merges two trees, the first wholly below the second.
func join(below, above *node) *node {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case below.priority() > above.priority():
		return &node{below.Mapping, below.left, join(below.right, above)}
	}
	return &node{above.Mapping, join(below, above.left), above.right}
}

// priority scatters page-aligned addresses, which keeps the tree shallow.
func (n *node) priority() uint64 {
	x := n.Start * dense.Golden
	x = (x ^ x>>32) * dense.Golden
	return x ^ x>>29
}
