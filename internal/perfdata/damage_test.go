package perfdata

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/testenv"
)

func TestTruncationKeepsEveryWholeSample(t *testing.T) {
	eachShape(t, func(t *testing.T, c recipe) {
		sealed, samples := c.make(t)
		for _, file := range [][]byte{sealed, unsealed(sealed)} {
			start := max(int(mustRead(t, file).DataOffset), bytes.Index(sealed, []byte(sealMagic)))
			for cut := range 50 {
				part := file[:start+cut*(len(file)-start)/50]
				found := mustRead(t, part)
				kept := len(found.samples)
				if !slices.Equal(found.samples, samples[:kept]) || kept < len(samples) && bytes.Contains(part, []byte(samples[kept])) && !c.compress {
					t.Fatalf("cut at %d: kept %d samples, and the next is whole", len(part), kept)
				}
				// Nothing marks the end of perf's own pipes.
				if ours := &file[0] == &sealed[0]; (ours || !c.pipe && kept < len(samples)) && !found.Partial() || ours && found.Arch == "" {
					t.Fatalf("cut at %d: %+v", len(part), found.Stats)
				}
			}
		}
	})
}

func TestCorruptionIsNeverSilent(t *testing.T) {
	eachShape(t, func(t *testing.T, c recipe) {
		file, samples := c.make(t)
		want, refused := mustRead(t, file), 0
		for seed := range uint64(2000) {
			found, err := readBytes(testenv.Corrupt(file, seed))
			switch {
			case err != nil:
				refused++
			case c.pipe && found.Partial() && slices.ContainsFunc(found.Damage, func(d Damage) bool { return d.Offset == 0 }):
				// A pipe's header can be checked only after it has been read.
			case !isSubsequence(found.samples, samples):
				t.Errorf("seed %d: damage was read as data: %+v", seed, found.Stats)
			case found.Partial():
			case len(found.samples) != len(samples) || !cmp.Equal(found.Features, want.Features) ||
				!slices.EqualFunc(found.Events, want.Events, func(a, b *Event) bool { return a.Attr == b.Attr && a.Name == b.Name }):
				t.Errorf("seed %d: the result changed silently", seed)
			}
		}
		if refused > 100 {
			t.Errorf("%d of 2000 were refused outright", refused)
		}
	})
}

func TestRecoveryWithoutChecksums(t *testing.T) {
	c := recipe{samples: 300, stacks: true, events: 2}
	sealed, samples := c.make(t)
	at := bytes.Index(sealed, []byte(samples[110]))
	for kind, header := range map[DamageKind]abi.Header{
		DamageZeroSize:    {Type: abi.RecordSample},
		DamageNonsense:    {Type: 0xdeadbeef, Size: 40000},
		DamageUnknownType: {Type: 200, Size: uint16(len(samples[110]))},
	} {
		file := unsealed(sealed)
		copy(file[at:], header.Append(nil, c.order))
		found := mustRead(t, file)
		want := []Damage{{kind, int64(at), int64(len(samples[110]))}}
		if !slices.Equal(found.samples, slices.Concat(samples[:110], samples[111:])) || !slices.Equal(found.Damage, want) {
			t.Errorf("read %d samples with damage %v, want 299 with %v", len(found.samples), found.Damage, want)
		}
	}
}

func TestPerfFileThatWasNeverFinished(t *testing.T) {
	sealed, samples := recipe{samples: 300}.make(t)
	whole := mustRead(t, sealed)
	file := unsealed(sealed)[:whole.DataOffset+whole.DataSize-sealSize-5]
	clear(file[48:56]) // the data's size
	found := mustRead(t, file)
	if !found.Unfinished || !slices.Equal(found.samples, samples[:299]) || found.Events[0].Name == "" {
		t.Errorf("read %d samples: %+v", len(found.samples), found.Stats)
	}
}

func TestConsoleTextInAPipeLosesNothing(t *testing.T) {
	sealed, samples := recipe{samples: 100, pipe: true}.make(t)
	const text = "[ perf record: Woken up 1 times to write data ]\n\t"
	file := slices.Insert(unsealed(sealed), bytes.Index(sealed, []byte(samples[60])), []byte(text)...)
	found := mustRead(t, append(file, text...))
	if found.Partial() || found.ConsoleBytes != 2*uint64(len(text)) || !slices.Equal(found.samples, samples) {
		t.Errorf("read %d samples: %+v", len(found.samples), found.Stats)
	}
}

func TestOldMagic(t *testing.T) {
	for _, c := range []recipe{{}, {order: abi.BigEndian}, {pipe: true}, {pipe: true, order: abi.BigEndian}} {
		c.samples = 10
		file, samples := c.make(t)
		file = unsealed(file)
		copy(file, magicOld)
		if found := mustRead(t, file); found.Version != 0 || found.Partial() || !slices.Equal(found.samples, samples) {
			t.Errorf("%+v: read %d samples: %+v", c, len(found.samples), found.Stats)
		}
	}
}

