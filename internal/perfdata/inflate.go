package perfdata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/perfx/perfx/internal/abi"
)

// errStarved says that all that the compressed records so far hold has been inflated.
var errStarved = errors.New("waiting for the next compressed record")

// inflater undoes the one zstd stream that runs through a recording's compressed records. The decoder pulls its input
// and the file pushes it, between other records, so the decoder gets a goroutine. The two take strict turns.
type inflater struct {
	output window
	busy   bool  // the last record has more to give
	broken bool  // nothing can be inflated until a new frame starts
	offset int64 // of the last record
	size   int64

	input, buffer  []byte
	taken, yielded int64

	resume, stopped chan struct{}
	stop            func() error
	replies         chan inflated
	pending         []byte
}

type inflated struct {
	bytes []byte
	err   error
}

func newInflater() *inflater {
	z := &inflater{resume: make(chan struct{}), stopped: make(chan struct{}), replies: make(chan inflated)}
	z.stop = sync.OnceValue(func() error { close(z.stopped); return nil })
	z.output.source = readFunc(z.readOutput)
	go z.decode()
	return z
}

// awaitTurn reports whether the decoder is wanted again.
func (z *inflater) awaitTurn() bool {
	select {
	case <-z.resume:
		return true
	case <-z.stopped:
		return false
	}
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

func (z *inflater) decode() {
	running := z.awaitTurn()
	reply := func(b []byte, err error) {
		if running {
			z.replies <- inflated{b, err}
			running = z.awaitTurn()
		}
	}
	source := readFunc(func(p []byte) (int, error) {
		for running && len(z.input) == 0 {
			reply(nil, errStarved)
		}
		if !running {
			return 0, io.EOF
		}
		n := copy(p, z.input)
		z.input = z.input[n:]
		return n, nil
	})
	// With a concurrency of 1 the decoder reads nothing ahead of the block that it returns.
	decoder, _ := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)) // the options are valid
	defer decoder.Close()
	for buffer := make([]byte, batchSize); running; {
		n, err := decoder.Read(buffer)
		if reply(buffer[:n], err); err != nil {
			_ = decoder.Reset(source) // fails only after Close
		}
	}
}

func (z *inflater) readOutput(p []byte) (int, error) {
	if len(z.pending) == 0 {
		select {
		case z.resume <- struct{}{}:
		case <-z.stopped:
			return 0, fs.ErrClosed
		}
		reply := <-z.replies
		if reply.err != nil {
			return 0, reply.err
		}
		z.pending = reply.bytes
		z.yielded += int64(len(reply.bytes))
	}
	n := copy(p, z.pending)
	z.pending = z.pending[n:]
	return n, nil
}

// inflate hands over a compressed record, which may have lost its end.
func (r *Reader) inflate(record []byte, offset int64) {
	if r.inflater == nil {
		r.inflater = newInflater()
		r.own(r.inflater.stop)
	}
	z, c := r.inflater, decoder(r.header.Order, record[abi.HeaderSize:])
	size := uint64(len(record))
	if abi.DecodeHeader(r.header.Order, record).Type == abi.RecordCompressed2 {
		c.u64(&size)
	}
	payload := c.bytes[:min(size, uint64(len(c.bytes)))]
	if z.broken && !bytes.HasPrefix(payload, []byte(zstdMagic)) {
		r.stats.damaged(DamageCompressed, offset, int64(len(record)))
		return
	}
	// A copy, because a fault on the mapping could not be caught on the decoder's goroutine.
	z.buffer = append(z.buffer[:0], payload...)
	z.input, z.taken = z.buffer, z.taken+int64(len(payload))
	z.offset, z.size, z.busy, z.broken, z.output.err = offset, int64(len(record)), true, false, nil
}

// stepInflated is step for the records inside compressed ones. They straddle those, so a part of one is kept.
func (r *Reader) stepInflated(b *Batch) error {
	z := r.inflater
	out := &z.output
	if z.yielded > inflateAllowance+maxInflateRatio*z.taken {
		return fmt.Errorf("%s inflates to more than %d times its size, which no recording does; record again", r.stats.Name, maxInflateRatio)
	}
	out.fill(batchSize)
	if !r.fillRecord(out) {
		if z.busy = false; !errors.Is(out.err, errStarved) {
			r.stats.damaged(DamageCompressed, z.offset, z.size)
			z.broken, z.input, out.data = true, nil, nil
		}
		return nil
	}
	size, last := r.scan(out.data, b)
	if size == 0 {
		r.passObstacle(out, z.offset)
		return nil
	}
	if last != nil {
		r.stats.damaged(DamageNonsense, z.offset, int64(len(last))) // no recorder compresses such a record
	}
	b.Offset, b.Compressed = z.offset, true
	b.keep(out.data[:size])
	out.skip(uint64(size))
	return nil
}
