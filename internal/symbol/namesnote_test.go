package symbol

import (
	"reflect"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/jit"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/timeline"
)

// overlapping is an index in which the later symbol wins, as in a perf map.
type overlapping []Symbol

func (o overlapping) lookup(address uint64, _ uint32) (found Symbol, ok bool) {
	for _, symbol := range o {
		if address >= symbol.Start && address < symbol.End {
			found, ok = symbol, true
		}
	}
	return found, ok
}

func readerOf(note []byte) *Resolver {
	r := NewResolver(locate.NewFinder(locate.Options{}, locate.Origin{}))
	r.UseEmbedded(note)
	return r
}

func TestEmbeddedNamesAnswerAsTheFilesDid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		object := &timeline.Object{Identity: locate.Identity{Path: "gone", BuildID: rapid.String().Draw(t, "id"), Pid: rapid.Int32().Draw(t, "pid")}}
		base := rapid.SampledFrom([]uint64{1, 1<<64 - 1000}).Draw(t, "base")
		offset := rapid.Uint64Range(base, base+60)
		symbols := rapid.SliceOf(rapid.Custom(func(t *rapid.T) Symbol {
			start := offset.Draw(t, "start")
			return Symbol{rapid.StringN(1, 3, -1).Draw(t, "name"), start, start + rapid.Uint64Range(1, 20).Draw(t, "size"), rapid.Bool().Draw(t, "sizeless")}
		})).Draw(t, "symbols")
		hits := rapid.SliceOf(rapid.Custom(func(t *rapid.T) Hit {
			return Hit{Object: object, Offset: offset.Draw(t, "offset"), Return: rapid.Bool().Draw(t, "return")}
		})).Draw(t, "hits")
		recorder := readerOf(nil)
		files := recorder.Table(object)
		files.index, files.slide = overlapping(symbols), rapid.Uint64Range(0, 1).Draw(t, "slide")
		note, err := recorder.Embed(hits)
		if err != nil {
			t.Fatal(err)
		}
		kept := readerOf(note).Table(object)
		for _, hit := range hits {
			ask := (*Table).Lookup
			if hit.Return {
				ask = (*Table).Caller
			}
			want, _ := ask(files, hit.Offset, 0)
			if got, _ := ask(kept, hit.Offset, 0); got != want || kept.Address(hit.Offset) != files.Address(hit.Offset) {
				t.Fatalf("%+v: got %+v, want %+v", hit, got, want)
			}
		}
	})
}

func TestNamesThatCannotBeReadGiveOneWarning(t *testing.T) {
	compressor, _ := zstd.NewWriter(nil)
	for want, note := range map[string][]byte{
		"newer perfx": []byte("PXN2"),
		"damaged":     []byte("PXN1\x28\xb5"),
		"limit":       compressor.EncodeAll(append(appendNumbers(nil, 3*maxNamesRows+10, 0, 0, 0, 0, maxNamesRows), make([]byte, 5*maxNamesRows)...), []byte("PXN1")),
	} {
		r := readerOf(note)
		r.Table(&timeline.Object{})
		if warnings := r.Finder.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("want %q, got %q", want, warnings)
		}
	}
}

func FuzzEmbeddedNames(f *testing.F) {
	note, _ := encodeNames([]*embedded{{
		key:     objectKey{path: "//anon", pid: 7},
		pieces:  []piece{{1, 2, 3, Symbol{"_Z1fv", 0, 5, true}}, {first: 7, last: 9}},
		returns: []piece{{5, 5, 0, Symbol{"f", 0, 5, false}}},
		loads:   []jit.Load{{Start: 1, Size: 9, Time: 3, Name: "g"}},
	}})
	inflater, _ := zstd.NewReader(nil)
	body, _ := inflater.DecodeAll(note[len(namesMagic)+1:], nil)
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		objects, _ := decodeNamesBody(body)
		for key, o := range objects {
			note, _ := encodeNames([]*embedded{o})
			if again, err := decodeNames(note); err != nil || !reflect.DeepEqual(again[key], o) {
				t.Fatalf("%+v came back as %+v, %v", o, again[key], err)
			}
			table := &Table{Object: &timeline.Object{}, resolver: readerOf(nil), embedded: o, embeddedFirst: true}
			for _, p := range o.pieces {
				if symbol, ok := table.Caller(p.last, 0); ok && symbol.Start > p.last {
					t.Fatalf("%+v does not cover %#x", symbol, p.last)
				}
			}
			_, _ = jit.NewCode(o.loads)
		}
	})
}
