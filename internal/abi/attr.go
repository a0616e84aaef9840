package abi

import "encoding/binary"

// Attr mirrors struct perf_event_attr, field for field, so that a pointer to it can go to the kernel.
type Attr struct {
	Type             EventType
	Size             uint32
	Config           uint64
	SamplePeriod     uint64 // a frequency when Flags has AttrFreq
	SampleType       SampleType
	ReadFormat       ReadFormat
	Flags            AttrFlags
	Wakeup           uint32 // bytes when Flags has AttrWatermark, else samples
	BreakpointType   uint32
	Config1          uint64 // also bp_addr
	Config2          uint64 // also bp_len
	BranchSampleType BranchSampleType
	SampleRegsUser   uint64
	SampleStackUser  uint32
	ClockID          int32
	SampleRegsIntr   uint64
	AuxWatermark     uint32
	SampleMaxStack   uint16
	_                uint16
	AuxSampleSize    uint32
	AuxAction        uint32
	SigData          uint64
	Config3          uint64
	Config4          uint64
}

// Sizes of struct perf_event_attr.
const (
	AttrSizeFirst    = 64  // the first published one
	AttrSizePortable = 128 // the largest that perf 6.1 reads
	AttrSize         = 144 // all of Attr
)

// EventType is enum perf_type_id, or the number of a dynamic PMU.
type EventType uint32

// The fixed event types.
const (
	TypeHardware EventType = iota
	TypeSoftware
	TypeTracepoint
	TypeHardwareCache
	TypeRaw
	TypeBreakpoint
)

// Configs of TypeSoftware: enum perf_sw_ids.
const (
	SoftwareCPUClock = iota
	SoftwareTaskClock
	SoftwarePageFaults
	SoftwareContextSwitches
	SoftwareCPUMigrations
	SoftwareMinorFaults
	SoftwareMajorFaults
	SoftwareAlignmentFaults
	SoftwareEmulationFaults
	SoftwareDummy
	SoftwareBPFOutput
	SoftwareCgroupSwitches
)

// AttrFlags is the attr's word of bitfields, in little-endian layout.
type AttrFlags uint64

// The attr's flags. Bits 15 and 16 are precise_ip.
const (
	AttrDisabled AttrFlags = 1 << iota
	AttrInherit
	AttrPinned
	AttrExclusive
	AttrExcludeUser
	AttrExcludeKernel
	AttrExcludeHV
	AttrExcludeIdle
	AttrMmap
	AttrComm
	AttrFreq
	AttrInheritStat
	AttrEnableOnExec
	AttrTask
	AttrWatermark
	_
	_
	AttrMmapData
	AttrSampleIDAll
	AttrExcludeHost
	AttrExcludeGuest
	AttrExcludeCallchainKernel
	AttrExcludeCallchainUser
	AttrMmap2
	AttrCommExec
	AttrUseClockID
	AttrContextSwitch
	AttrWriteBackward
	AttrNamespaces
	AttrKsymbol
	AttrBPFEvent
	AttrAuxOutput
	AttrCgroup
	AttrTextPoke
	AttrBuildID
	AttrInheritThread
	AttrRemoveOnExec
	AttrSigtrap
	AttrDeferCallchain
	AttrDeferOutput
)

const preciseShift = 15

// Has reports whether any of the flags is set.
func (a *Attr) Has(flags AttrFlags) bool { return a.Flags&flags != 0 }

// Set turns flags on or off.
func (a *Attr) Set(flags AttrFlags, on bool) {
	a.Flags &^= flags
	if on {
		a.Flags |= flags
	}
}

// Precise returns precise_ip, from 0 to 3.
func (a *Attr) Precise() int { return int(a.Flags >> preciseShift & 3) }

// SetPrecise sets precise_ip.
func (a *Attr) SetPrecise(level int) {
	a.Flags = a.Flags&^(3<<preciseShift) | AttrFlags(level&3)<<preciseShift
}

// IsSoftware reports whether this is the software event with that config.
func (a *Attr) IsSoftware(config uint64) bool { return a.Type == TypeSoftware && a.Config == config }

// IsClock reports whether the event counts nanoseconds of CPU time.
func (a *Attr) IsClock() bool {
	return a.IsSoftware(SoftwareCPUClock) || a.IsSoftware(SoftwareTaskClock)
}

// DecodeAttr decodes an attr of any size: missing fields are zero, and unknown ones are dropped.
func DecodeAttr(order Order, b []byte) Attr {
	var (
		padded [AttrSize]byte
		attr   Attr
	)
	copy(padded[:], b)
	_, _ = binary.Decode(padded[:], order.Binary(), &attr) // cannot fail: the sizes are equal
	attr.Flags = AttrFlags(order.decodeBitfields(uint64(attr.Flags), bitfield{preciseShift, 2}))
	return attr
}

// Append appends the first Size bytes of the attr.
func (a Attr) Append(dst []byte, order Order) []byte {
	a.Flags = AttrFlags(order.encodeBitfields(uint64(a.Flags), bitfield{preciseShift, 2}))
	encoded := make([]byte, max(AttrSize, a.Size))
	_, _ = binary.Encode(encoded, order.Binary(), &a) // cannot fail: the buffer is large enough
	return append(dst, encoded[:a.Size]...)
}

// SampleType is enum perf_event_sample_format.
type SampleType uint64

// The fields that a sample may have.
const (
	SampleIP SampleType = 1 << iota
	SampleTID
	SampleTime
	SampleAddr
	SampleRead
	SampleCallchain
	SampleID
	SampleCPU
	SamplePeriod
	SampleStreamID
	SampleRaw
	SampleBranchStack
	SampleRegsUser
	SampleStackUser
	SampleWeight
	SampleDataSrc
	SampleIdentifier
	SampleTransaction
	SampleRegsIntr
	SamplePhysAddr
	SampleAux
	SampleCgroup
	SampleDataPageSize
	SampleCodePageSize
	SampleWeightStruct
)

// Has reports whether any of the fields is present.
func (t SampleType) Has(fields SampleType) bool { return t&fields != 0 }

// ReadFormat is enum perf_event_read_format.
type ReadFormat uint64

// The parts of a counter's value.
const (
	ReadTimeEnabled ReadFormat = 1 << iota
	ReadTimeRunning
	ReadID
	ReadGroup
	ReadLost
)

// BranchSampleType is enum perf_branch_sample_type.
type BranchSampleType uint64

// The branch filters and options.
const (
	BranchUser BranchSampleType = 1 << iota
	BranchKernel
	BranchHV
	BranchAny
	BranchAnyCall
	BranchAnyReturn
	BranchIndirectCall
	BranchAbortTx
	BranchInTx
	BranchNoTx
	BranchConditional
	BranchCallStack
	BranchIndirectJump
	BranchCall
	BranchNoFlags
	BranchNoCycles
	BranchTypeSave
	BranchHardwareIndex
	BranchPrivilegeSave
	BranchCounters
)
