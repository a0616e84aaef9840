package text

import (
	"cmp"
	"slices"

	"github.com/perfx/perfx/internal/profile"
)

// Layout is the columns of a table, and the order of its rows.
type Layout struct{ Shown, Sorted []Column }

// NewLayout combines the lists of columns that the user sorts by and wants to see. With no fields, the usual
// columns come first, and rows are ordered by overhead unless the sort list has a measure of its own.
// The lists may also name some extra keys.
func NewLayout(sortList, fieldList, usualList string, extra ...*profile.Key) (l Layout, err error) {
	sorted, sortErr := parseColumns(sortList, extra)
	fields, fieldErr := parseColumns(fieldList, extra)
	usual, usualErr := parseColumns(usualList, extra)
	if err = cmp.Or(sortErr, fieldErr, usualErr); len(fields) > 0 {
		return Layout{appendNew(slices.Clone(fields), sorted...), appendNew(sorted, fields...)}, err
	}
	for _, column := range usual {
		if column.Key != nil {
			sorted = appendNew(sorted, column)
		} else if l.Shown = append(l.Shown, column); column.Name == Overhead || column.Name == OverheadChildren || column.isLatency {
			l.Sorted = append(l.Sorted, column)
		}
	}
	if slices.ContainsFunc(sorted, func(c Column) bool { return c.Measure != nil }) {
		l.Sorted = nil
	}
	return Layout{appendNew(l.Shown, sorted...), appendNew(l.Sorted, sorted...)}, err
}

// HideFixed drops the columns that a filter fixes to one value, unless no key would be left.
// Callers are not filtered, so with children only the thread's name is fixed.
func (l *Layout) HideFixed(filter *profile.Filter, children bool) {
	fixed := map[string]bool{
		profile.KeyComm:   len(filter.Comms) == 1,
		profile.KeyObject: len(filter.Objects) == 1 && !children,
		profile.KeySymbol: len(filter.Symbols) == 1 && !children,
	}
	shown := slices.DeleteFunc(slices.Clone(l.Shown), func(c Column) bool { return fixed[c.Name] })
	if slices.ContainsFunc(shown, func(c Column) bool { return c.Key != nil }) {
		l.Shown = shown
	}
}

// For returns the layout of some events' table, which shows only the fields that their tracepoints have.
func (l Layout) For(events []int32) Layout {
	shown := l.Shown
	l.Shown = nil
	for _, column := range shown {
		if key := column.Key; key != nil && key.Titles != nil {
			at := slices.IndexFunc(events, func(event int32) bool { return key.Titles[event] != "" })
			if at < 0 {
				continue
			}
			column.Title = key.Titles[events[at]]
		}
		l.Shown = append(l.Shown, column)
	}
	return l
}

// Keys returns the sort keys, in the order that they are sorted by.
func (l *Layout) Keys() (keys []*profile.Key) {
	for _, column := range l.Sorted {
		if column.Key != nil {
			keys = append(keys, column.Key)
		}
	}
	return keys
}

// keyIndex returns the place of a column's key in Keys.
func (l *Layout) keyIndex(column *Column) int {
	return slices.IndexFunc(l.Keys(), func(key *profile.Key) bool { return key.Name == column.Name })
}

// Criteria returns the order of the rows of a table made with Keys.
func (l *Layout) Criteria() (criteria []profile.Criterion) {
	for _, column := range l.Sorted {
		if column.summary == nil {
			criteria = append(criteria, profile.Criterion{Measure: column.Measure, Key: l.keyIndex(&column)})
		}
		if column.Name == OverheadChildren {
			criteria = append(criteria, profile.Criterion{Measure: func(s *profile.Stat) uint64 { return s.Depth }})
		}
	}
	return criteria
}
