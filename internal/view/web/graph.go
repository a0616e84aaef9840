// Package web shows a profile as a flame graph: one page that needs no network, or a static picture.
package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

// Recording is one profile, with what a reader should know about it.
type Recording struct {
	*profile.Tabulator `json:"-"` // by the keys of Query

	Name  string   `json:"name"`
	Read  uint64   `json:"read"` // samples, before any filter
	Lost  uint64   `json:"lost"`
	Notes []string `json:"notes,omitempty"`
}

// Query returns the query that a Recording is tabulated with.
func Query(filter profile.Filter, style profile.Style) profile.Query {
	return profile.Query{Keys: profile.KeysNamed(profile.KeyObject, profile.KeySymbol), Filter: filter, Style: style}
}

// Event is one thing that was sampled.
type Event struct {
	Name            string `json:"name"`
	IsTime          bool   `json:"isTime"` // its periods are nanoseconds
	Index, Baseline int32  `json:"-"`      // in each recording
}

// Input is what a graph shows.
type Input struct {
	Current  *Recording
	Baseline *Recording // nil unless the graph shows change
	Events   []Event
	Quantum  uint64 // of the current profile's times; zero leaves out the timeline
	// Source, unless nil, gives the text of one of an object's lines, and a note if that is missing or in doubt.
	Source func(*timeline.Object, symbol.Line) (text, note string)
}

// Graph is all that the page knows. Its JSON form is page/data.js's Meta, and its names are cleaned.
type Graph struct {
	Current   *Recording `json:"current"`
	Baseline  *Recording `json:"baseline"`
	Trees     []*tree    `json:"events"`
	Functions []function `json:"functions"`
	Threads   []thread   `json:"threads"`
	Lines     []line     `json:"lines"` // the first stands for no line
	Time      timeAxis   `json:"time"`
	Palette   palette    `json:"palette"`

	input       Input
	functionIDs map[profile.Value]int32
	threadIDs   map[[3]int32]int32
	lineIDs     map[position]int32
	frameLines  []int32 // by frame of the current profile; zero until it is met
}

// tree is the call paths of one event in both recordings. A parent comes before its children, and node 0 is the root.
type tree struct {
	Event
	Nodes           int     `json:"nodes"`
	Samples         int     `json:"samples"`
	BaselineSamples int     `json:"baselineSamples"`
	Deviations      float64 `json:"deviations"`

	nodes             []node
	nodeIDs           map[node]int32 // only with a baseline: otherwise no two nodes merge
	current, baseline []sample
	difference        *profile.Difference
}

type node struct{ parent, function int32 }

// sample is the sum of the samples that the page cannot tell apart.
type sample struct {
	node, thread, slice, line int32
	profile.Weight
}

type thread struct {
	Name string `json:"name"`
	Pid  int32  `json:"pid"`
	Tid  int32  `json:"tid"`
}

// timeAxis cuts a recording into slices. Its times are milliseconds, which JavaScript holds exactly.
type timeAxis struct {
	Start  uint64 `json:"start"`
	Slice  uint64 `json:"slice"`
	Slices int32  `json:"slices"`
}

const (
	maxSlices   = 500
	millisecond = uint64(time.Millisecond)
	// maxEntries bounds the nodes and samples of a graph. A browser needs about 100 bytes for each.
	maxEntries = 20_000_000
)

// Quantum returns the slice of time, in nanoseconds, for a recording that is known to last this long, or for zero.
func Quantum(span uint64) uint64 { return millisecond * roundStep(span/millisecond/maxSlices) }

// roundStep returns the first of 1, 2, 5, 10, 20 and so on that is above n.
func roundStep(n uint64) uint64 {
	for power := uint64(1); ; power *= 10 {
		for _, digit := range []uint64{1, 2, 5} {
			if digit*power > n {
				return digit * power
			}
		}
	}
}

// New arranges a profile for drawing. Nothing is kept of the samples that its query leaves out.
func New(in Input) (*Graph, error) {
	g := &Graph{
		Current: cleaned(in.Current), Baseline: cleaned(in.Baseline), Palette: newPalette(), input: in,
		Threads: []thread{}, Lines: []line{{}},
		functionIDs: map[profile.Value]int32{}, threadIDs: map[[3]int32]int32{}, lineIDs: map[position]int32{},
		frameLines: make([]int32, len(in.Current.Frames)),
	}
	g.addFunction(function{Name: "all", Kind: kindCommand})
	g.cutTime()
	var alignment *profile.Alignment
	if in.Baseline != nil {
		alignment = profile.Align(in.Baseline.Profile, in.Current.Profile, in.Current.Style)
	}
	entries := 0
	for _, event := range in.Events {
		t := g.newTree(event, alignment)
		if entries += t.Nodes + t.Samples + t.BaselineSamples; entries > maxEntries {
			return nil, fmt.Errorf("this profile has over %d distinct calls and samples, which is more than a browser can hold; "+
				"show a part of it with --time, --comms, --event or --max-stack", maxEntries)
		}
		g.Trees = append(g.Trees, t)
	}
	if isEmpty := func(t *tree) bool { return t.Nodes == 1 }; slices.ContainsFunc(g.Trees, func(t *tree) bool { return !isEmpty(t) }) {
		g.Trees = slices.DeleteFunc(g.Trees, isEmpty)
	}
	return g, nil
}

// IsEmpty reports whether the graph has no samples of the current recording.
func (g *Graph) IsEmpty() bool {
	return !slices.ContainsFunc(g.Trees, func(t *tree) bool { return t.Samples > 0 })
}

