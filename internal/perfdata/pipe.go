package perfdata

import (
	"github.com/perfx/perfx/internal/abi"
)

// The layouts of the records that make up a pipe's header.
const (
	featureBodyAt = 16 // after the feature's number
	updateBodyAt  = 24 // after the kind of update and an id of the event
	updateName    = 2

	// notesMagic starts an obsolete RecordHeaderEventType that holds a pipe's featureNotes.
	notesMagic = "PERFXNT1"
)

// readPipeHeader looks ahead for the records that describe the events and the machine. They all come before the
// first sample, but among other records, so nothing is consumed.
func (r *Reader) readPipeHeader() {
	h, in := r.header, &r.input
	names := map[uint64]string{}
	at := pipeHeaderSize
	for at < maxPipeHeader && in.fill(at+abi.HeaderSize) {
		header := abi.DecodeHeader(h.Order, in.data[at:])
		if int(header.Size) < minRecordSize(header.Type) || !in.fill(at+int(header.Size)) {
			break
		}
		record := in.data[at : at+int(header.Size)]
		if s, ok := r.decodeSeal(record); ok {
			if r.sealed, r.verified = true, int64(at); s.headerSum != checksum(in.data[:at]) {
				r.stats.damaged(DamageChecksum, 0, int64(at))
			}
			break
		}
		if endsPipeHeader(header.Type) {
			break
		}
		r.readPipeRecord(header.Type, record, int64(at), names)
		if at += len(record); header.Type == abi.RecordHeaderTracingData {
			size := int(min(payloadSize(h.Order, record), maxPipeHeader))
			if in.fill(at + size) {
				r.readFeature(FeatureTracingData, in.data[at:at+size], int64(at))
			}
			at += size
		}
	}
	for _, e := range h.Events {
		for _, id := range e.IDs {
			if name, ok := names[id]; ok {
				e.Name = name
			}
		}
	}
	in.skip(pipeHeaderSize)
}

func endsPipeHeader(kind abi.RecordType) bool {
	switch kind {
	case abi.RecordSample, abi.RecordFinishedRound, abi.RecordFinishedInit, abi.RecordAuxtrace, abi.RecordCompressed, abi.RecordCompressed2:
		return true
	}
	return false
}

func (r *Reader) readPipeRecord(kind abi.RecordType, record []byte, offset int64, names map[uint64]string) {
	h, body := r.header, record[abi.HeaderSize:]
	switch kind {
	case abi.RecordHeaderAttr:
		size := min(max(int(h.Order.Uint32(body[4:])), abi.AttrSizeFirst), len(body))
		ids := abi.Words{Bytes: body[size:], Order: h.Order}
		h.Events = append(h.Events, &Event{Attr: abi.DecodeAttr(h.Order, body[:size]), IDs: ids.AppendTo(nil)})
	case abi.RecordHeaderFeature:
		// An empty record with the writer's highest number plus one marks the end of the features.
		if feature := h.Order.Uint64(body); feature < uint64(featurePortableEnd) || feature < featureBits && len(record) > featureBodyAt {
			r.readFeature(Feature(feature), record[featureBodyAt:], offset)
		}
	case abi.RecordHeaderEventType:
		if string(body[:len(notesMagic)]) == notesMagic {
			r.readFeature(featureNotes, body[len(notesMagic):], offset)
		}
	case abi.RecordHeaderBuildID:
		if id, ok := DecodeBuildID(h.Order, record); ok {
			h.BuildIDs = append(h.BuildIDs, id)
		}
	case abi.RecordEventUpdate:
		if h.Order.Uint64(body) == updateName {
			names[h.Order.Uint64(body[8:])] = abi.CString(record[updateBodyAt:])
		}
	}
}
