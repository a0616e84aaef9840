package perfdata

import (
	"bytes"
	"fmt"
	"math/bits"

	"github.com/perfx/perfx/internal/abi"
)

// readFileHeader reads all that is outside the data section, and leaves the input at its start.
func (r *Reader) readFileHeader(file []byte) error {
	h := r.header
	var fixed fileHeader
	c := decoder(h.Order, file[len(magic):])
	if fixed.move(c); c.failed {
		return fmt.Errorf("it ends after %d bytes, in the middle of its header", len(file))
	}
	var (
		own preamble
		err error
	)
	rest := file[min(len(file), fileHeaderSize):]
	r.sealed = decodeChecked(rest, h.Order, preambleMagic, own.move)
	_, startsWithSeal := r.decodeSeal(file[min(fixed.data.offset, uint64(len(file))):])
	switch {
	case r.sealed:
		fixed.data, r.stats.Unfinished = own.data, own.directory.offset < own.data.offset
		r.readDirectories(file, own)
	case startsWithSeal || bytes.HasPrefix(rest, []byte(preambleMagic)):
		r.stats.damaged(DamageChecksum, fileHeaderSize, preambleSize)
	}
	if len(h.Events) == 0 {
		if err = h.readAttrs(file, &fixed); err != nil {
			return err
		}
	}
	if fixed.data.offset > uint64(len(file)) || fixed.data.offset < oldFileHeaderSize {
		return fmt.Errorf("its records should start at byte %d, and it has %d bytes", fixed.data.offset, len(file))
	}
	h.DataOffset, h.DataSize = fixed.data.offset, fixed.data.size
	data, whole := fixed.data.in(file)
	switch {
	case !whole:
		data, r.stats.Truncated = file[fixed.data.offset:], true
	case r.sealed:
	case len(data) == 0:
		data, r.stats.Unfinished = file[fixed.data.offset:], true
	default:
		r.readFeatureTable(file, &fixed)
	}
	r.input = window{data: data, offset: int64(fixed.data.offset)}
	return nil
}

func (h *Header) readAttrs(file []byte, fixed *fileHeader) error {
	table, whole := fixed.attrs.in(file)
	stride := fixed.attrStride
	switch {
	case !whole:
		return fmt.Errorf("its list of events lies beyond its %d bytes", len(file))
	case stride < abi.AttrSizeFirst+sectionSize || stride > maxAttrSize:
		return fmt.Errorf("it gives %d bytes as the size of an event, and the range is %d to %d", stride, abi.AttrSizeFirst+sectionSize, maxAttrSize)
	case uint64(len(table))/stride > maxEvents:
		return fmt.Errorf("it has %d events, and the limit is %d", uint64(len(table))/stride, maxEvents)
	}
	total := uint64(0)
	for c := decoder(h.Order, table); uint64(len(c.bytes)) >= stride; {
		e := &Event{Attr: abi.DecodeAttr(h.Order, c.take(stride-sectionSize))}
		var place section
		place.move(c)
		ids, whole := place.in(file)
		if total += uint64(len(ids)) / 8; !whole || total > maxIDs {
			return fmt.Errorf("the ids of event %d lie beyond its %d bytes, or pass the limit of %d", len(h.Events), len(file), maxIDs)
		}
		e.IDs = abi.Words{Bytes: ids, Order: h.Order}.AppendTo(nil)
		h.Events = append(h.Events, e)
	}
	return nil
}

// readFeatureTable reads the features as perf does, through the table that follows the data.
func (r *Reader) readFeatureTable(file []byte, fixed *fileHeader) {
	set := fixed.features
	if r.header.Order == abi.BigEndian && !set.has(FeatureHostname) && set.has(FeatureHostname+32) {
		for i := range set { // the bitmap is of C longs, and these had 32 bits
			set[i] = bits.RotateLeft64(set[i], 32)
		}
	}
	table := decoder(r.header.Order, file[fixed.data.end():])
	for feature := range Feature(featureBits) {
		if !set.has(feature) {
			continue
		}
		var place section
		place.move(table)
		if body, whole := place.in(file); table.failed || !whole {
			r.stats.Truncated = true
		} else {
			r.readFeature(feature, body, int64(place.offset))
		}
	}
}

// readDirectories reads the features of a file that perfx wrote. The first directory, written before any record, ends
// with its size where the data starts. The last replaces it when the recording ends, so the first is then a spare.
func (r *Reader) readDirectories(file []byte, own preamble) {
	done := map[Feature]bool{}
	if table, ok := r.checkedSection(file, own.directory, own.directorySum); ok && r.readDirectory(file, table, done) {
		return
	}
	if last, whole := (section{own.data.offset - 8, 8}).in(file); whole {
		size := r.header.Order.Uint64(last)
		table, _ := section{own.data.offset - 8 - size, size}.in(file)
		r.readDirectory(file, table, done)
	}
}

// readDirectory reads the features that are not yet done, and reports whether all were sound.
func (r *Reader) readDirectory(file, table []byte, done map[Feature]bool) (sound bool) {
	sound = true
	for c := decoder(r.header.Order, table[:min(len(table), maxDirectory*directoryEntrySize)]); len(c.bytes) >= directoryEntrySize; {
		var entry directoryEntry
		if entry.move(c); done[entry.feature] {
			continue
		}
		body, ok := r.checkedSection(file, entry.section, entry.sum)
		if done[entry.feature], sound = ok, sound && ok; ok {
			r.readFeature(entry.feature, body, int64(entry.offset))
		}
	}
	return sound
}

func (r *Reader) checkedSection(file []byte, place section, sum uint32) ([]byte, bool) {
	body, whole := place.in(file)
	switch {
	case !whole:
		r.stats.Truncated = true
	case checksum(body) != sum:
		r.stats.damaged(DamageChecksum, int64(place.offset), int64(place.size))
	default:
		return body, true
	}
	return nil, false
}

func (r *Reader) readFeature(feature Feature, body []byte, offset int64) {
	if !r.header.decodeFeature(feature, body) {
		r.stats.damaged(DamageFeature, offset, int64(len(body)))
	}
}
