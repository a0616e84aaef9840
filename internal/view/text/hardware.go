package text

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/profile"
)

// The names of the columns that sum a row's histories.
const (
	HistoryPredicted = "callchain_branch_predicted"
	HistoryAborted   = "callchain_branch_abort"
	HistoryCycles    = "callchain_branch_cycles"
)

// traitColumns are those that sum what hardware said about a row's samples.
func traitColumns() (columns []Column) {
	type totals = profile.TraitTotals
	for i := range len(totals{}.Weights) {
		columns = append(columns, Column{
			Name: fmt.Sprint("weight", i+1), Title: fmt.Sprint("Weight", i+1), Parts: profile.Weights,
			summary: func(t *totals) string { return fmt.Sprintf("%.1f", float64(t.Weights[i])/float64(max(t.Samples, 1))) },
		})
	}
	history := func(name, title string, summary func(*profile.HopTotals) string) Column {
		return Column{Name: name, Title: title, Parts: profile.Histories, summary: func(t *totals) string { return summary(&t.History) }}
	}
	return append(columns,
		history(HistoryPredicted, "Predicted", predictedShare),
		history(HistoryAborted, "Abort", func(t *profile.HopTotals) string { return strconv.FormatUint(t.Aborted, 10) }),
		history(HistoryCycles, "Cycles", func(t *profile.HopTotals) string { return strconv.FormatUint(t.Cycles/max(t.Count, 1), 10) }),
	)
}

func (t *table) summarize(column *Column) []string {
	if t.traitTotals == nil {
		t.traitTotals = t.TraitTotals(t.rows)
	}
	cells := make([]string, len(t.rows))
	for i := range cells {
		cells[i] = column.summary(&t.traitTotals[i])
	}
	return cells
}

// predictedShare is of the branches that hardware said either thing about.
func predictedShare(t *profile.HopTotals) string {
	if t.Predicted+t.Mispredicted == 0 {
		return "N/A"
	}
	return fmt.Sprintf("%.1f%%", profile.Percent(t.Predicted, t.Predicted+t.Mispredicted))
}

// kindShare is the name of some kind of branch, and how many there were.
type kindShare struct {
	name  string
	count uint64
}

// kindShares lists what was seen of the directions, of the crossings, and then of the kinds.
func kindShares(t *profile.HopTotals) []kindShare {
	shares := []kindShare{
		{"COND_FWD", t.Kinds[abi.BranchKindConditional] - t.Backward}, {"COND_BWD", t.Backward},
		{"CROSS_4K", t.Crosses4K}, {"CROSS_2M", t.Crosses2M},
	}
	for kind, count := range t.Kinds {
		shares = append(shares, kindShare{abi.BranchKind(kind).String(), count})
	}
	return slices.DeleteFunc(shares, func(s kindShare) bool { return s.count == 0 || s.name == "" })
}

// appendBranchStatistics gives the share of each kind of branch, if hardware told the kinds.
func appendBranchStatistics(dst []byte, totals *profile.HopTotals) []byte {
	for i, share := range kindShares(totals) {
		if i == 0 {
			dst = append(dst, "#\n# Branch Statistics:\n#\n"...)
		}
		dst = fmt.Appendf(dst, "%12s: %5.1f%%\n", share.name, profile.Percent(share.count, totals.Count-totals.Kinds[abi.BranchKindUnknown]))
	}
	return dst
}

// branchNote describes the branches that went to a frame of a history, and those that left from it.
func branchNote(ends *profile.BranchEnds) string {
	var words []string
	to, from := &ends.To, &ends.From
	for _, share := range kindShares(to) {
		if share.name != abi.BranchKindConditional.String() {
			words = append(words, share.name)
		}
	}
	if to.Mispredicted > 0 {
		words = append(words, "predicted:"+predictedShare(to))
	}
	if to.Aborted > 0 {
		words = append(words, fmt.Sprintf("abort:%.1f%%", profile.Percent(to.Aborted, to.Count)))
	}
	if from.Cycles > 0 {
		words = append(words, fmt.Sprint("cycles:", from.Cycles/from.Count))
	}
	if from.Loops > 0 {
		words = append(words, fmt.Sprint("iter:", from.Repeats/from.Loops))
	}
	if from.LoopCycles > 0 {
		words = append(words, fmt.Sprint("avg_cycles:", from.LoopCycles/from.Repeats))
	}
	if len(words) == 0 {
		return ""
	}
	return " (" + strings.Join(words, " ") + ")"
}

// appendBlocks appends, in place of a table's rows, the blocks of its first event, those with the most cycles first.
func (t *table) appendBlocks(dst []byte) []byte {
	blocks, cycles := t.Table.Blocks(t.Events[0])
	var averages uint64
	for i := range blocks {
		averages += blocks[i].All.Average()
	}
	blocks = slices.DeleteFunc(blocks, func(b profile.Block) bool { return profile.Percent(b.All.Cycles, cycles) < t.PercentLimit })
	slices.SortStableFunc(blocks, func(a, b profile.Block) int { return cmp.Compare(b.All.Cycles, a.All.Cycles) })
	g := grid{separator: t.Separator}
	add := func(title string, cell func(*profile.Block) string) {
		g.add(gridColumn{title: title}, len(blocks), func(row int) string { return cell(&blocks[row]) })
	}
	add("Sampled Cycles%", func(b *profile.Block) string { return string(appendPercent(nil, b.All.Cycles, cycles)) })
	add("Sampled Cycles", func(b *profile.Block) string { return shortCycles(b.All.Cycles) })
	add("Avg Cycles%", func(b *profile.Block) string { return string(appendPercent(nil, b.All.Average(), averages)) })
	add("Avg Cycles", func(b *profile.Block) string { return shortCycles(b.All.Average()) })
	add(blockTitle, func(b *profile.Block) string { return t.BlockRange(b, t.Style) })
	g.add(gridColumn{title: "Shared Object", left: true}, len(blocks), func(row int) string { return blocks[row].End.ObjectName(t.Style.ObjectPaths) })
	if !t.Quiet {
		dst = g.appendTitles(dst)
	}
	return g.appendRows(dst)
}

const blockTitle = "[Program Block Range]"

func shortCycles(cycles uint64) string {
	switch {
	case cycles >= 1e6:
		return fmt.Sprintf("%.1fM", float64(cycles)/1e6)
	case cycles >= 1e3:
		return fmt.Sprintf("%.1fK", float64(cycles)/1e3)
	}
	return strconv.FormatUint(cycles, 10)
}
