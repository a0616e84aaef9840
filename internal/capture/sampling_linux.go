package capture

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/event"
)

// CallGraph is a way to take stacks.
type CallGraph string

// The ways to take stacks. The zero value takes none.
const (
	CallGraphFP    CallGraph = "fp"    // the kernel follows frame pointers
	CallGraphDwarf CallGraph = "dwarf" // registers and a stack dump, unwound by the reader
	CallGraphLBR   CallGraph = "lbr"   // the CPU's own record of calls
	CallGraphAuto  CallGraph = "auto"  // the largest dump and the frame-pointer chain, unwound while recording

	kernelOnly CallGraph = "kernel" // what Sampling.KernelStacks leaves of the others
)

// Sizes of a stack dump. A whole record must fit in 65,535 bytes, so the kernel may cut the largest further.
const (
	DefaultStackDump = 8192
	MaxStackDump     = 65528
)

// Default rates, in samples a second.
const (
	DefaultFrequency     = 4000
	defaultAutoFrequency = 1000
)

// Sampling is how a stream samples its events. An event's own terms override it.
type Sampling struct {
	Frequency, Period                 uint64 // at most one; neither means the default
	CallGraph                         CallGraph
	StackDump                         uint32 // bytes, for CallGraphDwarf
	MaxStack                          uint16 // frames in the kernel's chain; 0 is its limit
	UserStacks                        bool   // leave the kernel's frames out
	KernelStacks                      bool   // leave the user's frames out
	UserRegisters, InterruptRegisters uint64 // masks, as in AllRegisters
	Branches                          abi.BranchSampleType
	Fields, Without                   abi.SampleType // added to the usual fields of a sample, and taken from them
	ClockID                           int32
	NoInherit                         bool
	ThreadCounts                      bool // each thread's count is recorded when it ends
	Switches                          bool
	OffCPU                            bool // see Stream.Waits
	Namespaces, Cgroups               bool
	DataMappings                      bool
	RunningTimes                      bool // go with each count
	NoSamples                         bool
	Unbuffered                        bool // each record wakes the reader
	Unhurried                         bool // the reader wakes only when a ring is half full, if the rings are of their usual size
	Unasked                           Earlier
	Delayed                           bool // samples wait for Stream.Turn, and not for the workload's exec
	RingPages                         int  // a power of two, or 0 for enough for the rate
}

// configure turns parsed events into sampled ones.
func (o *Sampling) configure(parsed []event.Event, scope *Scope) ([]event.Event, error) {
	events := append([]event.Event(nil), parsed...)
	var leader *event.Event
	for i := range events {
		e := &events[i]
		if e.Tool != 0 {
			return nil, fmt.Errorf("%s is not a kernel event, so it cannot be sampled; count it with 'perfx stat'", e.Name)
		}
		if !e.Member {
			leader = e
		}
		if err := o.configureOne(e, scope); err != nil {
			return nil, err
		}
		if len(events) > 1 || o.OffCPU {
			e.Attr.SampleType |= abi.SampleIdentifier
		}
		if leader.Modifiers.Has("S") {
			readInSamples(e, leader, i+1 < len(events) && events[i+1].Member)
		}
	}
	if events[0].Attr.Set(abi.AttrContextSwitch, o.Switches); o.OffCPU {
		return o.withWaitStacks(events, scope)
	}
	return events, nil
}

