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

// rankFrames returns the place of each frame in order of object and address, and the frame at each place.
func (s *Sums) rankFrames() (places []int32, byPlace []profile.FrameID) {
	places, byPlace = make([]int32, len(s.Frames)), s.FrameOrder()
	for place, frame := range byPlace {
		places[frame] = int32(place)
	}
	return places, byPlace
}

func (s *Sums) compareThreads(a, b *profile.Context) int {
	return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Pid, b.Pid), cmp.Compare(a.Tid, b.Tid), strings.Compare(s.Comm(a), s.Comm(b)))
}
