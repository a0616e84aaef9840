package abi

// RecordType is enum perf_event_type, continued by the types that perf adds to its files.
type RecordType uint32

// The kernel's records.
const (
	RecordMmap RecordType = iota + 1
	RecordLost
	RecordComm
	RecordExit
	RecordThrottle
	RecordUnthrottle
	RecordFork
	RecordRead
	RecordSample
	RecordMmap2
	RecordAux
	RecordItraceStart
	RecordLostSamples
	RecordSwitch
	RecordSwitchCPUWide
	RecordNamespaces
	RecordKsymbol
	RecordBPFEvent
	RecordCgroup
	RecordTextPoke
	RecordAuxOutputHardwareID
	RecordCallchainDeferred
)

// The file format's own records. They have no sample id.
const (
	RecordHeaderAttr RecordType = iota + 64
	RecordHeaderEventType
	RecordHeaderTracingData
	RecordHeaderBuildID
	RecordFinishedRound
	RecordIDIndex
	RecordAuxtraceInfo
	RecordAuxtrace
	RecordAuxtraceError
	RecordThreadMap
	RecordCPUMap
	RecordStatConfig
	RecordStat
	RecordStatRound
	RecordEventUpdate
	RecordTimeConv
	RecordHeaderFeature
	RecordCompressed
	RecordFinishedInit
	RecordCompressed2
	RecordBPFMetadata
	RecordSchedstatCPU
	RecordSchedstatDomain
)

// Misc is the header's field of flags.
type Misc uint16

// The flags above the CPU mode. Bits 13 and 14 mean different things in different records.
const (
	MiscMmapData      Misc = 1 << 13
	MiscCommExec      Misc = 1 << 13
	MiscForkExec      Misc = 1 << 13
	MiscSwitchOut     Misc = 1 << 13
	MiscSwitchPreempt Misc = 1 << 14
	MiscMmapBuildID   Misc = 1 << 14
)

// CPUMode says what kind of code was running.
type CPUMode uint8

// The CPU modes.
const (
	ModeUnknown CPUMode = iota
	ModeKernel
	ModeUser
	ModeHypervisor
	ModeGuestKernel
	ModeGuestUser
)

// Mode returns the CPU mode.
func (m Misc) Mode() CPUMode { return CPUMode(m & 7) }

// IsGuest reports whether the code belongs to a virtual machine.
func (m CPUMode) IsGuest() bool { return m == ModeGuestKernel || m == ModeGuestUser }

// IsKernel reports whether the code is a kernel's, the host's or a guest's.
func (m CPUMode) IsKernel() bool { return m == ModeKernel || m == ModeGuestKernel }

// Header mirrors struct perf_event_header. Size includes it.
type Header struct {
	Type RecordType
	Misc Misc
	Size uint16
}

// HeaderSize is the size of a Header.
const HeaderSize = 8

// DecodeHeader decodes the start of b, which has at least HeaderSize bytes.
func DecodeHeader(order Order, b []byte) Header {
	_ = b[HeaderSize-1]
	return Header{RecordType(order.Uint32(b)), Misc(order.Uint16(b[4:])), order.Uint16(b[6:])}
}

// Append appends the header.
func (h Header) Append(dst []byte, order Order) []byte {
	o := order.Binary()
	return o.AppendUint16(o.AppendUint16(o.AppendUint32(dst, uint32(h.Type)), uint16(h.Misc)), h.Size)
}

// Markers in a callchain that say whose addresses follow: enum perf_callchain_context.
// Every value from ContextMax up is a marker.
const (
	ContextHypervisor   uint64 = 1<<64 - 32
	ContextKernel       uint64 = 1<<64 - 128
	ContextUser         uint64 = 1<<64 - 512
	ContextUserDeferred uint64 = 1<<64 - 640 // followed by a cookie
	ContextGuest        uint64 = 1<<64 - 2048
	ContextGuestKernel  uint64 = 1<<64 - 2176
	ContextGuestUser    uint64 = 1<<64 - 2560
	ContextMax          uint64 = 1<<64 - 4095
)

// ContextMode returns the mode of the addresses after a callchain's marker.
func ContextMode(marker uint64) CPUMode {
	switch marker {
	case ContextHypervisor:
		return ModeHypervisor
	case ContextKernel:
		return ModeKernel
	case ContextUser, ContextUserDeferred:
		return ModeUser
	case ContextGuestKernel:
		return ModeGuestKernel
	case ContextGuestUser:
		return ModeGuestUser
	}
	return ModeUnknown
}
