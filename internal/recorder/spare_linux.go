package recorder

import (
	"sync"

	"github.com/perfx/perfx/internal/capture"
)

// spareBatches keeps written batches for reuse, the latest first. Deep stacks fill hundreds of megabytes a second,
// and fresh memory for them would cost the rings' reader more than its share of a busy CPU.
type spareBatches struct {
	mutex   sync.Mutex
	batches []*capture.Batch
	bytes   int
}

func (s *spareBatches) get() *capture.Batch {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	last := len(s.batches) - 1
	if last < 0 {
		return new(capture.Batch)
	}
	batch := s.batches[last]
	s.batches[last], s.batches, s.bytes = nil, s.batches[:last], s.bytes-cap(batch.Samples)
	return batch
}

func (s *spareBatches) put(batch *capture.Batch) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.bytes+cap(batch.Samples) <= maxBacklog {
		s.batches, s.bytes = append(s.batches, batch), s.bytes+cap(batch.Samples)
	}
}
