// Package text prints a profile as perf's report --stdio does.
package text

import (
	"cmp"
	"fmt"
	"io"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// Report says how to print a profile.
type Report struct {
	Layout       Layout
	CallGraph    CallGraph
	Grouping     Grouping
	Separator    string // between fields, in place of two spaces
	Widths       []int  // by column; zero fits the contents
	PercentLimit float64
	MaxRows      int    // of each table; zero is all
	Heading      string // takes the place of the comments around a recording's tables
	Relative     bool   // shares are of the samples that pass the filter, not of all
	Verbose      bool   // give each symbol's address and source
	Quiet        bool   // print only the rows
	Hierarchy    bool   // nest the rows, a level for each key
	Color        bool
	SortEvent    int  // which of a group's events orders the rows
	AfterHeader  bool // the recording's header has been printed

	Mode      profile.TraitParts // Branches, Accesses or Histories, as in the profile's grain; zero for plain samples
	Blocks    bool               // list blocks in place of rows
	SortOrder string             // as the user gave it

	Kept uint64 // the samples that passed the filter, counted by Write
}

// Write prints one table for each event or group that has samples. The tabulator's keys are the layout's.
func (r *Report) Write(out io.Writer, tabulator *profile.Tabulator, events []*perfdata.Event, lost uint64) error {
	printer := parallel.NewPrinter(out)
	comment := func(text []byte) (err error) {
		if !r.Quiet {
			_, err = out.Write(text)
		}
		return err
	}
	if err := comment(r.appendPreamble(nil, &tabulator.Filter, lost)); err != nil {
		return err
	}
	for _, group := range r.Grouping.Groups(tabulator.Profile, events) {
		hasStacks := r.Mode == profile.Histories || analyze.HasStacks(events[group.Leader])
		var (
			t    *table
			body interface {
				appendTitles(dst []byte) []byte
				writeRows(*parallel.Printer) error
			}
		)
		if sums, withTrees := tabulator.Table(group.Events), r.CallGraph.Mode != GraphNone && hasStacks && !r.Blocks; r.Hierarchy {
			h := r.newHierarchy(sums, withTrees)
			t, body = h.levels[0], h
		} else {
			t = r.newTable(sums, withTrees)
			body = t
		}
		for _, kept := range t.Table.Kept {
			r.Kept += kept.Count
		}
		err := comment(t.appendTotals(nil, group.Name))
		if err == nil && r.Blocks {
			_, err = out.Write(t.appendBlocks(nil))
		} else if err == nil {
			err = cmp.Or(comment(body.appendTitles(nil)), body.writeRows(printer))
		}
		if err == nil {
			err = comment([]byte("\n\n"))
		}
		if err != nil {
			return err
		}
	}
	if r.Mode == profile.Branches {
		totals := tabulator.BranchTotals()
		if err := comment(appendBranchStatistics(nil, &totals)); err != nil {
			return err
		}
	}
	if r.Heading != "" {
		return nil
	}
	return comment([]byte("#\n# (Tip: 'perfx report --help' shows how to sort, filter and fold this report)\n#\n"))
}

func (r *Report) appendPreamble(dst []byte, filter *profile.Filter, lost uint64) []byte {
	if r.Heading != "" {
		return fmt.Appendf(dst, "# %s\n", safetext.Clean(r.Heading))
	}
	if !r.AfterHeader { // scripts count on perf's first two lines
		dst = append(dst, "# (Tip: --header adds where, when and how this was recorded)\n#\n"...)
	}
	only := func(what string, names []string) {
		if len(names) == 1 {
			dst = fmt.Appendf(dst, "# %s: %s\n", what, safetext.Clean(names[0]))
		}
	}
	only("comm", filter.Comms)
	only("dso", filter.Objects)
	only("symbol", filter.Symbols)
	return fmt.Appendf(dst, "#\n# Total Lost Samples: %d\n#\n", lost)
}

func (t *table) appendTotals(dst []byte, name string) []byte {
	var sum profile.Weight
	for _, total := range t.totals {
		sum.Add(total)
	}
	if t.Mode == profile.Branches {
		sum.Count = t.BranchSamples(t.Relative)
	}
	if dst = fmt.Appendf(dst, "# Samples: %s\n", SamplesOf(sum.Count, len(t.Events), name)); t.Mode == profile.Accesses {
		return fmt.Appendf(dst, "# Total weight : %d\n# Sort order   : %s\n#\n", sum.Period, safetext.Clean(t.SortOrder))
	}
	dst = fmt.Appendf(dst, "# Event count (approx.): %d\n", sum.Period)
	for _, socket := range t.Filter.Sockets {
		dst = fmt.Appendf(dst, "# Processor Socket: %d\n", socket)
	}
	return append(dst, "#\n"...)
}

// SamplesOf returns "12K of event 'NAME'".
func SamplesOf(count uint64, events int, name string) string {
	unit, noun := 0, "event"
	for ; count > 1000 && unit < 3; unit++ {
		count /= 1000
	}
	if events > 1 {
		noun = "events"
	}
	return fmt.Sprintf("%d%c of %s '%s'", count, " KMG"[unit], noun, safetext.Clean(name))
}
