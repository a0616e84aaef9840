package perfdata

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/perfx/perfx/internal/abi"
)

// memoryFile is a File that can run out of room, and that can show each state that it passes through.
type memoryFile struct {
	bytes   []byte
	limit   int
	changed func()
}

var errFull = errors.New("no room")

func (f *memoryFile) WriteAt(b []byte, offset int64) (n int, err error) {
	if f.limit > 0 && int(offset)+len(b) > f.limit {
		b, err = b[:max(0, f.limit-int(offset))], errFull
	}
	if len(b) > 0 {
		f.bytes = append(f.bytes, make([]byte, max(0, int(offset)+len(b)-len(f.bytes)))...)
		copy(f.bytes[offset:], b)
	}
	if f.changed != nil {
		f.changed()
	}
	return len(b), err
}

func (f *memoryFile) Write(b []byte) (int, error) { return f.WriteAt(b, int64(len(f.bytes))) }

func (f *memoryFile) Truncate(size int64) error {
	f.bytes = f.bytes[:size]
	return nil
}

// recipe describes a made-up recording.
type recipe struct {
	order                  abi.Order
	pipe, compress, stacks bool
	events, samples        int
	seed                   uint64
}

func (c recipe) header() *Header {
	h := &Header{Order: c.order}
	for i := range max(c.events, 1) {
		attr := abi.Attr{Type: abi.TypeSoftware, Size: abi.AttrSizePortable, Config: uint64(i), SamplePeriod: 1000, Flags: abi.AttrSampleIDAll}
		attr.SampleType = abi.SampleIdentifier | abi.SampleIP | abi.SampleTID | abi.SampleTime | abi.SamplePeriod
		if c.stacks {
			attr.SampleType |= abi.SampleCallchain | abi.SampleStackUser
		}
		h.Events = append(h.Events, &Event{Name: fmt.Sprint("event", i), Attr: attr, IDs: []uint64{uint64(10 + i), uint64(i+1) << 40}})
	}
	if c.events > 2 {
		h.Events[1].GroupSize, h.Events[1].GroupName = 2, "pair"
	}
	h.Hostname, h.Arch, h.CPUsAvailable, h.CPUsOnline = "host", "x86_64", 2, 2
	h.CommandLine = []string{"perfx", "record", "12345678"}
	h.Topology = Topology{Sockets: []string{"0-1"}, Dies: []string{"0-1"}, Cores: []string{"0", "1"}, CPUs: []CPUPlace{{0, 3, 4}, {1, 3, 4}}}
	h.Clock = ClockData{1, 2, 3}
	h.TracingData = []byte("16 bytes of text")
	h.Notes = []Note{{"id", []byte{1, 2, 3}}}
	h.BuildIDs = []BuildID{{abi.ModeUser, HostPid, []byte("12345678"), "/bin/program"}}
	if c.compress {
		h.Compression.Level = 1
	}
	return h
}

// write makes the recording, and returns the samples that it gave to the writer.
func (c recipe) write(out *memoryFile, flushed func(samples int)) (samples []string, w *Writer, err error) {
	h := c.header()
	if c.pipe {
		w, err = NewPipeWriter(out, h)
	} else {
		w, err = NewFileWriter(out, h)
	}
	if err != nil {
		return nil, nil, err
	}
	random := rand.New(rand.NewPCG(c.seed, 0))
	for i := range c.samples {
		e := h.Events[random.IntN(len(h.Events))]
		origin := abi.Origin{Pid: 7, Tid: 7, Time: uint64(1000 + i), ID: e.IDs[i%2]}
		if i%50 == 0 {
			_, _ = w.Write(e.Layout.AppendComm(nil, abi.Comm{Pid: 7, Tid: 7, Name: "program"}, origin))
		}
		sample := abi.Sample{Origin: origin, Misc: abi.Misc(abi.ModeUser), IP: random.Uint64N(1 << 20), Period: 1000}
		sample.Callchain = abi.EncodeWords(c.order, nil, []uint64{abi.ContextUser, sample.IP})
		for range random.IntN(200) {
			sample.UserStack = c.order.Binary().AppendUint64(sample.UserStack, random.Uint64()>>random.IntN(64))
		}
		record := e.Layout.AppendSample(nil, &sample)
		samples = append(samples, string(record))
		_, _ = w.Write(record) // errors last until Close
		if random.IntN(max(c.samples/8, 1)) == 0 {
			_ = w.EndRound()
			if w.Flush() == nil && flushed != nil {
				flushed(len(samples))
			}
		}
	}
	return samples, w, w.Close()
}

type fataler interface{ Fatal(...any) }

func (c recipe) make(t fataler) (file []byte, samples []string) {
	var out memoryFile
	samples, _, err := c.write(&out, nil)
	if err != nil {
		t.Fatal(err)
	}
	return out.bytes, samples
}

// contents is all that a reader found.
type contents struct {
	*Header
	*Stats
	samples []string
}

func readBytes(file []byte) (contents, error) {
	r, err := start(&Reader{stats: Stats{Name: "test"}, input: window{data: file}}, time.Time{})
	return readAll(r, err)
}

func readAll(r *Reader, err error) (contents, error) {
	if err != nil {
		return contents{}, err
	}
	defer r.Close()
	found := contents{Header: r.Header(), Stats: r.Stats()}
	err = r.Each(func(b *Batch) error {
		for _, e := range slices.Concat(b.Samples, b.Others) {
			record := b.Record(e)
			if abi.DecodeHeader(found.Order, record).Type != abi.RecordType(e.Type) || int(e.Event) >= len(found.Events) || e.Time > b.MaxTime {
				panic("an entry does not match its record")
			}
			if abi.RecordType(e.Type) == abi.RecordSample {
				found.samples = append(found.samples, string(record))
			}
		}
		return nil
	})
	return found, err
}

func mustRead(t fataler, file []byte) contents {
	found, err := readBytes(file)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// unsealed turns a recording of ours into one as perf would have written it, with no preamble and no checksums.
func unsealed(file []byte) []byte {
	file = bytes.ReplaceAll(file, []byte(preambleMagic), make([]byte, 8))
	return bytes.ReplaceAll(file, []byte(sealMagic), make([]byte, 8))
}

// isSubsequence reports whether part is whole with some items left out.
func isSubsequence(part, whole []string) bool {
	for _, item := range whole {
		if len(part) > 0 && part[0] == item {
			part = part[1:]
		}
	}
	return len(part) == 0
}

func eachShape(t *testing.T, test func(*testing.T, recipe)) {
	for name, c := range map[string]recipe{
		"flat":       {samples: 2000},
		"stack dump": {samples: 150, stacks: true, events: 3},
		"compressed": {samples: 2000, compress: true},
		"pipe":       {samples: 1000, pipe: true, events: 2},
	} {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}
