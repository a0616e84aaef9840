// Package dump prints records as they are: each in full, one line for one, or their counts.
package dump

import (
	"bufio"
	"fmt"
	"io"
	"math"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/cpulist"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/header"
)

type dumper struct {
	*perfdata.Header
	name string
	text []byte
}

func (d *dumper) printf(format string, args ...any) { d.text = fmt.Appendf(d.text, format, args...) }

// Write prints every record in file order, with its offset, size, bytes and fields, and then the counts, as 'report -D' does.
func Write(w io.Writer, r *perfdata.Reader) error {
	out, tally := bufio.NewWriterSize(w, 64<<10), newTally(r)
	d := &dumper{Header: r.Header(), name: safetext.Clean(r.Stats().Name)}
	if d.Pipe {
		d.name = "pipe"
	}
	err := r.Each(func(b *perfdata.Batch) error {
		tally.add(b)
		d.text = d.text[:0]
		d.batch(b)
		_, err := out.Write(d.text)
		return err
	})
	if err != nil {
		return err
	}
	tally.print(out)
	return out.Flush()
}

func (d *dumper) batch(b *perfdata.Batch) {
	samples, others := b.Samples, b.Others
	for at := 0; at < len(b.Data); {
		entry := perfdata.Entry{Offset: uint32(at)}
		switch {
		case len(samples) > 0 && samples[0].Offset == entry.Offset:
			entry, samples = samples[0], samples[1:]
		case len(others) > 0 && others[0].Offset == entry.Offset:
			entry, others = others[0], others[1:]
		}
		offset, record := b.Offset, b.Record(entry)
		if !b.Compressed {
			offset += int64(at)
		}
		d.record(d.Events[entry.Event], record, uint64(offset), entry.Time)
		at += len(record)
	}
}

func (d *dumper) record(e *perfdata.Event, record []byte, offset, time uint64) {
	kind := abi.DecodeHeader(d.Order, record).Type
	d.printf("\n%s@%s [%#x]: event: %d\n.\n. ... raw event: size %d bytes\n", header.Hex(offset), d.name, len(record), kind, len(record))
	d.text = appendBytes(d.text, record)
	var sample abi.Sample
	whole := kind == abi.RecordSample && e.Layout.DecodeSample(record, &sample)
	if kind != abi.RecordSample && kind < abi.RecordHeaderAttr {
		sample.Origin, _ = e.Layout.Trailer(record)
	}
	if d.printf("\n"); e.Attr.SampleType.Has(abi.SampleCPU) {
		d.printf("%d ", sample.CPU)
	}
	d.printf("%d %s [%#x]: PERF_RECORD_%s", time, header.Hex(offset), len(record), typeName(kind))
	switch {
	case whole:
		d.sample(e, &sample)
	case kind == abi.RecordSample:
		d.printf(": its parts do not fit its size")
	case kind < abi.RecordHeaderAttr:
		d.kernelRecord(e, kind, record, sample.Origin)
	default:
		d.fileRecord(kind, record)
	}
	d.printf("\n")
}

func appendBytes(dst, record []byte) []byte {
	const digits, width = "0123456789abcdef", 16
	for at := 0; at < len(record); at += width {
		row := record[at:min(at+width, len(record))]
		dst = append(dst, '.', ' ', ' ', digits[at>>12&15], digits[at>>8&15], digits[at>>4&15], '0', ':', ' ')
		for _, c := range row {
			dst = append(dst, ' ', digits[c>>4], digits[c&15])
		}
		for range 3*(width-len(row)) + 2 {
			dst = append(dst, ' ')
		}
		for _, c := range row {
			if c < ' ' || c > '~' {
				c = '.'
			}
			dst = append(dst, c)
		}
		dst = append(dst, '\n')
	}
	return dst
}

func (d *dumper) kernelRecord(e *perfdata.Event, kind abi.RecordType, record []byte, origin abi.Origin) {
	f := bodyOf(d.Order, record)
	switch kind {
	case abi.RecordLost:
		d.printf(": id:%d: lost:%d", f.u64(0), f.u64(8))
	case abi.RecordLostSamples:
		d.printf(": id:%d: lost samples :%d", origin.ID, f.u64(0))
	case abi.RecordThrottle, abi.RecordUnthrottle:
		d.printf(": time:%d id:%d stream_id:%d", f.u64(0), f.u64(8), f.u64(16))
	case abi.RecordRead:
		d.printf(": %d %d %s", f.i32(0), f.i32(4), safetext.Clean(e.Name))
		if counters, ok := abi.DecodeCounters(d.Order, e.Attr.ReadFormat, f.from(8)); ok {
			d.printf(" %d", f.u64(8))
			d.counters(e.Attr.ReadFormat, &counters)
		}
	case abi.RecordCallchainDeferred:
		deferred, _ := e.Layout.DeferredCallchain(record)
		d.printf(": %d/%d: cookie %#x", origin.Pid, origin.Tid, deferred.Cookie)
		d.callchain(deferred.Callchain)
	default:
		d.text = appendDetails(d.text, e.Layout, kind, record)
	}
}

