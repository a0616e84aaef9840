package abi

import "math/bits"

// Sample is a decoded PERF_RECORD_SAMPLE. Its slices point into the record.
type Sample struct {
	Origin
	Misc   Misc
	IP     uint64
	Addr   uint64
	Period uint64 // the attr's fixed period where the sample has none
	SampleTail

	hasTail bool
}

// SampleTail holds the fields from the first one of variable size on.
type SampleTail struct {
	Read         Counters
	Callchain    Words // leaf first, with context markers
	Raw          []byte
	Branches     Branches
	UserRegs     Registers
	UserStack    []byte // the part of the dump that the kernel filled, from the stack pointer up
	Weight       uint64
	Weight2      uint16 // instruction latency
	Weight3      uint16 // pipeline stage cycles or retire latency
	DataSrc      uint64
	Transaction  uint64
	IntrRegs     Registers
	PhysAddr     uint64
	Cgroup       uint64
	DataPageSize uint64
	CodePageSize uint64
	Aux          []byte
}

const tailFields = ^(SampleIdentifier | SampleIP | SampleTID | SampleTime | SampleAddr | SampleID | SampleStreamID | SampleCPU | SamplePeriod)

// DecodeSample overwrites s without allocating. It reports whether the record held every field.
func (l *Layout) DecodeSample(record []byte, s *Sample) bool {
	at, order := &l.sample, l.Order
	if len(record) < at.end {
		return false
	}
	s.decode(order, at, record)
	s.Misc = Misc(order.Uint16(record[4:]))
	s.IP, s.Addr, s.Period = 0, 0, l.Attr.SamplePeriod
	if at.ip >= 0 {
		s.IP = order.Uint64(record[at.ip:])
	}
	if at.addr >= 0 {
		s.Addr = order.Uint64(record[at.addr:])
	}
	if at.period >= 0 {
		s.Period = order.Uint64(record[at.period:])
	}
	if s.hasTail {
		s.SampleTail = SampleTail{}
	}
	s.hasTail = l.Attr.SampleType.Has(tailFields)
	return !s.hasTail || l.decodeTail(record[at.end:], &s.SampleTail)
}

// decodeTail follows the order of the kernel's perf_output_sample.
func (l *Layout) decodeTail(b []byte, s *SampleTail) bool {
	c, present := cursor{rest: b, order: l.Order}, l.Attr.SampleType
	if present.Has(SampleRead) {
		s.Read = c.counters(l.Attr.ReadFormat)
	}
	if present.Has(SampleCallchain) {
		s.Callchain = c.words(c.u64())
	}
	if present.Has(SampleRaw) {
		s.Raw = c.take(uint64(c.u32()), 1)
	}
	if present.Has(SampleBranchStack) {
		s.Branches = c.branches(l.Attr.BranchSampleType)
	}
	if present.Has(SampleRegsUser) {
		s.UserRegs = c.registers(l.Attr.SampleRegsUser)
	}
	if present.Has(SampleStackUser) {
		if dump := c.take(c.u64(), 1); len(dump) > 0 {
			filled := cursor{rest: dump}
			s.UserStack = filled.take(c.u64(), 1)
			c.short = c.short || filled.short
		}
	}
	if present.Has(SampleWeight | SampleWeightStruct) {
		if s.Weight = c.u64(); present.Has(SampleWeightStruct) {
			s.Weight, s.Weight2, s.Weight3 = uint64(uint32(s.Weight)), uint16(s.Weight>>32), uint16(s.Weight>>48)
		}
	}
	optional := func(field SampleType) uint64 {
		if present.Has(field) {
			return c.u64()
		}
		return 0
	}
	s.DataSrc, s.Transaction = optional(SampleDataSrc), optional(SampleTransaction)
	if present.Has(SampleRegsIntr) {
		s.IntrRegs = c.registers(l.Attr.SampleRegsIntr)
	}
	s.PhysAddr, s.Cgroup = optional(SamplePhysAddr), optional(SampleCgroup)
	s.DataPageSize, s.CodePageSize = optional(SampleDataPageSize), optional(SampleCodePageSize)
	s.Aux = c.take(optional(SampleAux), 1)
	return !c.short
}

