package tui

import (
	"slices"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
)

// stock is the work that the views of one snapshot share.
type stock struct {
	tables    []stockedTable // the latest first; only for newView
	callTrees parallel.Memo[treeKey, *profile.CallTree]
}

type stockedTable struct {
	of    choice
	table *profile.Table
}

type treeKey struct {
	event           int32
	paths, inverted bool
}

// sums returns a table for a sheet to sort and cut. It is made only if no recent choice had the same samples.
func (s *stock) sums(c choice, tabulate func() *profile.Table) *profile.Table {
	const mostTables = 8
	entry := stockedTable{of: choice{event: c.event, thread: c.thread, object: c.object, paths: c.paths}}
	if at := slices.IndexFunc(s.tables, func(t stockedTable) bool { return t.of == entry.of }); at >= 0 {
		entry = s.tables[at]
		s.tables = slices.Delete(s.tables, at, at+1)
	} else {
		entry.table = tabulate()
	}
	s.tables = slices.Insert(s.tables[:min(len(s.tables), mostTables-1)], 0, entry)
	return entry.table.Copy()
}

// foresee does the work that the first unfolding and the flame graphs would wait for. It may run beside jobs.
func (v *view) foresee() {
	v.relatives(nil)
	v.callTree(false)
	v.callTree(true)
}

// callTree returns the tree of all the event's samples, whatever the zoom. It is for a job.
func (v *view) callTree(inverted bool) *profile.CallTree {
	key := treeKey{v.group.Events[0], v.choice.paths, inverted}
	return v.callTrees.Get(key, func() *profile.CallTree {
		return v.Tabulate(profile.Query{Style: v.table.Style}).CallTree(key.event, profile.CallTreeOptions{Inverted: inverted, Commands: !inverted})
	})
}
