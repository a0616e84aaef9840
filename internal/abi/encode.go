package abi

import (
	"encoding/binary"
	"slices"
)

// The encoders in this file append one whole record, as the kernel would have written it for this event.

type builder struct {
	bytes  []byte
	start  int
	layout *Layout
	order  binary.AppendByteOrder
}

// begin is small enough to be inlined, which keeps the builder off the heap.
func (l *Layout) begin(dst []byte, kind RecordType, misc Misc) *builder {
	return new(builder).open(l, dst, kind, misc)
}

func (b *builder) open(l *Layout, dst []byte, kind RecordType, misc Misc) *builder {
	*b = builder{Header{Type: kind, Misc: misc}.Append(dst, l.Order), len(dst), l, l.Order.Binary()}
	return b
}

func (b *builder) u64(values ...uint64) *builder {
	for _, v := range values {
		b.bytes = b.order.AppendUint64(b.bytes, v)
	}
	return b
}

func (b *builder) u32(values ...uint32) *builder {
	for _, v := range values {
		b.bytes = b.order.AppendUint32(b.bytes, v)
	}
	return b
}

func (b *builder) zeros(n int) *builder {
	b.bytes = append(b.bytes, make([]byte, n)...)
	return b
}

func (b *builder) raw(data []byte) *builder {
	b.bytes = append(b.bytes, data...)
	return b
}

func (b *builder) text(s string) *builder {
	b.bytes = append(b.bytes, s...)
	return b.zeros(8 - len(s)%8)
}

// field appends values if the event samples that field.
func (b *builder) field(field SampleType, values ...uint64) *builder {
	if b.layout.Attr.SampleType.Has(field) {
		b.u64(values...)
	}
	return b
}

func (b *builder) pair(field SampleType, first, second int32) *builder {
	if b.layout.Attr.SampleType.Has(field) {
		b.u32(uint32(first), uint32(second))
	}
	return b
}

func (b *builder) end() []byte {
	b.layout.Order.Binary().PutUint16(b.bytes[b.start+6:], uint16(len(b.bytes)-b.start))
	return b.bytes
}

func (b *builder) endWith(o Origin) []byte {
	if b.layout.Attr.Has(AttrSampleIDAll) {
		b.pair(SampleTID, o.Pid, o.Tid).field(SampleTime, o.Time).field(SampleID, o.ID)
		b.field(SampleStreamID, o.StreamID).pair(SampleCPU, o.CPU, 0).field(SampleIdentifier, o.ID)
	}
	return b.end()
}

// AppendMmap appends a PERF_RECORD_MMAP2, in its build id form if the mapping has one.
func (l *Layout) AppendMmap(dst []byte, m Mmap, origin Origin) []byte {
	if m.Misc &^= MiscMmapBuildID; len(m.BuildID) > 0 {
		m.Misc |= MiscMmapBuildID
	}
	b := l.begin(dst, RecordMmap2, m.Misc).u32(uint32(m.Pid), uint32(m.Tid)).u64(m.Start, m.Len, m.PgOff)
	if id := m.BuildID[:min(len(m.BuildID), MaxBuildID)]; len(id) > 0 {
		b.raw([]byte{byte(len(id)), 0, 0, 0}).raw(id).zeros(MaxBuildID - len(id))
	} else {
		b.u32(m.Major, m.Minor).u64(m.Inode, m.Generation)
	}
	if b.u32(m.Prot, m.Flags).text(m.Path); len(m.ContentID) == MaxBuildID {
		b.raw([]byte(contentMagic)).raw(m.ContentID)
	} else if id := m.BuildID[:min(len(m.BuildID), MaxLongBuildID)]; len(id) > MaxBuildID {
		b.raw([]byte(longIDMagic)).u32(uint32(len(id))).raw(id).zeros(-len(id) & 7)
	}
	return b.endWith(origin)
}

// AppendComm appends a PERF_RECORD_COMM.
func (l *Layout) AppendComm(dst []byte, c Comm, origin Origin) []byte {
	return l.begin(dst, RecordComm, c.Misc).u32(uint32(c.Pid), uint32(c.Tid)).text(c.Name).endWith(origin)
}

// AppendCgroup appends a RecordCgroup.
func (l *Layout) AppendCgroup(dst []byte, c Cgroup, origin Origin) []byte {
	return l.begin(dst, RecordCgroup, 0).u64(c.ID).text(c.Path).endWith(origin)
}

