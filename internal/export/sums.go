package export

import (
	"slices"

	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
)

// Sums is a profile to write, read in the options' detail.
type Sums struct {
	*profile.Profile
	*Options
	Header *perfdata.Header
	Events []*perfdata.Event // those to write
}

// columns returns, for each event of the header, its place among those to write, or -1.
func (s *Sums) columns() []int {
	columns := slices.Repeat([]int{-1}, len(s.Header.Events))
	for column, event := range s.Events {
		columns[event.Index] = column
	}
	return columns
}
