package recorder

import (
	"math"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/timeline"
	"github.com/perfx/perfx/internal/unwind"
)

const (
	// Once this many bytes wait to be unwound, new dumps are cut short, so that the backlog stops growing and no sample is lost.
	behindBacklog = maxBacklog / 2
	behindDump    = 512

	// chainCompression is the least zstd level for callchains. They are so little data that its cost does not show.
	chainCompression = 6

	// A collection stops every goroutine, and on a busy machine for longer than the rings last. The collector paces
	// itself by the live heap, so this much, which is never touched, puts off the first one past most recordings.
	ballastSize = behindBacklog

	// history is how long address spaces are remembered. The rings' samples are never that far apart.
	history = uint64(5 * time.Second)
)

// unwinding replaces the registers and stack dump of each --call-graph auto sample with a callchain.
type unwinding struct {
	stream  *capture.Stream
	stored  map[*abi.Layout]*abi.Layout // by the layout in the rings
	files   *mappedFiles
	ballast []byte

	timeline *timeline.Timeline
	cursor   *timeline.Cursor
	forgotAt uint64
	unwinder *unwind.Unwinder
	tally    unwind.Tally

	sample       abi.Sample
	chain        []uint64
	encoded, out []byte
}

// storedAttr describes an event's samples as they are written.
func (o *Options) storedAttr(attr abi.Attr) abi.Attr {
	if capture.IsAuto(&attr) {
		// The size of the dump stays: see unwind.Unwound.
		if attr.SampleType &^= abi.SampleStackUser; o.Sampling.UserRegisters == 0 {
			attr.SampleType, attr.SampleRegsUser = attr.SampleType&^abi.SampleRegsUser, 0
		}
	}
	return attr
}

// newUnwinding returns nil if no event needs it. The files are nil unless someone else needs them too.
func newUnwinding(options *Options, files *mappedFiles, stream *capture.Stream, header *perfdata.Header) *unwinding {
	stored := map[*abi.Layout]*abi.Layout{}
	for _, e := range stream.Events {
		if capture.IsAuto(&e.Attr) {
			stored[e.Layout] = abi.NewLayout(abi.Native, options.storedAttr(e.Attr))
		}
	}
	if len(stored) == 0 {
		return nil
	}
	var ballast []byte
	if files == nil { // otherwise the recording is live, and has no end to put a collection past
		files, ballast = new(mappedFiles), make([]byte, ballastSize)
	}
	origin := locate.Origin{Arch: header.Arch, Hostname: header.Hostname, OSRelease: header.OSRelease}
	finder, spaces := locate.NewFinder(locate.Options{CacheDir: options.Cache, Mapped: files.get}, origin), timeline.New()
	return &unwinding{
		stream: stream, stored: stored, files: files, ballast: ballast,
		timeline: spaces, cursor: spaces.NewCursor(), unwinder: unwind.NewTables(finder, header.Arch).NewUnwinder(),
	}
}

// rewrite returns a batch's samples as they are to be written. They are valid until the next call.
func (u *unwinding) rewrite(batch *capture.Batch) []byte {
	u.learn(batch.Sideband)
	u.out = u.out[:0]
	for header, record := range capture.Records(batch.Samples) {
		if header.Type == abi.RecordSample {
			if layout := u.stream.SampleLayout(record); u.stored[layout] != nil {
				layout.DecodeSample(record, &u.sample) // the stream has decoded it once already
				u.unwind(len(record), batch.MaxDump)
				u.out = u.stored[layout].AppendSample(u.out, &u.sample)
				continue
			}
		}
		u.out = append(u.out, record...)
	}
	if now := u.sample.Time; now > u.forgotAt+history {
		u.timeline.Forget(now - history)
		u.forgotAt = now
	}
	return u.out
}

func (u *unwinding) learn(sideband []byte) {
	layout := u.stream.Layout()
	for _, record := range capture.Records(sideband) {
		origin, _ := layout.Trailer(record)
		u.timeline.Apply(layout, record, origin.Time)
	}
}

// unwind replaces the user part of the sample's callchain.
func (u *unwinding) unwind(recordSize, maxDump int) {
	s := &u.sample
	if s.UserRegs.ABI == abi.RegsNone || s.Misc.Mode().IsGuest() {
		return // there is no user stack of this machine
	}
	kernel := abi.Words{Bytes: s.Callchain.Bytes[:8*unwind.UserStart(s.Callchain)], Order: s.Callchain.Order}
	u.chain = append(kernel.AppendTo(u.chain[:0]), abi.ContextUser)
	// The frames take the place of the dump, and those of a 32-bit program can outgrow it.
	u.unwinder.Limit = min(unwind.MaxFrames, (math.MaxUint16-recordSize+len(s.UserStack))/8)
	outcome := unwind.NoFile // if one shrinks
	_ = parallel.Guard(func() error {
		u.chain, outcome = u.unwinder.Unwind(u.chain, u.cursor.At(s.Pid, s.Tid, s.Time).User, s)
		return nil
	})
	if outcome == unwind.DumpEnded && len(s.UserStack) == maxDump {
		outcome = unwind.FellBehind
	}
	if u.tally.Add(outcome); outcome != unwind.Whole {
		u.chain = append(u.chain, unwind.Marker(outcome))
	}
	s.Callchain = abi.EncodeWords(abi.Native, u.encoded, u.chain)
	u.encoded = s.Callchain.Bytes
}
