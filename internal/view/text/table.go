package text

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/pad"
)

const (
	shareWidth = 8
	countWidth = 12
	// rowsPerPiece rows are formatted at a time, by one worker. Rows with trees take far longer each.
	rowsPerPiece, treesPerPiece = 256, 4
)

// table prints the rows of one profile.Table.
type table struct {
	*Report
	*profile.Table
	rows   []profile.Row
	totals []profile.Weight // what shares are of
	cells  [][]string       // by column and row, for keys
	trees  *trees           // nil if none are shown
	widths []int            // by column; of one event's part, for a measure

	latencies   []uint64              // by event, what those are shares of; nil unless a column shows them
	traitTotals []profile.TraitTotals // by row, once a column needs them
}

func (r Report) newTable(sums *profile.Table, withTrees bool) *table {
	t := r.sortedTable(sums, withTrees)
	for i := range t.Layout.Shown {
		t.measure(i)
	}
	return t
}

// sortedTable has its rows, and no cells or widths yet.
func (r Report) sortedTable(sums *profile.Table, withTrees bool) *table {
	r.Layout = r.Layout.For(sums.Events)
	t := &table{Report: &r, Table: sums, totals: sums.Totals}
	if r.Relative {
		t.totals = sums.Kept
	}
	if slices.ContainsFunc(r.Layout.Shown, func(c Column) bool { return c.isLatency }) {
		t.latencies = sums.SumLatencies(r.Relative)
	}
	event := min(r.SortEvent, len(sums.Events)-1)
	sums.Rows = slices.DeleteFunc(sums.Rows, func(row profile.Row) bool {
		return profile.Percent(row.Stats[event].Children, t.totals[event].Period) < r.PercentLimit &&
			(t.latencies == nil || profile.Percent(row.Stats[event].ChildrenLatency, t.latencies[event]) < r.PercentLimit)
	})
	var gathering sync.WaitGroup
	if unsorted := sums.Rows; withTrees { // Sort makes a new list, so the two can run side by side
		gathering.Go(func() { t.trees = newTrees(t, unsorted) })
	}
	sums.Sort(r.Layout.Criteria()...)
	if first := r.Layout.Sorted; event > 0 && len(first) > 0 && first[0].Measure != nil {
		slices.SortStableFunc(sums.Rows, func(a, b profile.Row) int {
			return cmp.Compare(first[0].Measure(&b.Stats[event]), first[0].Measure(&a.Stats[event]))
		})
	}
	gathering.Wait()
	if t.rows = sums.Rows; r.MaxRows > 0 {
		t.rows = t.rows[:min(len(t.rows), r.MaxRows)]
	}
	return t
}

// measure spells a column's cells, and decides its width.
func (t *table) measure(at int) {
	column := &t.Layout.Shown[at]
	var (
		cells []string
		width = shareWidth
		least = 1
	)
	switch {
	case column.Measure == nil:
		cells, width = t.spell(column), len(column.Title)
		for _, cell := range cells {
			width = max(width, utf8.RuneCountInString(cell))
		}
	case column.isCount:
		width = countWidth
	default:
		width = max(width, len(column.Title))
		least = width
	}
	if at < len(t.Widths) && t.Widths[at] > 0 {
		width = max(t.Widths[at], least)
	}
	t.cells, t.widths = append(t.cells, cells), append(t.widths, width)
}

func (t *table) spell(column *Column) []string {
	if column.summary != nil {
		return t.summarize(column)
	}
	cells, key := make([]string, len(t.rows)), t.Layout.keyIndex(column)
	for i := range t.rows {
		cells[i] = t.spellKey(column, key, &t.rows[i])
	}
	return cells
}

func (t *table) spellKey(column *Column, key int, row *profile.Row) string {
	value := t.Value(row, key)
	if column.Key.PerSample {
		value = &profile.Value{Number: value.Number * row.Stats[0].Count}
	}
	cell := column.Key.Format(value, t.Style)
	if t.Verbose && column.Name == profile.KeySymbol {
		cell = t.source(t.Site(row)) + cell
	}
	if t.Separator != "" {
		return safetext.Cell(cell, t.Separator)
	}
	return safetext.Clean(cell)
}

