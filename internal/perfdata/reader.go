package perfdata

import (
	"cmp"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/parallel"
)

// Reader passes once over a recording. Damage is not an error: it is skipped, and Stats reports it.
type Reader struct {
	sorter
	mapping      *mapping
	input        window
	batches      sync.Pool
	usualSamples int // in the last full batch
	usualOthers  int
	stats        Stats
	ended        atomic.Bool
	parts        []string // of a directory, still to be read

	mutex   sync.Mutex
	closers []func() error
	closed  bool

	inflater *inflater

	opening    []byte // the first records of a mapped file, which a recorder never writes twice
	openingSum uint32

	sealPrefix string
	sealed     bool  // every record is under a checksum
	verified   int64 // the offset up to which they have been checked
	sequence   uint32
	finished   bool
}

// Header returns the events and the features.
func (r *Reader) Header() *Header { return r.header }

// Stats returns the counts so far. They are final once Next has returned io.EOF.
func (r *Reader) Stats() *Stats { return &r.stats }

// IsStream reports whether the records arrive through a pipe, and so can be read only once. Call it before Next.
func (r *Reader) IsStream() bool { return r.mapping == nil }

// Ended reports whether the reader has reached the end. Any goroutine may call it.
func (r *Reader) Ended() bool { return r.ended.Load() }

// openingSize reaches past the records that two recordings of one machine may share.
const openingSize = 64 << 10

// Unchanged fails if another file has been copied over this one since it was opened. Growing is no change.
func (r *Reader) Unchanged() error {
	return parallel.Guard(func() error {
		if r.opening != nil && checksum(r.opening) != r.openingSum {
			return parallel.ErrOverwritten
		}
		return nil
	})
}

// Close ends the use of every batch. It may be called while Next waits for a stream.
func (r *Reader) Close() (err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, closer := range r.closers {
		err = errors.Join(err, closer())
	}
	r.closers, r.closed = nil, true
	return err
}

// own leaves something for Close to end.
func (r *Reader) own(closer func() error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.closed {
		_ = closer() // nobody is left to tell
	} else {
		r.closers = append(r.closers, closer)
	}
}

// Next returns the next batch, or io.EOF. On a stream it returns what has arrived without waiting for more.
func (r *Reader) Next() (*Batch, error) {
	b, _ := r.batches.Get().(*Batch)
	if b == nil {
		b = &Batch{order: r.header.Order, pool: &r.batches}
		b.Samples = make([]Entry, 0, r.usualSamples+r.usualSamples/16) // growing would touch four times the memory
		b.Others = make([]Entry, 0, r.usualOthers+r.usualOthers/4)
	}
	err := parallel.Guard(func() (err error) {
		for len(b.Data) == 0 && err == nil {
			switch {
			case r.Ended():
				err = io.EOF
			case r.inflater != nil && r.inflater.busy:
				err = r.stepInflated(b)
			default:
				err = r.step(b)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(b.Data) > batchSize/2 {
		r.usualSamples, r.usualOthers = len(b.Samples), len(b.Others)
	}
	return b, nil
}

// Each calls visit for every remaining batch, which is valid during the call.
func (r *Reader) Each(visit func(*Batch) error) error {
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		err = parallel.Guard(func() error { return visit(b) })
		if b.Release(); err != nil {
			return err
		}
	}
}

// step fills b, or else gets past whatever is in the way.
func (r *Reader) step(b *Batch) error {
	in := &r.input
	if !in.fill(1) {
		return r.endInput()
	}
	if r.sealed && in.offset >= r.verified {
		r.verifyBlock()
		return nil
	}
	r.fillRecord(in)
	data, wasSealed := in.data, r.sealed
	if r.sealed {
		data = data[:min(int64(len(data)), r.verified-in.offset)]
	}
	size, last := r.scan(data, b)
	if size == 0 {
		if r.sealed == wasSealed {
			r.passObstacle(in, in.offset)
		}
		return nil
	}
	if b.Offset = in.offset; r.mapping != nil {
		b.Data, b.lease = data[:size:size], r.mapping.lend(in.offset)
	} else {
		b.keep(data[:size])
	}
	in.skip(uint64(size))
	if last != nil {
		r.follow(last, in.offset-int64(len(last)))
	}
	return nil
}

// keep copies records out of a buffer that will be reused.
func (b *Batch) keep(records []byte) {
	b.buffer = append(b.buffer, records...)
	b.Data = b.buffer
}

// fillRecord reads until the window holds the whole of its first record, and reports whether it does.
func (r *Reader) fillRecord(w *window) bool {
	return w.fill(abi.HeaderSize) && w.fill(int(abi.DecodeHeader(r.header.Order, w.data).Size))
}

// follow deals with a record that has something behind it or inside it.
func (r *Reader) follow(record []byte, offset int64) {
	kind, payload := abi.DecodeHeader(r.header.Order, record).Type, payloadSize(r.header.Order, record)
	if kind == abi.RecordCompressed || kind == abi.RecordCompressed2 {
		r.inflate(record, offset)
		return
	}
	skipped := r.input.skip(payload)
	if kind == abi.RecordAuxtrace {
		r.stats.AuxBytes += skipped
	}
	if skipped < payload {
		r.stats.Truncated = true
	}
}

func (r *Reader) endInput() error {
	if z := r.inflater; z != nil && len(z.output.data) > 0 {
		r.stats.damaged(DamageCut, z.offset, int64(len(z.output.data)))
	}
	if len(r.parts) > 0 {
		return r.openPart()
	}
	if r.sealed && !r.finished && !r.stats.Truncated {
		r.stats.Unfinished = true
	}
	if r.mapping != nil {
		r.mapping.endLease(r.input.offset)
	}
	r.ended.Store(true)
	return cmp.Or(r.input.failure(), r.Unchanged())
}
