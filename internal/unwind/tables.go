package unwind

import (
	"debug/elf"
	"path"
	"strings"
	"sync"

	"github.com/perfx/perfx/internal/cfi"
	"github.com/perfx/perfx/internal/gopcln"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/timeline"
)

// Tables holds the unwind tables of one timeline's objects, each read when first needed. It is safe for concurrent use.
type Tables struct {
	finder       *locate.Finder
	wide, narrow *machine
	images       parallel.Memo[*timeline.Object, *image]
}

// NewTables returns the tables for a recording whose machine is arch in uname.
func NewTables(finder *locate.Finder, arch string) *Tables {
	t := &Tables{finder: finder}
	t.wide, t.narrow = machinesOf(arch)
	return t
}

// image returns nil if the object's file was not found.
func (t *Tables) image(o *timeline.Object) *image {
	return t.images.Get(o, func() *image {
		found := t.finder.Find(o.Identity)
		if found.Code == nil {
			return nil
		}
		return newImage(found.Code, o.Identity, found.Debug)
	})
}

// image is a file of code with its tables.
type image struct {
	file       *object.File
	golang     *gopcln.Table
	ehFrame    *cfi.Table
	debugFrame func() *cfi.Table
	isVDSO     bool
	isProgram  bool // a process can start at its entry point; a library's may be any function
}

func newImage(file *object.File, identity locate.Identity, debugFile func() *object.File) *image {
	name := path.Base(identity.Path)
	isLoader := strings.HasPrefix(name, "ld-") || strings.HasPrefix(name, "ld64.so") || strings.HasPrefix(name, "ld.so")
	return &image{
		file: file, golang: gopcln.Open(file), ehFrame: cfi.EHFrame(file),
		isVDSO:    identity.Kind == locate.KindVDSO,
		isProgram: file.Type == elf.ET_EXEC || file.Program(elf.PT_INTERP) != nil || isLoader,
		debugFrame: sync.OnceValue(func() *cfi.Table {
			if table := cfi.DebugFrame(file); table != nil {
				return table
			}
			if debug := debugFile(); debug != nil {
				return cfi.DebugFrame(debug)
			}
			return nil
		}),
	}
}

// rule finds the rule at a virtual address, which is either an interrupted instruction or, if returned, a return address.
func (im *image) rule(m *machine, interpreter *cfi.Interpreter, address uint64, returned bool) rule {
	if im.file.Machine != m.elf || im.file.AddressSize() != int(m.word) {
		return stop(NoFile) // such as our own vDSO for a 32-bit process
	}
	pc := address
	if returned {
		pc-- // a call that never returns may be its function's last instruction
	}
	if im.isVDSO { // its table, if it has one for this code, does not describe the signal frame
		if r, ok := m.signalReturn(im.file.At(address)); ok {
			return r
		}
	}
	if im.golang != nil {
		if f, ok := im.golang.Func(pc); ok {
			if r, ok := m.goRule(&f, pc, returned); ok {
				return r
			}
		}
	}
	table := im.ehFrame
	row := interpreter.Row(table, pc)
	if row == nil {
		if r, ok := im.knownCode(m, address, returned); ok {
			return r
		}
		table = im.debugFrame()
		row = interpreter.Row(table, pc)
	}
	switch {
	case row == nil:
		if r, ok := m.scan(im.file, address, returned); ok {
			return r
		}
		if pushed, ok := m.pushedAt(im.file.At(address)); ok && !returned {
			return m.atEntry(pushed)
		}
		return m.guess()
	case im.isProgram && row.Function == im.file.Entry:
		return stop(Whole)
	}
	return m.fromRow(table, row)
}

// maxEntryCode is more than the length of the code at any C library's or loader's entry point.
const maxEntryCode = 128

// knownCode recognizes what linkers and C libraries leave out of their tables.
func (im *image) knownCode(m *machine, address uint64, returned bool) (rule, bool) {
	file := im.file
	if r, ok := m.signalReturn(file.At(address)); ok {
		return r, true
	}
	if im.isProgram && address-file.Entry < maxEntryCode && !im.ehFrame.Covers(file.Entry) {
		if _, returns := m.scan(file, address, returned); !returns { // else it is the next function
			return stop(Whole), true
		}
	}
	// makecontext has a coroutine return to the first instruction of glibc's __start_context.
	if m.elf == elf.EM_X86_64 && returned && hasPrefix(file.At(address), "\x48\x89\xdc\x48\x8b\x3c\x24") {
		return rule{stops: true, outcome: Whole, trampoline: true}, true
	}
	if returned {
		return rule{}, false
	}
	// The table of clone ends before the system call, because the two threads would need different rules.
	if m.elf == elf.EM_X86_64 && hasPrefix(file.At(address-2), "\x0f\x05\x48\x85\xc0\x7c", "\x0f\x05\x48\x85\xc0\x0f\x8c") {
		r := m.atEntry(0)
		r.clones = true
		return r, true
	}
	for _, section := range file.Sections {
		offset := address - section.Addr
		if offset >= section.Size {
			continue
		}
		switch {
		case section.IsPLT():
			if plt := file.At(section.Addr); offset < uint64(len(plt)) {
				return m.atEntry(m.pushedInPLT(plt, offset)), true
			}
		case section.Name == ".init" || section.Name == ".fini":
			return m.atEntry(0), offset == 0
		}
	}
	return rule{}, false
}

// callsDescribedCode reports whether the instruction before a return address calls a function that has a table.
// A function without one cannot have been called from there, so a frame pointer that says so belongs to an outer frame.
func (im *image) callsDescribedCode(m *machine, returnOffset uint64) bool {
	call, ok := im.file.Address(returnOffset - m.callSize())
	distance, direct := m.callDistance(im.file.At(call))
	return ok && direct && im.ehFrame.Covers(call+distance)
}
