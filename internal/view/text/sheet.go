package text

import (
	"strings"

	"github.com/perfx/perfx/internal/profile"
)

// Sheet is a table as a report prints it, for a view that shows a few of its rows at a time.
type Sheet struct {
	Rows   []profile.Row    // in order
	Totals []profile.Weight // by event, what shares are of

	table *table
}

// Sheet orders a table's rows, and leaves their keys to be spelt as they are asked for.
func (r *Report) Sheet(sums *profile.Table) *Sheet {
	t := r.sortedTable(sums, false)
	for at, column := range t.Layout.Shown {
		if column.Measure != nil || column.summary != nil {
			t.measure(at)
		} else {
			t.cells, t.widths = append(t.cells, nil), append(t.widths, 0)
		}
	}
	return &Sheet{t.rows, t.totals, t}
}

// Title returns the title of one of the layout's shown columns.
func (s *Sheet) Title(column int) string { return strings.TrimSpace(s.table.title(column)) }

// Cell returns a row's text in a column, safe to print. The cells of a measure have one width.
func (s *Sheet) Cell(row, column int) string {
	if cells := s.table.cells[column]; cells != nil {
		return cells[row]
	}
	if key := &s.table.Layout.Shown[column]; key.Measure == nil {
		return s.table.spellKey(key, s.table.Layout.keyIndex(key), &s.Rows[row])
	}
	return string(s.table.appendMeasure(nil, column, &s.Rows[row]))
}

// Share returns a period as a percentage of the first event's.
func (s *Sheet) Share(period uint64) float64 { return profile.Percent(period, s.Totals[0].Period) }

// CellShare returns the percentage that a measure's cell stands for, in the first event. A count stands for its row's own period.
func (s *Sheet) CellShare(row, column int) float64 {
	measure, stat := &s.table.Layout.Shown[column], &s.Rows[row].Stats[0]
	if measure.isCount {
		return s.Share(stat.Period)
	}
	return profile.Percent(measure.Measure(stat), s.table.whole(measure, 0))
}
