package perfdata

import (
	"errors"
	"fmt"
	"slices"

	"github.com/perfx/perfx/internal/abi"
)

// group is an entry of the GROUP_DESC feature.
type group struct {
	name         string
	leader, size uint32
}

const anonymousGroup = "{anon_group}"

var errNoEvents = errors.New("it does not say which events were recorded")

// indexEvents completes the events once all are known.
func (h *Header) indexEvents() error {
	total := 0
	for i, e := range h.Events {
		e.Index, e.Layout = i, abi.NewLayout(h.Order, e.Attr)
		total += len(e.IDs)
	}
	switch {
	case len(h.Events) == 0:
		return errNoEvents
	case len(h.Events) > maxEvents || total > maxIDs:
		return fmt.Errorf("it has %d events with %d ids, and the limits are %d and %d", len(h.Events), total, maxEvents, maxIDs)
	}
	h.ids = newIDIndex(h.Events, total)
	return nil
}

// applyGroups gives each event that was read its place in a group.
func (h *Header) applyGroups() {
	for i, e := range h.Events {
		e.Leader, e.GroupSize = i, 1
	}
	next := 0
	for _, g := range h.groups {
		first, end := int(g.leader), int(g.leader)+int(g.size)
		if first < next || end <= first || end > len(h.Events) {
			continue
		}
		next = end
		for _, member := range h.Events[first:end] {
			member.Leader, member.GroupSize = first, 0
		}
		if h.Events[first].GroupSize = end - first; g.name != anonymousGroup {
			h.Events[first].GroupName = g.name
		}
	}
}

// collectGroups is the reverse of applyGroups.
func (h *Header) collectGroups() {
	h.groups = nil
	for i, e := range h.Events {
		if e.GroupSize > 1 {
			g := group{e.GroupName, uint32(i), uint32(e.GroupSize)}
			if g.name == "" {
				g.name = anonymousGroup
			}
			h.groups = append(h.groups, g)
		}
	}
}

// idIndex maps sample ids to events. The kernel hands ids out in sequence, so a table nearly always does.
type idIndex struct {
	base   uint64
	dense  []uint16 // the event's index plus one
	sparse map[uint64]int
}

func newIDIndex(events []*Event, total int) idIndex {
	index := idIndex{base: ^uint64(0), dense: make([]uint16, 2*total+1024), sparse: map[uint64]int{}}
	for _, e := range events {
		if len(e.IDs) > 0 {
			index.base = min(index.base, slices.Min(e.IDs))
		}
	}
	for i, e := range events {
		for _, id := range e.IDs {
			if slot := id - index.base; slot < uint64(len(index.dense)) {
				index.dense[slot] = uint16(i + 1)
			} else {
				index.sparse[id] = i
			}
		}
	}
	return index
}

// find returns -1 for an unknown id.
func (x *idIndex) find(id uint64) int {
	if slot := id - x.base; slot < uint64(len(x.dense)) {
		return int(x.dense[slot]) - 1
	}
	if index, ok := x.sparse[id]; ok {
		return index
	}
	return -1
}

// sampleShape is what the scan needs to know about one event's samples.
type sampleShape struct {
	timeAt           int // -1 if absent
	minSize, maxSize int
}

const fixedFields = abi.SampleIdentifier | abi.SampleIP | abi.SampleTID | abi.SampleTime | abi.SampleAddr |
	abi.SampleID | abi.SampleStreamID | abi.SampleCPU | abi.SamplePeriod

// sorter finds the event and the time of a record.
type sorter struct {
	header *Header
	idAt   int // where every event's samples have their id; -1 if all belong to the first
	shapes []sampleShape
}

func newSorter(h *Header) sorter {
	s := sorter{header: h, idAt: -1}
	if len(h.Events) > 1 {
		_, s.idAt, _ = h.Events[0].Layout.SampleOffsets()
	}
	for _, e := range h.Events {
		timeAt, _, size := e.Layout.SampleOffsets()
		shape := sampleShape{timeAt, size, size}
		if e.Attr.SampleType&^fixedFields != 0 {
			shape.maxSize = maxRecordSize
		}
		s.shapes = append(s.shapes, shape)
	}
	return s
}

// sampleEvent returns -1 if the sample's id belongs to no event.
func (s *sorter) sampleEvent(record []byte) int {
	switch {
	case s.idAt < 0:
		return 0
	case s.idAt+8 > len(record):
		return -1
	}
	id := s.header.Order.Uint64(record[s.idAt:])
	if id == 0 {
		return 0 // a record that the recorder made up
	}
	return s.header.ids.find(id)
}

// origin returns the event and time of a kernel record other than a sample.
func (s *sorter) origin(record []byte) (event int, time uint64) {
	events := s.header.Events
	first := events[0].Layout
	if len(events) > 1 && first.TrailerSize() > 0 {
		// Events whose sample ids differ in size all end them with the identifier.
		id := s.header.Order.Uint64(record[len(record)-8:])
		if !first.Attr.SampleType.Has(abi.SampleIdentifier) {
			trailer, _ := first.Trailer(record)
			id = trailer.ID
		}
		event = max(s.header.ids.find(id), 0)
	}
	trailer, _ := events[event].Layout.Trailer(record)
	return event, trailer.Time
}