// source gives a site's address, and a letter for where its name came from.
func (t *table) source(site profile.Site) string {
	address, letter := site.Offset, byte('!')
	if object := site.Place.Object; object != nil {
		symbols := t.Resolver.Table(object)
		address, letter = symbols.Address(address), symbols.Letter()
	}
	return fmt.Sprintf("%-#18x %c ", address, letter)
}

func (t *table) separator() string {
	if t.Separator != "" {
		return t.Separator
	}
	return "  "
}

func (t *table) title(at int) string {
	if column := &t.Layout.Shown[at]; column.Name != Overhead || !t.Children {
		return column.Title
	}
	return "Self"
}

func (t *table) appendTitles(dst []byte) []byte {
	var titles, rules []string
	for at, column := range t.Layout.Shown {
		title, width := t.title(at), t.widths[at]
		if column.Measure == nil {
			title = fmt.Sprintf("%-*.*s", width, width, title)
		} else {
			width *= len(t.Events)
			title = fmt.Sprintf("%*s", width, title)
		}
		titles, rules = append(titles, title), append(rules, strings.Repeat(".", width))
	}
	if dst = fmt.Appendf(dst, "# %s\n", strings.Join(titles, t.separator())); t.Separator == "" {
		dst = fmt.Appendf(dst, "# %s\n#\n", strings.Join(rules, "  "))
	}
	return dst
}

// appendRest appends a row from a column on, and then its tree.
func (t *table) appendRest(dst []byte, worker, index, from int) []byte {
	dst = append(bytes.TrimRight(t.appendColumns(dst, index, from, len(t.cells)), " "), '\n')
	if t.trees != nil {
		dst = t.trees.append(dst, worker, &t.rows[index])
	}
	return dst
}

func (t *table) appendColumns(dst []byte, index, from, to int) []byte {
	for at := from; at < to; at++ {
		if at > 0 || t.Separator == "" {
			dst = append(dst, t.separator()...)
		}
		if cells := t.cells[at]; cells != nil {
			width := t.widths[at]
			if at == len(t.cells)-1 {
				width = min(width, len(cells[index])) // one long name would pad every line, only to be trimmed
			}
			dst = appendCell(dst, cells[index], width)
		} else {
			dst = t.appendMeasure(dst, at, &t.rows[index])
		}
	}
	return dst
}

// appendCell pads or cuts text to a width.
func appendCell(dst []byte, text string, width int) []byte {
	for at := range text {
		if width == 0 {
			return append(dst, text[:at]...)
		}
		width--
	}
	return pad.Spaces(append(dst, text...), width)
}

// whole is what a measure is a share of.
func (t *table) whole(column *Column, event int) uint64 {
	if column.isLatency {
		return t.latencies[event]
	}
	return t.totals[event].Period
}

func (t *table) appendMeasure(dst []byte, at int, row *profile.Row) []byte {
	column, room := &t.Layout.Shown[at], t.widths[at]*len(row.Stats)
	var digits [32]byte
	for event := range row.Stats {
		value, whole := column.Measure(&row.Stats[event]), t.whole(column, event)
		number, start, end := strconv.AppendUint(digits[:0], value, 10), "", ""
		if !column.isCount {
			number = appendPercent(digits[:0], value, whole)
			start, end = pad.Heat(profile.Percent(value, whole), t.Color)
		}
		padding := 1
		if t.Separator == "" {
			padding = max(1, t.widths[at]-len(number))
		}
		dst, room = append(append(pad.Spaces(append(dst, start...), padding), number...), end...), room-padding-len(number)
	}
	return pad.Spaces(dst, room)
}

func (t *table) writeRows(printer *parallel.Printer) error {
	return t.print(printer, len(t.rows), func(dst []byte, worker, i int) []byte { return t.appendRest(dst, worker, i, 0) })
}

// print writes some lines in order, which workers make in pieces.
func (t *table) print(printer *parallel.Printer, lines int, appendLine func(dst []byte, worker, line int) []byte) error {
	size := rowsPerPiece
	if t.trees != nil {
		size = treesPerPiece
	}
	return printer.Print((lines+size-1)/size, func(dst []byte, worker, piece int) []byte {
		if t.trees != nil {
			t.trees.writer(worker).spill = func(text []byte) []byte { return printer.Spill(text, piece) }
		}
		for i := piece * size; i < min((piece+1)*size, lines); i++ {
			dst = appendLine(dst, worker, i)
		}
		return dst
	})
}
