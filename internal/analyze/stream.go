package analyze

import (
	"cmp"
	"io"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/timeline"
)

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

	sequence sequence
	merges   []merger // by worker
}

// Stream reads the whole source, and writes the text of its samples, and of the other records of some kinds,
// in time order.
func (s *Session) Stream(out io.Writer, kinds []abi.RecordType, newFormatter func(*Worker) Formatter) error {
	st := &stream{
		Session: s, printer: parallel.NewPrinter(&s.held), kinds: kinds,
		newFormatter: newFormatter, formatters: make([]Formatter, len(s.workers)), merges: make([]merger, len(s.workers)),
	}
	s.held.out = out
	err := s.run(st.write)
	return cmp.Or(parallel.Guard(s.held.release), err)
}

func (st *stream) write(window *window) error {
	if st.held.open && (!st.finder.AwaitsKernel() || st.held.size > maxHeld) {
		if err := st.held.release(); err != nil {
			return err
		}
	}
	for _, c := range window.fresh {
		st.sequence.add(c, st.kinds)
	}
	pieces := st.sequence.cut(window.until)
	err := st.printer.Print(len(pieces), func(dst []byte, worker, piece int) []byte {
		return st.format(dst, worker, st.sequence.gather(pieces[piece], &st.merges[worker]))
	})
	st.sequence.drop(window.until)
	return err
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

// record decodes a record other than a sample, or returns nil if the options leave it out. The next call reuses it.
func (w *Worker) record(r ref) *Record {
	record := &w.lastRecord
	*record = Record{}
	record.Event, record.Bytes = w.other(r)
	if record.Type = abi.DecodeHeader(w.Header.Order, record.Bytes).Type; record.Type >= abi.RecordHeaderAttr {
		return record
	}
	if record.Origin, _ = record.Event.Layout.Trailer(record.Bytes); !w.wants(&record.Origin) {
		return nil
	}
	pid, tid := record.subject()
	record.Comm = w.cursor.At(pid, tid, r.time).Comm
	return record
}

// subject is the thread that a record is about. A synthesized record has no origin, and says that only in its body.
func (r *Record) subject() (pid, tid int32) {
	switch layout := r.Event.Layout; r.Type {
	case abi.RecordComm:
		comm, _ := layout.Comm(r.Bytes)
		return comm.Pid, comm.Tid
	case abi.RecordMmap, abi.RecordMmap2:
		m, _ := layout.BorrowMmap(r.Bytes)
		return m.Pid, m.Tid
	case abi.RecordFork, abi.RecordExit:
		task, _ := layout.Task(r.Bytes)
		return task.Pid, task.Tid
	}
	return r.Pid, r.Tid
}
