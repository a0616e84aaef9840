package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/view/text"
)

const (
	defaultSort   = "comm,dso,symbol"
	defaultParent = "^sys_|^do_page_fault"
	// maxColumnWidth is the length of the longest name.
	maxColumnWidth = 64 << 10
)

// tableFlags say what the rows and columns of a profile are, and how its call graphs look.
type tableFlags struct {
	flags    *pflag.FlagSet
	report   text.Report
	hardware hardwareFlags

	sort, fields, parent, percentage    string
	children, inverted, group, rawTrace bool
	counts, periods, modes, onlyParents bool
	latency                             bool
	usualSort                           string // of a command that has its own
	quantum                             time.Duration
}

// tablePlan is what the options mean for one recording.
type tablePlan struct {
	report text.Report
	query  profile.Query
	grain  analyze.Grain
	stacks bool
	traced *traceKeys
}

// showsNames reports whether a text report needs any object's symbols.
func (p *tablePlan) showsNames() bool {
	return p.query.NeedsNames() || p.grain.Blocks || p.stacks && p.report.CallGraph.Mode != text.GraphNone
}

func (f *tableFlags) register(flags *pflag.FlagSet) {
	f.flags, f.report.CallGraph = flags, text.DefaultCallGraph()
	flags.StringVarP(&f.sort, "sort", "s", defaultSort, "make a row for each value of these `keys`: "+strings.Join(text.ColumnNames(), ", ")+
		";\nfor tracepoints also trace, trace_fields and [EVENT.]FIELD[/raw]")
	flags.StringVarP(&f.fields, "fields", "F", "", "show these `keys` as columns, in this order; a leading + adds to the usual ones")
	flags.BoolVar(&f.children, "children", true, "also charge each sample to its callers; --no-children shows self time only")
	flags.VarP(&f.report.CallGraph, "call-graph", "g", "how to show stacks: graph, fractal, flat, folded or none; a threshold in percent; a limit;\n"+
		"caller or callee; function, address or srcline; percent, period or count")
	optionalSeparateValue(flags, "call-graph", text.GraphAbsolute)
	flags.BoolVarP(&f.inverted, "inverted", "G", false, "start each stack at its outermost caller")
	flags.StringVarP(&f.parent, "parent", "p", defaultParent, "the `regexp` of the functions that the key parent names")
	flags.BoolVarP(&f.onlyParents, "exclude-other", "x", false, "keep only the samples that have such a parent")
	flags.BoolVarP(&f.report.Hierarchy, "hierarchy", "H", false, "print text with nested rows, a level for each sort key; {KEY,KEY} share one")
	flags.BoolVar(&f.rawTrace, "raw-trace", false, "show tracepoints' fields as recorded, without names for their values")
	flags.BoolVarP(&f.counts, "show-nr-samples", "n", false, "add a column with the number of samples")
	flags.BoolVar(&f.periods, "show-total-period", false, "add a column with the sum of the periods")
	flags.BoolVar(&f.modes, "show-cpu-utilization", false, "add columns with the kernel's and the user's shares")
	flags.BoolVar(&f.group, "group", false, "show all events side by side; --no-group gives each its own table")
	flags.StringVarP(&f.report.Separator, "field-separator", "t", "", "put this `text` between fields; it never appears inside one")
	flags.IntSliceVarP(&f.report.Widths, "column-widths", "w", nil, "the `widths` of the columns; 0 fits the contents")
	flags.Var((*shareValue)(&f.report.PercentLimit), "percent-limit", "hide rows and branches below this `percent`")
	flags.StringVar(&f.percentage, "percentage", "absolute", "give shares of all samples (absolute), or of those that pass the filters (relative)")
	f.quantum = 100 * time.Millisecond
	flags.Func("time-quantum", "the `length` of the slices that the key time makes (default 100ms)", func(length string) (err error) {
		if strings.TrimRight(length, "0123456789") != length {
			length += "ns"
		}
		f.quantum, err = time.ParseDuration(length)
		return err
	})
}

// listAfter returns a list of keys, added to the usual ones if it starts with a plus.
func listAfter(usual, list string) string {
	if more, adds := strings.CutPrefix(list, "+"); adds {
		return usual + "," + more
	}
	return list
}

func (f *tableFlags) sortOrder(usual string) string {
	if f.sort == defaultSort && !f.flags.Changed("sort") {
		return usual
	}
	return listAfter(usual, f.sort)
}

