package abi

import "math/bits"

// Layout knows where one event's records keep their fields.
// Its methods take a whole record, header included, cut to the header's size.
type Layout struct {
	Order Order
	Attr  Attr

	sample  fieldOffsets // from the start of a sample
	trailer fieldOffsets // from the start of another record's sample id
}

// fieldOffsets holds the places of the fixed-size fields; -1 is an absent one.
type fieldOffsets struct {
	ip, tid, time, addr, id, streamID, cpu, period int
	end                                            int
}

// NewLayout works out the layout of an event's records.
func NewLayout(order Order, attr Attr) *Layout {
	l := &Layout{Order: order, Attr: attr}
	present, next := attr.SampleType, HeaderSize
	place := func(field SampleType) int {
		if !present.Has(field) {
			return -1
		}
		next += 8
		return next - 8
	}
	identifier := place(SampleIdentifier)
	l.sample = fieldOffsets{
		ip: place(SampleIP), tid: place(SampleTID), time: place(SampleTime), addr: place(SampleAddr),
		id: place(SampleID), streamID: place(SampleStreamID), cpu: place(SampleCPU), period: place(SamplePeriod),
	}
	l.sample.end = next
	if identifier >= 0 {
		l.sample.id = identifier
	}

	if next = 0; !attr.Has(AttrSampleIDAll) {
		present = 0
	}
	l.trailer = fieldOffsets{
		ip: -1, addr: -1, period: -1,
		tid: place(SampleTID), time: place(SampleTime), id: place(SampleID), streamID: place(SampleStreamID), cpu: place(SampleCPU),
	}
	l.trailer.id = max(l.trailer.id, place(SampleIdentifier))
	l.trailer.end = next
	return l
}

// SampleOffsets returns where a sample keeps its time and its id (-1 if absent), and its least size.
func (l *Layout) SampleOffsets() (time, id, size int) {
	return l.sample.time, l.sample.id, l.sample.end
}

// TrailerSize is the size of the sample id that ends the kernel's other records.
func (l *Layout) TrailerSize() int { return l.trailer.end }

// Origin mirrors struct sample_id: who made a record, when and where. An absent Pid, Tid or CPU is -1.
type Origin struct {
	Pid, Tid int32
	Time     uint64
	ID       uint64
	StreamID uint64
	CPU      int32
}

// Trailer decodes the sample id that ends a kernel record other than a sample.
func (l *Layout) Trailer(record []byte) (origin Origin, ok bool) {
	start := len(record) - l.trailer.end
	if start < HeaderSize {
		return Origin{Pid: -1, Tid: -1, CPU: -1}, false
	}
	origin.decode(l.Order, &l.trailer, record[start:])
	return origin, true
}

func (o *Origin) decode(order Order, at *fieldOffsets, b []byte) {
	*o = Origin{Pid: -1, Tid: -1, CPU: -1}
	if at.tid >= 0 {
		o.Pid, o.Tid = int32(order.Uint32(b[at.tid:])), int32(order.Uint32(b[at.tid+4:]))
	}
	if at.time >= 0 {
		o.Time = order.Uint64(b[at.time:])
	}
	if at.id >= 0 {
		o.ID = order.Uint64(b[at.id:])
	}
	if at.streamID >= 0 {
		o.StreamID = order.Uint64(b[at.streamID:])
	}
	if at.cpu >= 0 {
		o.CPU = int32(order.Uint32(b[at.cpu:]))
	}
}

// readSizes returns the words before the counters of a struct read_format, and the words in each counter.
func (f ReadFormat) readSizes() (times, counter int) {
	return bits.OnesCount64(uint64(f & (ReadTimeEnabled | ReadTimeRunning))), 1 + bits.OnesCount64(uint64(f&(ReadID|ReadLost)))
}
