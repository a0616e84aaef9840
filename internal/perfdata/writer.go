package perfdata

import (
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/perfx/perfx/internal/abi"
)

// A block is what one checksum covers, and so what one damaged byte costs. Compression gains from longer ones.
const (
	plainBlockSize      = 128 << 10
	smallBlockSize      = 32 << 10
	compressedBlockSize = 512 << 10
)

// File is where a Writer puts the file format.
type File interface {
	io.WriterAt
	Truncate(size int64) error
}

// container is what differs between the file and the pipe format.
type container interface {
	// append adds a block, or else leaves the recording as it was.
	append(block []byte) error
	// publish makes the blocks so far readable by perf, with their features.
	publish() error
	// finish adds the last seal, and the features as they now are.
	finish(seal []byte) error
	size() int64
}

// Writer writes a recording that can be read whenever it stops. One goroutine at a time may use it.
// After an error it drops all further records and returns that error; Close still finishes what was written.
type Writer struct {
	sorter
	out        container
	compressor *zstd.Encoder
	blockSize  int
	next       seal
	err        error

	records      []byte // of the block being filled
	block, frame []byte
	pending      tally
	written      tally
	roundIsEmpty bool

	plainBytes, storedBytes uint64
}

// tally sums up samples.
type tally struct{ count, first, last uint64 }

func (t *tally) add(other tally) {
	if t.first == 0 || other.first != 0 && other.first < t.first {
		t.first = other.first
	}
	t.count, t.last = t.count+other.count, max(t.last, other.last)
}

// NewFileWriter starts the file format in an empty file. The header needs its Events (Name, Attr, IDs, and GroupSize on
// leaders) and the Features known so far. A Compression.Level above 0 turns on zstd. Close writes the Features again,
// so the caller may add to them until then. The writer fills in the rest, and the times of the samples.
func NewFileWriter(file File, header *Header) (*Writer, error) {
	return newWriter(header, func(*Writer) (container, error) { return newFileContainer(file, header) })
}

// NewPipeWriter is NewFileWriter for the pipe format, which has only the features known at the start.
func NewPipeWriter(pipe io.Writer, header *Header) (*Writer, error) {
	header.Pipe = true
	return newWriter(header, func(w *Writer) (container, error) {
		start, err := header.encodePipe()
		if err != nil {
			return nil, err
		}
		w.next.headerSum = checksum(start)
		// An empty block tells a reader at once that the header is complete.
		out := &pipeContainer{pipe: pipe}
		err = out.append(w.appendSeal(start, nil, 0))
		w.next = seal{sequence: 1}
		return out, err
	})
}

