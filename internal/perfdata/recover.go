package perfdata

import (
	"bytes"

	"github.com/perfx/perfx/internal/abi"
)

// convincingRun is the number of sensible records in a row that end a damaged stretch.
const convincingRun = 4

// passObstacle consumes what stopped the scan at the start of w, and reports it as being at offset.
func (r *Reader) passObstacle(w *window, offset int64) {
	whole := r.fillRecord(w)
	var header abi.Header
	if len(w.data) >= abi.HeaderSize {
		header = abi.DecodeHeader(r.header.Order, w.data)
	}
	size := int(header.Size)
	if whole && size >= abi.HeaderSize && r.makesSense(w, size, 1) {
		stray := header.Type == abi.RecordSample && r.sampleEvent(w.data[:size]) < 0
		if stray || !isKnown(header.Type) {
			kind := DamageUnknownType
			if stray {
				kind = DamageUnknownID
				r.stats.Records[abi.RecordSample]++
			} else {
				r.stats.Unknown++
			}
			r.stats.damaged(kind, offset, int64(w.skip(uint64(size))))
			return
		}
	}
	cut := !whole && (isKnown(header.Type) || len(w.data) < abi.HeaderSize)
	if cut && w == &r.input && (header.Type == abi.RecordCompressed || header.Type == abi.RecordCompressed2) {
		r.inflate(w.data, offset) // its whole zstd blocks are still good
	}
	skipped, text := r.resynchronize(w)
	switch {
	case text && r.header.Pipe && w == &r.input && skipped >= abi.HeaderSize:
		r.stats.ConsoleBytes += uint64(skipped)
	case cut && len(w.data) == 0:
		r.stats.damaged(DamageCut, offset, skipped)
	case size == 0:
		r.stats.damaged(DamageZeroSize, offset, skipped)
	default:
		r.stats.damaged(DamageNonsense, offset, skipped)
	}
}

// resynchronize skips to where records make sense again, and reports whether it passed only text.
// It steps by bytes, not words, because pipes, compressed files and hiperf's files do not align their records.
func (r *Reader) resynchronize(w *window) (skipped int64, text bool) {
	for text = true; w.fill(1) && (skipped == 0 || !r.makesSense(w, 0, 0)); skipped++ {
		c := w.data[0]
		text = text && (c >= ' ' && c < 0x7f || c == '\n' || c == '\r' || c == '\t')
		w.skip(1)
	}
	return skipped, text
}

// makesSense reports whether a convincing run of records goes on at w.data[at:], after those already seen.
// A run may end early with the input.
func (r *Reader) makesSense(w *window, at, seen int) bool {
	order := r.header.Order
	for ; seen < convincingRun; seen++ {
		if !w.fill(at + abi.HeaderSize) {
			return seen > 0
		}
		header := abi.DecodeHeader(order, w.data[at:])
		// Records of a new type may come in a row, but such a run cannot start with one.
		newType := seen > 0 && header.Type > 0 && header.Type < 256
		if !isKnown(header.Type) && !isSimpleperf(header.Type) && !newType || int(header.Size) < minRecordSize(header.Type) {
			return false
		}
		if !w.fill(at + int(header.Size)) {
			return seen > 0
		}
		record := w.data[at : at+int(header.Size)]
		if header.Type == abi.RecordSample && !r.isSample(record, seen > 0) {
			return false
		}
		if payloadSize(order, record) > 0 {
			return seen > 0
		}
		at += len(record)
	}
	return true
}

func (r *Reader) isSample(record []byte, mayBeStray bool) bool {
	event := r.sampleEvent(record)
	if event < 0 {
		return mayBeStray
	}
	var sample abi.Sample
	return len(record) <= r.shapes[event].maxSize && r.header.Events[event].Layout.DecodeSample(record, &sample)
}

func (r *Reader) decodeSeal(b []byte) (s seal, ok bool) {
	ok = decodeChecked(b, r.header.Order, r.sealPrefix, s.move)
	return s, ok && s.size <= maxBlockSize
}

// startsSealing notices a seal in a recording whose header, being damaged, did not announce them.
func (r *Reader) startsSealing(header abi.Header, record []byte) bool {
	if r.sealed || header.Type != abi.RecordHeaderEventType || r.inflater != nil && r.inflater.busy {
		return false
	}
	s, ok := r.decodeSeal(record)
	if r.sealed, r.sequence = ok, s.sequence; ok && (r.header.Pipe || !r.stats.Partial()) {
		r.stats.damaged(DamageChecksum, 0, r.input.offset)
	}
	return ok
}

// verifyBlock checks the block that starts the input. If it is damaged, none of it is read.
func (r *Reader) verifyBlock() {
	in := &r.input
	start := in.offset
	if !in.fill(sealSize) {
		r.stats.damaged(DamageCut, start, int64(in.skip(sealSize)))
		return
	}
	s, ok := r.decodeSeal(in.data)
	size := sealSize + int(s.size)
	if ok && in.fill(size) {
		ok = checksum(in.data[sealSize:size]) == s.sum
	} else if ok {
		r.stats.Truncated = true // what is left of the block cannot be checked, and is read
	}
	if !ok {
		r.skipToSeal()
		r.stats.damaged(DamageChecksum, start, in.offset-start)
		return
	}
	if s.sequence != r.sequence && !r.stats.Partial() {
		r.stats.damaged(DamageMissing, start, 0)
	}
	r.verified, r.sequence, r.finished = start+int64(size), s.sequence+1, s.flags&sealLast != 0
}

func (r *Reader) skipToSeal() {
	in, prefix := &r.input, []byte(r.sealPrefix)
	for in.skip(1); in.fill(sealSize); {
		at := bytes.Index(in.data, prefix)
		if at >= 0 {
			in.skip(uint64(at))
			return
		}
		in.skip(uint64(len(in.data) - len(prefix) + 1))
	}
	in.skip(sealSize)
	r.finished = true // the damage hides how the recording ended
}
