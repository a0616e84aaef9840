package disasm

import (
	"encoding/binary"
	"strconv"
	"strings"

	"golang.org/x/arch/s390x/s390xasm"
)

func decodeS390(code []byte, address uint64) Instruction {
	size := [...]int{2, 4, 4, 6}[code[0]>>6]
	if len(code) < size {
		return undefined(code, address, size)
	}
	inst, err := s390xasm.Decode(code)
	if err != nil || inst.Op == 0 {
		return undefined(code, address, size)
	}
	result := Instruction{Address: address, Bytes: code[:size]}
	var halfwords int64
	relative := false
	for _, arg := range inst.Args {
		switch distance := arg.(type) {
		case s390xasm.RegIm16:
			halfwords, relative = int64(int16(distance)), true
		case s390xasm.RegIm32:
			halfwords, relative = int64(int32(distance)), true
		}
	}
	result.setText(s390xasm.GNUSyntax(inst, address))
	result.Operands = strings.Replace(strings.ReplaceAll(result.Operands, ", ", ","), ",,", "),", 1)
	result.repairS390()
	switch inst.Op {
	case s390xasm.BRASL, s390xasm.BRAS, s390xasm.BASR, s390xasm.BAS:
		result.Flow = Call
	case s390xasm.BCR:
		// Register 0 makes it a barrier, and mask 0 a no-op. By the ABI, r14 holds the return address.
		if mask, register := code[1]>>4, code[1]&15; mask != 0 && register == 14 {
			result.Flow = Return
		} else if mask != 0 && register != 0 {
			result.Flow = Jump
		}
	case s390xasm.BRC, s390xasm.BRCL, s390xasm.BC:
		if code[1]>>4 != 0 {
			result.Flow = Jump
		}
	case s390xasm.BRCT, s390xasm.BRCTG, s390xasm.BRCTH, s390xasm.BRXH, s390xasm.BRXHG, s390xasm.BRXLE, s390xasm.BRXLG,
		s390xasm.CRJ, s390xasm.CGRJ, s390xasm.CIJ, s390xasm.CGIJ, s390xasm.CLRJ, s390xasm.CLGRJ, s390xasm.CLIJ, s390xasm.CLGIJ:
		result.Flow = Jump
	case s390xasm.BPP:
		relative = false // its address is not the last operand
	}
	if relative {
		result.aimAt(address + uint64(2*halfwords))
	}
	return result
}

// repairS390 gives immediates their right sign, and names the four conditions that s390xasm leaves as numbers.
func (i *Instruction) repairS390() {
	code, last := i.Bytes, strings.LastIndexByte(i.Operands, ',')+1
	immediate := func(value int64) { i.Operands = i.Operands[:last] + strconv.FormatInt(value, 10) }
	switch opcode, more := code[0], code[1]&15; {
	case opcode == 0xa5:
		immediate(int64(binary.BigEndian.Uint16(code[2:])))
	case opcode == 0xc0 && more >= 6:
		immediate(int64(binary.BigEndian.Uint32(code[2:])))
	case opcode == 0x94, opcode == 0x96, opcode == 0x97:
		immediate(int64(code[1]))
	case opcode == 0xe5 && (code[1] == 0x44 || code[1] == 0x48 || code[1] == 0x4c):
		immediate(int64(int16(binary.BigEndian.Uint16(code[4:]))))
	}
	condition := [16]string{3: "nle", 5: "nhe", 10: "he", 12: "le"}[code[1]>>4]
	if i.Mnemonic == "brc" || i.Mnemonic == "brcl" || i.Mnemonic == "bcr" {
		if condition != "" {
			i.Mnemonic = map[string]string{"brc": "j" + condition, "brcl": "jg" + condition, "bcr": "b" + condition + "r"}[i.Mnemonic]
			i.Operands = i.Operands[last:]
		}
	}
}
