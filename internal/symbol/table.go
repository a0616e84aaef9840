package symbol

import (
	"debug/elf"
	"sync"

	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/timeline"
)

// Symbol is a named range of an object's offsets.
type Symbol struct {
	Name       string
	Start, End uint64
	Sizeless   bool // End is only where the next symbol starts
}

// Table is the symbols of one object. It is safe for concurrent use, under parallel.Guard.
//
// An offset is what timeline.Mapping.Offset returns. An address is the virtual address that the object's ELF file
// gives to the same place. A version tells apart JIT code that had the same offset at different times, and is
// otherwise zero.
type Table struct {
	Object *timeline.Object
	Found  *locate.Found
	Source locate.Source

	resolver *Resolver
	loaded   sync.Once
	index    index        // nil if there are no symbols
	layout   *object.File // whose segments turn offsets into addresses; nil if they differ by slide
	slide    uint64
	debug    debugInfo
	read     reading // of generated code

	embedded      *embedded // nil if the recording has no names for it
	embeddedFirst bool
}

// index finds the symbol that covers an address.
type index interface {
	lookup(address uint64, version uint32) (Symbol, bool)
}

func (t *Table) load() {
	t.Source = t.Found.Symbols()
	names, file := t.resolver.Names, t.Source.File
	switch kind := t.Object.Kind; {
	case kind == locate.KindKsymbol:
		t.index = single{t.Object.Path, t.Object.Start, t.Object.Start + t.Object.Size, false}
	case kind == locate.KindJIT:
		t.loadJIT()
	case t.Source.Kallsyms != nil:
		t.index, t.slide = kernelList{t.Source.Kallsyms, names}, t.Source.Slide
		t.useVmlinuxAddresses()
	case file == nil:
	case kind == locate.KindKernel:
		t.index, t.slide = newKernelIndex(file, names), t.Source.Slide
	case kind == locate.KindModule:
		t.index, t.slide = newKernelIndex(file, names), t.Object.Start
	default:
		if t.layout = t.Found.Code; t.layout == nil {
			t.layout = file.WithCodeOffsets()
		}
		t.index = t.resolver.indexes.Get([2]*object.File{file, t.Found.Code}, func() *elfIndex { return newELFIndex(file, t.Found.Code, names) })
	}
}

// useVmlinuxAddresses makes Address fit a vmlinux, when there is one although the names come from kallsyms.
func (t *Table) useVmlinuxAddresses() {
	if t.Object.Kind != locate.KindKernel {
		return
	}
	if slide, ok := t.Found.VmlinuxSlide(); ok {
		t.index, t.slide = shifted{t.index, slide - t.slide}, slide
	}
}

// Lookup returns the symbol that covers an offset.
func (t *Table) Lookup(offset uint64, version uint32) (Symbol, bool) {
	if t.embedded == nil || version > 0 {
		return t.lookupInFiles(offset, version)
	}
	symbol, found := t.lookupInFiles(offset, version)
	if !found || t.embeddedFirst {
		if kept, ok := t.embeddedSymbol(t.embedded.pieces, offset); ok {
			return kept, true
		}
	}
	return symbol, found
}

func (t *Table) lookupInFiles(offset uint64, version uint32) (Symbol, bool) {
	address, ok := t.address(offset)
	if !ok || t.index == nil {
		return Symbol{}, false
	}
	symbol, ok := t.index.lookup(address, version)
	if !ok {
		return Symbol{}, false
	}
	symbol.Start += offset - address
	symbol.End += offset - address
	return symbol, true
}

// Address converts an offset to an address. Without the object's file it returns the offset.
func (t *Table) Address(offset uint64) uint64 {
	if t.Source.Place == locate.InRecording {
		if p := findPiece(t.embedded.pieces, offset); p != nil {
			return offset + p.bias
		}
	}
	if address, ok := t.address(offset); ok {
		return address
	}
	return offset
}

func (t *Table) address(offset uint64) (uint64, bool) {
	if t.layout != nil {
		return t.layout.Address(offset)
	}
	return offset - t.slide, true
}

// Letter says where the symbols came from, as report -v prints it.
func (t *Table) Letter() byte { return t.Source.Place.Letter() }

// Code returns a symbol's machine code, or nil if the file that ran was not found.
func (t *Table) Code(symbol Symbol) []byte {
	file := t.Found.Code
	if file == nil {
		return nil
	}
	code := file.At(t.Address(symbol.Start))
	if file.Type == elf.ET_REL {
		code = moduleCode(file, symbol.Start-t.Object.Start)
	}
	return code[:min(uint64(len(code)), symbol.End-symbol.Start)]
}

// single is code that the kernel generated and announced by name.
type single Symbol

func (s single) lookup(address uint64, _ uint32) (Symbol, bool) {
	return Symbol(s), address >= s.Start && address < s.End
}

type kernelList struct {
	group *kallsyms.Group
	names Names
}

func (k kernelList) lookup(address uint64, _ uint32) (Symbol, bool) {
	name, start, end, ok := k.group.Lookup(address)
	return Symbol{k.names.Demangle(name), start, end, true}, ok
}

// shifted is an index whose addresses are higher by a constant.
type shifted struct {
	index
	by uint64
}

func (s shifted) lookup(address uint64, version uint32) (Symbol, bool) {
	symbol, ok := s.index.lookup(address+s.by, version)
	symbol.Start, symbol.End = symbol.Start-s.by, symbol.End-s.by
	return symbol, ok
}
