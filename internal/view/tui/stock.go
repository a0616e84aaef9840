package tui

import (
	"runtime"
	"slices"
	"sync"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
)

// stock is the work that the views of one snapshot share.
type stock struct {
	mutex     sync.Mutex
	tables    []stockedTable // the latest first
	callTrees parallel.Memo[treeKey, *profile.CallTree]
	unfolded  parallel.Memo[rowKey, relatives]
}

type stockedTable struct {
	of    choice
	table func() *profile.Table
}

type treeKey struct {
	event           int32
	paths, inverted bool
}

type rowKey struct {
	of choice
	id string
}

// sums returns a table for a sheet to sort and cut. It is made only if no recent choice had the same samples.
func (s *stock) sums(c choice, tabulate func() *profile.Table) *profile.Table {
	const mostTables = 8
	entry := stockedTable{choice{event: c.event, thread: c.thread, object: c.object, paths: c.paths}, sync.OnceValue(tabulate)}
	s.mutex.Lock()
	if at := slices.IndexFunc(s.tables, func(t stockedTable) bool { return t.of == entry.of }); at >= 0 {
		entry = s.tables[at]
		s.tables = slices.Delete(s.tables, at, at+1)
	}
	s.tables = slices.Insert(s.tables[:min(len(s.tables), mostTables-1)], 0, entry)
	s.mutex.Unlock()
	return entry.table().Copy()
}

// foresee does the slow work that the first keys may ask for. It may run beside jobs.
func (b *browser) foresee(v *view) {
	// Unfolding and zooming take time for the samples that they keep, so they are slowest on the first row.
	if len(v.sheet.Rows) > 0 {
		v.relativesOfRow(0)
		first, byThread, byObject := v.subject(0), v.choice, v.choice
		byThread.thread, byObject.object = first.thread, first.object
		for _, c := range []choice{byThread, byObject} {
			query, _ := c.applied(b.Query, b.Report)
			v.sums(c, func() *profile.Table { return v.Tabulate(query).Table(v.group.Events) })
		}
	}
	v.callTree(false)
	v.callTree(true)
	runtime.GC() // now, and not during a key; the keys then reuse this work's pages
}

// callTree returns the tree of all the event's samples, whatever the zoom. It is for a job.
func (v *view) callTree(inverted bool) *profile.CallTree {
	key := treeKey{v.group.Events[0], v.choice.paths, inverted}
	return v.callTrees.Get(key, func() *profile.CallTree {
		return v.Tabulate(profile.Query{Style: v.table.Style}).CallTree(key.event, profile.CallTreeOptions{Inverted: inverted, Commands: !inverted})
	})
}
