package profile

import (
	"regexp"
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/parallel"
)

// Query says how to make tables of a profile.
type Query struct {
	Keys     []*Key
	Children bool // also charge each sample to its callers
	Filter   Filter
	Style    Style
	// Parent picks the functions that KeyParent names: the innermost match on a sample's stack.
	Parent      *regexp.Regexp
	OnlyParents bool // drop the samples that have no such function
}

// NeedsNames reports whether the query may look at more of a frame than its object.
func (q *Query) NeedsNames() bool {
	return q.Parent != nil || q.Filter.PicksNames() || slices.ContainsFunc(q.Keys, func(k *Key) bool { return k.ofContext == nil && k.Name != KeyObject })
}

// otherParent is the value of KeyParent for a stack with no match.
const otherParent = "[other]"

// Stat is a row's share of one event.
type Stat struct {
	Weight                                      // of the samples in the row itself
	Children                             uint64 // the period of those, and of the samples in what the row called
	Kernel, User, GuestKernel, GuestUser uint64 // Period, by CPU mode
	// Depth is the most frames that any sample has from the row to its leaf, or in all if it is the row's own.
	// Where a caller and its callee have the same Children, it puts the caller first.
	Depth uint64

	Latency, ChildrenLatency uint64 // from SumLatencies

	stacks int // how many of the profile's samples were charged to the row
}

// Row is one distinct tuple of values.
type Row struct {
	Stats []Stat // one for each of the table's events

	id                    int32
	context, site, parent int32 // groups
}

// Table is a profile's samples of some events, summed by the query's keys.
type Table struct {
	*Tabulator
	Events []int32
	Rows   []Row
	// Totals, by event, count the samples that the filter dropped too. Kept leaves those out.
	Totals, Kept []Weight

	rowIDs  rowIndex
	columns []int // by event, the index in Events or -1
}

// Tabulator holds the work that all tables of one query share.
type Tabulator struct {
	*Profile
	Query

	contexts, sites *grouping
	places          []int // by key, the index in its grouping's tuple
	keptContexts    []bool
	keptFrames      []bool
	parents         *grouping
	parentOf        []int32 // by site, a group in parents; zero if the function does not match
	lowest          []Site
}

// Tabulate prepares a query.
func (p *Profile) Tabulate(q Query) *Tabulator {
	t := &Tabulator{Profile: p, Query: q, parents: newGrouping(0, 1)}
	t.parents.intern([]Value{{Text: otherParent}})
	var contextKeys, siteKeys []*Key
	for _, key := range q.Keys {
		switch {
		case key.isOfContext():
			t.places, contextKeys = append(t.places, len(contextKeys)), append(contextKeys, key)
		case key.ofSite != nil:
			t.places, siteKeys = append(t.places, len(siteKeys)), append(siteKeys, key)
		default:
			t.places = append(t.places, 0)
		}
	}
	t.contexts, t.sites = p.groupContexts(contextKeys, q.Style), p.groupSites(siteKeys, q.Style)
	t.keptContexts, t.keptFrames = make([]bool, len(p.Contexts)), make([]bool, len(p.Frames))
	for id := range p.Contexts {
		c := &p.Contexts[id]
		t.keptContexts[id] = q.Filter.KeepsThread(p.Comm(c), c.Pid, c.Tid) && p.keepsCircumstances(&q.Filter, c)
	}
	for id := range p.Frames {
		t.keptFrames[id] = !q.Filter.PicksPlaces() || q.Filter.KeepsPlace(&p.Frames[id], &p.Places[id])
	}
	if q.Filter.PicksPlaces() && len(p.traits) > 0 && p.traits[0].From != NoFrame && p.traits[0].Sampled != NoFrame {
		t.filterBySample()
	}
	if q.Parent != nil {
		t.matchParents()
	}
	return t
}

func (t *Tabulator) matchParents() {
	functions := t.groupSites(KeysNamed(KeySymbol), t.Style)
	matches := make([]int32, functions.count)
	for group, function := range functions.values {
		if function.Text != "" && t.Parent.MatchString(function.Text) {
			matches[group] = t.parents.intern([]Value{{Text: function.Text}})
		}
	}
	t.parentOf = make([]int32, len(functions.of))
	for site, function := range functions.of {
		t.parentOf[site] = matches[function]
	}
}

func (t *Tabulator) parent(chain []FrameID) int32 {
	for _, frame := range chain {
		for _, parent := range t.parentOf[t.firstSite[frame]:t.firstSite[frame+1]] {
			if parent != 0 {
				return parent
			}
		}
	}
	return 0
}

// scope is the part of a row's identity that all of one sample's rows share.
type scope struct{ context, parent int32 }

