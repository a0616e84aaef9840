package capture

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/dense"
)

// Batch is one pass over the rings. Every mapping, name and fork that a sample depends on is in its own batch
// or an earlier one. Some of the sideband may be later than the next batch's samples.
type Batch struct {
	Sideband []byte // in time order
	Samples  []byte // one CPU after another, with the records of loss, throttling and switches
	Time     uint64 // the rings were read after this, by the records' clock
	Last     bool

	// Turns are noted with Sampling.OffCPU. Samples that begin at the workload's exec have none.
	Turns []Turn

	// MaxDump, if the caller sets it, is the most bytes that Read keeps of a CallGraphAuto stack dump.
	MaxDump int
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

const (
	drainInterval = 100 * time.Millisecond
	// sidebandPause keeps a storm of forks from waking us for every record.
	sidebandPause = 2 * time.Millisecond
	// patientPause is the same for a reader with patience. The sideband's rings hold far more than comes in that time.
	patientPause = 50 * time.Millisecond
)

// Wait returns when there are records to Read, or after some patience, which is a tenth of a second if it is zero.
func (s *Stream) Wait(patience time.Duration) {
	if pause := max(sidebandPause, min(patience, patientPause)) - time.Since(s.lastSideband); pause > 0 {
		s.waitErr = s.poll(s.sampleRings, pause)
	} else {
		s.waitErr = s.poll(slices.Concat(s.sampleRings, s.sidebandRings), cmp.Or(patience, drainInterval))
	}
}

// Read overwrites a batch with the records that have come.
// More is false for the last batch, which comes after Stop, when every watched thread has ended, or if Wait has failed.
func (s *Stream) Read(batch *Batch) (more bool, err error) {
	err = s.waitErr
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
	taken := 0
	for _, r := range s.sampleRings {
		r.drain(func(header abi.Header, record []byte) {
			switch header.Type {
			case abi.RecordSample:
				if cap(dst)-len(dst) < len(record) {
					// Room for what the ring seems to hold, and half as much again: doubling up to it would touch thrice the memory.
					usual := min(len(dst)/max(taken, 1), len(record))
					dst = dense.Room(dst, len(record)+r.unread()/len(record)*usual*3/2)
				}
				taken++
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
