package export

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"

	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/timeline"
)

func (f *firefox) addFrames(l *Location) frameRun {
	shared, library := frame{address: none, symbol: none, line: none, category: category(l)}, int32(none)
	if l.Object != nil {
		library = f.library(l.Object)
	}
	outline := f.outline(l, library)
	// JavaScript cannot hold a whole address, and generated code has no file to be relative to.
	if address := instruction(&l.Frame) - l.Base; library != none && shared.category != categoryJIT && address < maxExactInteger {
		shared.address, shared.symbol = int64(address), outline.symbol
	}
	start := int32(len(f.frames))
	for depth := l.Inlined(); depth >= f.innermost(&l.Place); depth-- {
		next, own := shared, function{outline.name, library, none}
		if next.depth = int32(l.Inlined() - depth); next.depth > 0 {
			own.name = f.strings.id(functionName(&l.Place, depth))
		}
		if line := l.Line(depth); f.Lines && line.File != "" {
			own.source, next.line = f.sources.id(line.File), int32(min(max(line.Line, none), math.MaxInt32))
		}
		if next.function = outline.function; own != f.functions.values[next.function] {
			next.function = f.functions.id(own)
		}
		f.frames = append(dense.Room(f.frames, 1), next)
	}
	return frameRun{start, int32(len(f.frames))}
}

// outline spares most frames the hashing of a long name.
func (f *firefox) outline(l *Location, library int32) outline {
	key := outlineKey{l.Symbol.Start, l.Frame.Object, l.Frame.Version}
	if l.Symbol.Name == "" {
		key.start = math.MaxUint64
	}
	o, known := f.outlines[key]
	if !known {
		o = outline{name: f.strings.id(functionName(&l.Place, l.Inlined())), symbol: none}
		o.function = f.functions.id(function{o.name, library, none})
		if address := l.Symbol.Start - l.Base; l.Symbol.Name != "" && library != none && address < maxExactInteger {
			o.symbol = f.symbols.id(nativeSymbol{library, o.name, int64(address), int64(min(l.Symbol.End-l.Symbol.Start, maxExactInteger))})
		}
		f.outlines[key] = o
	}
	return o
}

func category(l *Location) int32 {
	switch {
	case l.Frame.Mode.IsKernel():
		return categoryKernel
	case l.Object == nil:
		return categoryOther
	case l.Object.Kind == locate.KindJIT:
		return categoryJIT
	}
	return categoryUser
}

func (f *firefox) library(object *timeline.Object) int32 {
	id := dense.At(&f.objects, object.ID)
	if *id == 0 {
		name, path := safetext.Clean(object.ShortName), safetext.Clean(object.Name)
		lib := library{f.recording.Arch, name, path, name, path, breakpadID(object.BuildID), nil, f.strings.id(name)}
		if object.BuildID != "" {
			lib.CodeID = hex.EncodeToString([]byte(object.BuildID))
		}
		*id = f.libraries.id(lib) + 1
	}
	return *id - 1
}

// breakpadID spells the first 16 bytes of a build id as a little-endian GUID, and then an age of zero.
func breakpadID(buildID string) string {
	var id [16]byte
	copy(id[:], buildID)
	slices.Reverse(id[0:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
	return fmt.Sprintf("%X0", id)
}
