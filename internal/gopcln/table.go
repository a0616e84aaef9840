// Package gopcln reads the table that every Go program keeps for its own tracebacks, even when stripped:
// function names, lines, inlined calls and frame sizes. It reads the layouts of Go 1.18 and later.
// Addresses are virtual addresses of the file.
package gopcln

import (
	"sort"
	"sync"
	"sync/atomic"

	"github.com/perfx/perfx/internal/cursor"
	"github.com/perfx/perfx/internal/object"
)

const (
	magicGo118 = 0xfffffff0
	magicGo120 = 0xfffffff1

	indexEntrySize = 8
)

// Table mirrors runtime.pcHeader. It is safe for concurrent use.
type Table struct {
	go118   bool
	quantum uint64 // the unit of address steps
	count   int
	text    uint64 // the address from which functions' offsets count

	names, files                       stringTable
	unitFiles, values, funcs, funcData cursor.Cursor

	stops     sync.Map // by the first stop of a run
	stopCount atomic.Int64
}

// Open returns the table of a Go program, or nil if the file has none that can be read.
func Open(file *object.File) *Table {
	for address := range headerCandidates(file) {
		t := parseHeader(cursor.New(file.At(address), file.Order))
		if t == nil {
			continue
		}
		module, ok := findModule(file, address)
		if !ok {
			return nil
		}
		t.text = module[moduleText]
		if address := module.funcData(file, t.go118); address != 0 {
			t.funcData = cursor.New(file.At(address), file.Order)
		}
		// A module in a layout that we do not know would give every function a wrong address.
		if t.entry(0) != module[moduleMinPC] {
			return nil
		}
		return t
	}
	return nil
}

func parseHeader(c cursor.Cursor) *Table {
	magic, padding, quantum, wordSize := c.U32(), c.U16(), c.U8(), int(c.U8())
	if magic != magicGo118 && magic != magicGo120 || padding != 0 || quantum == 0 || wordSize != 4 && wordSize != 8 {
		return nil
	}
	count := c.Uint(wordSize)
	c.Skip(2 * uint64(wordSize)) // the number of files, and a text address that Go 1.26 leaves empty
	t := &Table{go118: magic == magicGo118, quantum: uint64(quantum), count: int(count)}
	for _, part := range []*cursor.Cursor{&t.names.text, &t.unitFiles, &t.files.text, &t.values, &t.funcs} {
		offset := c.Uint(wordSize)
		if *part = c.From(offset); part.Failed() {
			return nil
		}
	}
	if count == 0 || count >= uint64(t.funcs.Len()/indexEntrySize) {
		return nil
	}
	return t
}

// entry is the address of a function by its index. After the last function comes the end of the code.
func (t *Table) entry(index int) uint64 {
	c := t.funcs.At(uint64(index) * indexEntrySize)
	return t.text + uint64(c.U32())
}

// Func returns the function that holds an address.
func (t *Table) Func(pc uint64) (Func, bool) {
	next := sort.Search(t.count+1, func(i int) bool { return t.entry(i) > pc })
	if next == 0 || next > t.count {
		return Func{}, false
	}
	return t.function(next - 1)
}