// Registers is a dump of the registers in Mask, numbered as in the architecture's perf_regs.h.
type Registers struct {
	ABI    uint64
	Mask   uint64
	Values Words
}

// Values of Registers.ABI.
const (
	RegsNone = iota // a kernel thread has no user registers
	Regs32
	Regs64
)

// Get returns one register, if it was dumped.
func (r *Registers) Get(number int) (uint64, bool) {
	bit := uint64(1) << number
	if r.Mask&bit == 0 {
		return 0, false
	}
	return r.Values.At(bits.OnesCount64(r.Mask & (bit - 1))), true
}

func (c *cursor) registers(mask uint64) Registers {
	kind := c.u64()
	if kind == RegsNone {
		return Registers{}
	}
	values := c.words(uint64(bits.OnesCount64(mask)))
	if c.short {
		return Registers{}
	}
	return Registers{kind, mask, values}
}

// Counters is a struct read_format: one counter, or those of a whole group.
type Counters struct {
	TimeEnabled, TimeRunning uint64

	format ReadFormat
	values Words
}

// Counter is one event's part of Counters.
type Counter struct{ Value, ID, Lost uint64 }

// DecodeCounters decodes what read(2) returns from an event.
func DecodeCounters(order Order, format ReadFormat, b []byte) (Counters, bool) {
	c := cursor{rest: b, order: order}
	counters := c.counters(format)
	return counters, !c.short
}

func (c *cursor) counters(format ReadFormat) Counters {
	times, each := format.readSizes()
	start := *c
	count := c.u64()
	read := Counters{format: format}
	if format&ReadTimeEnabled != 0 {
		read.TimeEnabled = c.u64()
	}
	if format&ReadTimeRunning != 0 {
		read.TimeRunning = c.u64()
	}
	if format&ReadGroup != 0 {
		read.values = Words{c.take(count, uint64(each)*8), c.order}
	} else {
		*c = start
		read.values = c.words(uint64(times + each))
	}
	return read
}

// Len is the number of counters.
func (r *Counters) Len() int {
	if r.format&ReadGroup == 0 {
		return min(r.values.Len(), 1)
	}
	_, each := r.format.readSizes()
	return r.values.Len() / each
}

// At returns counter i.
func (r *Counters) At(i int) Counter {
	times, each := r.format.readSizes()
	next := i * each
	counter := Counter{Value: r.values.At(next)}
	if next++; r.format&ReadGroup == 0 {
		next += times // a lone counter has its times after its value
	}
	if r.format&ReadID != 0 {
		counter.ID = r.values.At(next)
		next++
	}
	if r.format&ReadLost != 0 {
		counter.Lost = r.values.At(next)
	}
	return counter
}

// Branches is a branch stack, newest first.
type Branches struct {
	HardwareIndex uint64
	Counters      Words // one for each branch, or none

	entries Words
}

// Branch mirrors struct perf_branch_entry.
type Branch struct {
	From, To                               uint64
	Mispredicted, Predicted, InTx, Aborted bool
	NotTaken                               bool
	Cycles                                 uint16
	Type, Speculation, NewType             uint8
}

func (c *cursor) branches(options BranchSampleType) (b Branches) {
	count := c.u64()
	if options&BranchHardwareIndex != 0 {
		b.HardwareIndex = c.u64()
	}
	b.entries = Words{c.take(count, 24), c.order}
	if options&BranchCounters != 0 {
		b.Counters = c.words(count)
	}
	return b
}

// Len is the number of branches.
func (b *Branches) Len() int { return b.entries.Len() / 3 }

// At returns branch i.
func (b *Branches) At(i int) Branch {
	f := b.entries.Order.decodeBitfields(b.entries.At(i*3+2), []bitfield{{4, 16}, {20, 4}, {24, 2}, {26, 4}, {30, 3}}...)
	return Branch{
		From: b.entries.At(i * 3), To: b.entries.At(i*3 + 1),
		Mispredicted: f&1 != 0, Predicted: f&2 != 0, InTx: f&4 != 0, Aborted: f&8 != 0,
		NotTaken: f>>33&1 != 0, Cycles: uint16(f >> 4), Type: uint8(f >> 20 & 15), Speculation: uint8(f >> 24 & 3),
		NewType: uint8(f >> 26 & 15),
	}
}
