package tracefmt

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"
)

func appendHex(dst []byte, n uint64) []byte { return strconv.AppendUint(append(dst, "0x"...), n, 16) }

func appendHexBytes(dst, data []byte, separator string) []byte {
	for i := range data {
		if i > 0 {
			dst = append(dst, separator...)
		}
		dst = hex.AppendEncode(dst, data[i:i+1])
	}
	return dst
}

func hexBytes(array func(*Printer) []byte, length func(*Printer) uint64, separator string) Text {
	return func(dst []byte, p *Printer) []byte {
		data := array(p)
		return appendHexBytes(dst, data[:min(length(p), uint64(len(data)))], separator)
	}
}

func (s *Section) elements(array func(*Printer) []byte, count func(*Printer) uint64, size int) Text {
	return func(dst []byte, p *Printer) []byte {
		data := array(p)
		dst = append(dst, '{')
		for i := range int(min(count(p), uint64(len(data)/size))) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendHex(dst, s.load(data[i*size:], size))
		}
		return append(dst, '}')
	}
}

// bitmap spells an array of longs as a list of ranges, or else in hex with a comma between each 32 bits.
func (s *Section) bitmap(array func(*Printer) []byte, asList bool) Text {
	byteAt := func(data []byte, at int) byte {
		if s.order {
			at ^= s.longSize - 1
		}
		if at >= len(data) {
			return 0
		}
		return data[at]
	}
	if !asList {
		return func(dst []byte, p *Printer) []byte {
			data := array(p)
			for at := len(data) - 1; at >= 0; at-- {
				if dst = hex.AppendEncode(dst, []byte{byteAt(data, at)}); at%4 == 0 && at > 0 {
					dst = append(dst, ',')
				}
			}
			return dst
		}
	}
	return func(dst []byte, p *Printer) []byte {
		data, before := array(p), ""
		has := func(bit int) bool { return byteAt(data, bit/8)>>(bit%8)&1 != 0 }
		for bit := 0; bit < 8*len(data); bit++ {
			if !has(bit) {
				continue
			}
			first := bit
			for has(bit + 1) {
				bit++
			}
			if dst, before = strconv.AppendInt(append(dst, before...), int64(first), 10), ","; bit > first {
				dst = strconv.AppendInt(append(dst, '-'), int64(bit), 10)
			}
		}
		return dst
	}
}

// pointee returns how %p with some letters after it spells an array, as in the kernel's printk-formats.rst, or nil.
func (s *Section) pointee(array func(*Printer) []byte, letters string) Text {
	has := func(some string) bool { return strings.ContainsAny(letters[1:], some) }
	sized := func(size int, spell func(dst, data []byte) []byte) Text {
		return func(dst []byte, p *Printer) []byte {
			if data := array(p); len(data) >= size {
				return spell(dst, data[:size])
			}
			return append(dst, "[invalid]"...)
		}
	}
	switch kind := letters[:min(2, len(letters))]; {
	case kind == "":
	case kind[0] == 'b':
		return s.bitmap(array, has("l"))
	case kind[0] == 'M' || kind[0] == 'm':
		return sized(6, macAddress(kind))
	case kind[0] == 'U':
		return sized(16, uuid(has("lL"), has("BL")))
	case kind == "I4" || kind == "i4":
		reversed := has("l") || has("h") && !bool(s.order)
		return sized(4, func(dst, data []byte) []byte { return appendIPv4(dst, data, reversed, kind == "i4") })
	case kind == "I6" || kind == "i6":
		short := has("c")
		return sized(16, func(dst, data []byte) []byte { return appendIPv6(dst, data, short, kind == "i6") })
	case kind == "IS" || kind == "iS":
		return s.socketAddress(array, has("p"), has("c"), kind == "iS")
	}
	return nil
}

func macAddress(kind string) func(dst, data []byte) []byte {
	separator := ":"
	if kind[0] == 'm' {
		separator = ""
	} else if kind == "MF" {
		separator = "-"
	}
	return func(dst, b []byte) []byte {
		if kind[1:] == "R" {
			return appendHexBytes(dst, []byte{b[5], b[4], b[3], b[2], b[1], b[0]}, separator)
		}
		return appendHexBytes(dst, b, separator)
	}
}

func uuid(littleEndian, upperCase bool) func(dst, data []byte) []byte {
	return func(dst, b []byte) []byte {
		id, start := [16]byte(b), len(dst)
		if littleEndian {
			copy(id[:], []byte{b[3], b[2], b[1], b[0], b[5], b[4], b[7], b[6]})
		}
		dst = hex.AppendEncode(dst, id[:4])
		for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
			dst = hex.AppendEncode(append(dst, '-'), part)
		}
		if upperCase {
			toUpper(dst[start:])
		}
		return dst
	}
}

func toUpper(text []byte) {
	for i, b := range text {
		if b-'a' < 26 {
			text[i] -= 'a' - 'A'
		}
	}
}

func appendIPv4(dst, b []byte, reversed, padded bool) []byte {
	if reversed {
		b = []byte{b[3], b[2], b[1], b[0]}
	}
	if !padded {
		return netip.AddrFrom4([4]byte(b)).AppendTo(dst)
	}
	for _, n := range b[:4] {
		dst = append(dst, '0'+n/100, '0'+n/10%10, '0'+n%10, '.')
	}
	return dst[:len(dst)-1]
}

func appendIPv6(dst, b []byte, short, bare bool) []byte {
	switch {
	case bare:
		return hex.AppendEncode(dst, b)
	case short:
		return netip.AddrFrom16([16]byte(b)).AppendTo(dst)
	}
	for ; len(b) > 0; b = b[2:] {
		dst = append(hex.AppendEncode(dst, b[:2]), ':')
	}
	return dst[:len(dst)-1]
}

// socketAddress spells a struct sockaddr_in or sockaddr_in6.
func (s *Section) socketAddress(array func(*Printer) []byte, withPort, short, bare bool) Text {
	const familyIPv4, familyIPv6 = 2, 10
	return func(dst []byte, p *Printer) []byte {
		data := array(p)
		switch {
		case len(data) >= 8 && s.order.Uint16(data) == familyIPv4:
			dst = appendIPv4(dst, data[4:8], false, bare)
		case len(data) < 24 || s.order.Uint16(data) != familyIPv6:
			return dst
		case withPort:
			dst = append(appendIPv6(append(dst, '['), data[8:24], short, bare), ']')
		default:
			dst = appendIPv6(dst, data[8:24], short, bare)
		}
		if withPort {
			dst = strconv.AppendUint(append(dst, ':'), uint64(binary.BigEndian.Uint16(data[2:])), 10)
		}
		return dst
	}
}