func (o *Sampling) configureOne(e *event.Event, scope *Scope) error {
	attr := &e.Attr
	graph := cmp.Or(CallGraph(e.Sampling.CallGraph), o.CallGraph)
	if o.KernelStacks && (graph == CallGraphFP || graph == CallGraphDwarf || graph == CallGraphAuto) {
		graph = kernelOnly
	}
	o.setRate(e, graph)
	attr.SampleType |= abi.SampleIP | abi.SampleTID | abi.SampleTime | o.Fields
	if attr.Has(abi.AttrFreq) {
		attr.SampleType |= abi.SamplePeriod
	}
	if attr.Type == abi.TypeTracepoint {
		attr.SampleType |= abi.SampleRaw | abi.SampleCPU | abi.SamplePeriod
	}
	if len(scope.Threads) == 0 || len(scope.CPUs) > 0 {
		attr.SampleType |= abi.SampleCPU
	}
	if attr.SampleType &^= o.Without; e.Sampling.Time != nil && !*e.Sampling.Time {
		return errors.New("time=0 is not supported: without times, samples cannot be matched with the right mappings; leave it out")
	}
	attr.ReadFormat = abi.ReadID | abi.ReadLost
	if attr.Set(abi.AttrInheritStat, o.ThreadCounts); o.ThreadCounts || o.RunningTimes {
		attr.ReadFormat |= abi.ReadTimeEnabled | abi.ReadTimeRunning
	}
	if o.NoSamples {
		attr.SamplePeriod, attr.Flags = 0, attr.Flags&^abi.AttrFreq
	}
	if o.Cgroups {
		attr.SampleType |= abi.SampleCgroup
	}
	if attr.SampleRegsUser = o.UserRegisters; o.UserRegisters != 0 {
		attr.SampleType |= abi.SampleRegsUser
	}
	if attr.SampleRegsIntr = o.InterruptRegisters; o.InterruptRegisters != 0 {
		attr.SampleType |= abi.SampleRegsIntr
	}
	if attr.BranchSampleType |= o.Branches; attr.BranchSampleType != 0 {
		attr.SampleType |= abi.SampleBranchStack
	}
	attr.Flags |= abi.AttrSampleIDAll | abi.AttrUseClockID | abi.AttrWatermark
	attr.ClockID = o.ClockID
	attr.Set(abi.AttrInherit, len(scope.Threads) > 0 && *cmp.Or(e.Sampling.Inherit, new(!o.NoInherit)))
	attr.Set(abi.AttrDisabled, !e.Member)
	attr.Set(abi.AttrEnableOnExec, !e.Member && scope.IsWorkload() && !o.Delayed)
	return o.setCallGraph(e, graph)
}

func (o *Sampling) setRate(e *event.Event, graph CallGraph) {
	period, frequency := e.Sampling.Period, e.Sampling.Frequency
	if period|frequency == 0 {
		period, frequency = o.Period, o.Frequency
	}
	switch {
	case period|frequency != 0:
	case e.Attr.Type == abi.TypeTracepoint || e.Attr.Type == abi.TypeBreakpoint:
		period = 1
	case graph == CallGraphAuto:
		frequency = defaultAutoFrequency
	default:
		frequency = DefaultFrequency
	}
	e.Attr.Set(abi.AttrFreq, period == 0)
	e.Attr.SamplePeriod = cmp.Or(period, min(frequency, MaxFrequency()))
}

func (o *Sampling) setCallGraph(e *event.Event, graph CallGraph) error {
	attr := &e.Attr
	switch graph {
	case "", "no":
		return nil
	case kernelOnly:
		attr.Set(abi.AttrExcludeCallchainUser, true)
	case CallGraphFP:
		if runtime.GOARCH == "arm64" {
			// A leaf function keeps its caller in the link register, where the kernel's walk does not look.
			attr.SampleType, attr.SampleRegsUser = attr.SampleType|abi.SampleRegsUser, attr.SampleRegsUser|arm64LinkRegister
		}
	case CallGraphDwarf, CallGraphAuto:
		attr.SampleType |= abi.SampleRegsUser | abi.SampleStackUser
		attr.SampleRegsUser, attr.SampleStackUser = AllRegisters(), MaxStackDump
		if graph == CallGraphDwarf {
			size := cmp.Or(e.Sampling.StackSize, uint64(o.StackDump), DefaultStackDump)
			attr.SampleStackUser = (uint32(min(size, MaxStackDump)) + 7) &^ 7
			attr.Set(abi.AttrExcludeCallchainUser, true)
		}
	case CallGraphLBR:
		if attr.BranchSampleType != 0 {
			return errors.New("--call-graph lbr needs the branch recorder for itself; leave out -b and -j")
		}
		attr.SampleType |= abi.SampleBranchStack
		attr.BranchSampleType = abi.BranchUser | abi.BranchCallStack | abi.BranchNoFlags | abi.BranchNoCycles | abi.BranchHardwareIndex
	default:
		return fmt.Errorf("event %s has call-graph=%s; use fp, dwarf, lbr, auto or no", e.Name, graph)
	}
	attr.SampleType |= abi.SampleCallchain
	attr.SampleMaxStack = cmp.Or(uint16(min(e.Sampling.MaxStack, 1<<16-1)), o.MaxStack)
	// Newer kernels refuse an ordinary user kernel frames even for an event that samples only user code.
	attr.Set(abi.AttrExcludeCallchainKernel, o.UserStacks || attr.Has(abi.AttrExcludeKernel))
	return nil
}

