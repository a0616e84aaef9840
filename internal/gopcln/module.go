package gopcln

import (
	"bytes"
	"debug/elf"
	"iter"

	"github.com/perfx/perfx/internal/cursor"
	"github.com/perfx/perfx/internal/object"
)

// Positions in runtime.moduledata, in words.
const (
	moduleNames         = 1
	moduleMinPC         = 20
	moduleText          = 22
	moduleFuncDataGo118 = 38
	moduleFuncDataGo120 = 40
	moduleWords         = 48

	// maxCandidates bounds the places that are tried as the table's header, and as its module.
	maxCandidates = 64
)

// module holds the first words of runtime.moduledata, which says where the code and the inline trees start.
type module [moduleWords]uint64

// funcData returns the address from which the offsets of inline trees count, or zero.
func (m *module) funcData(file *object.File, go118 bool) uint64 {
	// From Go 1.26 it is inside the table. Finding it by that holds even if a later release moves the field.
	if table := file.Section(".gopclntab"); table != nil && file.Section(".go.module") != nil {
		for _, word := range m[moduleFuncDataGo118:] {
			if word > table.Addr && word-table.Addr < table.Size {
				return word
			}
		}
		return 0
	}
	if go118 {
		return m[moduleFuncDataGo118]
	}
	return m[moduleFuncDataGo120]
}

// headerCandidates yields the addresses at which the table may start.
func headerCandidates(file *object.File) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab"} {
			if section := file.Section(name); section != nil {
				yield(section.Addr)
				return
			}
		}
		if file.Section(".go.buildinfo") == nil {
			return
		}
		// Before Go 1.26, the C linker merges the table of a position-independent program into this section.
		for _, magic := range []uint32{magicGo120, magicGo118} {
			pattern := make([]byte, 6)
			file.Order.PutUint32(pattern, magic)
			for address := range occurrences(file.Section(".data.rel.ro"), pattern) {
				if !yield(address) {
					return
				}
			}
		}
	}
}

func occurrences(section *object.Section, pattern []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		data, _ := section.Bytes()
		for from, tries := 0, 0; tries < maxCandidates; tries++ {
			at := bytes.Index(data[from:], pattern)
			if at < 0 || !yield(section.Addr+uint64(from+at)) {
				return
			}
			from += at + 1
		}
	}
}

// findModule finds the structure whose first word points at the table, and whose second points at the table's names.
func findModule(file *object.File, header uint64) (*module, bool) {
	size := file.AddressSize()
	fields := cursor.New(file.At(header+uint64(8+3*size)), file.Order)
	names := header + fields.Uint(size)
	for address := range pointersTo(file, header) {
		if m := readModule(file, address); m[moduleNames] == names {
			return m, true
		}
	}
	return nil, false
}

func pointersTo(file *object.File, target uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if section := file.Section(".go.module"); section != nil {
			yield(section.Addr)
			return
		}
		pattern := make([]byte, file.AddressSize())
		if len(pattern) == 4 {
			file.Order.PutUint32(pattern, uint32(target))
		} else {
			file.Order.PutUint64(pattern, target)
		}
		for address := range occurrences(file.Section(".noptrdata"), pattern) {
			if !yield(address) {
				return
			}
		}
		tries := 0
		for address, value := range loadTimePointers(file) {
			if value == target {
				if tries++; tries > maxCandidates || !yield(address) {
					return
				}
			}
		}
	}
}

func readModule(file *object.File, address uint64) *module {
	var m module
	size := file.AddressSize()
	c := cursor.New(file.At(address), file.Order)
	for i := range m {
		m[i] = c.Uint(size)
	}
	if m[0] == 0 {
		for place, value := range loadTimePointers(file) {
			if index := (place - address) / uint64(size); index < moduleWords {
				m[index] = value
			}
		}
	}
	return &m
}

// loadTimePointers yields the place and value of each relocation that names no symbol.
// Some linkers leave such a pointer zero in the file.
func loadTimePointers(file *object.File) iter.Seq2[uint64, uint64] {
	return func(yield func(place, value uint64) bool) {
		section := file.Section(".rela.dyn")
		if section == nil {
			section = file.Section(".rela")
		}
		if file.Class != elf.ELFCLASS64 {
			return
		}
		data, _ := section.Bytes()
		for c := cursor.New(data, file.Order); c.Len() > 0; {
			place, info, addend := c.U64(), c.U64(), c.U64()
			if elf.R_SYM64(info) == 0 && !c.Failed() && !yield(place, addend) {
				return
			}
		}
	}
}
