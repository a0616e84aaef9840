package symbol

import (
	"bytes"
	"cmp"
	"debug/elf"
	"math"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/perfx/perfx/internal/gopcln"
	"github.com/perfx/perfx/internal/object"
)

const (
	// maxAliases bounds the symbols at one address that compete to name it. Identical-code folding makes thousands.
	maxAliases = 1 << 12
	// maxInner bounds the symbols inside a function that are passed over in search of the function.
	maxInner = 16
)

// elfIndex is the symbols of an ELF file by address. Loading only sorts them: the choice among aliases, the end of
// a symbol without a size, and demangling all wait until an address is looked up.
type elfIndex struct {
	tables  [2]elfTable // .symtab, then .dynsym
	entries []elfEntry
	chosen  []atomic.Pointer[Symbol] // by the index of the last entry at an address
	names   Names

	plts       []linkageTable
	goTable    func() *gopcln.Table
	thumbBit   uint64
	showLabels bool
}

type elfTable struct {
	object.SymbolTable
	sections []span // by section index
}

// span is where a section lies. It is empty for one whose symbols do not count.
type span struct {
	start, end uint64
	base       uint64 // what its symbols' values are relative to
	labels     bool   // symbols without a type count
}

type elfEntry struct {
	address uint64
	symbol  uint32
	table   uint8
	size    uint16 // zero if it has none, or a larger one
}

// newELFIndex reads the symbols of a file, and those that only the program itself has if code is not nil.
func newELFIndex(file, code *object.File, names Names) *elfIndex {
	x := &elfIndex{names: names, goTable: func() *gopcln.Table { return nil }}
	if file.Machine == elf.EM_ARM {
		x.thumbBit = 1
	}
	x.tables[0] = newELFTable(file, elf.SHT_SYMTAB)
	if code != nil {
		x.tables[1] = newELFTable(code, elf.SHT_DYNSYM)
		x.plts = linkageTables(code)
		x.goTable = sync.OnceValue(func() *gopcln.Table { return gopcln.Open(code) })
	}
	x.entries = make([]elfEntry, 0, x.tables[0].Len()+x.tables[1].Len())
	for which := range x.tables {
		table := &x.tables[which]
		for i := range table.Len() {
			s := table.At(i)
			if address, ok := x.place(table, s); ok {
				entry := elfEntry{address: address, symbol: uint32(i), table: uint8(which)}
				if s.Size <= math.MaxUint16 {
					entry.size = uint16(s.Size)
				}
				x.entries = append(x.entries, entry)
			}
		}
	}
	x.entries = sortByAddress(x.entries)
	x.chosen = make([]atomic.Pointer[Symbol], len(x.entries))
	return x
}

func newKernelIndex(file *object.File, names Names) *elfIndex {
	x := newELFIndex(file, nil, names)
	x.showLabels = true
	return x
}

func newELFTable(file *object.File, kind elf.SectionType) elfTable {
	table := elfTable{file.Symbols(kind), make([]span, len(file.Sections))}
	var layout map[int]uint64
	if file.Type == elf.ET_REL {
		layout = moduleLayout(file)
	}
	for i, s := range file.Sections {
		base, placed := layout[i]
		if placed || layout == nil && s.Flags&elf.SHF_ALLOC != 0 && s.Flags&elf.SHF_TLS == 0 {
			labels := strings.Contains(s.Name, "text") || strings.Contains(s.Name, "data")
			table.sections[i] = span{base + s.Addr, base + s.Addr + s.Size, base, labels}
		}
	}
	return table
}

// place returns the address of a symbol that names code or data.
func (x *elfIndex) place(table *elfTable, s object.Symbol) (uint64, bool) {
	if s.NameAt == 0 || int(s.Section) >= len(table.sections) || s.Section >= elf.SHN_LORESERVE {
		return 0, false
	}
	section := &table.sections[s.Section]
	address := s.Value + section.base
	switch elf.ST_TYPE(s.Info) {
	case elf.STT_FUNC, elf.STT_GNU_IFUNC:
		address &^= x.thumbBit
	case elf.STT_OBJECT:
	case elf.STT_NOTYPE:
		// $x, $d and the like mark code and data for disassemblers.
		visibility, name := elf.ST_VISIBILITY(s.Other), table.Strings[min(int(s.NameAt), len(table.Strings)):]
		if !section.labels || visibility == elf.STV_HIDDEN || visibility == elf.STV_INTERNAL || len(name) == 0 || name[0] == '$' {
			return 0, false
		}
	default:
		return 0, false
	}
	return address, address >= section.start && address < section.end
}

