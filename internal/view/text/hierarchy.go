package text

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/view/pad"
)

const levelIndent = 3

// hierarchy prints a table's rows nested, with a level for each sort key. Each level is a table of its own,
// by the keys up to its own, so that a sample counts once in the Children of every level.
type hierarchy struct {
	maxLines int
	levels   []*table
	below    [][][]int // by level and row, the rows of the next level in order
}

// levelEnds returns, for each level, the number of the layout's keys up to its end.
// Keys that the events lack join the next level, and so do those in braces.
func (r *Report) levelEnds(events []int32) (ends []int) {
	keys, shown := r.Layout.Keys(), r.Layout.For(events).Shown
	joined := joinedKeys(r.SortOrder, keys)
	for i, key := range keys {
		isShown := slices.ContainsFunc(shown, func(c Column) bool { return c.Name == key.Name })
		if isShown && !slices.Contains(joined, key.Name) || i == len(keys)-1 && len(ends) == 0 {
			ends = append(ends, i+1)
		}
	}
	if len(ends) == 0 {
		return []int{0}
	}
	ends[len(ends)-1] = len(keys)
	return ends
}

// level returns the layout of the keys from one index to another, under those before.
func (l *Layout) level(from, to int) Layout {
	within := func(columns []Column, from int) (measures, keys []Column) {
		for _, column := range columns {
			if at := l.keyIndex(&column); column.Key == nil {
				measures = append(measures, column)
			} else if from <= at && at < to {
				keys = append(keys, column)
			}
		}
		return measures, keys
	}
	return Layout{Shown: slices.Concat(within(l.Shown, from)), Sorted: slices.Concat(within(l.Sorted, 0))}
}

// newHierarchy takes the table by all the keys, and makes those of the levels above it.
func (r *Report) newHierarchy(sums *profile.Table, withTrees bool) *hierarchy {
	h, from := &hierarchy{maxLines: cmp.Or(r.MaxRows, math.MaxInt)}, 0
	for _, end := range r.levelEnds(sums.Events) {
		level, levelSums := *r, sums
		level.Layout, level.MaxRows, from = r.Layout.level(from, end), 0, end
		if query := sums.Query; end < len(query.Keys) {
			query.Keys = query.Keys[:end]
			levelSums = sums.Profile.Tabulate(query).Table(sums.Events)
		}
		h.levels = append(h.levels, level.newTable(levelSums, withTrees && levelSums == sums))
	}
	for depth, upper := range h.levels[:len(h.levels)-1] {
		h.below = append(h.below, rowsBelow(upper, h.levels[depth+1]))
	}
	return h
}

// rowsBelow lists, for each row of a level, those of the next that share its values.
func rowsBelow(upper, lower *table) [][]int {
	type branch struct {
		above int
		value profile.Value
	}
	branches := map[branch]int{}
	number := func(t *table, row int) (id int) {
		for key := range upper.Keys {
			b := branch{id, *t.Value(&t.rows[row], key)}
			if branches[b] == 0 {
				branches[b] = len(branches) + 1
			}
			id = branches[b]
		}
		return id
	}
	byNumber, below := map[int][]int{}, make([][]int, len(upper.rows))
	for row := range lower.rows {
		id := number(lower, row)
		byNumber[id] = append(byNumber[id], row)
	}
	for row := range below {
		below[row] = byNumber[number(upper, row)]
	}
	return below
}

// firstKey returns the index of a level's first column that is a key.
func firstKey(t *table) (at int) {
	for at < len(t.Layout.Shown) && t.Layout.Shown[at].Key == nil {
		at++
	}
	return at
}

func (h *hierarchy) appendTitles(dst []byte) []byte {
	top, indent := h.levels[0], levelIndent*(len(h.levels)-1)
	if top.Separator != "" {
		indent = 0
	}
	var titles, rules, names []string
	keysWidth := 0
	for at, column := range top.Layout.Shown[:firstKey(top)] {
		width := top.widths[at] * len(top.Events)
		if titles = append(titles, fmt.Sprintf("%*s", width, column.Title)); at == 0 {
			width += indent
		}
		rules = append(rules, strings.Repeat(".", width))
	}
	for depth, t := range h.levels {
		var own []string
		width := depth*levelIndent - 2
		for at := firstKey(t); at < len(t.widths); at++ {
			own, width = append(own, strings.TrimSpace(t.title(at))), width+2+t.widths[at]
		}
		names, keysWidth = append(names, strings.Join(own, "+")), max(keysWidth, width)
	}
	path := strings.Join(names, " / ")
	return fmt.Appendf(dst, "# %*s%s\n# %s%s%s\n#\n", indent, "", strings.Join(append(titles, path), top.separator()),
		strings.Join(rules, cmp.Or(top.Separator, "..")), top.separator(), strings.Repeat(".", max(keysWidth, len(path))))
}

// line is one row of one level.
type line struct{ depth, row int }

func (h *hierarchy) appendLines(lines []line, depth, row int) []line {
	if lines = append(lines, line{depth, row}); depth < len(h.below) {
		for _, lower := range h.below[depth][row] {
			lines = h.appendLines(lines, depth+1, lower)
		}
	}
	return lines
}

func (h *hierarchy) writeRows(printer *parallel.Printer) error {
	var lines []line
	for row := range h.levels[0].rows {
		lines = h.appendLines(lines, 0, row)
	}
	return h.levels[len(h.below)].print(printer, min(len(lines), h.maxLines), func(dst []byte, worker, i int) []byte {
		depth, row := lines[i].depth, lines[i].row
		t := h.levels[depth]
		if dst = t.appendColumns(pad.Spaces(dst, depth*levelIndent), row, 0, firstKey(t)); t.Separator == "" {
			dst = pad.Spaces(dst, levelIndent*len(h.below))
		}
		if dst = t.appendRest(dst, worker, row, firstKey(t)); depth < len(h.below) && len(h.below[depth][row]) == 0 {
			dst = fmt.Appendf(dst, "%*s  no entry >= %.2f%%\n", (depth+1)*levelIndent, "", t.PercentLimit)
		}
		return dst
	})
}

// joinedKeys returns the keys that braces put on one level with the key after them, as in {comm,dso},symbol.
func joinedKeys(sortList string, extra []*profile.Key) (names []string) {
	for _, group := range strings.Split(sortList, "{")[1:] {
		group, _, _ = strings.Cut(group, "}")
		columns, _ := parseColumns(group, extra) // a list that is wrong has no layout
		for i := range len(columns) - 1 {
			names = append(names, columns[i].Name)
		}
	}
	return names
}