func newWriter(h *Header, open func(*Writer) (container, error)) (*Writer, error) {
	if err := h.indexEvents(); err != nil {
		return nil, fmt.Errorf("cannot write the recording: %w", err)
	}
	h.collectGroups()
	w := &Writer{sorter: newSorter(h), blockSize: plainBlockSize, roundIsEmpty: true}
	var err error
	if level := h.Compression.Level; level > 0 {
		w.blockSize = compressedBlockSize
		h.Compression = Compression{Type: CompressionZstd, Level: level, Ratio: 1, BufferSize: compressedBlockSize + 2*(maxRecordSize+1)}
		w.compressor, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(int(level))), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(compressedBlockSize), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true))
	}
	if err == nil {
		w.out, err = open(w)
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// UseSmallBlocks is for a reader in this process, where a block is held several times over.
func (w *Writer) UseSmallBlocks() { w.blockSize = smallBlockSize }

var errNotRecords = errors.New("internal error: the writer was given something other than whole records")

// Write adds whole records, in the header's byte order. It keeps no reference to them.
func (w *Writer) Write(records []byte) (int, error) {
	order := w.header.Order
	at := 0
	for at < len(records) && w.err == nil {
		rest := records[at:]
		if len(rest) < abi.HeaderSize {
			return at, errNotRecords
		}
		header := abi.DecodeHeader(order, rest)
		if header.Size < abi.HeaderSize || int(header.Size) > len(rest) {
			return at, errNotRecords
		}
		record := rest[:header.Size]
		at += len(record)
		if header.Type == abi.RecordFinishedRound {
			w.err = w.EndRound()
			continue
		}
		if header.Type == abi.RecordSample {
			w.countSample(record)
		}
		w.records, w.roundIsEmpty = append(w.records, record...), false
		if len(w.records) >= w.blockSize {
			w.writeBlock(nil)
		}
	}
	return at, w.err
}

func (w *Writer) countSample(record []byte) {
	var time uint64
	if at := w.shapes[max(w.sampleEvent(record), 0)].timeAt; at >= 0 && at+8 <= len(record) {
		time = w.header.Order.Uint64(record[at:])
	}
	w.pending.add(tally{1, time, time})
}

// EndRound says that every ring has been drained once, which lets readers put records in order.
// It does nothing if no record came since the last.
func (w *Writer) EndRound() error {
	if w.roundIsEmpty {
		return w.err
	}
	w.roundIsEmpty = true
	round := abi.Header{Type: abi.RecordFinishedRound, Size: abi.HeaderSize}.Append(nil, w.header.Order)
	if w.compressor != nil {
		w.writeBlock(round) // perf looks for the end of a round outside compressed records
	} else {
		w.records = append(w.records, round...)
	}
	return w.err
}

// Flush hands all records so far to the operating system, where they outlive this process.
func (w *Writer) Flush() error {
	if w.writeBlock(nil); w.err == nil {
		w.err = w.out.publish()
	}
	return w.err
}

// Size is the number of bytes written, plus those still to be compressed or written.
func (w *Writer) Size() int64 { return w.out.size() + int64(len(w.records)) }

// Samples is the number of samples that have reached the output.
func (w *Writer) Samples() uint64 { return w.written.count }

// Close finishes the recording, and returns the first error. It does not close the output.
func (w *Writer) Close() error {
	w.writeBlock(nil)
	h := w.header
	h.FirstSample, h.LastSample = w.written.first, w.written.last
	if w.compressor != nil && w.storedBytes > 0 {
		h.Compression.Ratio = uint32((w.plainBytes + w.storedBytes/2) / w.storedBytes)
	}
	if err := w.out.finish(w.appendSeal(nil, nil, sealLast)); w.err == nil {
		w.err = err
	}
	return w.err
}

// Err returns the first error, if there has been one.
func (w *Writer) Err() error { return w.err }

// AddNotes adds to the notes of a file that has been closed. If that fails, the file stays as it was.
func (w *Writer) AddNotes(notes ...Note) error {
	file, ok := w.out.(*fileContainer)
	if !ok || w.err != nil {
		return errors.New("internal error: only a finished file takes more notes")
	}
	w.header.Notes = append(w.header.Notes, notes...)
	return file.replaceNotes()
}

// writeBlock writes the waiting records, and then some that must not be compressed.
func (w *Writer) writeBlock(plain []byte) {
	records, samples := w.records, w.pending
	w.records, w.pending = w.records[:0], tally{}
	if w.err != nil || len(records)+len(plain) == 0 {
		return
	}
	block := append(w.block[:0], make([]byte, sealSize)...)
	if w.compressor == nil {
		block = append(block, records...)
	} else {
		block = w.appendCompressed(block, records)
	}
	w.block = append(block, plain...)
	w.appendSeal(w.block[:0], w.block[sealSize:], 0)
	if w.err = w.out.append(w.block); w.err == nil {
		w.next.sequence++
		w.written.add(samples)
		w.plainBytes, w.storedBytes = w.plainBytes+uint64(len(records)), w.storedBytes+uint64(len(w.block)-sealSize)
	}
}

func (w *Writer) appendSeal(dst, records []byte, flags uint32) []byte {
	s := w.next
	s.size, s.sum, s.flags = uint32(len(records)), checksum(records), flags
	return appendChecked(dst, w.header.Order, sealPrefix(w.header.Order), s.move)
}

// appendCompressed makes the records one zstd frame, so that no block depends on another.
func (w *Writer) appendCompressed(dst, records []byte) []byte {
	if len(records) == 0 {
		return dst
	}
	w.frame = w.compressor.EncodeAll(records, w.frame[:0])
	for frame := w.frame; len(frame) > 0; {
		size := min(len(frame), maxRecordSize&^7-abi.HeaderSize)
		dst = abi.Header{Type: abi.RecordCompressed, Size: uint16(abi.HeaderSize + size)}.Append(dst, w.header.Order)
		dst, frame = append(dst, frame[:size]...), frame[size:]
	}
	return dst
}
