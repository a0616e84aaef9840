package analyze

import (
	"cmp"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
)

// ThreadCount is what one event had counted in a thread when that ended.
type ThreadCount struct {
	Pid, Tid int32
	Event    string
	Value    uint64
}

// CollectThreadCounts makes the pass add those counts to a list, in time order.
func (s *Session) CollectThreadCounts(counts *[]ThreadCount) {
	const valuesAt = abi.HeaderSize + 8
	order := s.Header.Order
	s.observers = append(s.observers, func(header abi.Header, event *perfdata.Event, record []byte, _ uint64) {
		if header.Type != abi.RecordRead || len(record) < valuesAt {
			return
		}
		pid, tid := int32(order.Uint32(record[abi.HeaderSize:])), int32(order.Uint32(record[abi.HeaderSize+4:]))
		read, whole := abi.DecodeCounters(order, event.Attr.ReadFormat, record[valuesAt:])
		for i := 0; whole && i < read.Len(); i++ {
			counter := read.At(i)
			*counts = append(*counts, ThreadCount{pid, tid, cmp.Or(s.Header.EventByID(counter.ID), event).Name, counter.Value})
		}
	})
}
