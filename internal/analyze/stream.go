package analyze

import (
	"io"
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/timeline"
)

// pieceBytes of input become one piece of output: enough to be worth a write, and small enough to stay in cache.
const pieceBytes = 48 << 10

// Record is a record other than a sample.
type Record struct {
	abi.Origin
	Type  abi.RecordType
	Event *perfdata.Event
	Comm  timeline.CommID
	Bytes []byte
}

// Formatter turns samples and records into text, for one worker.
type Formatter interface {
	AppendSample(dst []byte, sample *Sample) []byte
	AppendRecord(dst []byte, record *Record) []byte
}

// stream is the state of Stream between windows.
type stream struct {
	*Session
	printer      *parallel.Printer
	kinds        []abi.RecordType
	newFormatter func(*Worker) Formatter
	formatters   []Formatter

	pending, scratch []ref
	bytes, records   int
}

// Stream reads the whole source, and writes the text of its samples, and of the other records of some kinds,
// in time order.
func (s *Session) Stream(out io.Writer, kinds []abi.RecordType, newFormatter func(*Worker) Formatter) error {
	st := &stream{
		Session: s, printer: parallel.NewPrinter(out), kinds: kinds,
		newFormatter: newFormatter, formatters: make([]Formatter, len(s.workers)),
	}
	return s.run(st.write)
}

func (st *stream) write(window *window) error {
	count := 0
	for _, c := range window.fresh {
		st.bytes, st.records, count = st.bytes+len(c.Data), st.records+len(c.Samples)+len(c.Others), count+len(c.Samples)
	}
	st.pending = slices.Grow(st.pending, count)
	for _, c := range window.fresh {
		st.take(c)
	}
	st.pending = sortRefs(st.pending, &st.scratch)
	due := st.pending[:countUntil(st.pending, window.until)]
	size := max(1, pieceBytes*st.records/max(st.bytes, 1))
	err := st.printer.Print((len(due)+size-1)/size, func(dst []byte, worker, piece int) []byte {
		return st.format(dst, worker, due[piece*size:min((piece+1)*size, len(due))])
	})
	st.pending = slices.Delete(st.pending, 0, len(due))
	return err
}

// take queues a chunk's samples and wanted records, in the file's order.
func (st *stream) take(c *chunk) {
	next := 0
	samplesBefore := func(offset uint32) {
		for ; next < len(c.Samples) && c.Samples[next].Offset < offset; next++ {
			st.pending = append(st.pending, ref{c.Samples[next].Time, c.number, int32(next)})
		}
	}
	for i, entry := range c.Others {
		if kind := abi.RecordType(entry.Type); slices.Contains(st.kinds, kind) {
			if samplesBefore(entry.Offset); kind == abi.RecordFinishedRound {
				entry.Time = c.MaxTime
			}
			st.pending = append(st.pending, ref{entry.Time, c.number, ^int32(i)})
		}
	}
	samplesBefore(uint32(len(c.Data)))
}

func (st *stream) format(dst []byte, number int, refs []ref) []byte {
	worker := st.worker(number)
	if st.formatters[number] == nil {
		st.formatters[number] = st.newFormatter(worker)
	}
	formatter := st.formatters[number]
	appendSample := func(sample *Sample) { dst = formatter.AppendSample(dst, sample) }
	for _, r := range refs {
		if r.index >= 0 {
			c := st.chunks.of(r)
			worker.visit(c, &c.Samples[r.index], appendSample)
		} else if record := worker.record(r); record != nil {
			dst = formatter.AppendRecord(dst, record)
		}
	}
	return dst
}

// record decodes a record other than a sample, or returns nil if the options leave it out.
func (w *Worker) record(r ref) *Record {
	record := new(Record)
	record.Event, record.Bytes = w.other(r)
	if record.Type = abi.DecodeHeader(w.Header.Order, record.Bytes).Type; record.Type >= abi.RecordHeaderAttr {
		return record
	}
	if record.Origin, _ = record.Event.Layout.Trailer(record.Bytes); !w.wants(&record.Origin) {
		return nil
	}
	record.Comm = w.cursor.At(record.Pid, record.Tid, r.time).Comm
	return record
}