// IsAuto reports whether an event was set up for CallGraphAuto.
func IsAuto(attr *abi.Attr) bool {
	return attr.SampleType.Has(abi.SampleStackUser) && !attr.Has(abi.AttrExcludeCallchainUser)
}

const arm64LinkRegister = 1 << 30

// AllRegisters is every register in the architecture's perf_regs.h that the kernel will dump.
func AllRegisters() uint64 {
	if runtime.GOARCH == "arm64" {
		return 1<<33 - 1
	}
	return 0xff0fff // all but DS, ES, FS and GS
}

// readInSamples implements the S modifier: only the leader samples, and each sample has the whole group's counts.
func readInSamples(e, leader *event.Event, hasMember bool) {
	e.Attr.SampleType |= abi.SampleRead
	if e.Member || hasMember {
		e.Attr.ReadFormat |= abi.ReadGroup
	}
	if e.Member {
		e.Attr.SampleType, e.Attr.SamplePeriod = e.Attr.SampleType|leader.Attr.SampleType, 0
		e.Attr.Set(abi.AttrFreq, false)
	}
}

// sidebandFlags ask for the records that say what is mapped where, and by whom.
const sidebandFlags = abi.AttrMmap | abi.AttrMmap2 | abi.AttrMmapData | abi.AttrBuildID | abi.AttrComm | abi.AttrCommExec |
	abi.AttrTask | abi.AttrKsymbol | abi.AttrNamespaces | abi.AttrCgroup

// trailerFields are those that also end records other than samples.
const trailerFields = abi.SampleTID | abi.SampleTime | abi.SampleID | abi.SampleStreamID | abi.SampleCPU | abi.SampleIdentifier

// tracker returns the event that delivers the sideband. Its records are laid out like those of the first event.
func (o *Sampling) tracker(events []event.Event, scope *Scope) event.Event {
	attr := abi.Attr{
		Type: abi.TypeSoftware, Config: abi.SoftwareDummy, SamplePeriod: 1, SampleType: events[0].Attr.SampleType & trailerFields,
		ReadFormat: abi.ReadID | abi.ReadLost, ClockID: o.ClockID, Wakeup: 1,
		Flags: sidebandFlags&^abi.AttrMmapData | abi.AttrSampleIDAll | abi.AttrUseClockID | abi.AttrWatermark |
			abi.AttrDisabled | abi.AttrExcludeKernel | abi.AttrExcludeHV,
	}
	attr.Set(abi.AttrNamespaces, o.Namespaces)
	attr.Set(abi.AttrCgroup, o.Cgroups)
	attr.Set(abi.AttrEnableOnExec, scope.IsWorkload())
	for i := range events {
		sampled := &events[i].Attr
		attr.Flags |= sampled.Flags & abi.AttrInherit
		// perf's unwinder finds .eh_frame through the mappings of data.
		if o.DataMappings || sampled.SampleType.Has(abi.SampleAddr) || sampled.SampleType.Has(abi.SampleStackUser) && !IsAuto(sampled) {
			attr.Set(abi.AttrMmapData, true)
		}
	}
	return event.Event{Name: "dummy:u", Attr: attr, Modifiers: "u"}
}
