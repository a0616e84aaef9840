package gopcln

import "github.com/perfx/perfx/internal/cursor"

const (
	flagTopFrame = 1 << 0
	flagSPWrite  = 1 << 1

	inlineIndexTable = 2 // PCDATA_InlTreeIndex
	inlineTreeData   = 3 // FUNCDATA_InlTree
	absent           = 1<<32 - 1

	maxInlineDepth = 256
)

// Func mirrors runtime._func.
type Func struct {
	Entry, End uint64 // End is the next function's entry

	table                 *Table
	name, unit            uint32
	sp, file, line        uint32 // offsets of tables of values by address
	inlineIndex, inlining uint32
	startLine             uint32
	flags                 uint8
}

// Frame is a place in a function's source.
type Frame struct {
	Function, File string
	Line           int
	Start          int // the line of the func keyword; zero before Go 1.20
}

func (t *Table) function(index int) (Func, bool) {
	c := t.funcs.At(uint64(index)*indexEntrySize + 4)
	c.MoveTo(uint64(c.U32()) + 4)
	f := Func{Entry: t.entry(index), End: t.entry(index + 1), table: t, name: c.U32(), inlining: absent}
	c.Skip(8) // args, deferreturn
	f.sp, f.file, f.line = c.U32(), c.U32(), c.U32()
	tables := uint64(c.U32())
	f.unit = c.U32()
	if !t.go118 {
		f.startLine = c.U32()
	}
	c.Skip(1) // funcID, whose values change between releases
	f.flags = c.U8()
	c.Skip(1)
	if data := c.U8(); tables > inlineIndexTable && data > inlineTreeData {
		f.inlineIndex = wordAt(c, inlineIndexTable)
		f.inlining = wordAt(c, tables+inlineTreeData)
	}
	return f, !c.Failed() && f.Entry < f.End
}

func wordAt(array cursor.Cursor, index uint64) uint32 {
	array.Skip(4 * index)
	return array.U32()
}

// Name refers to the file's bytes.
func (f *Func) Name() []byte { return f.table.names.bytesAt(f.name) }

// HasLines is false for C code that the Go linker took in.
func (f *Func) HasLines() bool { return f.file != 0 && f.line != 0 }

// TopFrame reports a function at which a stack ends.
func (f *Func) TopFrame() bool { return f.flags&flagTopFrame != 0 }

// SPWrite reports a function that sets the stack pointer freely, so that SPDelta may not lead to its caller.
func (f *Func) SPWrite() bool { return f.flags&flagSPWrite != 0 }

// SPDelta is how far the stack pointer at an address is below its value on entry.
func (f *Func) SPDelta(pc uint64) (int, bool) {
	delta := f.value(f.sp, pc)
	return int(delta), delta >= 0
}

// AppendFrames appends the calls that were inlined at an address, innermost first, and then the function itself.
// Their files and lines, which take two thirds of the time, are optional. It returns nil if the table is damaged.
func (f *Func) AppendFrames(frames []Frame, pc uint64, withLines bool) []Frame {
	first := len(frames)
	add := func(name, start uint32) {
		frame := Frame{Function: f.table.names.at(name), Start: int(start)}
		if withLines {
			frame.File, frame.Line = f.Line(pc)
		}
		frames = append(frames, frame)
	}
	for f.inlining != absent {
		index := f.value(f.inlineIndex, pc)
		if index < 0 {
			break
		}
		size, nameAt := uint64(16), uint64(4) // runtime.inlinedCall
		if f.table.go118 {
			size, nameAt = 20, 12
		}
		call := f.table.funcData.At(uint64(f.inlining) + uint64(index)*size + nameAt)
		name, site := call.U32(), call.U32()
		start := uint32(0)
		if !f.table.go118 {
			start = call.U32()
		}
		if call.Failed() || len(frames)-first == maxInlineDepth {
			return nil
		}
		add(name, start)
		pc = f.Entry + uint64(site)
	}
	add(f.name, f.startLine)
	return frames
}

// Line returns the source position of an address, in whichever function was inlined there. The file is empty if it has none.
func (f *Func) Line(pc uint64) (file string, line int) {
	if file, line := f.value(f.file, pc), f.value(f.line, pc); file >= 0 && line >= 0 {
		return f.table.files.at(wordAt(f.table.unitFiles, uint64(f.unit)+uint64(file))), int(line)
	}
	return "", 0
}
