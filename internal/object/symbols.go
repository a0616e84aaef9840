package object

import (
	"debug/elf"

	"github.com/perfx/perfx/internal/cursor"
)

const (
	maxSymbolName = 64 << 10
	// SymbolBits are enough for the number of any symbol that is read.
	SymbolBits = 24
	maxSymbols = 1 << SymbolBits
)

// SymbolTable reads the entries of .symtab or .dynsym where they lie. The zero value is empty.
type SymbolTable struct {
	file    *File
	entries []byte
	size    int
	Strings []byte
}

// Symbol is one entry of a SymbolTable.
type Symbol struct {
	Value, Size uint64
	NameAt      uint32 // offset into the table's Strings
	Section     elf.SectionIndex
	Info, Other byte
}

// Symbols returns the file's table of type SHT_SYMTAB or SHT_DYNSYM. One that is missing or damaged is empty,
// as are those of a nil file.
func (f *File) Symbols(kind elf.SectionType) SymbolTable {
	if f == nil {
		return SymbolTable{}
	}
	for _, s := range f.Sections {
		if s.Type != kind || uint64(s.Link) >= uint64(len(f.Sections)) {
			continue
		}
		entries, _ := s.Bytes()
		names, _ := f.Sections[s.Link].Bytes()
		return SymbolTable{f, entries, 8 + 2*f.AddressSize(), names}
	}
	return SymbolTable{}
}

// Len is the number of entries.
func (t *SymbolTable) Len() int { return min(len(t.entries)/max(t.size, 1), maxSymbols) }

// At decodes an entry.
func (t *SymbolTable) At(index int) Symbol {
	e, order := t.entries[index*t.size:], t.file.Order
	if t.file.Class == elf.ELFCLASS32 {
		return Symbol{
			NameAt: order.Uint32(e), Value: uint64(order.Uint32(e[4:])), Size: uint64(order.Uint32(e[8:])),
			Info: e[12], Other: e[13], Section: elf.SectionIndex(order.Uint16(e[14:])),
		}
	}
	return Symbol{
		NameAt: order.Uint32(e), Info: e[4], Other: e[5], Section: elf.SectionIndex(order.Uint16(e[6:])),
		Value: order.Uint64(e[8:]), Size: order.Uint64(e[16:]),
	}
}

// Name returns the string at an offset of the table's Strings. It points into the file.
func (t *SymbolTable) Name(at uint32) []byte { return cursor.CutString(t.Strings, at, maxSymbolName) }

// Find returns the first defined symbol of a name.
func (t *SymbolTable) Find(name string) (Symbol, bool) {
	for i := range t.Len() {
		if s := t.At(i); s.Section != elf.SHN_UNDEF && string(cursor.CutString(t.Strings, s.NameAt, len(name)+1)) == name {
			return s, true
		}
	}
	return Symbol{}, false
}
