package profile

import (
	"cmp"
	"slices"
)

// Criterion orders rows by a measure, largest first, or if that is nil by the query's key at an index.
type Criterion struct {
	Measure func(*Stat) uint64
	Key     int
}

// ranked is a row with what the current criterion says of it, so that comparing two chases no pointers.
type ranked struct {
	measure uint64
	value   *Value
	row     *Row
}

// Sort orders the rows by some criteria, and then by all the keys, which leaves no ties.
func (t *Table) Sort(criteria ...Criterion) {
	var steps []func(*ranked)
	for _, c := range slices.Concat(criteria, t.keyCriteria()) {
		if c.Measure == nil {
			steps = append(steps, func(r *ranked) { r.measure, r.value = 0, t.Value(r.row, c.Key) })
			continue
		}
		for event := range t.Events {
			steps = append(steps, func(r *ranked) { r.measure, r.value = c.Measure(&r.row.Stats[event]), nil })
		}
	}
	order := make([]ranked, len(t.Rows))
	for i := range order {
		order[i].row = &t.Rows[i]
	}
	refine(order, steps)
	sorted := make([]Row, len(order))
	for i := range order {
		sorted[i] = *order[i].row
	}
	t.Rows = sorted
}

func (t *Table) keyCriteria() (criteria []Criterion) {
	for key := range t.Keys {
		criteria = append(criteria, Criterion{Key: key})
	}
	return criteria
}

func compareRanked(a, b ranked) int {
	if a.value == b.value {
		return cmp.Compare(b.measure, a.measure)
	}
	return a.value.Compare(b.value)
}

// refine sorts by the first step, and then each run of ties by the other steps.
func refine(rows []ranked, steps []func(*ranked)) {
	if len(rows) < 2 || len(steps) == 0 {
		return
	}
	for i := range rows {
		steps[0](&rows[i])
	}
	slices.SortFunc(rows, compareRanked)
	for len(rows) > 0 {
		tied := 1
		for tied < len(rows) && compareRanked(rows[0], rows[tied]) == 0 {
			tied++
		}
		refine(rows[:tied], steps[1:])
		rows = rows[tied:]
	}
}
