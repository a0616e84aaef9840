// Package cursor reads integers and strings from untrusted bytes, in either byte order.
//
// A read past the end returns zero and leaves the cursor failed and empty, so a parser reads a whole
// structure and checks Failed once, and a loop on Len always ends.
package cursor

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Cursor is a position in a slice. Copying it saves the position.
type Cursor struct {
	data      []byte
	offset    int
	bigEndian bool
	failed    bool
}

// New returns a cursor at the start of data.
func New(data []byte, order binary.ByteOrder) Cursor {
	return Cursor{data: data, bigEndian: order == binary.ByteOrder(binary.BigEndian)}
}

// Failed reports whether any read or move went past the end.
func (c *Cursor) Failed() bool { return c.failed }

// Fail marks the data as malformed, just as a read past the end does.
func (c *Cursor) Fail() { c.failed, c.offset = true, len(c.data) }

// Offset is the position from the start of the slice given to New.
func (c *Cursor) Offset() uint64 { return uint64(c.offset) }

// Len is the number of bytes left.
func (c *Cursor) Len() int { return len(c.data) - c.offset }

// At returns a cursor over the same bytes at another offset.
func (c Cursor) At(offset uint64) Cursor {
	c.MoveTo(offset)
	return c
}

// From returns a cursor over the bytes from an offset on, whose own offsets count from there.
func (c Cursor) From(offset uint64) Cursor {
	c.MoveTo(offset)
	c.data, c.offset = c.data[c.offset:], 0
	return c
}

// MoveTo moves to an offset. A failed cursor stays where it is.
func (c *Cursor) MoveTo(offset uint64) {
	if c.failed || offset > uint64(len(c.data)) {
		c.Fail()
		return
	}
	c.offset = int(offset)
}

// Skip moves on by n bytes.
func (c *Cursor) Skip(n uint64) {
	if n > uint64(c.Len()) {
		c.Fail()
		return
	}
	c.offset += int(n)
}

// Sub moves on by n bytes and returns a cursor that reads only those. Its offsets count from the same start.
func (c *Cursor) Sub(n uint64) Cursor {
	start := c.offset
	if c.Skip(n); c.failed {
		return *c
	}
	return Cursor{data: c.data[:c.offset], offset: start, bigEndian: c.bigEndian}
}

// Unit moves past one of DWARF's units or entries that start with their length. It returns what follows that length,
// and whether offsets there have 4 or 8 bytes.
func (c *Cursor) Unit() (body Cursor, offsetSize uint8) {
	const is64Bit = 0xffffffff
	length := uint64(c.U32())
	if length == is64Bit {
		return c.Sub(c.U64()), 8
	}
	return c.Sub(length), 4
}

// Bytes returns the next n bytes without copying them.
func (c *Cursor) Bytes(n uint64) []byte {
	start := c.offset
	if c.Skip(n); c.failed {
		return nil
	}
	return c.data[start:c.offset:c.offset]
}

// CString returns the bytes before the next NUL, without copying them, and moves past it.
func (c *Cursor) CString() []byte {
	text, _, found := bytes.Cut(c.data[c.offset:], []byte{0})
	if !found {
		c.Fail()
		return nil
	}
	c.offset += len(text) + 1
	return text
}

// StringAt returns the NUL-terminated string at an offset, or nil if there is none shorter than limit.
func (c Cursor) StringAt(offset uint64, limit int) []byte {
	c.MoveTo(offset)
	text := c.Sub(uint64(min(c.Len(), limit)))
	return text.CString()
}

// CutString returns the NUL-terminated string at an offset of a string table, cut to limit bytes.
// It is for a string that is worth having in part, where StringAt gives none.
func CutString(table []byte, offset uint32, limit int) []byte {
	if uint64(offset) >= uint64(len(table)) {
		return nil
	}
	text := table[offset:]
	text = text[:min(len(text), limit)]
	if end := bytes.IndexByte(text, 0); end >= 0 {
		return text[:end]
	}
	return text
}

// U8 reads one byte.
func (c *Cursor) U8() uint8 {
	if c.offset >= len(c.data) {
		c.failed = true
		return 0
	}
	c.offset++
	return c.data[c.offset-1]
}

// U16 reads two bytes.
func (c *Cursor) U16() uint16 { return uint16(c.Uint(2)) }

// U32 reads four bytes.
func (c *Cursor) U32() uint32 { return uint32(c.Uint(4)) }

// U64 reads eight bytes.
func (c *Cursor) U64() uint64 { return c.Uint(8) }

// Uint reads an unsigned integer of 1 to 8 bytes. Any other size fails.
func (c *Cursor) Uint(size int) uint64 {
	rest := c.data[c.offset:]
	if size < 1 || size > 8 || size > len(rest) {
		c.Fail()
		return 0
	}
	c.offset += size
	if len(rest) < 8 {
		var padded [8]byte
		copy(padded[:], rest)
		rest = padded[:]
	}
	word, unused := binary.LittleEndian.Uint64(rest), uint(64-8*size)&63
	if c.bigEndian {
		return bits.ReverseBytes64(word) >> unused
	}
	return word << unused >> unused
}

// Int reads a signed integer of 1 to 8 bytes.
func (c *Cursor) Int(size int) int64 {
	unused := uint(64-8*size) & 63
	return int64(c.Uint(size)<<unused) >> unused
}

// ULEB reads an unsigned LEB128 number. Linkers may pad one, so bits past the 64th are dropped.
func (c *Cursor) ULEB() uint64 {
	var value uint64
	for shift := uint(0); c.offset < len(c.data); shift += 7 {
		b := c.data[c.offset]
		c.offset++
		if value |= uint64(b&0x7f) << shift; b < 0x80 {
			return value
		}
	}
	c.failed = true
	return 0
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	start := c.offset
	value := c.ULEB()
	unused := max(64-7*(c.offset-start), 0)
	return int64(value<<unused) >> unused
}
