package capture

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/event"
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

// Batch is one pass over the rings. Every mapping, name and fork that a sample depends on is in its own batch
// or an earlier one. Some of the sideband may be later than the next batch's samples.
type Batch struct {
	Sideband []byte // in time order
	Samples  []byte // one CPU after another, with the records of loss, throttling and switches
	Time     uint64 // the rings were read after this, by the records' clock
	Last     bool

	// Turns are noted with Sampling.OffCPU. Samples that begin at the workload's exec have none.
	Turns []Turn

	// MaxDump, if the caller sets it, is the most bytes that Next keeps of a CallGraphAuto stack dump.
	MaxDump int
	// Patience, if the caller sets it, is how long Next may wait while the rings have room.
	Patience time.Duration
}

// Records visits the records of a part of a batch.
func Records(data []byte) iter.Seq2[abi.Header, []byte] {
	return func(yield func(abi.Header, []byte) bool) {
		for rest := data; len(rest) > 0; {
			header := abi.DecodeHeader(abi.Native, rest)
			if !yield(header, rest[:header.Size]) {
				return
			}
			rest = rest[header.Size:]
		}
	}
}

// OpenStream opens the first choice of events that this machine supports. Nothing runs until Start.
func OpenStream(choices [][]event.Event, scope *Scope, sampling Sampling) (stream *Stream, err error) {
	for _, events := range choices {
		if stream, err = openStream(events, scope, sampling); !errors.Is(err, ErrUnsupported) {
			break
		}
	}
	return stream, err
}

// attachRetries bounds the fresh starts for a process that made a thread while we were opening its events. Such a
// thread has inherited some of them, and there is no telling which.
const attachRetries = 3

func openStream(parsed []event.Event, scope *Scope, sampling Sampling) (*Stream, error) {
	if len(scope.Cgroups) > len(parsed) {
		return nil, errors.New("-G names more cgroups than there are events; repeat the event for each, as in -e cpu-clock,cpu-clock -G a,b")
	}
	events, err := sampling.configure(scope.withoutUnwatchedCores(parsed), scope)
	if err != nil {
		return nil, err
	}
	var attrs []*abi.Attr
	for i := range events {
		attrs = append(attrs, &events[i].Attr)
	}
	usualSize := defaultRingSize(attrs, len(scope.Watched))
	size := cmp.Or(sampling.RingPages*os.Getpagesize(), usualSize)
	wanted, sidebandSize, retries := size, sidebandRing, attachRetries
	for {
		s := &Stream{Scope: scope, RingSize: size, Wanted: wanted, sampling: sampling, samplers: &Set{}, tracker: &Set{}, wake: -1}
		s.Unhurried = sampling.Unhurried && size >= usualSize
		if err = s.open(events, sidebandSize); err == nil && (retries == 0 || !scope.findNewThreads()) {
			return s, nil
		}
		s.Close()
		// An ordinary user may lock only so much, and the user's other recorders count.
		switch smallest := max(smallestFallback, os.Getpagesize()); {
		case err == nil:
			retries--
		case !errors.As(err, new(ringError)):
			return nil, err
		case sidebandSize == sidebandRing && size > sidebandRing:
			sidebandSize /= 2 // the usual limits are a page a CPU short of sample rings twice the size
		case sampling.RingPages == 0 && size > max(smallest, sidebandSize, 2*int(events[0].Attr.SampleStackUser+8)):
			size /= 2
		case sidebandSize > smallest:
			sidebandSize /= 2
		default:
			return nil, err
		}
	}
}

func (s *Stream) open(events []event.Event, sidebandSize int) (err error) {
	// Code that is mapped on any CPU, or before a move to the cgroup, may run where we watch.
	everywhere := *s.Scope
	everywhere.Watched, everywhere.Cgroups, everywhere.cgroupPaths = s.Scope.Online, nil, nil
	if err := reserveDescriptors(max(1, len(s.Scope.Threads)) * (len(events)*len(s.Scope.Watched) + len(s.Scope.Online))); err != nil {
		return err
	}
	for i := range events {
		switch events[i].Attr.Wakeup = uint32(s.RingSize / 8); {
		case s.sampling.Unbuffered:
			events[i].Attr.Wakeup = 1
		case s.Unhurried:
			events[i].Attr.Wakeup = uint32(s.RingSize / 2)
		}
	}
	if s.sampling.OffCPU {
		events = append(slices.Clip(events), switchTeller(&events[len(events)-1]))
	}
	samplers, err := Open(events, s.Scope, OpenOptions{PerCPU: true})
	if err != nil {
		return err
	}
	s.samplers = samplers
	tracker, err := Open([]event.Event{s.sampling.tracker(events, s.Scope)}, &everywhere, OpenOptions{PerCPU: true})
	if err != nil {
		return err
	}
	s.tracker = tracker
	if s.sidebandRings, err = mapRings(tracker, sidebandSize/os.Getpagesize()); err != nil {
		return err
	}
	if s.sampleRings, err = mapRings(samplers, s.RingSize/os.Getpagesize()); err != nil {
		return err
	}
	if s.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return fmt.Errorf("cannot make an eventfd: %w", err)
	}
	if s.Unhurried {
		if s.parking, err = newParking(); err != nil {
			return fmt.Errorf("cannot make an epoll set: %w", err)
		}
	}
	if s.describeEvents(); s.sampling.OffCPU {
		s.hideSwitchTeller()
	}
	return nil
}

