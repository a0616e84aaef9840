package perfdata

import (
	"github.com/perfx/perfx/internal/abi"
)

// Android's simpleperf numbers its own records from here. They are skipped.
const (
	firstSimpleperfRecord abi.RecordType = 32768
	lastSimpleperfRecord                 = firstSimpleperfRecord + 63
)

const knownTypes = abi.RecordSchedstatDomain + 1

func isKernelRecord(kind abi.RecordType) bool {
	return kind >= abi.RecordMmap && kind <= abi.RecordCallchainDeferred
}

func isKnown(kind abi.RecordType) bool {
	return isKernelRecord(kind) || kind >= abi.RecordHeaderAttr && kind < knownTypes
}

func isSimpleperf(kind abi.RecordType) bool {
	return kind >= firstSimpleperfRecord && kind <= lastSimpleperfRecord
}

// minRecordSize is the size of a record's fixed part.
func minRecordSize(kind abi.RecordType) int {
	switch kind {
	case abi.RecordMmap2, abi.RecordHeaderAttr:
		return 72
	case abi.RecordAuxtrace:
		return 48
	case abi.RecordMmap:
		return 40
	case abi.RecordHeaderBuildID:
		return buildIDPathAt
	case abi.RecordExit, abi.RecordFork, abi.RecordThrottle, abi.RecordUnthrottle, abi.RecordAux:
		return 32
	case abi.RecordLost, abi.RecordRead, abi.RecordNamespaces, abi.RecordKsymbol, abi.RecordBPFEvent,
		abi.RecordCallchainDeferred, abi.RecordEventUpdate:
		return 24
	case abi.RecordComm, abi.RecordItraceStart, abi.RecordLostSamples, abi.RecordSwitchCPUWide, abi.RecordCgroup,
		abi.RecordTextPoke, abi.RecordAuxOutputHardwareID, abi.RecordHeaderEventType, abi.RecordHeaderFeature, abi.RecordCompressed2:
		return 16
	case abi.RecordHeaderTracingData:
		return 12
	}
	return abi.HeaderSize
}

// payloadSize is the number of bytes that follow a record without being counted in its size.
func payloadSize(order abi.Order, record []byte) uint64 {
	switch abi.RecordType(order.Uint32(record)) {
	case abi.RecordAuxtrace:
		return order.Uint64(record[abi.HeaderSize:])
	case abi.RecordHeaderTracingData:
		return (uint64(order.Uint32(record[abi.HeaderSize:])) + 7) &^ 7
	}
	return 0
}

// scan enters the records at the start of data into b, and returns their size. It stops before a record that is
// incomplete or makes no sense, and after one that is not simply followed by the next: that one is returned as last.
func (r *Reader) scan(data []byte, b *Batch) (size int, last []byte) {
	order := r.header.Order
	for size < batchSize {
		if size = r.scanSamples(data, size, b); size >= batchSize || len(data)-size < abi.HeaderSize {
			break
		}
		header := abi.DecodeHeader(order, data[size:])
		if int(header.Size) < minRecordSize(header.Type) || int(header.Size) > len(data)-size {
			break
		}
		record := data[size : size+int(header.Size)]
		if isSimpleperf(header.Type) {
			r.stats.Foreign++
			size += len(record)
			continue
		}
		if !isKnown(header.Type) || header.Type == abi.RecordSample || r.startsSealing(header, record) {
			break
		}
		r.enter(header.Type, record, size, b)
		size += len(record)
		switch header.Type {
		case abi.RecordFinishedRound:
			b.EndsRound = !r.header.Has(FeatureDirectory) // the other files of a directory start from the beginning again
			return size, nil
		case abi.RecordAuxtrace, abi.RecordHeaderTracingData, abi.RecordCompressed, abi.RecordCompressed2:
			return size, record
		}
	}
	return size, nil
}

// scanSamples enters the run of samples at data[at:], and returns its end. Nearly all of a scan's time is spent here.
func (r *Reader) scanSamples(data []byte, at int, b *Batch) int {
	order, shapes := r.header.Order, r.shapes
	entries, latest := b.Samples, b.MaxTime
	for end := min(batchSize, len(data)-abi.HeaderSize+1); at < end; {
		header := data[at : at+abi.HeaderSize]
		size := int(order.Uint16(header[6:]))
		if abi.RecordType(order.Uint32(header)) != abi.RecordSample || size > len(data)-at {
			break
		}
		record, event := data[at:at+size], 0
		if r.idAt >= 0 {
			if event = r.sampleEvent(record); event < 0 {
				break
			}
		}
		shape := &shapes[event]
		if size < shape.minSize || size > shape.maxSize {
			break
		}
		var time uint64
		if shape.timeAt >= 0 {
			time = order.Uint64(record[shape.timeAt:])
			latest = max(latest, time)
		}
		entries = append(entries, Entry{time, uint32(at), uint16(event), uint16(abi.RecordSample)})
		at += size
	}
	r.stats.Records[abi.RecordSample] += uint64(len(entries) - len(b.Samples))
	b.Samples, b.MaxTime = entries, latest
	return at
}

func (r *Reader) enter(kind abi.RecordType, record []byte, at int, b *Batch) {
	entry := Entry{Offset: uint32(at), Type: uint16(kind)}
	if isKernelRecord(kind) {
		event, time := r.origin(record)
		if time == ^uint64(0) {
			time = 0
		}
		entry.Event, entry.Time, b.MaxTime = uint16(event), time, max(b.MaxTime, time)
		if kind == abi.RecordLostSamples {
			r.stats.LostSamples[event] += r.header.Order.Uint64(record[abi.HeaderSize:])
		}
	}
	r.stats.Records[kind]++
	b.Others = append(b.Others, entry)
}
