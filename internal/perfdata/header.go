// Package perfdata reads and writes perf.data, as a file and as a pipe. docs/format.md describes the layout.
package perfdata

import (
	"time"

	"github.com/perfx/perfx/internal/abi"
)

// Header is everything that a recording says about itself. A Reader's does not change after Open.
type Header struct {
	Order  abi.Order
	Pipe   bool
	Events []*Event
	Features

	// The fields below are set by the reader only.
	Version              int // 0 under the old PERFFILE magic, else 1
	DataOffset, DataSize uint64
	ModTime              time.Time

	// Bundle has the paths of the files that came in one archive with the recording, for locate.Options.
	Bundle map[string]string

	present   featureSet
	groups    []group
	described []*Event // the copies that carry the names
	ids       idIndex
}

// Event is one thing that was sampled.
type Event struct {
	Index  int
	Name   string
	Attr   abi.Attr
	IDs    []uint64 // one for each CPU or thread on which it was opened
	Layout *abi.Layout
	// TracingData stands in for the header's, in a header that merges those of several recordings.
	TracingData []byte

	Leader    int    // the index of the group's leader; its own outside a group
	GroupName string // on the leader, if the user named the group
	GroupSize int    // on the leader, counting itself; at most 1 outside a group
}

// Features holds the optional sections. An absent one leaves its fields zero, and zero fields are not written.
type Features struct {
	TracingData               []byte
	BuildIDs                  []BuildID
	Hostname, OSRelease       string
	PerfVersion, Arch         string
	CPUsAvailable, CPUsOnline uint32
	CPUDescription, CPUID     string
	TotalMemoryKB             uint64
	CommandLine               []string
	Topology                  Topology
	Nodes                     []Node
	PMUs                      []PMU
	Caches                    []Cache
	FirstSample, LastSample   uint64
	Memory                    MemoryTopology
	ClockResolution           uint64 // in nanoseconds
	DirectoryVersion          uint64
	BPFPrograms               []BPFProgram
	BTFs                      []BTF
	Compression               Compression
	CPUCapabilities           []Capability
	Clock                     ClockData
	HybridPMUs                []HybridPMU
	PMUCapabilities           []PMUCapabilities
	Scheduler                 Scheduler
	ELFMachine, ELFFlags      uint32
	CacheLineSize             uint32

	// Notes are facts that only perfx writes and reads, by name. Pipes carry those known at the start.
	Notes []Note
}

// BuildID says which build of a file ran.
type BuildID struct {
	Mode abi.CPUMode
	Pid  int32 // HostPid, or the process that runs a guest
	ID   []byte
	Path string
}

// HostPid is the Pid of the host's build ids.
const HostPid = -1

// Topology lists the CPUs that share a socket, a die and a core, as sysfs writes lists.
type Topology struct {
	Sockets, Dies, Cores []string
	CPUs                 []CPUPlace // absent before Linux 4.4
}

// CPUPlace is where one CPU sits.
type CPUPlace struct{ Core, Die, Socket uint32 }

// Node is a NUMA node.
type Node struct {
	Number          uint32
	TotalKB, FreeKB uint64
	CPUs            string
}

// PMU gives the name of an attr's type.
type PMU struct {
	Type uint32
	Name string
}

// Cache is one CPU cache.
type Cache struct {
	Level, LineSize, Sets, Ways uint32
	Type, Size, CPUs            string
}

// MemoryTopology says which blocks of physical memory each node has.
type MemoryTopology struct {
	BlockSize uint64
	Nodes     []MemoryNode
}

// MemoryNode has a bit for each block.
type MemoryNode struct {
	Number, Bits uint64
	Blocks       []uint64
}

// BPFProgram is a program that was loaded during the recording.
type BPFProgram abi.BPFProgram

// BTF is the type information of some BPF programs.
type BTF struct {
	ID   uint32
	Data []byte
}

// Compression describes the compressed records. No record inflates to more than BufferSize.
type Compression struct{ Version, Type, Level, Ratio, BufferSize uint32 }

// CompressionZstd is the only Compression.Type.
const CompressionZstd = 1

// Capability is a file in a PMU's caps directory.
type Capability struct{ Name, Value string }

// PMUCapabilities are those of a PMU other than "cpu".
type PMUCapabilities struct {
	Name         string
	Capabilities []Capability
}

// ClockData ties the samples' clock to the time of day, in nanoseconds.
type ClockData struct {
	ID              uint32
	WallTime, Clock uint64
}

// Wall converts a sample's time to nanoseconds since 1970.
func (c ClockData) Wall(time uint64) uint64 { return c.WallTime + time - c.Clock }

// HybridPMU is the PMU of one kind of core.
type HybridPMU struct{ Name, CPUs string }

// Scheduler lists the scheduling domains of each online CPU.
type Scheduler struct {
	Version, MaxDomains uint32 // of /proc/schedstat
	CPUs                []SchedulerCPU
}

// SchedulerCPU is one CPU's part of Scheduler.
type SchedulerCPU struct {
	Number  uint32
	Domains []Domain
}

// Domain is a set of CPUs among which the scheduler balances load.
type Domain struct {
	Number           uint32
	Name, Mask, CPUs string
}

// Note is one of Features.Notes.
type Note struct {
	Name  string
	Value []byte
}

// Note returns the value of a note, or nil.
func (f *Features) Note(name string) []byte {
	for _, note := range f.Notes {
		if note.Name == name {
			return note.Value
		}
	}
	return nil
}

// Has reports whether the recording that was read has a feature.
func (h *Header) Has(feature Feature) bool { return h.present.has(feature) }

// Duration is the nanoseconds from the first sample to the last, or zero if the header does not say.
func (h *Header) Duration() uint64 { return h.LastSample - min(h.FirstSample, h.LastSample) }

// EventByID returns the event that has this sample id, or nil.
func (h *Header) EventByID(id uint64) *Event {
	if index := h.ids.find(id); index >= 0 {
		return h.Events[index]
	}
	return nil
}
