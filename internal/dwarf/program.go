package dwarf

import "github.com/perfx/perfx/internal/cursor"

// DW_LNS and DW_LNE constants.
const (
	opExtended       = 0
	opCopy           = 1
	opAdvancePC      = 2
	opAdvanceLine    = 3
	opSetFile        = 4
	opConstAddPC     = 8
	opFixedAdvancePC = 9

	opEndSequence = 1
	opSetAddress  = 2
)

// rowsPerCheckpoint trades memory for search time: only one row in so many is kept, and a search runs the
// program on from there.
const rowsPerCheckpoint = 32

// row is the state of the line number machine, as far as it matters here.
type row struct {
	address    uint64
	resume     uint64 // the offset of the next instruction of the program
	file, line uint32
}

// advance runs the program to its next row. It reports false if that row ends a sequence, or the program is damaged.
func (t *lineTable) advance(c *cursor.Cursor, r *row) bool {
	size := uint64(t.instructionSize)
	for c.Len() > 0 {
		op := c.U8()
		if op >= t.opcodeBase {
			op -= t.opcodeBase
			r.address += uint64(op/t.lineRange) * size
			r.line += uint32(int32(t.lineBase) + int32(op%t.lineRange))
			return true
		}
		switch op {
		case opCopy:
			return true
		case opAdvancePC:
			r.address += c.ULEB() * size
		case opAdvanceLine:
			r.line += uint32(c.SLEB())
		case opSetFile:
			r.file = uint32(c.ULEB())
		case opConstAddPC:
			r.address += uint64((255-t.opcodeBase)/t.lineRange) * size
		case opFixedAdvancePC:
			r.address += uint64(c.U16())
		case opExtended:
			length := c.ULEB()
			switch c.U8() {
			case opEndSequence:
				return false
			case opSetAddress:
				r.address = c.Uint(int(length - 1))
			default:
				c.Skip(length - 1)
			}
		default:
			for range t.operandCounts[op-1] {
				c.ULEB()
			}
		}
	}
	c.Fail()
	return false
}

func (t *lineTable) index() {
	t.indexOnce.Do(func() {
		const usualRowSize = 4
		room := t.program.Len() / (usualRowSize * rowsPerCheckpoint)
		t.checkpoints, t.spans = make([]row, 0, room), make(spans, 0, room)
		for c := t.program; c.Len() > 0; {
			t.indexSequence(&c)
		}
		t.spans = t.spans.sorted()
	})
}

// indexSequence keeps nothing of a sequence that is damaged or describes discarded code.
func (t *lineTable) indexSequence(c *cursor.Cursor) {
	first := len(t.checkpoints)
	r := row{file: 1, line: 1}
	for rows := 0; t.advance(c, &r); rows++ {
		if rows%rowsPerCheckpoint == 0 {
			r.resume = c.Offset()
			t.checkpoints = append(t.checkpoints, r)
		}
	}
	if c.Failed() && len(t.checkpoints) > first {
		t.file.data.fail(errDamaged)
	}
	if c.Failed() || len(t.checkpoints) == first || !t.file.data.isCode(t.checkpoints[first].address) {
		t.checkpoints = t.checkpoints[:first]
		return
	}
	t.sequences = append(t.sequences, span{low: t.checkpoints[first].address, high: r.address})
	for i := first; i < len(t.checkpoints); i++ {
		high := r.address
		if i+1 < len(t.checkpoints) {
			high = t.checkpoints[i+1].address
		}
		t.spans = append(t.spans, span{low: t.checkpoints[i].address, high: high, target: uint32(i)})
	}
}

// rowAt returns the last row at or before an address.
func (t *lineTable) rowAt(address uint64) (row, bool) {
	t.index()
	i, ok := t.spans.first(address)
	if !ok {
		return row{}, false
	}
	found := t.checkpoints[i]
	c := t.program.At(found.resume)
	for next := found; t.advance(&c, &next) && next.address <= address; {
		found = next
	}
	return found, true
}
