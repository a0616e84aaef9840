// Package analyze is the reading pipeline. It passes once over a recording, a few rounds at a time: one goroutine
// brings the timeline up to date, and then all workers decode, unwind and name the samples that it now covers.
package analyze

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
	"github.com/perfx/perfx/internal/unwind"
)

// Source gives batches of records, and io.EOF after the last.
type Source interface {
	Header() *perfdata.Header
	Next() (*perfdata.Batch, error)
}

// Options says which samples to read, and how much of each.
type Options struct {
	Stacks     bool // read callchains and unwind stack dumps
	LeaveDumps bool // with Stacks, read callchains only
	MaxStack   int  // keep this many frames from the leaf; zero keeps all
	Wall       bool // count waits and the clock's samples as one event
	CPUs       []int
	Times      []TimeRange
	Switch     *Switch
}

// Session is one pass over one recording.
type Session struct {
	Header   *perfdata.Header
	Timeline *timeline.Timeline
	Resolver *symbol.Resolver
	Formats  Formats
	Quality  Quality // final once the pass has ended

	// Position is how far into its file the pass is, in bytes. Any goroutine may read it.
	Position atomic.Int64

	expected profile.Detail
	live     bool
	source   Source
	events   []*perfdata.Event // what each recorded event's samples count as
	waits    *perfdata.Event   // one of those, or nil
	options  Options
	tables   *unwind.Tables
	workers  []*Worker
	chunks   chunks
	finder   *locate.Finder
	held     heldText

	branchDepth int
	counters    Counters   // nil unless some samples read them
	switching   *switching // nil without a Switch
	observers   []observer
	circumstances
}

// NewSession prepares to read a source, with the files that a finder finds.
func NewSession(source Source, finder *locate.Finder, options Options) (*Session, error) {
	if len(options.CPUs) > 0 && !HasCPUs(source.Header()) {
		return nil, ErrNoCPUs
	}
	s := &Session{
		Header: source.Header(), Timeline: timeline.New(), Resolver: symbol.NewResolver(finder),
		source: source, finder: finder, events: source.Header().Events, options: options, workers: make([]*Worker, parallel.Workers()),
	}
	if options.Wall {
		if err := s.joinWaits(); err != nil {
			return nil, err
		}
	}
	if options.Switch != nil {
		s.switching = &switching{Switch: *options.Switch}
	}
	s.findWaits(source.Header())
	const clockMonotonic = 1 // on Linux
	s.Resolver.MonotonicClock = slices.ContainsFunc(s.Header.Events, func(e *perfdata.Event) bool {
		return e.Attr.Flags&abi.AttrUseClockID != 0 && e.Attr.ClockID == clockMonotonic
	})
	s.branchDepth, s.counters = branchDepth(s.Header), newCounters(s.Header)
	s.Formats = ReadFormats(s.Header)
	s.tables = unwind.NewTables(finder, s.Header.Arch)
	for _, id := range s.Header.BuildIDs {
		s.Timeline.SetBuildID(id.Mode, id.Pid, id.Path, id.ID)
	}
	s.Resolver.UseEmbedded(s.Header.Note(symbol.NamesNote))
	s.Timeline.AssumeGuests(finder.GuestMappings())
	return s, nil
}

// ErrNoCPUs reports a question about CPUs that a recording cannot answer.
var ErrNoCPUs = errors.New("this recording does not say which CPU each sample is from; record with --sample-cpu or -a")

// HasCPUs reports whether any event's samples say which CPU they are from.
func HasCPUs(header *perfdata.Header) bool {
	return slices.ContainsFunc(header.Events, func(e *perfdata.Event) bool { return e.Attr.SampleType.Has(abi.SampleCPU) })
}

// OriginOf says where a recording was made.
func OriginOf(h *perfdata.Header) locate.Origin {
	var firstID uint64 // the kernel never gives one twice in a boot
	if len(h.Events) > 0 && len(h.Events[0].IDs) > 0 {
		firstID = h.Events[0].IDs[0]
	}
	origin := locate.Origin{
		Arch: h.Arch, Hostname: h.Hostname, OSRelease: h.OSRelease, RecordedAt: h.ModTime,
		Fingerprint: fmt.Sprintf("%s %s %d %d", h.Hostname, h.OSRelease, firstID, h.FirstSample),
	}
	if h.Clock.WallTime != 0 {
		origin.Started, origin.Booted = time.Unix(0, int64(h.Clock.WallTime)), time.Unix(0, int64(h.Clock.Wall(0)))
	}
	return origin
}

// HasStacks reports whether an event's samples have callchains or can be unwound.
func HasStacks(event *perfdata.Event) bool {
	return event.Attr.SampleType.Has(abi.SampleCallchain) || hasDumps(event)
}

func hasDumps(event *perfdata.Event) bool {
	const dump = abi.SampleRegsUser | abi.SampleStackUser
	return event.Attr.SampleType&dump == dump
}

func (s *Session) worker(number int) *Worker {
	if s.workers[number] == nil {
		s.workers[number] = newWorker(s)
	}
	return s.workers[number]
}

// apply takes in a record other than a sample.
func (s *Session) apply(r ref) {
	event, record := s.other(r)
	for _, observe := range s.observers {
		observe(abi.DecodeHeader(s.Header.Order, record), event, record, r.time)
	}
	switch kind := abi.DecodeHeader(s.Header.Order, record).Type; kind {
	case abi.RecordLost, abi.RecordLostSamples, abi.RecordThrottle:
		s.Quality.note(kind, event.Layout, record)
	case abi.RecordHeaderBuildID:
		if id, ok := perfdata.DecodeBuildID(s.Header.Order, record); ok {
			s.Timeline.SetBuildID(id.Mode, id.Pid, id.Path, id.ID)
		}
	default:
		s.Timeline.Apply(event.Layout, record, r.time)
	}
}
