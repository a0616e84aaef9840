package summary

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/profile"
)

const (
	pathLength    = 6 // functions
	pathNameWidth = 40
	branchPercent = 0.1 // smaller branches count for the calls that they share
	elided        = "…"
	joint         = "\x00" // no cleaned name has it
)

// pathSums adds up call paths as they are shown: from the leaf, with each function once, and of the kernel's only the leaf.
// A standard library's plumbing is left out, so that a path reaches the program's own code.
type pathSums struct {
	forest  *profile.Forest
	periods map[string]uint64
}

func (p *page) paths(goroutines *regexp.Regexp) {
	heading, query := "Hottest call paths", profile.Query{}
	if goroutines != nil && len(p.table(query, profile.KeyComm).Rows) == 1 { // other commands may not be in Go
		heading, query = heading+" in goroutines", profile.Query{Parent: goroutines, OnlyParents: true}
	}
	table := p.table(query, profile.KeySymbol)
	rows := p.leading(table, mostFunctions)
	sums := pathSums{periods: map[string]uint64{}, forest: table.Forest(rows, profile.TreeOptions{
		Keys: profile.KeysNamed(profile.KeySymbol), Threshold: branchPercent, Whole: p.total,
	})}
	grower := sums.forest.NewGrower()
	for i := range rows {
		root := grower.Tree(&rows[i])
		for i := range root.Children {
			sums.add(&root.Children[i], nil)
		}
	}
	paths := slices.SortedFunc(maps.Keys(sums.periods), func(a, b string) int {
		return cmp.Or(cmp.Compare(sums.periods[b], sums.periods[a]), cmp.Compare(a, b))
	})
	for i, path := range paths[:min(len(paths), mostPaths)] {
		percent := p.percent(sums.periods[path])
		if i == 0 {
			p.heading(heading)
		} else if percent < leastPercent {
			break
		}
		p.fill(fmt.Sprintf("  %5.1f%%  ", percent), "            ", " ← ", strings.Split(path, joint))
	}
}

func (s *pathSums) add(node *profile.Node, path []string) {
	path = slices.Clone(path)
	for _, frame := range node.Frames {
		value := &s.forest.Label(frame)[0]
		name := fitFunction(value.Text, pathNameWidth)
		if value.Text == "" {
			name = fit(profile.NameByObject(value.Scope), pathNameWidth)
		}
		switch {
		case value.Inlined && isStandard(value.Text), len(path) > 0 && isGoPlumbing(value.Text):
		case len(path) > 0 && value.Mode.IsKernel(), slices.Contains(path, name):
			path = elide(path)
		case len(path) >= pathLength:
			s.count(elide(path), node.Total.Period)
			return
		default:
			path = append(path, name)
		}
	}
	scattered := node.Total.Period - node.Self.Period
	for i := range node.Children {
		s.add(&node.Children[i], path)
		scattered -= node.Children[i].Total.Period
	}
	s.count(path, node.Self.Period)
	s.count(elide(path), scattered)
}

func isStandard(function string) bool {
	namespace, _, found := strings.Cut(strings.TrimLeft(function, "<"), "::")
	return found && slices.Contains([]string{"std", "__gnu_cxx", "core", "alloc"}, namespace)
}

func isGoPlumbing(function string) bool {
	return slices.ContainsFunc([]string{"internal/runtime/", "internal/poll.", "syscall.Syscall", "syscall.RawSyscall"},
		func(prefix string) bool { return strings.HasPrefix(function, prefix) })
}

// elide ends a path with the mark of functions left out.
func elide(path []string) []string {
	if len(path) == 0 || path[len(path)-1] == elided {
		return path
	}
	return append(path, elided)
}

func (s *pathSums) count(path []string, period uint64) {
	if period > 0 && len(elide(path)) > 2 { // a function alone is no path
		s.periods[strings.Join(path, joint)] += period
	}
}
