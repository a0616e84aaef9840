package disasm

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

func decodeARM64(code []byte, address uint64) Instruction {
	const size, pageMask = 4, 1<<12 - 1
	if len(code) < size {
		return undefined(code, address, size)
	}
	result := Instruction{Address: address, Bytes: code[:size]}
	word := binary.LittleEndian.Uint32(code)
	if text, flow := newerARM64(word); text != "" {
		result.setText(text)
		result.Flow = flow
		return result
	}
	inst, err := arm64asm.Decode(code)
	if err != nil {
		result.Mnemonic, result.Operands = ".inst", fmt.Sprintf("0x%08x", word)
		return result
	}
	result.setText(arm64asm.GNUSyntax(inst))
	switch inst.Op {
	case arm64asm.B, arm64asm.BR, arm64asm.CBZ, arm64asm.CBNZ, arm64asm.TBZ, arm64asm.TBNZ:
		result.Flow = Jump
	case arm64asm.BL, arm64asm.BLR:
		result.Flow = Call
	case arm64asm.RET, arm64asm.ERET:
		result.Flow = Return
	case arm64asm.MRS, arm64asm.MSR:
		result.Operands = nameSystemRegister(result.Operands)
	case arm64asm.ADRP:
		address, result.PageOnly = address&^pageMask, true
	}
	for _, arg := range inst.Args {
		if distance, ok := arg.(arm64asm.PCRel); ok {
			result.aimAt(address + uint64(distance))
		}
	}
	return result
}

// nameSystemRegister names those that programs and the kernel's hot paths use.
func nameSystemRegister(operands string) string {
	names := map[string]string{
		"s3_3_c13_c0_2": "tpidr_el0", "s3_3_c13_c0_3": "tpidrro_el0", "s3_0_c13_c0_4": "tpidr_el1", "s3_4_c13_c0_2": "tpidr_el2",
		"s3_3_c4_c4_0": "fpcr", "s3_3_c4_c4_1": "fpsr", "s3_3_c4_c2_0": "nzcv", "s3_3_c4_c2_1": "daif", "s3_0_c4_c1_0": "sp_el0",
		"s3_3_c14_c0_0": "cntfrq_el0", "s3_3_c14_c0_2": "cntvct_el0", "s3_3_c14_c0_6": "cntvctss_el0",
		"s3_3_c0_c0_1": "ctr_el0", "s3_3_c0_c0_7": "dczid_el0", "s3_0_c0_c0_0": "midr_el1",
	}
	first, second, _ := strings.Cut(operands, ", ")
	return cmp.Or(names[first], first) + ", " + cmp.Or(names[second], second)
}

// newerARM64 decodes what compilers use of the extensions since Armv8.0, which is all that arm64asm knows.
// The encodings are those of the Arm Architecture Reference Manual, part C.
func newerARM64(word uint32) (string, Flow) {
	field := func(low, width int) uint32 { return word >> low & (1<<width - 1) }
	switch key := "ab"[field(10, 1):][:1]; {
	case word&0xfffff01f == 0xd503201f:
		return arm64Hint(field(5, 7)), Straight
	case word&0xfffffbff == 0xd65f0bff:
		return "reta" + key, Return
	case word&0xfedff800 == 0xd61f0800:
		name, flow := "bra", Jump
		if field(21, 1) == 1 {
			name, flow = "blra", Call
		}
		if field(24, 1) == 0 {
			return name + key + "z " + arm64Register(true, field(5, 5)), flow
		}
		return name + key + " " + arm64Register(true, field(5, 5)) + ", " + arm64Base(field(0, 5)), flow
	case word&0xffffe000 == 0xdac10000:
		name := [...]string{"pacia", "pacib", "pacda", "pacdb", "autia", "autib", "autda", "autdb"}[field(10, 3)]
		return name + " " + arm64Register(true, field(0, 5)) + ", " + arm64Base(field(5, 5)), Straight
	case word&0xfffffbe0 == 0xdac143e0:
		return "xpac" + "id"[field(10, 1):][:1] + " " + arm64Register(true, field(0, 5)), Straight
	case word&0xffff0000 == 0:
		return fmt.Sprintf("udf #%d", word), Straight
	}
	return arm64Atomic(field), Straight
}

func arm64Hint(number uint32) string {
	switch {
	case number == 7:
		return "xpaclri"
	case number >= 8 && number < 16 && number%2 == 0:
		return [...]string{"pacia1716", "pacib1716", "autia1716", "autib1716"}[number/2-4]
	case number == 16:
		return "esb"
	case number == 20:
		return "csdb"
	case number >= 24 && number < 32:
		return [...]string{"paciaz", "paciasp", "pacibz", "pacibsp", "autiaz", "autiasp", "autibz", "autibsp"}[number-24]
	case number >= 32 && number < 40 && number%2 == 0:
		return [...]string{"bti", "bti c", "bti j", "bti jc"}[number/2-16]
	}
	return ""
}

// arm64Atomic decodes the Large System Extensions, and ldapr.
func arm64Atomic(field func(low, width int) uint32) string {
	size, source, target := field(30, 2), field(16, 5), field(0, 5)
	spell := func(name string, acquire, release uint32, wide bool, registers ...uint32) string {
		text := name + "a"[:acquire] + "l"[:release]
		if name != "casp" {
			text += [...]string{"b", "h", "", ""}[size]
		}
		operands := make([]string, 0, len(registers)+1)
		for _, number := range registers {
			operands = append(operands, arm64Register(wide, number))
		}
		return text + " " + strings.Join(append(operands, "["+arm64Base(field(5, 5))+"]"), ", ")
	}
	if field(21, 1) == 0 {
		return ""
	}
	if field(24, 6) == 0b001000 && field(10, 5) == 31 {
		if field(23, 1) == 1 {
			return spell("cas", field(22, 1), field(15, 1), size == 3, source, target)
		}
		if size < 2 && (source|target)%2 == 0 {
			return spell("casp", field(22, 1), field(15, 1), size == 1, source, source+1, target, target+1)
		}
	}
	if field(24, 6) != 0b111000 || field(10, 2) != 0 {
		return ""
	}
	operations := [...]string{"add", "clr", "eor", "set", "smax", "smin", "umax", "umin"}
	switch operation, acquire, release := field(12, 4), field(23, 1), field(22, 1); {
	case operation < 8 && target == 31 && acquire == 0:
		return spell("st"+operations[operation], 0, release, size == 3, source)
	case operation < 8:
		return spell("ld"+operations[operation], acquire, release, size == 3, source, target)
	case operation == 8:
		return spell("swp", acquire, release, size == 3, source, target)
	case operation == 12 && acquire == 1 && release == 0 && source == 31:
		return spell("ldapr", 0, 0, size == 3, target)
	}
	return ""
}

func arm64Register(wide bool, number uint32) string {
	letter := "w"
	if wide {
		letter = "x"
	}
	if number == 31 {
		return letter + "zr"
	}
	return fmt.Sprint(letter, number)
}

// arm64Base names a register in a place where number 31 is the stack pointer.
func arm64Base(number uint32) string {
	if number == 31 {
		return "sp"
	}
	return arm64Register(true, number)
}
