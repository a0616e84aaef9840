package symbol

import (
	"cmp"
	"errors"
	"slices"
	"sort"
	"sync"

	"github.com/perfx/perfx/internal/jit"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/timeline"
)

// Hit is a place that a recording mentions.
type Hit struct {
	Object  *timeline.Object
	Offset  uint64
	Version uint32
	Return  bool
}

// Embed returns the value of NamesNote for the hits of a recording, which it reorders. Names must be EmbeddedNames.
func (r *Resolver) Embed(hits []Hit) ([]byte, error) {
	var (
		objects []*embedded
		byKey   = map[objectKey]int{}
		hitsOf  [][]Hit
	)
	slices.SortFunc(hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(a.Object.ID, b.Object.ID), cmp.Compare(a.Offset, b.Offset))
	})
	for _, hit := range slices.DeleteFunc(hits, func(h Hit) bool { return !h.Object.Kind.HasFiles() }) {
		key := keyOf(hit.Object)
		at, seen := byKey[key]
		if !seen {
			at, byKey[key] = len(objects), len(objects)
			objects, hitsOf = append(objects, &embedded{key: key}), append(hitsOf, nil)
		}
		hitsOf[at] = append(hitsOf[at], hit)
	}
	err := parallel.Each(len(objects), func(_, i int) error {
		objects[i].fill(r.Table(hitsOf[i][0].Object), hitsOf[i])
		return nil
	})
	if err != nil {
		return nil, err
	}
	return encodeNames(slices.DeleteFunc(objects, func(o *embedded) bool { return len(o.pieces)+len(o.loads) == 0 }))
}

func (e *embedded) fill(t *Table, hits []Hit) {
	if t.index == nil {
		return
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(a.Offset, b.Offset) })
	var versions []uint32
	code, _ := t.index.(*jitIndex)
	for _, hit := range hits {
		if hit.Version > 0 && code.timed {
			versions = append(versions, hit.Version)
			continue
		}
		p := piece{first: hit.Offset, last: hit.Offset, bias: t.Address(hit.Offset) - hit.Offset}
		p.Symbol, _ = t.Lookup(hit.Offset, hit.Version)
		if n := len(e.pieces) - 1; n >= 0 && e.pieces[n].Symbol == p.Symbol && e.pieces[n].bias == p.bias {
			e.pieces[n].last = p.last
		} else if n < 0 || e.pieces[n].last < p.first {
			e.pieces = append(e.pieces, p)
		}
		if !hit.Return {
			continue
		}
		if caller, _ := t.Caller(hit.Offset, hit.Version); caller != p.Symbol {
			e.returns = append(e.returns, piece{p.first, p.last, p.bias, caller})
		}
	}
	slices.Sort(versions)
	for _, version := range slices.Compact(versions) {
		e.loads = append(e.loads, code.dump.Loads[version-1])
	}
	e.returns = slices.Compact(e.returns)
}

// UseEmbedded adds the names in a recording's NamesNote, which may be empty. Call it before the first call of Table.
func (r *Resolver) UseEmbedded(note []byte) {
	if len(note) == 0 {
		return
	}
	r.embedded = sync.OnceValue(func() map[objectKey]*embedded {
		objects, err := decodeNames(note)
		if err != nil {
			r.Finder.Warn("the names in the recording are not used: %v", err)
		}
		return objects
	})
}

func (r *Resolver) embeddedOf(object *timeline.Object) *embedded {
	if r.embedded == nil {
		return nil
	}
	return r.embedded()[keyOf(object)]
}

// isPoor reports whether the table's file lacks some of the symbols that it was built with.
func (t *Table) isPoor() bool { return t.Source.Stripped() || t.Source.Place == locate.InMiniDebugInfo }

// attachEmbedded puts the recording's names behind a file that has them all, and before one that may lack some.
func (t *Table) attachEmbedded() {
	if t.embedded = t.resolver.embeddedOf(t.Object); t.embedded == nil {
		return
	}
	if t.Source.Kallsyms != nil && t.Source.Unverified && slices.ContainsFunc(t.embedded.pieces, t.listsElsewhere) {
		t.Found.Reject(t.Source.Path, errors.New("it is from another kernel: the recording has its functions at other places"))
		t.Source, t.index, t.slide = locate.Source{}, nil, 0
	}
	code, isJIT := t.index.(*jitIndex)
	if t.Source.Place == locate.Nowhere || t.isPoor() && slices.ContainsFunc(t.embedded.pieces, t.namesOtherwise) {
		t.Source = locate.Source{Place: locate.InRecording}
	}
	t.embeddedFirst = t.Source.Place == locate.InRecording || isJIT && t.Source.Unverified
	if t.Object.Kind != locate.KindJIT || isJIT && code.dump != nil {
		return
	}
	if !isJIT {
		code = &jitIndex{}
	}
	code.dump, _ = jit.NewCode(t.embedded.loads) // nil if there are none
	code.timed, t.index = true, code
}

// namesOtherwise reports whether the files lack a piece's function.
func (t *Table) namesOtherwise(p piece) bool {
	symbol, _ := t.lookupInFiles(p.first, 0)
	return p.Name != "" && symbol.Name != t.demangled(p.Name)
}

// listsElsewhere reports whether a kallsyms file has a piece's function, but not where it ran.
func (t *Table) listsElsewhere(p piece) bool {
	if !t.namesOtherwise(p) {
		return false
	}
	address, listed := t.Source.Kallsyms.Address(p.Name)
	return listed && address+t.Source.Slide != p.Start
}

func findPiece(pieces []piece, offset uint64) *piece {
	if i := sort.Search(len(pieces), func(i int) bool { return pieces[i].last >= offset }); i < len(pieces) && pieces[i].first <= offset {
		return &pieces[i]
	}
	return nil
}

// embeddedSymbol returns the name of the piece at an offset, as it is shown.
func (t *Table) embeddedSymbol(pieces []piece, offset uint64) (Symbol, bool) {
	p := findPiece(pieces, offset)
	if p == nil || p.Name == "" {
		return Symbol{}, false
	}
	symbol := p.Symbol
	if t.Object.Kind != locate.KindJIT {
		symbol.Name = t.demangled(symbol.Name)
	}
	return symbol, true
}