// sortByAddress is a stable radix sort over the bits in which the addresses differ.
// For the 100,000 symbols of a large program it takes a tenth of the time of a comparison sort.
func sortByAddress(entries []elfEntry) []elfEntry {
	const bits, mask = 11, 1<<11 - 1
	var varying uint64
	for _, e := range entries {
		varying |= e.address ^ entries[0].address
	}
	spare := make([]elfEntry, len(entries))
	for shift := 0; shift < 64; shift += bits {
		if varying>>shift&mask == 0 {
			continue
		}
		var starts [mask + 2]uint32
		for _, e := range entries {
			starts[e.address>>shift&mask+1]++
		}
		for digit := range mask {
			starts[digit+1] += starts[digit]
		}
		for _, e := range entries {
			digit := e.address >> shift & mask
			spare[starts[digit]] = e
			starts[digit]++
		}
		entries, spare = spare, entries
	}
	return entries
}

func (x *elfIndex) lookup(address uint64, _ uint32) (Symbol, bool) {
	for i := range x.plts {
		if plt := &x.plts[i]; address-plt.section.Addr < plt.section.Size {
			return plt.lookup(address, x), true
		}
	}
	symbol, ok := x.covering(address)
	if ok && !symbol.Sizeless {
		return symbol, true
	}
	if table := x.goTable(); table != nil {
		if function, ok := table.Func(address); ok {
			return Symbol{string(function.Name()), function.Entry, function.End, false}, true
		}
	}
	return symbol, ok
}

// covering returns the innermost symbol that covers an address. A label inside a function does not count,
// except in a kernel, whose labels kallsyms would show too.
func (x *elfIndex) covering(address uint64) (label Symbol, ok bool) {
	last := sort.Search(len(x.entries), func(i int) bool { return x.entries[i].address > address }) - 1
	for range maxInner {
		if last < 0 {
			break
		}
		first := last
		for first > 0 && last-first < maxAliases && x.entries[first-1].address == x.entries[last].address {
			first--
		}
		// Choosing demangles, so it is left to symbols that may cover the address.
		mayCover := func(e elfEntry) bool { return e.size == 0 || address-e.address < uint64(e.size) }
		if slices.ContainsFunc(x.entries[first:last+1], mayCover) {
			symbol := x.chosen[last].Load()
			if symbol == nil {
				symbol = x.choose(first, last)
				x.chosen[last].Store(symbol)
			}
			if address < symbol.End {
				if !symbol.Sizeless || x.showLabels {
					return *symbol, symbol.Name != ""
				}
				label = *symbol
			}
		}
		last = first - 1
	}
	return label, label.Name != ""
}

// alias is one of the symbols at an address.
type alias struct {
	nameAt   uint32
	end      uint64
	sizeless bool
	rank     [4]int // higher is better
}

// alias reads an entry, given the last one at its address.
func (x *elfIndex) alias(i, last int) alias {
	entry := x.entries[i]
	table := &x.tables[entry.table]
	s := table.At(int(entry.symbol))
	a := alias{nameAt: s.NameAt, end: entry.address + s.Size, sizeless: s.Size == 0}
	// The last of a table's symbols here, if it has no size, reaches to the next symbol but stays in its section.
	if s.Size == 0 && (i == last || x.entries[i+1].table != entry.table) {
		if a.end = table.sections[s.Section].end; last+1 < len(x.entries) {
			a.end = min(a.end, x.entries[last+1].address)
		}
	}
	binding := elf.ST_BIND(s.Info)
	a.rank = [...]int{
		score(a.end > entry.address), score(elf.ST_TYPE(s.Info) != elf.STT_NOTYPE), score(binding != elf.STB_WEAK), score(binding == elf.STB_GLOBAL),
	}
	return a
}

// choose picks the name that perf shows for the entries at one address: by rank, then the one with the fewest
// underscores in front, then the longest.
func (x *elfIndex) choose(first, last int) *Symbol {
	var (
		best    *Symbol
		rank    [4]int
		mangled []byte
	)
	names := x.names
	if names == EmbeddedNames && first < last {
		names = FullNames
	}
	underscores := func(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }
	for i := first; i <= last; i++ {
		a := x.alias(i, last)
		order, spelling := slices.Compare(a.rank[:], rank[:]), x.tables[x.entries[i].table].Name(a.nameAt)
		if best != nil && (order < 0 || order == 0 && bytes.Equal(spelling, mangled)) {
			continue
		}
		name := names.Demangle(string(spelling))
		if best == nil || cmp.Or(order, underscores(best.Name)-underscores(name), len(name)-len(best.Name)) > 0 {
			best, rank, mangled = &Symbol{name, x.entries[last].address, a.end, a.sizeless}, a.rank, spelling
		}
	}
	if names != x.names {
		best.Name = string(mangled)
	}
	return best
}

func score(good bool) int {
	if good {
		return 1
	}
	return 0
}
