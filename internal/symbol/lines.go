package symbol

import (
	"debug/elf"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/perfx/perfx/internal/dwarf"
	"github.com/perfx/perfx/internal/gopcln"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
)

// Line is a place in a function's source. File is empty if the place is unknown.
type Line struct {
	Function string
	File     string // as full a path as the compiler recorded
	Line     int
	Start    int    // the line on which the function starts; zero if unknown
	MD5      []byte // of the file's content, if the compiler recorded it
}

// debugInfo is the part of a Table that is opened only when a line or an inline chain is asked for.
type debugInfo struct {
	once      sync.Once
	data      atomic.Pointer[dwarf.Data] // nil if there is none
	demangled sync.Map                   // string to string
}

// Inlines returns the functions inlined at an offset, innermost first, and last the out-of-line one; or nil.
// It costs less than Lines, because it reads no line tables.
func (t *Table) Inlines(offset uint64, version uint32) []string {
	var names []string
	for _, line := range t.chain(offset, version, false) {
		names = append(names, line.Function)
	}
	return names
}

// Lines returns what Inlines does, with the line that each function was at.
func (t *Table) Lines(offset uint64, version uint32) []Line { return t.chain(offset, version, true) }

// SourceLine returns the file and line of the first entry of Lines, with no Function. It costs much less.
func (t *Table) SourceLine(offset uint64, version uint32) Line {
	if code, ok := t.index.(*jitIndex); ok {
		return code.line(offset, version)
	}
	if function, ok := t.goFunction(offset); ok {
		file, line := function.Line(t.Address(offset))
		return Line{File: file, Line: line}
	}
	data, address := t.dwarfAt(offset)
	if data == nil {
		return Line{}
	}
	position, _ := data.Line(address)
	return lineAt(position)
}

func lineAt(p dwarf.Position) Line { return Line{File: p.File, Line: p.Line, MD5: p.MD5} }

func (t *Table) chain(offset uint64, version uint32, withLines bool) []Line {
	var lines []Line
	if function, ok := t.goFunction(offset); ok {
		const usualDepth = 8
		frames := function.AppendFrames(make([]gopcln.Frame, 0, usualDepth), t.Address(offset), withLines)
		lines = slices.Grow(lines, len(frames))
		for _, frame := range frames {
			lines = append(lines, Line{Function: frame.Function, File: frame.File, Line: frame.Line, Start: frame.Start})
		}
	} else {
		lines = t.dwarfChain(offset, version, withLines)
	}
	if lines == nil {
		return nil
	}
	// The symbol tells the clones and parts of a function apart, and is what every other view shows.
	if symbol, ok := t.Lookup(offset, version); ok {
		lines[len(lines)-1].Function = symbol.Name
	}
	return lines
}

// dwarfChain also serves code that has lines but no functions in DWARF, such as assembly and JIT code.
func (t *Table) dwarfChain(offset uint64, version uint32, withLines bool) []Line {
	var calls []dwarf.Call
	if data, address := t.dwarfAt(offset); data != nil {
		calls = data.Inlines(address)
	}
	var innermost Line
	if withLines {
		innermost = t.SourceLine(offset, version)
	}
	if calls == nil && innermost.File == "" {
		return nil
	}
	lines := make([]Line, max(len(calls), 1))
	lines[0] = innermost
	for i := range calls {
		lines[i].Function, lines[i].Start = t.callName(&calls[i]), calls[i].Start
		if withLines && i+1 < len(calls) {
			lines[i+1] = lineAt(calls[i].Site())
		}
	}
	return lines
}

func (t *Table) callName(call *dwarf.Call) string {
	if call.LinkageName == nil {
		return string(call.Name)
	}
	return t.demangled(string(call.LinkageName))
}

// demangled remembers its results, for names that are asked for again and again.
func (t *Table) demangled(mangled string) string {
	name, ok := t.debug.demangled.Load(mangled)
	if !ok {
		name, _ = t.debug.demangled.LoadOrStore(mangled, t.resolver.Names.Demangle(mangled))
	}
	return name.(string)
}

func (t *Table) goTable() *gopcln.Table {
	if symbols, ok := t.index.(*elfIndex); ok {
		return symbols.goTable()
	}
	return nil
}

// goFunction comes before DWARF, which Go programs keep compressed.
func (t *Table) goFunction(offset uint64) (function gopcln.Func, ok bool) {
	if table := t.goTable(); table != nil {
		function, ok = table.Func(t.Address(offset))
	}
	return function, ok && function.HasLines()
}

// dwarfAt returns the object's DWARF, or nil, and the address that it has for an offset.
func (t *Table) dwarfAt(offset uint64) (*dwarf.Data, uint64) {
	if t.Object.Kind == locate.KindModule {
		return t.dwarf(), offset - t.Object.Start + dwarf.ModuleBase
	}
	if address, ok := t.address(offset); ok {
		return t.dwarf(), address
	}
	return nil, 0
}

func (t *Table) dwarf() *dwarf.Data {
	t.debug.once.Do(func() { t.debug.data.Store(t.openDWARF()) })
	return t.debug.data.Load()
}

func (t *Table) openDWARF() *dwarf.Data {
	if t.index == nil {
		return nil
	}
	file := t.Found.Debug()
	if file == nil || (file.Type == elf.ET_REL) != (t.Object.Kind == locate.KindModule) {
		return nil
	}
	if file.Type == elf.ET_REL {
		return dwarf.OpenModule(file, t.Found, moduleLayout(file))
	}
	if t.Object.Kind == locate.KindKernel && t.Source.Kallsyms != nil {
		if _, ok := t.Found.VmlinuxSlide(); !ok {
			return nil
		}
	}
	files := [3]*object.File{file, t.Found.Code}
	copy(files[2:], t.Found.Packages()) // only one of a program's paths may have its .dwp beside it
	return t.resolver.debugs.Get(files, func() *dwarf.Data { return dwarf.Open(file, t.Found) })
}

// PrefetchInlines does the slow part of the first call of Inlines. Call it in the background.
func (t *Table) PrefetchInlines() { t.prefetch((*dwarf.Data).PrepareInlines) }

// PrefetchLines does the slow part of the first call of SourceLine. Call it in the background.
func (t *Table) PrefetchLines() { t.prefetch((*dwarf.Data).PrepareLines) }

func (t *Table) prefetch(prepare func(*dwarf.Data)) {
	// A fault here happens again in the lookup, whose caller reports it.
	_ = parallel.Guard(func() error {
		if t.goTable() == nil && t.dwarf() != nil {
			prepare(t.dwarf())
		}
		return nil
	})
}

// LinesNotices names each object for which lines or inline chains were asked, and why some are missing despite its DWARF.
func (r *Resolver) LinesNotices() (notices []string) {
	for _, table := range r.tables.Range {
		if t := table.(*Table); t.linesProblem() != nil {
			notices = append(notices, fmt.Sprintf("%s lacks some lines or inlined functions: %v", t.Object.Name, t.linesProblem()))
		}
	}
	slices.Sort(notices)
	return slices.Compact(notices)
}

// linesProblem returns why some of the lines or inline chains asked for so far are missing, although the object has DWARF.
func (t *Table) linesProblem() error {
	if data := t.debug.data.Load(); data != nil {
		return data.Problem()
	}
	return nil
}
