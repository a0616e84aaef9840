package analyze

import (
	"cmp"
	"slices"

	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
)

// maxWaitQuanta bounds the pieces that one wait is cut into. The rest of it counts in one quantum.
const maxWaitQuanta = 2048

// findWaits notes which event has the waits, and orders the ranges of time for clip.
func (s *Session) findWaits(recorded *perfdata.Header) {
	i := recorded.WaitsIndex()
	if i < 0 {
		return
	}
	s.waits = s.events[i]
	s.options.Times = slices.SortedFunc(slices.Values(s.options.Times), func(a, b TimeRange) int { return cmp.Compare(a.First, b.First) })
	if ranges := s.options.Times; len(ranges) > 0 && ranges[0].First == recorded.FirstSample {
		ranges[0].First = 0 // 0% is the start of the first wait, not its end
	}
}

// isWait reports whether a sample stands for the Period nanoseconds up to its Time. perf's sums of waits have a false time, near 2^64.
func (w *Worker) isWait(s *Sample) bool {
	return s.Event == w.waits && s.Period > 0 && s.Period <= s.Time && int64(s.Time) > 0
}

// clip leaves the part of a wait that is within some sorted ranges, and reports whether there is any.
func clip(s *Sample, ranges []TimeRange) bool {
	next, end := s.Time-s.Period+1, s.Time
	s.Period = 0
	for _, r := range ranges {
		if first, last := max(next, r.First), min(end, r.Last); first <= last {
			s.Period, s.Time, next = s.Period+last-first+1, last, last+1
		}
	}
	return s.Period > 0
}

// addSpread is add that gives each quantum its own part of a wait. The wait is counted once, where it ends.
func (m *summer) addSpread(s *Sample) {
	if !m.isWait(s) {
		m.add(s)
		return
	}
	end, quantum := s.Time, m.grain.Quantum
	for left, pieces, count := s.Period, 0, uint64(1); left > 0; pieces, count = pieces+1, 0 {
		part := min(left, s.Time%quantum+1)
		if pieces > 0 && m.grain.JoinWaits || pieces == maxWaitQuanta {
			part = max(part, left-left%quantum)
		}
		m.samples.Add(m.contextOf(s), s.Stack, profile.Weight{Count: count, Period: part})
		left, s.Time = left-part, s.Time-part
	}
	s.Time = end
}
