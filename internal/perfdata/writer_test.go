package perfdata

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
)

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
		c := recipe{
			order: abi.Order(flag("big")), pipe: flag("pipe"), compress: flag("compress"), stacks: flag("stacks"),
			events: rapid.IntRange(1, 4).Draw(t, "events"), samples: rapid.IntRange(0, 2000).Draw(t, "samples"), seed: rapid.Uint64().Draw(t, "seed"),
		}
		file, samples := c.make(t)
		want := c.header()
		if !c.pipe && c.samples > 0 {
			want.FirstSample, want.LastSample = 1000, uint64(999+c.samples)
		}
		asPerf := flag("as perf")
		if asPerf {
			if file = unsealed(file); !c.pipe {
				want.Notes = nil
			}
		}
		found, err := readAll(NewReader(iotest.HalfReader(bytes.NewReader(file))))
		if err != nil || found.Partial() || !slices.Equal(found.samples, samples) {
			t.Fatalf("read %d of %d samples: %v %+v", len(found.samples), len(samples), err, found.Stats)
		}
		want.Compression = found.Compression
		if diff := cmp.Diff(want.Features, found.Features); diff != "" {
			t.Fatal(diff)
		}
		for i, e := range found.Events {
			if w := want.Events[i]; e.Name != w.Name || e.Attr != w.Attr || e.GroupName != w.GroupName || found.EventByID(w.IDs[1]) != e {
				t.Fatalf("event %d is %+v, want %+v", i, e, w)
			}
		}
		if c.events > 2 && found.Events[2].Leader != 1 {
			t.Fatal("the group was lost")
		}
	})
}

// A kill can come after any system call. The file must then hold every flushed sample, also when read in perf's way.
func TestFileIsReadableAfterEveryWrite(t *testing.T) {
	eachShape(t, func(t *testing.T, c recipe) {
		var (
			out     memoryFile
			flushed int
			states  []contents
		)
		out.changed = func() {
			ours, perfs := mustRead(t, out.bytes), mustRead(t, unsealed(out.bytes))
			if len(ours.samples) < flushed || ours.Hostname != "host" || ours.DamagedPlaces > 0 || len(perfs.samples) < flushed || perfs.Truncated {
				t.Fatalf("%d samples were flushed; we read %d, %+v; perf's way reads %d", flushed, len(ours.samples), ours.Stats, len(perfs.samples))
			}
			states = append(states, ours)
		}
		if _, _, err := c.write(&out, func(samples int) { flushed = samples }); err != nil {
			t.Fatal(err)
		}
		if !states[len(states)/2].Unfinished || states[len(states)-1].Partial() {
			t.Error("a recording must be unfinished until it is closed, and whole afterwards")
		}
	})
}

func TestFullDiskLeavesAReadableFile(t *testing.T) {
	eachShape(t, func(t *testing.T, c recipe) {
		whole, _ := c.make(t)
		for limit := 4000; limit < len(whole); limit += len(whole) / 23 {
			out := memoryFile{limit: limit}
			samples, w, err := c.write(&out, nil)
			found := mustRead(t, out.bytes)
			// The reader also takes the whole records in the part of a block that reached a pipe.
			kept := len(found.samples)
			if !errors.Is(err, errFull) || kept < int(w.Samples()) || !c.pipe && (kept != int(w.Samples()) || found.DamagedPlaces > 0) || !slices.Equal(found.samples, samples[:kept]) {
				t.Fatalf("with room for %d bytes: %v; wrote %d samples, read %d, %+v", limit, err, w.Samples(), kept, found.Stats)
			}
		}
	})
}

func TestLivePipeGivesARoundWithoutWaitingForTheNext(t *testing.T) {
	for _, compress := range []bool{false, true} {
		source, sink := io.Pipe()
		go func() {
			h := recipe{compress: compress}.header()
			w, _ := NewPipeWriter(sink, h)
			_, _ = w.Write(h.Events[0].Layout.AppendSample(nil, &abi.Sample{}))
			_ = errors.Join(w.EndRound(), w.Flush())
		}()
		r, err := NewReader(source)
		samples := 0
		for b := new(Batch); err == nil && !b.EndsRound; samples += len(b.Samples) {
			b, err = r.Next()
		}
		if err != nil || samples != 1 {
			t.Errorf("got %d samples: %v", samples, err)
		}
		_ = errors.Join(r.Close(), sink.Close())
	}
}