func (f *tableFlags) layout(children bool, usualSort string, traced *traceKeys) (text.Layout, error) {
	var measures []string
	guests := f.modes && isUnderKVM(f.flags) && !chosenSides(f.flags).NoGuests
	for _, measure := range []struct {
		wanted bool
		name   string
	}{
		{children && f.latency, text.LatencyChildren}, {children, text.OverheadChildren}, {f.latency, text.Latency},
		{true, text.Overhead}, {f.modes, text.OverheadKernel}, {f.modes, text.OverheadUser},
		{guests, text.OverheadGuestKernel}, {guests, text.OverheadGuestUser},
		{f.counts, text.SampleCount}, {f.periods, text.Period},
	} {
		if measure.wanted {
			measures = append(measures, measure.name)
		}
	}
	sort, fields := f.sortOrder(usualSort), f.fields
	if more, adds := strings.CutPrefix(fields, "+"); adds {
		measures, fields = append(measures, more), ""
	} else if fields != "" && !f.flags.Changed("sort") {
		sort = ""
	}
	if f.flags.Changed("parent") && sort != "" {
		sort += "," + profile.KeyParent
	}
	lists := []string{sort, fields, strings.Join(measures, ",")}
	for i, list := range lists {
		var err error
		if lists[i], err = traced.resolve(list); err != nil {
			return text.Layout{}, err
		}
	}
	layout, err := text.NewLayout(lists[0], lists[1], lists[2], traced.keys...)
	if err != nil {
		return layout, usageError{err}
	}
	return layout, nil
}

func (f *tableFlags) plan(header *perfdata.Header, reading *readingFlags) (*tablePlan, error) {
	mode, usualSort, err := f.hardware.mode(header)
	if err != nil {
		return nil, err
	}
	hasStacks := mode == profile.Histories || mode != profile.Branches && slices.ContainsFunc(header.Events, analyze.HasStacks)
	p := &tablePlan{report: f.report, query: profile.Query{
		Children: f.children && hasStacks && mode == 0, Filter: reading.filter, Style: reading.style, OnlyParents: f.onlyParents,
	}}
	p.query.Filter.Sides = chosenSides(f.flags)
	traced := newTraceKeys(header, f.rawTrace)
	usualSort = cmp.Or(f.usualSort, traced.usualSort(usualSort))
	if p.report.Layout, err = f.layout(p.query.Children, usualSort, traced); err != nil {
		return nil, err
	}
	p.report.SortOrder, p.traced, p.grain.Traced = f.sortOrder(usualSort), traced, traced.texts(header.Events, traced.formats, nil)
	if err := f.hardware.plan(p, header, mode); err != nil {
		return nil, err
	}
	if p.report.Hierarchy && (p.report.Blocks || len(p.report.Widths) > 0) {
		return nil, usagef("--hierarchy goes with neither --total-cycles nor -w")
	}
	if f.quantum <= 0 || f.percentage != "absolute" && f.percentage != "relative" {
		return nil, usagef("--time-quantum must be above zero, and --percentage either absolute or relative")
	}
	if slices.ContainsFunc(f.report.Widths, func(width int) bool { return width < 0 || width > maxColumnWidth }) {
		return nil, usagef("-w takes widths from 0 to %d", maxColumnWidth)
	}
	p.query.Keys, p.query.Style.ObjectPaths = p.report.Layout.Keys(), reading.verbose > 0
	p.report.Verbose, p.report.Quiet, p.report.Relative = reading.verbose > 0, reading.quiet, f.percentage == "relative"
	p.report.Grouping = grouping(f.flags, f.group)
	f.planCallGraph(&p.report.CallGraph, p.query.Children)

	p.grain.FoldThreads = !reading.filter.PicksIDs()
	for _, key := range p.query.Keys {
		p.grain.FoldThreads = p.grain.FoldThreads && !key.NeedsThreads
		p.grain.CPU, p.grain.Detail.Lines = p.grain.CPU || key.NeedsCPU, p.grain.Detail.Lines || key.NeedsLines
		if key.NeedsTime {
			p.grain.Quantum = uint64(f.quantum)
		}
		p.stacks = p.stacks || key.Name == profile.KeyParent
	}
	if p.stacks || f.onlyParents {
		if p.query.Parent, err = regexp.Compile(f.parent); err != nil {
			return nil, usagef("--parent: %w", err)
		}
	}
	p.stacks = hasStacks && (p.query.Parent != nil || p.query.Children || p.report.CallGraph.Mode != text.GraphNone)
	p.grain.Detail.Inlines = p.stacks && reading.inline
	p.grain.Detail.Lines = p.grain.Detail.Lines || p.stacks && p.report.CallGraph.NeedsLines()
	return p, nil
}

func (f *tableFlags) planCallGraph(graph *text.CallGraph, children bool) {
	usual := text.OrderCallee
	if children || f.inverted {
		usual = text.OrderCaller
	}
	graph.Order, graph.Threshold = cmp.Or(graph.Order, usual), max(graph.Threshold, f.report.PercentLimit)
}

// grouping tells --no-group from no word on it.
func grouping(flags *pflag.FlagSet, group bool) text.Grouping {
	switch {
	case group:
		return text.GroupAll
	case flags.Changed("group"):
		return text.GroupNone
	}
	return text.GroupAsRecorded
}
