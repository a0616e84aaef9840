package cfi

import (
	"github.com/perfx/perfx/internal/cursor"
)

// common is a Common Information Entry: what several functions share.
type common struct {
	offset       uint64
	valid        bool
	codeFactor   uint64
	dataFactor   int64
	returnColumn uint64
	encoding     uint8 // of the functions' addresses
	augmented    bool  // each function has a block of augmentation data
	signal       bool
	instructions cursor.Cursor
}

// function is a Frame Description Entry.
type function struct {
	common
	start, end uint64
	program    cursor.Cursor
}

// open reads the start of the entry at an offset. For a function's entry, it also says where the common one is.
func (t *Table) open(offset uint64) (body cursor.Cursor, commonAt uint64, isCommon bool) {
	c := t.data.At(offset)
	body, size := c.Unit()
	if c.Failed() || body.Len() > MaxEntrySize {
		body.Fail()
	}
	if t.debug {
		id := body.Int(int(size))
		return body, uint64(id), id == -1
	}
	at := body.Offset()
	back := uint64(body.U32())
	return body, at - back, back == 0
}

// readFunction fills f, keeping its common entry if that is the same one.
func (t *Table) readFunction(offset uint64, f *function) bool {
	c, commonAt, isCommon := t.open(offset)
	if isCommon || c.Failed() {
		return false
	}
	if !f.valid || f.offset != commonAt {
		if f.common = t.readCommon(commonAt); !f.valid {
			return false
		}
	}
	f.start = t.pointer(&c, f.encoding, t.address)
	f.end = f.start + t.pointer(&c, f.encoding&formatBits, 0)
	if f.augmented {
		c.Skip(c.ULEB())
	}
	f.program = c
	return !c.Failed()
}

// The longest augmentation in use is "zPLRSBG".
const maxAugmentation = 16

func (t *Table) readCommon(offset uint64) common {
	c, _, isCommon := t.open(offset)
	version := c.U8()
	peek := c
	peek = peek.Sub(uint64(min(peek.Len(), maxAugmentation)))
	augmentation := peek.CString()
	c.Skip(uint64(len(augmentation)) + 1)
	if !isCommon || peek.Failed() || version != 1 && version != 3 && version != 4 {
		return common{}
	}
	if version == 4 && (int(c.U8()) != t.addressSize || c.U8() != 0) {
		return common{}
	}
	shared := common{offset: offset, codeFactor: c.ULEB(), dataFactor: c.SLEB()}
	if version == 1 {
		shared.returnColumn = uint64(c.U8())
	} else {
		shared.returnColumn = c.ULEB()
	}
	var data cursor.Cursor
	for i, letter := range augmentation {
		switch {
		case letter == 'z' && i == 0:
			shared.augmented, data = true, c.Sub(c.ULEB())
		case letter == 'S':
			shared.signal = true
		case letter == 'B' || letter == 'G': // arm64's second signing key and memory tags
		case !shared.augmented:
			return common{}
		case letter == 'R':
			shared.encoding = data.U8()
		case letter == 'L':
			data.Skip(1)
		case letter == 'P':
			t.pointer(&data, data.U8()&formatBits, 0)
		default:
			return common{}
		}
	}
	shared.instructions, shared.valid = c, !c.Failed() && !data.Failed()
	return shared
}

// The DW_EH_PE encodings of the Linux Standard Base: a format, and what the value is relative to.
const (
	native    = 0x00
	unsignedV = 0x01
	unsigned2 = 0x02
	unsigned4 = 0x03
	unsigned8 = 0x04
	signedV   = 0x09
	signed2   = 0x0a
	signed4   = 0x0b
	signed8   = 0x0c

	formatBits   = 0x0f
	selfRelative = 0x10
	dataRelative = 0x30
)

// pointer reads an encoded address from a section that is loaded at base.
func (t *Table) pointer(c *cursor.Cursor, encoding uint8, base uint64) (value uint64) {
	switch encoding &^ formatBits {
	case 0:
	case selfRelative:
		value = base + c.Offset()
	case dataRelative:
		value = base
	default:
		c.Fail()
	}
	switch format := encoding & formatBits; format {
	case native:
		value += c.Uint(t.addressSize)
	case unsignedV:
		value += c.ULEB()
	case signedV:
		value += uint64(c.SLEB())
	case unsigned2, unsigned4, unsigned8:
		value += c.Uint(2 << (format - unsigned2))
	case signed2, signed4, signed8:
		value += uint64(c.Int(2 << (format - signed2)))
	default:
		c.Fail()
	}
	return t.wrap(value)
}

// wrap cuts a value to the width of an address.
func (t *Table) wrap(value uint64) uint64 {
	if t.addressSize == 4 {
		return uint64(uint32(value))
	}
	return value
}
