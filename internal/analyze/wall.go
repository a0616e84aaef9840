package analyze

import (
	"errors"
	"slices"

	"github.com/perfx/perfx/internal/perfdata"
)

// WallName is the event that has running and waiting time together.
const WallName = "wall-time"

// joinWaits renames the clock in a copy of the header, and has waits count as its samples. Both are in nanoseconds.
func (s *Session) joinWaits() error {
	recorded := s.Header
	waits := recorded.WaitsIndex()
	clock := slices.IndexFunc(recorded.Events, func(e *perfdata.Event) bool { return e.Attr.IsClock() })
	switch {
	case waits < 0:
		return errors.New("--wall needs waiting time, which this recording lacks; record with --off-cpu")
	case clock < 0:
		return errors.New("--wall needs running time in nanoseconds, which no event of this recording has; record with --off-cpu -e cpu-clock")
	}
	header := *recorded
	s.Header, header.Events, s.events = &header, slices.Clone(recorded.Events), slices.Clone(recorded.Events)
	for _, i := range []int{clock, waits} {
		e := *recorded.Events[i]
		e.Name, e.Index, s.events[i] = WallName, clock, &e
	}
	header.Events[clock] = s.events[clock]
	return nil
}

// WallHeader returns the header that a session has under Options.Wall.
func WallHeader(recorded *perfdata.Header) (*perfdata.Header, error) {
	s := &Session{Header: recorded}
	err := s.joinWaits()
	return s.Header, err
}

// HasWaits reports whether an event's samples stand for waiting time, alone or with running time.
func HasWaits(event *perfdata.Event) bool {
	return event.Name == perfdata.OffCPUName || event.Name == WallName
}

// IsTime reports whether an event's periods are nanoseconds.
func IsTime(event *perfdata.Event) bool { return event.Attr.IsClock() || HasWaits(event) }
