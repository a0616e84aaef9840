package counts

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/perfx/perfx/internal/counting"
	"github.com/perfx/perfx/internal/safetext"
)

// figureTable is for --metric-only: a row for each place and cgroup, and a column for each derived figure.
type figureTable struct {
	columns []figureColumn
	rows    []figureRow
}

type figureColumn struct{ label, event string }

type figureRow struct {
	*counting.Count // its first
	values          map[figureColumn]string
}

func tabulateFigures(counts []counting.Count) (t figureTable) {
	type key struct {
		place  counting.Place
		cgroup string
	}
	index := map[key]int{}
	for i := range counts {
		c := &counts[i]
		if c.Figure == nil {
			continue
		}
		column, at := figureColumn{figureLabel(c.Figure), c.Name}, key{c.Place, c.Cgroup}
		if !slices.Contains(t.columns, column) {
			t.columns = append(t.columns, column)
		}
		if _, seen := index[at]; !seen {
			index[at], t.rows = len(t.rows), append(t.rows, figureRow{c, map[figureColumn]string{}})
		}
		if !math.IsNaN(c.Figure.Value) {
			t.rows[index[at]].values[column] = scriptValue(c.Figure)
		}
	}
	return t
}

// title adds the event where two have the same figure, as cycles:u and cycles:k do.
func (t *figureTable) title(column figureColumn) string {
	if slices.ContainsFunc(t.columns, func(other figureColumn) bool { return other.label == column.label && other != column }) {
		return column.label + " of " + safetext.Clean(column.event)
	}
	return column.label
}

func (v *Stat) figures(b *bytes.Buffer, r *counting.Result, when string, titled bool) {
	t := tabulateFigures(r.Counts)
	for i, row := range t.rows {
		if v.JSON {
			v.figureObject(b, &t, row, when)
			continue
		}
		var titles, cells []string
		add := func(wanted bool, title, cell string) {
			if wanted {
				titles, cells = append(titles, title), append(cells, cell)
			}
		}
		grouping := row.Place.Grouping
		add(when != "", "time", when)
		add(grouping != counting.Total, grouping.String(), row.Place.String())
		add(grouping.SumsCPUs(), "ctrs", strconv.Itoa(row.Counters))
		add(v.Cgroups, "cgroup", row.Cgroup)
		for _, column := range t.columns {
			add(true, t.title(column), row.values[column])
		}
		if i == 0 && titled {
			v.figureLine(b, titles, titles)
		}
		v.figureLine(b, titles, cells)
	}
}

func (v *Stat) figureLine(b *bytes.Buffer, titles, cells []string) {
	const leastWidth = 16
	for i, cell := range cells {
		if v.isText() {
			fmt.Fprintf(b, " %*s ", max(leastWidth, len(titles[i])), safetext.Clean(cell))
		} else {
			b.WriteString(safetext.Cell(cell, v.Separator) + v.Separator) // perf's lines end in one too
		}
	}
	b.WriteString("\n")
}

func (v *Stat) figureObject(b *bytes.Buffer, t *figureTable, row figureRow, when string) {
	o := placedObject(row.Count, when)
	if v.Cgroups {
		o.text("cgroup", row.Cgroup)
	}
	for _, column := range t.columns {
		value, known := row.values[column]
		if !known {
			value = "none"
		}
		o.text(t.title(column), value)
	}
	b.WriteString(o.line())
}
