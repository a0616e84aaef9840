package capture

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
)

// Stream is a live source of records.
//
// Mappings, names and forks (the sideband) come from a dummy event with rings of its own. A flood of samples then
// cannot crowd them out, lost samples are counted exactly, and we wake as soon as a file is mapped. Readers never
// see that event: its records and ids pass as those of the first event.
type Stream struct {
	Events   []Sampled
	Scope    *Scope
	RingSize int // bytes for each CPU
	Wanted   int // RingSize before any limit on locked memory cut it
	Totals   Totals
	// Unhurried says that Sampling.Unhurried holds.
	Unhurried bool

	sampling          Sampling
	samplers, tracker *Set
	sampleRings       []*ring
	sidebandRings     []*ring
	layouts           map[uint64]*abi.Layout // by id
	wake              int                    // an eventfd
	stopped           atomic.Bool
	isOn, wasOff      bool
	turns             []Turn
	turning           sync.Mutex // keeps records from overtaking turns
	polls             []unix.PollFd
	parking           *parking // if Unhurried
	waitErr           error
	lastSideband      time.Time
	unsorted          []byte
	sample            abi.Sample
}

// Sampled is one event of a stream.
type Sampled struct {
	Opened
	IDs    []uint64
	Layout *abi.Layout
}

// Totals counts what a stream has delivered and what the kernel had to drop.
type Totals struct {
	Samples, LostSamples, LostSideband, Throttles uint64

	// Overflowed is set if a ring of samples filled up. Some kernels also count a timer's missed ticks as lost.
	Overflowed bool
}

// Layout is the layout of the sideband and of every record that we make up.
func (s *Stream) Layout() *abi.Layout { return s.Events[0].Layout }

// UserOnly reports whether the kernel refused any event its own code.
func (s *Stream) UserOnly() bool {
	return slices.ContainsFunc(s.Events, func(e Sampled) bool { return e.UserOnly })
}

// SamplesKernel reports whether any event samples the kernel's code.
func (s *Stream) SamplesKernel() bool {
	return slices.ContainsFunc(s.Events, func(e Sampled) bool { return !e.Attr.Has(abi.AttrExcludeKernel) })
}

// Start starts the stream, and returns records for the threads and mappings that are already there.
// For a workload, call it before the release: its events start by themselves at exec.
func (s *Stream) Start() (earlier []byte, err error) {
	if s.Scope.IsWorkload() {
		pid := int32(s.Scope.Workload)
		s.isOn = !s.sampling.Delayed
		return s.Layout().AppendComm(s.AppendCgroups(nil), abi.Comm{Pid: pid, Tid: pid, Name: "perfx-exec"}, s.Origin(pid, pid)), nil
	}
	// The tracker goes first, so that nothing falls between /proc and the rings.
	if err := s.tracker.Enable(); err != nil {
		return nil, err
	}
	if earlier = s.AppendCgroups(s.describeTasks()); s.sampling.Delayed {
		return earlier, nil
	}
	return earlier, s.Turn(true, "")
}

// Stop ends any Wait, and makes the next Read the last one. Any goroutine may call it, before Close.
func (s *Stream) Stop() {
	s.stopped.Store(true)
	_, _ = unix.Write(s.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // without it, Wait still returns within drainInterval
}

// SampleLayout returns the layout of the event that took a sample.
func (s *Stream) SampleLayout(record []byte) *abi.Layout {
	if len(s.Events) == 1 {
		return s.Layout()
	}
	return cmp.Or(s.layouts[abi.Native.Uint64(record[abi.HeaderSize:])], s.Layout())
}

// Close frees the rings and the events.
func (s *Stream) Close() {
	for _, r := range slices.Concat(s.sampleRings, s.sidebandRings) {
		_ = unix.Munmap(r.mapping)
	}
	s.samplers.Close()
	s.tracker.Close()
	if _ = unix.Close(s.wake); s.parking != nil {
		_ = s.parking.file.Close()
	}
}

// Now reads the clock of the stream's records.
func (s *Stream) Now() uint64 {
	var now unix.Timespec
	// The kernel has accepted this clock for the events. The call is raw for the reason that parking gives.
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, uintptr(s.sampling.ClockID), uintptr(unsafe.Pointer(&now)), 0)
	return uint64(now.Nano())
}
