package export

import (
	"cmp"
	"slices"
	"strings"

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

// rankFrames orders frames by object and address. Those of one rank have the same text in every format.
func rankFrames(frames []profile.Frame) (places, byPlace []int32) {
	return rank(frames, func(a, b *profile.Frame) int {
		if a.Object != b.Object {
			return cmp.Compare(a.Object, b.Object)
		}
		if a.Offset != b.Offset {
			return cmp.Compare(a.Offset, b.Offset)
		}
		return cmp.Or(cmp.Compare(instruction(a), instruction(b)), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Mode, b.Mode))
	})
}

func (s *Sums) compareThreads(a, b *profile.Context) int {
	return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Pid, b.Pid), cmp.Compare(a.Tid, b.Tid), strings.Compare(s.Comm(a), s.Comm(b)))
}