func (d *dumper) fileRecord(kind abi.RecordType, record []byte) {
	f := bodyOf(d.Order, record)
	switch kind {
	case abi.RecordHeaderAttr:
		e := perfdata.Event{Attr: abi.DecodeAttr(d.Order, f.body[:f.count(uint64(f.i32(4)), 0, 1)])}
		d.printf(", %s", header.JoinFields(header.AttrFields(&e, d.PMUs), " = "))
	case abi.RecordHeaderFeature:
		d.printf(", %s", perfdata.Feature(f.u64(0)))
	case abi.RecordHeaderEventType:
		d.printf(" %s", f.text(0)[:min(len(f.text(0)), 8)])
	case abi.RecordHeaderTracingData:
		d.printf(" size: %d", f.i32(0))
	case abi.RecordHeaderBuildID:
		id, _ := perfdata.DecodeBuildID(d.Order, record)
		d.printf(" <%x> %s", id.ID, safetext.Clean(id.Path))
	case abi.RecordIDIndex:
		d.printf(" nr: %d", f.u64(0))
		for i := range f.count(f.u64(0), 8, 32) {
			at := 8 + 32*i
			d.printf("\n ... id: %d  idx: %d  cpu: %d  tid: %d", f.u64(at), f.u64(at+8), int64(f.u64(at+16)), int64(f.u64(at+24)))
		}
	case abi.RecordAuxtraceInfo:
		d.printf(" type: %d", f.i32(0))
	case abi.RecordAuxtrace:
		d.printf(" size: %s  offset: %s  ref: %s  idx: %d  tid: %d  cpu: %d",
			header.Hex(f.u64(0)), header.Hex(f.u64(8)), header.Hex(f.u64(16)), f.i32(24), f.i32(28), f.i32(32))
	case abi.RecordThreadMap:
		d.printf(" nr: %d thread%s: ", f.u64(0), choose(f.u64(0) > 1, "s", ""))
		for i := range f.count(f.u64(0), 8, 24) {
			d.printf("%s%d", choose(i > 0, ", ", ""), int32(f.u64(8+24*i)))
		}
	case abi.RecordCPUMap:
		d.printf(": %s", cpuMap(f))
	case abi.RecordEventUpdate:
		d.eventUpdate(f)
	case abi.RecordTimeConv:
		d.printf("\n... Time Shift      %d\n... Time Multiplier %d\n... Time Zero       %d", f.u64(0), f.u64(8), f.u64(16))
	}
}

func (d *dumper) eventUpdate(f fields) {
	d.printf("\n... id:    %d\n", f.u64(8))
	switch f.u64(0) {
	case 0:
		d.printf("... unit:  %s", f.text(16))
	case 1:
		d.printf("... scale: %f", math.Float64frombits(f.u64(16)))
	case 2:
		d.printf("... name:  %s", f.text(16))
	case 3:
		d.printf("... : %s", cpuMap(fields{f.order, f.from(16)}))
	}
}

// cpuMap decodes a struct perf_record_cpu_map_data: a list, a bitmap or a range.
func cpuMap(f fields) string {
	var cpus []int
	switch f.u16(0) {
	case 0:
		for i := range f.count(uint64(f.u16(2)), 4, 2) {
			cpus = append(cpus, int(int16(f.u16(4+2*i))))
		}
	case 1:
		size, at, read := 8, 10, f.u64
		if f.u16(4) == 4 {
			size, at, read = 4, 6, func(at int) uint64 { return uint64(uint32(f.i32(at))) }
		}
		for cpu := range 8 * size * f.count(uint64(f.u16(2)), at, size) {
			if read(at+cpu/(8*size)*size)>>(cpu%(8*size))&1 != 0 {
				cpus = append(cpus, cpu)
			}
		}
	case 2:
		first, last := f.u16(4), f.u16(6)
		return choose(f.padded(2)[0] != 0, "-1,", "") + fmt.Sprint(first) + choose(last != first, fmt.Sprint("-", last), "")
	}
	return cpulist.Format(cpus)
}