func (s *Stream) describeEvents() {
	s.layouts = map[uint64]*abi.Layout{}
	for i, opened := range s.samplers.Events {
		descriptors := opened.Descriptors
		if tracker := &s.tracker.Events[0]; i == 0 {
			opened.Attr.Flags |= tracker.Attr.Flags & sidebandFlags
			descriptors = slices.Concat(descriptors, tracker.Descriptors)
		}
		sampled := Sampled{Opened: opened, Layout: abi.NewLayout(abi.Native, opened.Attr)}
		for _, d := range descriptors {
			sampled.IDs = append(sampled.IDs, d.id())
			s.layouts[sampled.IDs[len(sampled.IDs)-1]] = sampled.Layout
		}
		s.Events = append(s.Events, sampled)
	}
}

func (d Descriptor) id() (id uint64) {
	// The ioctl stores a u64, for which package unix has no wrapper. It cannot fail on an open event.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(d.FD), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id)))
	return id
}

// Layout is the layout of the sideband and of every record that we make up.
func (s *Stream) Layout() *abi.Layout { return s.Events[0].Layout }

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

// Stop makes the running or next call of Next the last one. Any goroutine may call it, before Close.
func (s *Stream) Stop() {
	s.stopped.Store(true)
	_, _ = unix.Write(s.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // without it, Next still returns within drainInterval
}

const (
	drainInterval = 100 * time.Millisecond
	// sidebandPause keeps a storm of forks from waking us for every record.
	sidebandPause = 2 * time.Millisecond
	// patientPause is the same for a batch with Patience. The sideband's rings hold far more than comes in that time.
	patientPause = 50 * time.Millisecond
)

// Next waits for records, for a tenth of a second at most unless the batch says otherwise, and overwrites the batch with them.
// More is false for the last batch, which comes after Stop or when every watched thread has ended.
func (s *Stream) Next(batch *Batch) (more bool, err error) {
	if pause := max(sidebandPause, min(batch.Patience, patientPause)) - time.Since(s.lastSideband); pause > 0 {
		err = s.poll(s.sampleRings, pause)
	} else {
		err = s.poll(slices.Concat(s.sampleRings, s.sidebandRings), cmp.Or(batch.Patience, drainInterval))
	}
	s.turning.Lock()
	defer s.turning.Unlock()
	batch.Time, batch.Turns, s.turns = s.Now(), s.turns, nil
	if more = err == nil && !s.Ended() && !s.stopped.Load(); !more {
		err = errors.Join(err, s.samplers.Disable(), s.tracker.Disable())
	}
	// Looking at the samples first ensures that the sideband has all that came before them.
	for _, r := range s.sampleRings {
		r.look()
		s.Totals.Overflowed = s.Totals.Overflowed || r.isFull(int(s.Layout().Attr.SampleStackUser))
	}
	batch.Sideband, batch.Samples = s.drainSideband(batch.Sideband[:0]), s.drainSamples(batch.Samples[:0], batch.MaxDump)
	for _, turn := range batch.Turns {
		batch.Samples = append(batch.Samples, turn.stacks...)
	}
	if batch.Last = !more; batch.Last {
		batch.Samples = s.appendLosses(batch.Samples)
	}
	return more, err
}

// Ended reports whether Next has found that no thread is left with our events.
func (s *Stream) Ended() bool {
	return !slices.ContainsFunc(s.sampleRings, func(r *ring) bool { return len(r.writers) > 0 })
}

func (s *Stream) poll(rings []*ring, timeout time.Duration) error {
	s.polls = s.polls[:0]
	for _, r := range rings {
		s.polls = append(s.polls, unix.PollFd{Fd: r.pollable(), Events: unix.POLLIN})
	}
	s.polls = append(s.polls, unix.PollFd{Fd: int32(s.wake), Events: unix.POLLIN})
	var err error
	if s.Unhurried {
		err = s.parking.poll(s.polls, timeout, func() bool {
			return slices.ContainsFunc(s.sampleRings, func(r *ring) bool { return r.unread() >= len(r.data)/4 }) ||
				slices.ContainsFunc(rings[len(s.sampleRings):], func(r *ring) bool { return r.unread() > 0 })
		})
	} else {
		err = sleepingPoll(s.polls, timeout)
	}
	if err != nil && !errors.Is(err, unix.EINTR) {
		return fmt.Errorf("cannot wait for samples: %w", err)
	}
	for i, r := range rings {
		if s.polls[i].Revents&(unix.POLLHUP|unix.POLLERR) != 0 {
			r.writers = r.writers[1:] // its thread has ended, and so has every child that inherited the event
		}
	}
	return nil
}

// pollable returns -1, which poll skips, once every writer has hung up.
func (r *ring) pollable() int32 {
	if len(r.writers) == 0 {
		return -1
	}
	return int32(r.writers[0])
}

func (s *Stream) drainSideband(dst []byte) []byte {
	// When two looks in a row agree, no record in one ring depends on one that we have not seen in another.
	const mostLooks = 64
	for looks, changed := 0, true; changed && looks < mostLooks; looks++ {
		changed = false
		for _, r := range s.sidebandRings {
			changed = r.look() || changed
		}
	}
	type entry struct {
		time       uint64
		start, end int
	}
	var entries []entry
	s.unsorted = s.unsorted[:0]
	for _, r := range s.sidebandRings {
		r.drain(func(header abi.Header, record []byte) {
			if header.Type == abi.RecordLost {
				lost, _ := s.Layout().Lost(record)
				s.Totals.LostSideband += lost.Count
			}
			origin, _ := s.Layout().Trailer(record)
			entries = append(entries, entry{origin.Time, len(s.unsorted), len(s.unsorted) + len(record)})
			s.unsorted = append(s.unsorted, record...)
		})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.time, b.time) })
	for _, e := range entries {
		dst = append(dst, s.unsorted[e.start:e.end]...)
	}
	if len(entries) > 0 {
		s.lastSideband = time.Now()
	}
	return dst
}

