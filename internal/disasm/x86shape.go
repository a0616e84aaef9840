package disasm

import "strings"

// The first bytes of the vector encodings.
const (
	escapeVEX2 = 0xc5
	escapeVEX3 = 0xc4
	escapeEVEX = 0x62
	escapeXOP  = 0x8f
)

// The opcode maps, numbered as the vector encodings do.
const (
	mapOneByte = iota
	map0F
	map0F38
	map0F3A
	mapXOP8  = 8
	mapXOP10 = 10
)

// x86Shape is where the parts of an instruction lie, by volume 2, chapter 2 of Intel's manual.
// Unlike its meaning, that is known for extensions yet to come.
type x86Shape struct {
	start     int  // of what follows the legacy and REX prefixes
	selectAt  int  // of the 66, F2 or F3 that chooses among the meanings of an opcode
	selector  byte // that prefix, or zero
	segment   byte
	escape    byte // zero in the legacy encoding
	opcodeMap byte
	opcodeAt  int
}

// shapeOf reports false if the code ends before the opcode.
func (x x86) shapeOf(code []byte) (s x86Shape, ok bool) {
	for ; s.start < len(code); s.start++ {
		if b := code[s.start]; b == 0xf2 || b == 0xf3 || b == 0x66 && s.selector == 0 {
			s.selector, s.selectAt = b, s.start
		} else if b == 0x64 || b == 0x65 {
			s.segment = b
		} else if strings.IndexByte("\x26\x2e\x36\x3e\x66\x67\xf0", b) < 0 && (x.mode != 64 || b>>4 != 4) {
			break
		}
	}
	s.opcodeAt = s.start
	if len(code) < s.start+2 {
		return s, s.start < len(code)
	}
	// Outside 64-bit mode these bytes are also les, lds and bound, which take no register.
	first, second := code[s.start], code[s.start+1]
	vector := x.mode == 64 || second>>6 == 3
	switch {
	case first == escapeVEX2 && vector:
		s.escape, s.opcodeMap, s.opcodeAt = first, map0F, s.start+2
	case first == escapeVEX3 && vector, first == escapeXOP && second&31 >= mapXOP8:
		s.escape, s.opcodeMap, s.opcodeAt = first, second&31, s.start+3
	case first == escapeEVEX && vector:
		s.escape, s.opcodeMap, s.opcodeAt = first, second&7, s.start+4
	case first == 0x0f && second == 0x38:
		s.opcodeMap, s.opcodeAt = map0F38, s.start+2
	case first == 0x0f && second == 0x3a:
		s.opcodeMap, s.opcodeAt = map0F3A, s.start+2
	case first == 0x0f:
		s.opcodeMap, s.opcodeAt = map0F, s.start+1
	}
	return s, s.opcodeAt < len(code)
}

// length is that of an instruction that we cannot name. Outside the maps where extensions go, it is probably data.
func (s x86Shape) length(code []byte) int {
	opcode, end := code[s.opcodeAt], s.opcodeAt+2
	hasModRM := s.escape != 0 || s.opcodeMap > map0F ||
		s.opcodeMap == map0F && (opcode&0xf8 == 0x18 || strings.IndexByte("\x00\x01\x0f\x78\x79\xae\xc7", opcode) >= 0) ||
		s.opcodeMap == mapOneByte && (opcode&0xf8 == 0xd8 || opcode == 0x8c || opcode == 0x8e)
	if !hasModRM || end > len(code) {
		return s.opcodeAt + 1
	}
	mod, base := code[end-1]>>6, code[end-1]&7
	if mod != 3 && base == 4 && end < len(code) {
		base, end = code[end]&7, end+1
	}
	switch {
	case mod == 1:
		end++
	case mod == 2, mod == 0 && base == 5:
		end += 4
	}
	switch {
	case s.opcodeMap == map0F3A, s.opcodeMap == mapXOP8, s.opcodeMap == map0F && strings.IndexByte("\x0f\x70\x71\x72\x73\xc2\xc4\xc5\xc6", opcode) >= 0:
		end++
	case s.opcodeMap == mapXOP10:
		end += 4
	}
	return end
}

// idleREX returns the length of the code up to a REX prefix that another prefix follows, or zero. The processor
// ignores such a one, and objdump gives it a line of its own.
func (s x86Shape) idleREX(code []byte) int {
	for i, b := range code[:s.start] {
		if b>>4 == 4 && (i+1 < s.start || code[s.start] == fwait) {
			return i + 1
		}
	}
	return 0
}

// isRelative reports whether the ModRM byte asks for an address relative to the next instruction.
func (s x86Shape) isRelative(code []byte) bool {
	return s.opcodeAt+1 < len(code) && code[s.opcodeAt+1]&0xc7 == 5
}
