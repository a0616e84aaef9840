package perfdata

import (
	"fmt"
	"io"
	"slices"

	"github.com/perfx/perfx/internal/abi"
)

type pipeContainer struct {
	pipe    io.Writer
	written int64
	err     error // after part of a block, nothing more can follow
}

func (p *pipeContainer) append(block []byte) error {
	if p.err == nil {
		var n int
		n, p.err = p.pipe.Write(block)
		p.written += int64(n)
	}
	return p.err
}

func (p *pipeContainer) publish() error           { return nil }
func (p *pipeContainer) finish(seal []byte) error { return p.append(seal) }
func (p *pipeContainer) size() int64              { return p.written }

// encodePipe returns the start of a pipe: its events and features, as records.
func (h *Header) encodePipe() ([]byte, error) {
	word := func(v uint64) []byte { return h.Order.Binary().AppendUint64(nil, v) }
	out := append(encodeMagic(h.Order), word(pipeHeaderSize)...)
	// add reports whether the parts fit in a record.
	add := func(kind abi.RecordType, parts ...[]byte) bool {
		body := slices.Concat(parts...)
		body = append(body, make([]byte, -len(body)&7)...)
		if abi.HeaderSize+len(body) > maxRecordSize {
			return false
		}
		out = append(abi.Header{Type: kind, Size: uint16(abi.HeaderSize + len(body))}.Append(out, h.Order), body...)
		return true
	}
	for _, e := range h.Events {
		attr, ids := portableAttr(h.Order, e.Attr), abi.EncodeWords(h.Order, nil, e.IDs).Bytes
		// A lone event's samples need no id to be told apart.
		if !add(abi.RecordHeaderAttr, attr, ids) && (len(h.Events) > 1 || !add(abi.RecordHeaderAttr, attr, ids[:8])) {
			return nil, fmt.Errorf("%s is open on %d CPUs and threads, more than the pipe format can list; record to a file", e.Name, len(e.IDs))
		}
	}
	for feature, body := range h.encodeFeatures() {
		switch feature {
		case FeatureTracingData:
			body = append(body, make([]byte, -len(body)&7)...)
			add(abi.RecordHeaderTracingData, h.Order.Binary().AppendUint32(nil, uint32(len(body))))
			out = append(out, body...)
		case FeatureBuildID:
			out = append(out, body...)
		case featureNotes:
			if !add(abi.RecordHeaderEventType, []byte(notesMagic), body, make([]byte, sealSize)) {
				return nil, fmt.Errorf("the recording's notes take %d bytes, more than the pipe format can hold; record to a file", len(body))
			}
		default:
			add(abi.RecordHeaderFeature, word(uint64(feature)), body) // the format has no way to carry a larger one
		}
	}
	for _, e := range h.Events {
		if len(e.IDs) > 0 {
			add(abi.RecordEventUpdate, word(updateName), word(e.IDs[0]), padded(e.Name, 8))
		}
	}
	return out, nil
}
