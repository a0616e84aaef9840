package symbol

import (
	"math"

	"github.com/perfx/perfx/internal/jit"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/timeline"
)

// jitIndex names a process's generated code. Either source may be nil. A version is an index into the dump's loads, plus one.
type jitIndex struct {
	dump, perfMap *jit.Code
	timed         bool // the dump's times are on the recording's clock
}

// Version returns which jitdump load covered an address of generated code at a time, or 0 if none did.
func (r *Resolver) Version(object *timeline.Object, address, time uint64) uint32 {
	if object.Kind != locate.KindJIT {
		return 0
	}
	x, ok := r.Table(object).index.(*jitIndex)
	if !ok || x.dump == nil {
		return 0
	}
	var index int
	if x.timed {
		index, ok = x.dump.At(address, time)
	} else {
		index, ok = x.dump.Only(address)
	}
	if !ok {
		return 0
	}
	return uint32(index) + 1
}

func (x *jitIndex) load(address uint64, version uint32) *jit.Load {
	if x.dump != nil {
		if version > 0 {
			return &x.dump.Loads[version-1]
		}
		// The dump knows of code here, but not at that time, so the map's last word would be a guess.
		if _, ok := x.dump.At(address, math.MaxUint64); ok {
			return nil
		}
	}
	if x.perfMap != nil {
		if i, ok := x.perfMap.At(address, 0); ok {
			return &x.perfMap.Loads[i]
		}
	}
	return nil
}

func (x *jitIndex) lookup(address uint64, version uint32) (Symbol, bool) {
	load := x.load(address, version)
	if load == nil {
		return Symbol{}, false
	}
	return Symbol{load.Name, load.Start, load.Start + load.Size}, true
}

func (x *jitIndex) line(address uint64, version uint32) (line Line) {
	if load := x.load(address, version); load != nil {
		line.File, line.Line = load.Line(address)
	}
	return line
}
