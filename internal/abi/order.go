// Package abi mirrors the layouts of the kernel's include/uapi/linux/perf_event.h, in either byte order.
// It does no I/O. Decoders never read past the bytes that they are given.
package abi

import (
	"encoding/binary"
	"math/bits"
)

// Order is a byte order. It is not binary.ByteOrder because calls through that interface are not inlined.
type Order bool

// The two byte orders. Every machine that perfx records on is little-endian.
const (
	LittleEndian Order = false
	BigEndian    Order = true
	Native             = LittleEndian
)

// Uint16 decodes the start of b.
func (o Order) Uint16(b []byte) uint16 {
	v := binary.LittleEndian.Uint16(b)
	if o {
		return bits.ReverseBytes16(v)
	}
	return v
}

// Uint32 decodes the start of b.
func (o Order) Uint32(b []byte) uint32 {
	v := binary.LittleEndian.Uint32(b)
	if o {
		return bits.ReverseBytes32(v)
	}
	return v
}

// Uint64 decodes the start of b.
func (o Order) Uint64(b []byte) uint64 {
	v := binary.LittleEndian.Uint64(b)
	if o {
		return bits.ReverseBytes64(v)
	}
	return v
}

// Binary returns the order as encoding/binary knows it.
func (o Order) Binary() interface {
	binary.ByteOrder
	binary.AppendByteOrder
} {
	if o == BigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// decodeBitfields converts a word of C bitfields from this order's layout to the little-endian one.
// Big-endian compilers allocate fields from the top bit down; wide lists the fields of more than one bit.
func (o Order) decodeBitfields(word uint64, wide ...bitfield) uint64 {
	if o == LittleEndian {
		return word
	}
	return reverseFields(bits.Reverse64(word), wide)
}

// encodeBitfields undoes decodeBitfields.
func (o Order) encodeBitfields(word uint64, wide ...bitfield) uint64 {
	if o == LittleEndian {
		return word
	}
	return bits.Reverse64(reverseFields(word, wide))
}

func reverseFields(word uint64, fields []bitfield) uint64 {
	for _, f := range fields {
		mask := uint64(1)<<f.width - 1
		value := bits.Reverse64(word>>f.shift&mask) >> (64 - f.width)
		word = word&^(mask<<f.shift) | value<<f.shift
	}
	return word
}

type bitfield struct{ shift, width uint }

// Words is an array of u64 that is decoded on access.
type Words struct {
	Bytes []byte
	Order Order
}

// Len is the number of words.
func (w Words) Len() int { return len(w.Bytes) / 8 }

// At returns word i.
func (w Words) At(i int) uint64 { return w.Order.Uint64(w.Bytes[i*8:]) }

// AppendTo appends every word to dst.
func (w Words) AppendTo(dst []uint64) []uint64 {
	for b := w.Bytes; len(b) >= 8; b = b[8:] {
		dst = append(dst, w.Order.Uint64(b))
	}
	return dst
}

// cursor reads fields in sequence. Once it runs out of bytes it stays short and yields zeros.
type cursor struct {
	rest  []byte
	order Order
	short bool
}

func (c *cursor) take(count, size uint64) []byte {
	if count > uint64(len(c.rest)) || count*size > uint64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	b := c.rest[:count*size]
	c.rest = c.rest[len(b):]
	return b
}

func (c *cursor) words(count uint64) Words { return Words{c.take(count, 8), c.order} }

func (c *cursor) u64() (v uint64) {
	if len(c.rest) < 8 {
		c.short = true
		return 0
	}
	v, c.rest = c.order.Uint64(c.rest), c.rest[8:]
	return v
}

func (c *cursor) u32() (v uint32) {
	if len(c.rest) < 4 {
		c.short = true
		return 0
	}
	v, c.rest = c.order.Uint32(c.rest), c.rest[4:]
	return v
}

func (c *cursor) i32() int32 { return int32(c.u32()) }

func (c *cursor) u16() uint16 {
	if b := c.take(1, 2); b != nil {
		return c.order.Uint16(b)
	}
	return 0
}