// rowIndex numbers rows. A site is nearly always met in the same scope as last time, so that case skips the hashing.
type rowIndex struct {
	all    index
	recent []recentRow // by group of sites
}

type recentRow struct {
	scope
	id int32 // plus one
}

func (x *rowIndex) intern(s scope, site int32) int32 {
	if r := &x.recent[site]; r.id == 0 || r.scope != s {
		x.refresh(s, site)
	}
	return x.recent[site].id - 1
}

func (x *rowIndex) refresh(s scope, site int32) {
	id, _ := x.all.intern(uint64(s.context)<<32|uint64(s.parent), uint64(site))
	x.recent[site] = recentRow{s, id + 1}
}

// scopeOf returns a sample's scope, and whether the query keeps the sample.
func (t *Tabulator) scopeOf(sample *Sample, stack []FrameID) (s scope, kept bool) {
	s.context = t.contexts.of[sample.Context]
	if t.parentOf != nil {
		s.parent = t.parent(stack[1:])
	}
	return s, t.keptContexts[sample.Context] && t.keptFrames[stack[0]] && (s.parent != 0 || !t.OnlyParents)
}

// Table sums the samples of some events, side by side. The rows are in no order.
func (t *Tabulator) Table(events []int32) *Table {
	table := &Table{Tabulator: t, Events: events}
	table.columns = slices.Repeat([]int{-1}, int(slices.Max(events))+1)
	for column, event := range events {
		table.columns[event] = column
	}
	chargers := make([]*charger, 1)
	if t.Children && len(t.Samples) >= leastShared {
		chargers = make([]*charger, min(parallel.Workers(), maxParts))
	}
	t.eachPart(len(chargers), func(part, from, to int) { chargers[part] = table.charge(t.Samples[from:to]) })
	charger := chargers[0]
	for _, other := range chargers[1:] {
		charger.merge(other)
	}
	table.Totals, table.Kept, table.rowIDs, table.Rows = charger.totals, charger.kept, charger.rowIDs, make([]Row, len(charger.onPath))
	for id, pair := range table.rowIDs.all.pairs {
		table.Rows[id] = Row{
			Stats: charger.statsOf(int32(id)),
			id:    int32(id), context: int32(pair[0] >> 32), parent: int32(pair[0]), site: int32(pair[1]),
		}
	}
	return table
}

// Copy returns a table whose rows can be sorted, dropped and given latencies without changing this one's.
func (t *Table) Copy() *Table {
	other, stats := *t, make([]Stat, 0, len(t.Rows)*len(t.Events))
	other.Rows, other.rowIDs.recent = slices.Clone(t.Rows), slices.Clone(t.rowIDs.recent)
	for i := range other.Rows {
		stats = append(stats, other.Rows[i].Stats...)
		other.Rows[i].Stats = stats[i*len(t.Events):]
	}
	return &other
}

func (t *Table) column(sample *Sample) int {
	if event := int(t.Contexts[sample.Context].Event); event < len(t.columns) {
		return t.columns[event]
	}
	return -1
}

func (s *Stat) addSelf(weight Weight, mode abi.CPUMode) {
	s.Add(weight)
	switch mode {
	case abi.ModeKernel:
		s.Kernel += weight.Period
	case abi.ModeUser:
		s.User += weight.Period
	case abi.ModeGuestKernel:
		s.GuestKernel += weight.Period
	case abi.ModeGuestUser:
		s.GuestUser += weight.Period
	}
}

func (s *Stat) merge(other *Stat) {
	s.Add(other.Weight)
	s.Children, s.stacks, s.Depth = s.Children+other.Children, s.stacks+other.stacks, max(s.Depth, other.Depth)
	s.Kernel, s.User, s.GuestKernel, s.GuestUser = s.Kernel+other.Kernel, s.User+other.User, s.GuestKernel+other.GuestKernel, s.GuestUser+other.GuestUser
}

// Value returns a row's value for the query's key at an index.
func (t *Tabulator) Value(row *Row, key int) *Value {
	switch k := t.Keys[key]; {
	case k.isOfContext():
		return &t.contexts.tuple(row.context)[t.places[key]]
	case k.ofSite != nil:
		return &t.sites.tuple(row.site)[t.places[key]]
	}
	return &t.parents.values[row.parent]
}

// Site returns the lowest of the sites that a row stands for. It is not safe for concurrent use.
func (t *Tabulator) Site(row *Row) Site {
	if t.lowest == nil {
		t.lowest = t.lowestSites(t.sites)
	}
	return t.lowest[row.site]
}

// Keeps reports whether the query keeps one of the profile's samples.
func (t *Tabulator) Keeps(sample *Sample) bool {
	_, kept := t.scopeOf(sample, t.Stack(sample.Stack))
	return kept
}
