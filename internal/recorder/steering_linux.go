package recorder

import (
	"time"

	"github.com/perfx/perfx/internal/capture"
)

// steering turns a stream on and off, by the clock and by orders.
type steering struct {
	*capture.Stream
	flips   []time.Duration
	flipped int
	started time.Time
	due     <-chan time.Time
	stopped bool // by an order
}

func (s *steering) schedule() {
	if s.due = nil; s.flipped < len(s.flips) {
		s.due = time.After(time.Until(s.started.Add(s.flips[s.flipped])))
	}
}

func (s *steering) flip() error {
	s.flipped++
	s.schedule()
	return s.Turn(s.flipped%2 == 1, "")
}

// Stop is for an order.
func (s *steering) Stop() {
	s.stopped = true
	s.Stream.Stop()
}
