package analyze

import (
	"fmt"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/unwind"
)

// Quality counts what a recording lacks.
type Quality struct {
	Samples   uint64 // that were read, before any filter
	Throttles uint64 // times that the kernel paused an event for sampling too fast
	// Unwound counts, by outcome, the user stacks that were unwound now or while recording.
	Unwound unwind.Tally

	lostRecords, lostSamples uint64
	fullBranchStacks         uint64
	malformed                uint64 // samples whose parts did not fit their size
}

// Lost is the number of samples that the kernel dropped. A recording may report the same loss twice,
// as it happens and as a total at the end.
func (q *Quality) Lost() uint64 { return max(q.lostRecords, q.lostSamples) }

// lostToFilter marks samples that the user's BPF filter dropped on purpose.
const lostToFilter abi.Misc = 1 << 15

func (q *Quality) note(kind abi.RecordType, layout *abi.Layout, record []byte) {
	lost, _ := layout.Lost(record)
	switch {
	case kind == abi.RecordThrottle:
		q.Throttles++
	case kind == abi.RecordLost:
		q.lostRecords += lost.Count
	case abi.DecodeHeader(layout.Order, record).Misc&lostToFilter == 0:
		q.lostSamples += lost.Count
	}
}

// Notices says what makes the result less than the whole truth, and what would help.
func (q *Quality) Notices() (notices []string) {
	if lost := q.Lost(); lost > 0 {
		notices = append(notices, fmt.Sprintf("%d samples (%.1f%%) were lost while recording; next time use larger buffers (-m) or a lower rate (-F)",
			lost, 100*float64(lost)/float64(lost+q.Samples)))
	}
	if q.Throttles > 0 {
		notices = append(notices, fmt.Sprintf("the kernel throttled sampling %d times, so the busiest code is under-counted; next time use a lower rate (-F)", q.Throttles))
	}
	if q.fullBranchStacks > 0 {
		notices = append(notices, fmt.Sprintf("%d stacks filled the processor's list of calls, so their outer frames are missing; "+
			"record with -g in place of --call-graph lbr", q.fullBranchStacks))
	}
	if q.Unwound.Total() > 0 {
		notices = append(notices, q.Unwound.Summary())
	}
	return notices
}

// take moves a worker's counts into q.
func (q *Quality) take(part *Quality) {
	q.Samples += part.Samples
	q.malformed += part.malformed
	q.fullBranchStacks += part.fullBranchStacks
	q.Unwound.Merge(&part.Unwound)
	*part = Quality{}
}

// Add sums in the quality of another recording.
func (q *Quality) Add(other *Quality) {
	part := *other
	q.Throttles, q.lostRecords = q.Throttles+part.Throttles, q.lostRecords+part.Lost()
	q.take(&part)
}

// noteMalformed adds the samples that could not be decoded to the damage that a reader has seen.
func (s *Session) noteMalformed() {
	if r, isReader := s.source.(*perfdata.Reader); isReader {
		r.Stats().Malformed += s.Quality.malformed
	}
}