func cleaned(r *Recording) *Recording {
	if r == nil {
		return nil
	}
	clean := &Recording{Tabulator: r.Tabulator, Name: safetext.Clean(r.Name), Read: r.Read, Lost: r.Lost}
	for _, note := range r.Notes {
		clean.Notes = append(clean.Notes, safetext.Clean(note))
	}
	return clean
}

func (g *Graph) cutTime() {
	contexts, quantum := g.Current.Contexts, g.input.Quantum/millisecond
	if len(contexts) == 0 || quantum == 0 {
		return
	}
	byTime := func(a, b profile.Context) int { return cmp.Compare(a.Time, b.Time) }
	first, last := slices.MinFunc(contexts, byTime).Time/millisecond, slices.MaxFunc(contexts, byTime).Time/millisecond
	slice := quantum * roundStep((last-first)/quantum/(maxSlices+1))
	g.Time = timeAxis{Start: first, Slice: slice, Slices: int32((last-first)/slice) + 1}
}

func (g *Graph) newTree(event Event, alignment *profile.Alignment) *tree {
	event.Name = safetext.Clean(event.Name)
	t, options := &tree{Event: event, nodes: []node{{}}}, profile.CallTreeOptions{Commands: true}
	if alignment != nil {
		t.nodeIDs = map[node]int32{}
	}
	calls := g.Current.CallTree(event.Index, options)
	t.current = g.samples(calls, g.merge(t, calls, alignment))
	if alignment != nil {
		calls = g.Baseline.CallTree(event.Baseline, options)
		selves := make([]profile.Weight, len(calls.Nodes))
		for i, end := range calls.Ends {
			selves[end].Add(g.Baseline.Samples[i].Weight)
		}
		for i, id := range g.merge(t, calls, &profile.Alignment{}) {
			if self := selves[i]; i > 0 && self.Count > 0 {
				t.baseline = append(t.baseline, sample{node: id, Weight: self})
			}
		}
		tables := []*profile.Table{g.Baseline.Table([]int32{event.Baseline}), g.Current.Table([]int32{event.Index})}
		t.difference = profile.Differ(tables, []*profile.Alignment{{}, alignment}, true)
		t.Deviations = t.difference.Deviations
	}
	t.Nodes, t.Samples, t.BaselineSamples = len(t.nodes), len(t.current), len(t.baseline)
	return t
}

// merge adds the nodes of a call tree to t, and returns their numbers there.
func (g *Graph) merge(t *tree, calls *profile.CallTree, alignment *profile.Alignment) []int32 {
	ids, functions := make([]int32, len(calls.Nodes)), make([]int32, calls.Labels())
	t.nodes, g.Functions = slices.Grow(t.nodes, len(calls.Nodes)), slices.Grow(g.Functions, len(functions))
	for i := 1; i < len(ids); i++ {
		call := &calls.Nodes[i]
		if functions[call.Label] == 0 {
			functions[call.Label] = g.function(calls, call.Label, alignment)
		}
		n := node{ids[call.Parent], functions[call.Label]}
		if ids[i] = t.nodeIDs[n]; ids[i] != 0 {
			continue
		}
		if ids[i], t.nodes = int32(len(t.nodes)), append(t.nodes, n); t.nodeIDs != nil {
			t.nodeIDs[n] = ids[i]
		}
	}
	return ids
}

// samples lists the current profile's samples by node, in an order that does not depend on the profile's ids.
func (g *Graph) samples(calls *profile.CallTree, nodes []int32) []sample {
	p := g.Current.Profile
	order := make([]uint64, 0, len(calls.Ends)) // a node, and then a sample
	for i, end := range calls.Ends {
		if end != 0 {
			order = append(order, uint64(end)<<32|uint64(i))
		}
	}
	slices.Sort(order)
	leaf := func(s *profile.Sample) profile.FrameID { return p.Stack(s.Stack)[0] }
	byContent := func(x, y uint64) int {
		a, b := &p.Samples[uint32(x)], &p.Samples[uint32(y)]
		ca, cb := &p.Contexts[a.Context], &p.Contexts[b.Context]
		if order := cmp.Or(cmp.Compare(ca.Host, cb.Host), cmp.Compare(ca.Pid, cb.Pid), cmp.Compare(ca.Tid, cb.Tid), cmp.Compare(ca.Time, cb.Time)); order != 0 {
			return order
		}
		la, lb := p.Places[leaf(a)].Line(0), p.Places[leaf(b)].Line(0)
		return cmp.Or(cmp.Compare(la.Line, lb.Line), cmp.Compare(la.File, lb.File))
	}
	for start, end := 0, 0; start < len(order); start = end {
		for end < len(order) && order[end]>>32 == order[start]>>32 {
			end++
		}
		slices.SortFunc(order[start:end], byContent)
	}
	samples, last := make([]sample, 0, len(order)), sample{}
	for _, entry := range order {
		s := &p.Samples[uint32(entry)]
		context := &p.Contexts[s.Context]
		next := sample{node: nodes[entry>>32], thread: g.thread(context), line: g.line(leaf(s))}
		if g.Time.Slices > 0 {
			next.slice = int32((context.Time/millisecond - g.Time.Start) / g.Time.Slice)
		}
		if next != last {
			samples, last = append(samples, next), next
		}
		samples[len(samples)-1].Add(s.Weight)
	}
	return samples
}

func (g *Graph) thread(c *profile.Context) int32 {
	id, known := g.threadIDs[[3]int32{c.Host, c.Pid, c.Tid}]
	if !known {
		id = int32(len(g.Threads))
		g.threadIDs[[3]int32{c.Host, c.Pid, c.Tid}] = id
		g.Threads = append(g.Threads, thread{safetext.Clean(g.Current.LastComm(c)), c.Pid, c.Tid})
	}
	return id
}
