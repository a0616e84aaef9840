package profile

import (
	"cmp"
	"math"
	"slices"
)

// Confidence is the chance that sampling alone makes no row of a Difference look changed.
const Confidence = 0.99

// Difference sets the tables of one event in several profiles side by side. The first is the baseline.
type Difference struct {
	Query
	Totals []Weight // by table: what shares are of
	Rows   []Match

	Deviations float64 // a change of more standard deviations than this is not noise
}

// Match is the rows of the tables that stand for the same thing.
type Match struct {
	Values  []Value  // by key, as the first table that has the row spells them
	Weights []Weight // by table; zero where the table has no such row
	Rows    []*Row   // by table; nil for the same
}

// Differ matches the rows of tables that have the same keys and one event each. Each table has its profile's
// alignment with the first. With relative, shares are of the samples that pass the filter.
func Differ(tables []*Table, alignments []*Alignment, relative bool) *Difference {
	d := &Difference{Query: tables[0].Query}
	identities, tuple := newGrouping(0, len(d.Keys)), make([]Value, len(d.Keys))
	for at, table := range tables {
		total := table.Totals[0]
		if relative {
			total = table.Kept[0]
		}
		d.Totals = append(d.Totals, total)
		for i := range table.Rows {
			row := &table.Rows[i]
			for k, key := range d.Keys {
				tuple[k] = alignments[at].Identity(key, *table.Value(row, k))
			}
			id := int(identities.intern(tuple))
			if id == len(d.Rows) {
				d.Rows = append(d.Rows, Match{Weights: make([]Weight, len(tables)), Rows: make([]*Row, len(tables))})
			}
			d.Rows[id].add(table, at, row)
		}
	}
	d.showMovedLines(tables[len(tables)-1])
	d.Deviations = deviationsFor(len(d.Rows) * (len(tables) - 1))
	return d
}

// deviationsFor gives each of some comparisons an equal part of the chance of a false alarm (Bonferroni).
func deviationsFor(comparisons int) float64 {
	return math.Sqrt2 * math.Erfcinv((1-Confidence)/float64(max(comparisons, 1)))
}

func (m *Match) add(table *Table, at int, row *Row) {
	values := table.values(row)
	m.Weights[at].Add(table.compared(&row.Stats[0]))
	// Rows come in no order, so of those that merge, the least is kept.
	if m.Rows[at] != nil && compareTuples(values, table.values(m.Rows[at])) > 0 {
		return
	}
	if m.Rows[at] = row; !slices.ContainsFunc(m.Rows[:at], func(r *Row) bool { return r != nil }) {
		m.Values = values
	}
}

// compared is a row's own weight or, with children, that of what it called too. A Stat does not count those samples,
// so their number is taken from their period.
func (t *Table) compared(s *Stat) Weight {
	if !t.Children {
		return s.Weight
	}
	total := t.Totals[0]
	return Weight{Count: uint64(math.Ceil(float64(s.Children) * float64(total.Count) / float64(max(total.Period, 1)))), Period: s.Children}
}

func (t *Table) values(row *Row) []Value {
	values := make([]Value, len(t.Keys))
	for k, key := range t.Keys {
		if values[k] = *t.Value(row, k); key.Name == KeySymbol && values[k].Text == "" {
			values[k].Text = UnknownName // the match stands for many addresses
		}
	}
	return values
}

// Has reports whether a table has the row.
func (m *Match) Has(table int) bool { return m.Rows[table] != nil }

// Share is a row's percentage of one table.
func (d *Difference) Share(m *Match, table int) float64 {
	return Percent(m.Weights[table].Period, d.Totals[table].Period)
}

// Delta is how many percentage points a row's share of a table is above its share of the baseline.
func (d *Difference) Delta(m *Match, table int) float64 { return d.Share(m, table) - d.Share(m, 0) }

// IsNoise reports whether sampling alone could have made two weights of one row, or two totals, differ as they do.
// Samples arrive as if at random, so the variance of their number is their number.
func (d *Difference) IsNoise(before, after Weight) bool {
	variance := 0.0
	for _, w := range []Weight{before, after} {
		variance += float64(w.Period) * float64(w.Period) / float64(max(w.Count, 1))
	}
	return math.Abs(float64(after.Period)-float64(before.Period)) <= d.Deviations*math.Sqrt(variance)
}

// Sort orders the rows by a score of one table, highest first. The rows that the table lacks come last.
// Ties go to the larger period, in the baseline and then in the table, and then to the keys.
func (d *Difference) Sort(table int, score func(*Match) float64) {
	type ranked struct {
		score float64
		match *Match
	}
	order := make([]ranked, len(d.Rows))
	for i := range d.Rows {
		if order[i] = (ranked{math.Inf(-1), &d.Rows[i]}); d.Rows[i].Has(table) {
			order[i].score = score(&d.Rows[i])
		}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		x, y := a.match.Weights, b.match.Weights
		if order := cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(y[0].Period, x[0].Period), cmp.Compare(y[table].Period, x[table].Period)); order != 0 {
			return order
		}
		return compareTuples(a.match.Values, b.match.Values)
	})
	sorted := make([]Match, len(order))
	for i, r := range order {
		sorted[i] = *r.match
	}
	d.Rows = sorted
}