// AppendTask appends a RecordFork or a RecordExit.
func (l *Layout) AppendTask(dst []byte, kind RecordType, t Task, origin Origin) []byte {
	b := l.begin(dst, kind, t.Misc).u32(uint32(t.Pid), uint32(t.ParentPid), uint32(t.Tid), uint32(t.ParentTid))
	return b.u64(t.Time).endWith(origin)
}

// AppendLost appends a RecordLost or a RecordLostSamples.
func (l *Layout) AppendLost(dst []byte, kind RecordType, lost Lost, origin Origin) []byte {
	b := l.begin(dst, kind, 0)
	if kind == RecordLost {
		b.u64(lost.ID)
	}
	return b.u64(lost.Count).endWith(origin)
}

// AppendKsymbol appends a PERF_RECORD_KSYMBOL.
func (l *Layout) AppendKsymbol(dst []byte, k Ksymbol, origin Origin) []byte {
	b := l.begin(dst, RecordKsymbol, 0).u64(k.Addr).u32(k.Len)
	b.bytes = b.order.AppendUint16(b.order.AppendUint16(b.bytes, k.Type), k.Flags)
	return b.text(k.Name).endWith(origin)
}

// AppendSample appends the fields of s that this event samples. Parts of variable size are copied as they
// are, so they must come from a layout with the same order, read format, branch options and register masks.
func (l *Layout) AppendSample(dst []byte, s *Sample) []byte {
	b, present := l.begin(dst, RecordSample, s.Misc), l.Attr.SampleType
	b.field(SampleIdentifier, s.ID).field(SampleIP, s.IP).pair(SampleTID, s.Pid, s.Tid).field(SampleTime, s.Time)
	b.field(SampleAddr, s.Addr).field(SampleID, s.ID).field(SampleStreamID, s.StreamID).pair(SampleCPU, s.CPU, 0)
	b.field(SamplePeriod, s.Period)
	if present.Has(SampleRead) {
		b.counters(&s.Read)
	}
	if present.Has(SampleCallchain) {
		b.u64(uint64(s.Callchain.Len())).raw(s.Callchain.Bytes)
	}
	if present.Has(SampleRaw) {
		b.u32(uint32(len(s.Raw))).raw(s.Raw)
	}
	if present.Has(SampleBranchStack) {
		if b.u64(uint64(s.Branches.Len())); l.Attr.BranchSampleType&BranchHardwareIndex != 0 {
			b.u64(s.Branches.HardwareIndex)
		}
		b.raw(s.Branches.entries.Bytes).raw(s.Branches.Counters.Bytes)
	}
	if present.Has(SampleRegsUser) {
		b.u64(s.UserRegs.ABI).raw(s.UserRegs.Values.Bytes)
	}
	if present.Has(SampleStackUser) {
		padding := -len(s.UserStack) & 7
		if b.u64(uint64(len(s.UserStack) + padding)); len(s.UserStack) > 0 {
			b.raw(s.UserStack).zeros(padding).u64(uint64(len(s.UserStack)))
		}
	}
	b.field(SampleWeight|SampleWeightStruct, s.Weight|uint64(s.Weight2)<<32|uint64(s.Weight3)<<48)
	b.field(SampleDataSrc, s.DataSrc).field(SampleTransaction, s.Transaction)
	if present.Has(SampleRegsIntr) {
		b.u64(s.IntrRegs.ABI).raw(s.IntrRegs.Values.Bytes)
	}
	b.field(SamplePhysAddr, s.PhysAddr).field(SampleCgroup, s.Cgroup)
	b.field(SampleDataPageSize, s.DataPageSize).field(SampleCodePageSize, s.CodePageSize)
	if present.Has(SampleAux) {
		b.u64(uint64(len(s.Aux))).raw(s.Aux)
	}
	return b.end()
}

func (b *builder) counters(read *Counters) {
	if read.format&ReadGroup != 0 {
		b.u64(uint64(read.Len()))
		if read.format&ReadTimeEnabled != 0 {
			b.u64(read.TimeEnabled)
		}
		if read.format&ReadTimeRunning != 0 {
			b.u64(read.TimeRunning)
		}
	}
	b.raw(read.values.Bytes)
}

// EncodeWords encodes values into buffer's memory, which grows if it must.
func EncodeWords(order Order, buffer []byte, values []uint64) Words {
	buffer = slices.Grow(buffer[:0], 8*len(values))
	o := order.Binary()
	for _, v := range values {
		buffer = o.AppendUint64(buffer, v)
	}
	return Words{buffer, order}
}
