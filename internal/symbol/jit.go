package symbol

import (
	"fmt"
	"math"
	"time"

	"github.com/perfx/perfx/internal/jit"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/timeline"
)

// jitIndex names a process's generated code. Either source may be nil. A version is an index into the dump's loads, plus one.
type jitIndex struct {
	dump, perfMap *jit.Code
	timed         bool // the dump's times are on the recording's clock
}

// HasVersions reports whether Version may be other than 0 for an object of generated code.
func (r *Resolver) HasVersions(object *timeline.Object) bool {
	x, ok := r.Table(object).index.(*jitIndex)
	return ok && x.dump != nil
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
		if version > 0 && int(version) <= len(x.dump.Loads) { // a running process may have cut its dump short
			if load := &x.dump.Loads[version-1]; address-load.Start < load.Size {
				return load
			}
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
	return Symbol{load.Name, load.Start, load.Start + load.Size, false}, true
}

func (x *jitIndex) line(address uint64, version uint32) (line Line) {
	if load := x.load(address, version); load != nil {
		line.File, line.Line = load.Line(address)
	}
	return line
}

func (t *Table) loadJIT() {
	t.read = reading{stamps: t.jitStamps(), at: time.Now()}
	defer func() { t.read.took = time.Since(t.read.at) }()
	x := &jitIndex{}
	x.perfMap, t.Source = t.Found.PerfMap()
	if runtime := t.Object.Runtime; runtime != nil && runtime.Dump != nil {
		if dump, source := t.Found.JITDump(runtime.Dump); dump != nil {
			x.dump, x.timed, t.Source = dump, dump.Timed && t.resolver.MonotonicClock, source
		}
	}
	if x.dump != nil || x.perfMap != nil {
		t.index = x
	}
}

// JITAdvice says how to get names for generated code that has none. It is empty for any other table.
func (t *Table) JITAdvice() string {
	if t.Object.Kind != locate.KindJIT {
		return ""
	}
	if x, ok := t.index.(*jitIndex); ok {
		if x.dump != nil && x.dump.Timed && !x.timed && x.dump.Overlaps > 0 {
			return "record with -k monotonic, so that code which shared an address can be told apart by time"
		}
		return ""
	}
	if runtime := t.Object.Runtime; runtime != nil {
		switch runtime.Engine {
		case timeline.Node:
			return "run node with --perf-basic-prof, or with --perf-prof for source lines too"
		case timeline.Java:
			return "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer, " +
				"or run 'jcmd PID Compiler.perfmap' while recording"
		}
	}
	return "have the runtime write /tmp/perf-PID.map or a jitdump file"
}

// JITNotes lists what makes the names of generated code less than certain.
func (t *Table) JITNotes() (notes []string) {
	x, ok := t.index.(*jitIndex)
	if !ok {
		return nil
	}
	note := func(count int, text string) {
		if count > 0 {
			notes = append(notes, fmt.Sprintf("%s: %d", text, count))
		}
	}
	if x.perfMap != nil {
		note(x.perfMap.Overlaps, "overlaps in the perf map, where the later line wins")
		note(x.perfMap.Skipped, `lines of the perf map that are not "START SIZE NAME"`)
	}
	if x.dump != nil {
		if !x.timed {
			note(x.dump.Overlaps, "overlaps in the jitdump, left unnamed because it and the recording use different clocks")
		}
		note(x.dump.Skipped, "damaged records in the jitdump")
	}
	return notes
}
