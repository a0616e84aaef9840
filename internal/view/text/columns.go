package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// Column is a measure, a sort key, or a summary of what hardware said.
type Column struct {
	Name, Title string
	Key         *profile.Key
	Measure     func(*profile.Stat) uint64
	isLatency   bool               // a share of the time on the clock
	isCount     bool               // printed as it is, not as a share of the event's period
	Parts       profile.TraitParts // what it needs of each sample
	summary     func(*profile.TraitTotals) string
}

// The names of the measures.
const (
	Overhead            = "overhead"
	OverheadChildren    = "overhead_children"
	OverheadKernel      = "overhead_sys"
	OverheadUser        = "overhead_us"
	OverheadGuestKernel = "overhead_guest_sys"
	OverheadGuestUser   = "overhead_guest_us"
	Latency             = "latency"
	LatencyChildren     = "latency_children"
	SampleCount         = "sample"
	Period              = "period"
)

func allColumns() []Column {
	type stat = profile.Stat
	columns := []Column{
		{Name: Overhead, Title: "Overhead", Measure: func(s *stat) uint64 { return s.Period }},
		{Name: OverheadKernel, Title: "sys", Measure: func(s *stat) uint64 { return s.Kernel }},
		{Name: OverheadUser, Title: "usr", Measure: func(s *stat) uint64 { return s.User }},
		{Name: OverheadGuestKernel, Title: "guest sys", Measure: func(s *stat) uint64 { return s.GuestKernel }},
		{Name: OverheadGuestUser, Title: "guest usr", Measure: func(s *stat) uint64 { return s.GuestUser }},
		{Name: OverheadChildren, Title: "Children", Measure: func(s *stat) uint64 { return s.Children }},
		{Name: SampleCount, Title: "Samples", Measure: func(s *stat) uint64 { return s.Count }, isCount: true},
		{Name: Period, Title: "Period", Measure: func(s *stat) uint64 { return s.Period }, isCount: true},
	}
	for _, key := range profile.Keys() {
		columns = append(columns, keyColumn(key))
	}
	return append(append(columns, traitColumns()...),
		Column{Name: Latency, Title: "Latency", Measure: func(s *stat) uint64 { return s.Latency }, isLatency: true, Parts: profile.Parallelism},
		Column{Name: LatencyChildren, Title: "Latency", Measure: func(s *stat) uint64 { return s.ChildrenLatency }, isLatency: true, Parts: profile.Parallelism},
	)
}

func keyColumn(key *profile.Key) Column {
	return Column{Name: key.Name, Title: key.Title, Key: key, Parts: key.Parts}
}

// ColumnNames lists the measures and the sort keys.
func ColumnNames() (names []string) {
	for _, column := range allColumns() {
		names = append(names, column.Name)
	}
	return names
}

// SplitKeys returns the names in a list. Braces matter only to a hierarchy.
func SplitKeys(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(", \t\n{}", r) })
}

// parseColumns reads a list of names. As in perf, the start of a name stands for the first column that has it.
func parseColumns(list string, extra []*profile.Key) (columns []Column, err error) {
	all := allColumns()
	for _, name := range SplitKeys(list) {
		if at := slices.IndexFunc(extra, func(key *profile.Key) bool { return key.Name == name }); at >= 0 {
			columns = appendNew(columns, keyColumn(extra[at]))
			continue
		}
		name = strings.ToLower(name)
		at := slices.IndexFunc(all, func(c Column) bool { return strings.HasPrefix(c.Name, name) })
		if at < 0 {
			return nil, fmt.Errorf("%q is not a sort key%s\nThe keys are: %s; and for tracepoints, trace, trace_fields and their fields' names", name,
				safetext.Suggest(name, ColumnNames()), strings.Join(ColumnNames(), ", "))
		}
		columns = appendNew(columns, all[at])
	}
	return columns, nil
}

// appendNew appends the columns that the list does not have yet.
func appendNew(list []Column, more ...Column) []Column {
	for _, column := range more {
		if !slices.ContainsFunc(list, func(c Column) bool { return c.Name == column.Name }) {
			list = append(list, column)
		}
	}
	return list
}

func appendPercent(dst []byte, part, whole uint64) []byte {
	return append(strconv.AppendFloat(dst, profile.Percent(part, whole), 'f', 2, 64), '%')
}