func (s *Stream) drainSamples(dst []byte, maxDump int) []byte {
	for _, r := range s.sampleRings {
		r.drain(func(header abi.Header, record []byte) {
			switch header.Type {
			case abi.RecordSample:
				if cap(dst)-len(dst) < len(record) {
					// append would copy a large batch five times over, and clear what it does not fill.
					dst = append(make([]byte, 0, 2*cap(dst)+len(record)), dst...)
				}
				s.Totals.Samples++
				// A dump takes its full size in the ring, however little of it the stack filled.
				if layout := s.SampleLayout(record); layout.Attr.SampleType.Has(abi.SampleStackUser) && layout.DecodeSample(record, &s.sample) {
					if maxDump > 0 && IsAuto(&layout.Attr) {
						s.sample.UserStack = s.sample.UserStack[:min(len(s.sample.UserStack), maxDump)]
					}
					dst = layout.AppendSample(dst, &s.sample)
					return
				}
			case abi.RecordLost:
				lost, _ := s.Layout().Lost(record)
				s.Totals.LostSamples, s.Totals.Overflowed = s.Totals.LostSamples+lost.Count, true
			case abi.RecordThrottle:
				s.Totals.Throttles++
			}
			dst = append(dst, record...)
		})
	}
	return dst
}

// SampleLayout returns the layout of the event that took a sample.
func (s *Stream) SampleLayout(record []byte) *abi.Layout {
	if len(s.Events) == 1 {
		return s.Layout()
	}
	return cmp.Or(s.layouts[abi.Native.Uint64(record[abi.HeaderSize:])], s.Layout())
}

// appendLosses asks each event what it lost. The rings tell only of a loss that a later record followed.
func (s *Stream) appendLosses(dst []byte) []byte {
	var samples, sideband uint64
	for i := range s.Events {
		e := &s.Events[i]
		for j, d := range e.Descriptors {
			if lost := d.lost(e.Attr.ReadFormat, len(s.Events)); lost > 0 {
				origin := abi.Origin{Pid: int32(d.Thread.Pid), Tid: int32(d.Thread.Tid), CPU: int32(d.CPU), ID: e.IDs[j]}
				dst, samples = e.Layout.AppendLost(dst, abi.RecordLostSamples, abi.Lost{Count: lost}, origin), samples+lost
			}
		}
	}
	tracker := &s.tracker.Events[0]
	for _, d := range tracker.Descriptors {
		sideband += d.lost(tracker.Attr.ReadFormat, 1)
	}
	s.Totals.LostSamples, s.Totals.LostSideband = max(s.Totals.LostSamples, samples), max(s.Totals.LostSideband, sideband)
	return dst
}

func (d Descriptor) lost(format abi.ReadFormat, groupSize int) uint64 {
	buffer := make([]byte, 8*(3+3*groupSize))
	n, _ := unix.Read(d.FD, buffer) // an event in an error state has nothing to tell
	counters, _ := abi.DecodeCounters(abi.Native, format, buffer[:max(n, 0)])
	for i, id := 0, d.id(); i < counters.Len(); i++ {
		if counter := counters.At(i); counter.ID == id {
			return counter.Lost
		}
	}
	return 0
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
