package script

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/perfx/perfx/internal/analyze"
)

// Lines are made in parallel, so none can depend on the one before. Where an option needs that, each sample's text
// goes behind a label, and one writer finishes them in order.

// TimeBase says what times are counted from.
type TimeBase int

// The bases.
const (
	SinceBoot TimeBase = iota
	SinceFirstLine
	SinceLastLine
)

// label describes the text that follows it.
type label struct {
	time         uint64
	event, tid   int32 // event is -1 for a record other than a sample
	timeAt       int32 // -1 if the text has none
	size, source int32 // the last source bytes are a line of the program
}

const labelSize = 28

func (l *label) put(dst []byte) {
	binary.LittleEndian.PutUint64(dst, l.time)
	for i, number := range [...]int32{l.event, l.tid, l.timeAt, l.size, l.source} {
		binary.LittleEndian.PutUint32(dst[8+4*i:], uint32(number))
	}
}

func readLabel(text []byte) label {
	number := func(i int) int32 { return int32(binary.LittleEndian.Uint32(text[8+4*i:])) }
	return label{binary.LittleEndian.Uint64(text), number(0), number(1), number(2), number(3), number(4)}
}

// labeller is a formatter that labels its text.
type labeller struct {
	*formatter
	notes *sync.Map // about sources, as keys
}

func (l labeller) begin(dst []byte) []byte {
	l.timeAt = -1
	return append(dst, make([]byte, labelSize)...)
}

func (l labeller) end(dst []byte, start int, known label) []byte {
	if known.size, known.timeAt = int32(len(dst)-start-labelSize), -1; known.size == 0 {
		return dst[:start]
	}
	if l.timeAt >= 0 {
		known.timeAt = int32(l.timeAt - start - labelSize)
	}
	known.put(dst[start:])
	return dst
}

// AppendSample is part of analyze.Formatter.
func (l labeller) AppendSample(dst []byte, s *analyze.Sample) []byte {
	start, known := len(dst), label{time: s.Time, event: int32(s.Event.Index), tid: s.Tid}
	if dst = l.formatter.AppendSample(l.begin(dst), s); len(dst) > start+labelSize && l.plans[known.event].has(fieldSource) {
		source := l.sourceOf(s.Stack[0])
		if dst, known.source = append(dst, source.text...), int32(len(source.text)); source.note != "" {
			l.notes.LoadOrStore(source.note, nil)
		}
	}
	return l.end(dst, start, known)
}

// AppendRecord is part of analyze.Formatter.
func (l labeller) AppendRecord(dst []byte, r *analyze.Record) []byte {
	return l.end(l.formatter.AppendRecord(l.begin(dst), r), len(dst), label{time: r.Time, event: -1})
}

// finisher takes whole labelled texts, in order.
type finisher struct {
	*Options
	outs    []*bufio.Writer // for the other records, and then by event
	base    uint64
	sources map[sourceReader]string // the last line shown
	notes   sync.Map
}

// sourceReader is one thread in one output.
type sourceReader struct {
	out *bufio.Writer
	tid int32
}

func newFinisher(out io.Writer, options *Options, events int) *finisher {
	f := &finisher{Options: options, outs: slices.Repeat([]*bufio.Writer{bufio.NewWriterSize(out, textBlock)}, events+1), sources: map[sourceReader]string{}}
	buffers := map[io.Writer]*bufio.Writer{} // events of one name share a file
	for event, own := range options.EventOuts {
		if buffers[own] == nil {
			buffers[own] = bufio.NewWriterSize(own, textBlock/4)
		}
		f.outs[event+1] = buffers[own]
	}
	return f
}

func (f *finisher) Write(piece []byte) (int, error) {
	for rest := piece; len(rest) > 0; {
		l := readLabel(rest)
		text, out := rest[labelSize:][:l.size], f.outs[l.event+1]
		if rest = rest[labelSize+l.size:]; l.source > 0 {
			if source, reader := text[l.size-l.source:], (sourceReader{out, l.tid}); f.sources[reader] == string(source) {
				text = text[:l.size-l.source]
			} else {
				f.sources[reader] = string(source)
			}
		}
		if l.timeAt >= 0 && f.TimeBase != SinceBoot {
			f.base = cmp.Or(f.base, l.time) // records about the time before the recording have none
			start := appendTime(append(out.AvailableBuffer(), text[:l.timeAt]...), l.time-min(f.base, l.time), f.Style.Nanoseconds)
			_, _ = out.Write(start) // the next write reports it too
			if text = text[l.timeAt:]; f.TimeBase == SinceLastLine {
				f.base = l.time
			}
			text = text[bytes.IndexByte(text, ':'):]
		}
		if _, err := out.Write(text); err != nil {
			return 0, err
		}
	}
	return len(piece), nil
}

// close returns what the reader must know about the sources that were shown.
func (f *finisher) close() (notes []string, err error) {
	for _, out := range f.outs {
		err = cmp.Or(err, out.Flush())
	}
	for note := range f.notes.Range {
		notes = append(notes, note.(string))
	}
	slices.Sort(notes)
	return notes, err
}

func appendTime(dst []byte, time uint64, nanoseconds bool) []byte {
	return appendSubsecond(appendDecimal(dst, time/1e9, 5), time, nanoseconds)
}
