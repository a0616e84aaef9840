// Package cfi reads call frame information: the .eh_frame and .debug_frame tables that say, for each address of a
// function, where its caller's registers are. Addresses are virtual addresses of the file.
package cfi

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/perfx/perfx/internal/cursor"
	"github.com/perfx/perfx/internal/object"
)

// Limits on what a file may state. Code past one of them counts as having no table.
const (
	MaxSectionSize      = math.MaxInt32
	MaxEntrySize        = 1 << 20 // one function's instructions
	MaxRememberedStates = 16
	MaxExpressionSteps  = 256
	MaxExpressionDepth  = 32
)

// Table is one section of call frame information. It is safe for concurrent use, and a nil Table covers nothing.
type Table struct {
	data        cursor.Cursor
	address     uint64 // where data is loaded
	order       binary.ByteOrder
	addressSize int
	debug       bool // .debug_frame, not .eh_frame

	// Functions are found through the sorted pairs of .eh_frame_hdr, or else through an index made here.
	pairs        []byte
	pairsAddress uint64
	index        []indexEntry
}

type indexEntry struct{ start, offset uint64 }

// EHFrame returns the table that a file keeps for exceptions, or nil. It needs no section headers.
func EHFrame(file *object.File) *Table {
	t := &Table{order: file.Order, addressSize: file.AddressSize()}
	var data []byte
	if header := file.Program(elf.PT_GNU_EH_FRAME); header != nil {
		if t.readHeader(file.At(header.Vaddr), header.Vaddr) {
			data = file.At(t.address)
		}
	}
	if section := file.Section(".eh_frame"); section != nil && (data == nil || t.pairs == nil) {
		data, _ = section.Bytes() // a section that cannot be read covers nothing
		t.address, t.pairs = section.Addr, nil
	}
	return t.over(data)
}

// DebugFrame returns the table that a file keeps for debuggers, or nil.
func DebugFrame(file *object.File) *Table {
	data, _ := file.Section(".debug_frame").Bytes() // a section that cannot be read covers nothing
	t := &Table{order: file.Order, addressSize: file.AddressSize(), debug: true}
	return t.over(data)
}

func (t *Table) over(data []byte) *Table {
	if len(data) == 0 {
		return nil
	}
	t.data = cursor.New(data[:min(len(data), MaxSectionSize)], t.order)
	if t.pairs == nil {
		t.buildIndex()
	}
	return t
}

// readHeader takes the address of .eh_frame from .eh_frame_hdr, and the pairs if they have the encoding that linkers write.
func (t *Table) readHeader(header []byte, address uint64) bool {
	c := cursor.New(header, t.order)
	version, frameEncoding, countEncoding, pairEncoding := c.U8(), c.U8(), c.U8(), c.U8()
	t.address = t.pointer(&c, frameEncoding, address)
	if version != 1 || c.Failed() {
		return false
	}
	if count := t.pointer(&c, countEncoding, address); pairEncoding == dataRelative|signed4 && count > 0 && count <= uint64(c.Len()/8) {
		t.pairs, t.pairsAddress = c.Bytes(count*8), address
	}
	return true
}

func (t *Table) buildIndex() {
	var f function
	for c := t.data; c.Len() > 0; {
		offset := c.Offset()
		body, _ := c.Unit()
		if body.Len() == 0 && !t.debug {
			break // the terminator
		}
		// A linker leaves the entries of functions that it discarded at address zero.
		if t.readFunction(offset, &f) && f.start != 0 && f.end > f.start {
			t.index = append(t.index, indexEntry{f.start, offset})
		}
	}
	slices.SortFunc(t.index, func(a, b indexEntry) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.offset, b.offset))
	})
}

// find reads the entry of the function that holds pc.
func (t *Table) find(pc uint64, f *function) bool {
	if t == nil {
		return false
	}
	count := len(t.pairs)/8 + len(t.index)
	after := sort.Search(count, func(i int) bool { return t.startOf(i) > pc })
	return after > 0 && t.readFunction(t.offsetOf(after-1), f) && f.start <= pc && pc < f.end
}

func (t *Table) startOf(i int) uint64 {
	if t.pairs == nil {
		return t.index[i].start
	}
	return t.pairField(8 * i)
}

func (t *Table) offsetOf(i int) uint64 {
	if t.pairs == nil {
		return t.index[i].offset
	}
	return t.pairField(8*i+4) - t.address
}

func (t *Table) pairField(at int) uint64 {
	return t.pairsAddress + uint64(int32(t.order.Uint32(t.pairs[at:])))
}

// Covers reports whether the table describes the code at pc.
func (t *Table) Covers(pc uint64) bool {
	var f function
	return t.find(pc, &f)
}
