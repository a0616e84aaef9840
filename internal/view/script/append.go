package script

import (
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/perfx/perfx/internal/view/pad"
)

// These stand in for fmt, which is ten times too slow for millions of lines.

// appendDecimal is %*d.
func appendDecimal(dst []byte, value uint64, width int) []byte {
	var digits [20]byte
	return pad.Right(dst, strconv.AppendUint(digits[:0], value, 10), width)
}

// appendFraction is %0*d, for a value below ten to the power of digits.
func appendFraction(dst []byte, value uint32, digits int) []byte {
	dst = pad.Spaces(dst, digits)
	for at := len(dst) - 1; at >= len(dst)-digits; at-- {
		dst[at], value = '0'+byte(value%10), value/10
	}
	return dst
}

// appendAddress is %16x.
func appendAddress(dst []byte, address uint64) []byte {
	blanks := bits.LeadingZeros64(address|1) / 4
	dst = binary.BigEndian.AppendUint64(dst, hexDigits(uint32(address>>32), blanks))
	return binary.BigEndian.AppendUint64(dst, hexDigits(uint32(address), max(blanks-8, 0)))
}

// hexDigits spells eight digits, one in each byte, with spaces for some leading zeros.
func hexDigits(value uint32, blanks int) uint64 {
	const ones = 0x0101010101010101
	x := uint64(value)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & (0x0f * ones)
	letters := (x + 6*ones) >> 4 & ones
	leading := ones &^ (uint64(ones) >> (8 * uint(blanks)))
	return x + '0'*ones + letters*('a'-'0'-10) - leading*('0'-' ')
}
