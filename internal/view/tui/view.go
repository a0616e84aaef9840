package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/perfx/perfx/internal/annotation"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/view/text"
)

// choice is all that the user can change about a profile's numbers and their order.
type choice struct {
	event           int // the leader of a group
	thread          thread
	object          string
	order           string // the measure to sort by first, or nothing for the report's order
	limit           float64
	relative, paths bool
}

// thread is the value of a key on threads. The zero thread is all of them.
type thread struct {
	key, name string
	id        int32
}

const (
	keyThread  = "tid"
	keyProcess = "tgid"
)

func (b *browser) firstChoice() choice {
	return choice{event: b.Event, limit: b.Report.PercentLimit, relative: b.Report.Relative, paths: b.Query.Style.ObjectPaths}
}

func (c *choice) describe() (parts []string) {
	if c.thread.key != "" {
		parts = append(parts, cmp.Or(map[string]string{keyThread: "thread ", keyProcess: "process "}[c.thread.key], "command ")+c.thread.name)
	}
	if c.object != "" {
		parts = append(parts, "object "+c.object)
	}
	if c.relative && len(parts) > 0 {
		parts = append(parts, "as 100%")
	}
	if c.limit > 0 {
		parts = append(parts, fmt.Sprintf("from %g%%", c.limit))
	}
	return parts
}

// applied returns the query and the report that the same options on the command line would make.
func (c *choice) applied(query profile.Query, report text.Report) (profile.Query, *text.Report) {
	switch filter := &query.Filter; c.thread.key {
	case profile.KeyComm:
		filter.Comms = []string{c.thread.name}
	case keyThread:
		filter.Tids = []int32{c.thread.id}
	case keyProcess:
		filter.Pids = []int32{c.thread.id}
	}
	if c.object != "" {
		query.Filter.Objects = []string{c.object}
	}
	query.Style.ObjectPaths, report.Relative, report.PercentLimit = c.paths, c.relative, c.limit
	if at := slices.IndexFunc(report.Layout.Shown, func(column text.Column) bool { return column.Name == c.order }); at >= 0 {
		report.Layout.Sorted = slices.Concat(report.Layout.Shown[at:at+1], report.Layout.Sorted)
	}
	return query, &report
}

// view is a snapshot's table for one choice. It never changes.
type view struct {
	*Snapshot
	*stock
	choice choice
	groups []text.Group
	group  text.Group
	report *text.Report
	table  *profile.Table
	sheet  *text.Sheet
	ids    []string        // by row, what tells it from the others in any view
	names  func() []string // by row, its keys in lower case

	annotator func() (*annotation.Annotator, error) // for jobs
}

// newView is for a job. The stock must be the snapshot's.
func (b *browser) newView(snapshot *Snapshot, stock *stock, c choice) *view {
	query, report := c.applied(b.Query, b.Report)
	v := &view{Snapshot: snapshot, stock: stock, choice: c, report: report, group: text.Group{Events: []int32{0}}}
	if v.groups = report.Grouping.Groups(snapshot.Profile, b.Header.Events); len(v.groups) > 0 {
		v.group = v.groups[max(slices.IndexFunc(v.groups, func(g text.Group) bool { return g.Leader == c.event }), 0)]
	}
	v.table = stock.sums(c, func() *profile.Table { return snapshot.Tabulate(query).Table(v.group.Events) })
	report.Layout = report.Layout.For(v.group.Events)
	v.sheet = report.Sheet(v.table)
	v.ids, v.names = make([]string, len(v.sheet.Rows)), sync.OnceValue(v.spellNames)
	var id []byte
	for i := range v.sheet.Rows {
		id = id[:0]
		for key := range query.Keys {
			value := v.table.Value(&v.sheet.Rows[i], key)
			id = append(append(append(id, value.Text...), 0), value.Scope...)
			id = append(strconv.AppendBool(strconv.AppendUint(append(id, 0), value.Number, 36), value.Inlined), byte(value.Mode))
		}
		v.ids[i] = string(id)
	}
	v.annotator = sync.OnceValues(func() (*annotation.Annotator, error) {
		samples, err := v.table.ByAddress()
		return annotation.New(samples, b.Header, b.Annotation), err
	})
	return v
}

func (v *view) spellNames() []string {
	names := make([]string, len(v.sheet.Rows))
	var name []byte
	for i := range names {
		name = name[:0]
		for at, column := range v.report.Layout.Shown {
			if column.Measure == nil {
				name = append(append(name, v.sheet.Cell(i, at)...), between...)
			}
		}
		names[i] = strings.ToLower(string(name))
	}
	return names
}

// samples counts those that the shares are of.
func (v *view) samples() (count uint64) {
	if v.report.Mode == profile.Branches {
		return v.table.BranchSamples(v.choice.relative)
	}
	for _, total := range v.sheet.Totals {
		count += total.Count
	}
	return count
}

// subject is what the cursor is on. Any part may be missing.
type subject struct {
	function *profile.Value // of a key on symbols
	object   string
	thread   thread
}

func (v *view) subject(row int) (s subject) {
	for at, key := range v.table.Keys {
		switch value := v.table.Value(&v.sheet.Rows[row], at); key.Name {
		case profile.KeySymbol, "symbol_from":
			s.function, s.object = value, value.Scope
		case profile.KeyObject:
			s.object = value.Text
		case profile.KeyComm:
			s.thread = cmp.Or(s.thread, thread{key: key.Name, name: value.Text})
		case "pid", keyThread:
			s.thread = threadOf(keyThread, value)
		case keyProcess:
			s.thread = threadOf(keyProcess, value)
		}
	}
	return s
}

func threadOf(key string, value *profile.Value) thread {
	return thread{key, strings.TrimSpace(value.Scope), int32(value.Number)}
}

// function finds the code of a value of a key on symbols. For an inlined function, that is the function in which it
// has the most samples, or else any that it is in.
func (v *view) function(value *profile.Value) (best annotation.Function, found bool) {
	weights, holds := map[annotation.Function]uint64{}, make([]bool, len(v.Frames))
	for id := range v.Places {
		place := &v.Places[id]
		for depth := range place.Inlined() + 1 {
			holds[id] = holds[id] || profile.Site{Frame: &v.Frames[id], Place: place, Depth: depth}.Is(value)
		}
		if function, named := annotation.FunctionAt(&v.Frames[id], place); named && holds[id] {
			weights[function] = 0
		} else {
			holds[id] = false
		}
	}
	for i := 0; len(weights) > 1 && i < len(v.Samples); i++ {
		if leaf := v.Stack(v.Samples[i].Stack)[0]; holds[leaf] {
			function, _ := annotation.FunctionAt(&v.Frames[leaf], &v.Places[leaf])
			weights[function] += v.Samples[i].Period
		}
	}
	for function, weight := range weights {
		if !found || cmp.Or(cmp.Compare(weight, weights[best]), cmp.Compare(best.Start, function.Start), cmp.Compare(best.Object.ID, function.Object.ID)) > 0 {
			best, found = function, true
		}
	}
	return best, found
}