func TestBigEndianBitmapOf32BitWords(t *testing.T) {
	file, _ := recipe{order: abi.BigEndian}.make(t)
	file = unsealed(file)
	copy(file[oldFileHeaderSize:], slices.Concat(file[oldFileHeaderSize+4:][:4], file[oldFileHeaderSize:][:4]))
	if found := mustRead(t, file); found.Hostname != "host" || found.Partial() {
		t.Errorf("hostname %q: %+v", found.Hostname, found.Stats)
	}
}

func TestDecompressionBombIsRefused(t *testing.T) {
	file, _ := recipe{pipe: true}.make(t)
	compressor, _ := zstd.NewWriter(nil)
	filler := append(abi.Header{Type: firstSimpleperfRecord, Size: 1 << 15}.Append(nil, abi.Native), make([]byte, 1<<15-abi.HeaderSize)...)
	frame := compressor.EncodeAll(bytes.Repeat(filler, 256), nil)
	record := append(abi.Header{Type: abi.RecordCompressed, Size: uint16(abi.HeaderSize + len(frame))}.Append(nil, abi.Native), frame...)
	if _, err := readBytes(append(unsealed(file), bytes.Repeat(record, 10000)...)); err == nil || !strings.Contains(err.Error(), "inflates to more than") {
		t.Errorf("got %v", err)
	}
}

func TestFileThatShrinksIsAnError(t *testing.T) {
	file, _ := recipe{samples: 2000}.make(t)
	path := filepath.Join(t.TempDir(), "perf.data")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	r, err := Open(path)
	if _, err = readAll(r, errors.Join(err, os.Truncate(path, 0))); !errors.Is(err, parallel.ErrShrunk) {
		t.Errorf("got %v", err)
	}
}

func FuzzReader(f *testing.F) {
	for _, c := range []recipe{{}, {pipe: true}, {compress: true}, {compress: true, pipe: true}, {stacks: true, events: 3, order: abi.BigEndian}} {
		c.samples = 3
		file, _ := c.make(f)
		f.Add(file)
		f.Add(unsealed(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		found, err := readBytes(file)
		if err != nil || !found.Pipe {
			return
		}
		streamed, err := readAll(NewReader(bytes.NewReader(file)))
		if err != nil || !slices.Equal(streamed.samples, found.samples) {
			t.Errorf("a stream gives %d samples and a file %d: %v", len(streamed.samples), len(found.samples), err)
		}
	})
}

func FuzzFeature(f *testing.F) {
	h := recipe{events: 3}.header()
	h.collectGroups()
	h.BPFPrograms, h.BTFs = []BPFProgram{{Info: make([]byte, abi.BPFInfoSize), Data: make([]byte, 32)}}, []BTF{{Data: make([]byte, 64)}}
	h.Memory.Nodes, h.Caches, h.Nodes = []MemoryNode{{Bits: 1, Blocks: []uint64{1}}}, []Cache{{}}, []Node{{}}
	for feature, body := range h.encodeFeatures() {
		f.Add(uint16(feature), body)
	}
	f.Add(uint16(FeatureCPUDomains), make([]byte, 32))
	f.Fuzz(func(t *testing.T, number uint16, body []byte) {
		feature := Feature(number)
		first, second := Header{Features: Features{CPUsAvailable: 2}}, Header{Features: Features{CPUsAvailable: 2}}
		if !first.decodeFeature(feature, body) || feature == FeatureBranchStack || feature == FeatureCPUDomains {
			return
		}
		first.BPFCode()
		if again, _ := first.encodeFeature(feature); !second.decodeFeature(feature, again) {
			t.Errorf("%v does not survive being written", feature)
		}
	})
}

// millionSamples writes a file of 48 MB.
func millionSamples(t testing.TB) string {
	var out memoryFile
	h := recipe{}.header()
	w, _ := NewFileWriter(&out, h)
	_, _ = w.Write(bytes.Repeat(h.Events[0].Layout.AppendSample(nil, &abi.Sample{}), 1_000_000))
	path := filepath.Join(t.TempDir(), "perf.data")
	if err := errors.Join(w.Close(), os.WriteFile(path, out.bytes, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func BenchmarkScan(b *testing.B) {
	path := millionSamples(b)
	b.ReportAllocs()
	for b.Loop() {
		r, err := Open(path)
		if err != nil {
			b.Fatal(err)
		}
		if err := errors.Join(r.Each(func(*Batch) error { return nil }), r.Close()); err != nil {
			b.Fatal(err)
		}
	}
}
