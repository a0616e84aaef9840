package symbol

import (
	"bytes"
	"cmp"
	"debug/elf"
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
	// chosenGroup entries get room for their names together. Few of a large program's are ever looked up.
	chosenGroup = 8
)

// elfIndex is the symbols of an ELF file by address. Loading only sorts them: the choice among aliases, the end of
// a symbol without a size, and demangling all wait until an address is looked up.
type elfIndex struct {
	tables  [2]elfTable // .symtab, then .dynsym
	entries []elfEntry
	base    uint64                                                // the address from which entries count
	chosen  []atomic.Pointer[[chosenGroup]atomic.Pointer[Symbol]] // by the index of the last entry at an address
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

// elfEntry is, from the top, a symbol's distance from the index's base, its table and its number there.
type elfEntry uint64

const (
	tableShift    = object.SymbolBits
	distanceShift = tableShift + 1
	// maxDistance puts 256 GiB on either side of a file's code within reach.
	maxDistance = 1<<(64-distanceShift) - 1
)

func (e elfEntry) distance() uint64 { return uint64(e >> distanceShift) }
func (e elfEntry) table() int       { return int(e >> tableShift & 1) }

func (x *elfIndex) symbol(e elfEntry) object.Symbol {
	return x.tables[e.table()].At(int(e & (1<<tableShift - 1)))
}

// baseOf is round, so that few bits of the distances differ. It may wrap around zero.
func baseOf(file *object.File) (base uint64) {
	if at := slices.IndexFunc(file.Sections, func(s *object.Section) bool { return s.Flags&elf.SHF_EXECINSTR != 0 }); at >= 0 {
		base = file.Sections[at].Addr &^ (1<<32 - 1)
	}
	return base - (maxDistance+1)/2
}

// newELFIndex reads the symbols of a file, and those that only the program itself has if code is not nil.
func newELFIndex(file, code *object.File, names Names) *elfIndex {
	x := &elfIndex{base: baseOf(file), names: names, goTable: func() *gopcln.Table { return nil }}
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
			if address, ok := x.place(table, table.At(i)); ok && address-x.base <= maxDistance {
				x.entries = append(x.entries, elfEntry(address-x.base)<<distanceShift|elfEntry(which<<tableShift|i))
			}
		}
	}
	x.entries = sortByAddress(x.entries)
	x.chosen = make([]atomic.Pointer[[chosenGroup]atomic.Pointer[Symbol]], len(x.entries)/chosenGroup+1)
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
	var varying elfEntry
	for _, e := range entries {
		varying |= e ^ entries[0]
	}
	spare := make([]elfEntry, len(entries))
	for shift := distanceShift; shift < 64; shift += bits {
		if varying>>shift&mask == 0 {
			continue
		}
		var starts [mask + 2]uint32
		for _, e := range entries {
			starts[e>>shift&mask+1]++
		}
		for digit := range mask {
			starts[digit+1] += starts[digit]
		}
		for _, e := range entries {
			digit := e >> shift & mask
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
	distance := address - x.base
	if distance > maxDistance {
		return label, false
	}
	last := sort.Search(len(x.entries), func(i int) bool { return x.entries[i].distance() > distance }) - 1
	for range maxInner {
		if last < 0 {
			break
		}
		first, start := last, x.entries[last].distance()
		for first > 0 && last-first < maxAliases && x.entries[first-1].distance() == start {
			first--
		}
		if symbol := x.named(first, last, distance-start); symbol != nil && address < symbol.End {
			if !symbol.Sizeless || x.showLabels {
				return *symbol, symbol.Name != ""
			}
			label = *symbol
		}
		last = first - 1
	}
	return label, label.Name != ""
}

// named remembers the choice among the entries at one address. Choosing demangles, so it is left to those that may
// reach some bytes further; for the others it may return nil.
func (x *elfIndex) named(first, last int, reach uint64) *Symbol {
	group := &x.chosen[last/chosenGroup]
	if group.Load() == nil {
		group.CompareAndSwap(nil, new([chosenGroup]atomic.Pointer[Symbol]))
	}
	chosen := &group.Load()[last%chosenGroup]
	mayCover := func(e elfEntry) bool { return reach <= x.symbol(e).Size-1 } // as does one with no size
	if chosen.Load() == nil && slices.ContainsFunc(x.entries[first:last+1], mayCover) {
		chosen.Store(x.choose(first, last))
	}
	return chosen.Load()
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
	s, address := x.symbol(entry), x.base+entry.distance()
	a := alias{nameAt: s.NameAt, end: address + s.Size, sizeless: s.Size == 0}
	// The last of a table's symbols here, if it has no size, reaches to the next symbol but stays in its section.
	if s.Size == 0 && (i == last || x.entries[i+1].table() != entry.table()) {
		if a.end = x.tables[entry.table()].sections[s.Section].end; last+1 < len(x.entries) {
			a.end = address + min(a.end-address, x.entries[last+1].distance()-entry.distance())
		}
	}
	binding := elf.ST_BIND(s.Info)
	a.rank = [...]int{
		score(a.end > address), score(elf.ST_TYPE(s.Info) != elf.STT_NOTYPE), score(binding != elf.STB_WEAK), score(binding == elf.STB_GLOBAL),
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
		order, spelling := slices.Compare(a.rank[:], rank[:]), x.tables[x.entries[i].table()].Name(a.nameAt)
		if best != nil && (order < 0 || order == 0 && bytes.Equal(spelling, mangled)) {
			continue
		}
		name := names.Demangle(string(spelling))
		if best == nil || cmp.Or(order, underscores(best.Name)-underscores(name), len(name)-len(best.Name)) > 0 {
			best, rank, mangled = &Symbol{name, x.base + x.entries[last].distance(), a.end, a.sizeless}, a.rank, spelling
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
