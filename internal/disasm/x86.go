package disasm

import (
	"cmp"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// x86 corrects and completes x86asm.
type x86 struct {
	mode   int
	syntax Syntax
}

const (
	maxX86Length = 15
	fwait        = 0x9b
)

func (x x86) decode(code []byte, address uint64) Instruction {
	code = code[:min(len(code), maxX86Length)]
	if code[0] == fwait && x.isX87(code[1:]) {
		// fwait and the x87 instruction after it are written as one: fstsw is fwait and fnstsw.
		result := x.decode(code[1:], address+1)
		result.Address, result.Bytes = address, code[:1+len(result.Bytes)]
		if rest, noWait := strings.CutPrefix(result.Mnemonic, "fn"); noWait && rest != "op" {
			result.Mnemonic = "f" + rest
		}
		return result
	}
	shape, ok := x.shapeOf(code)
	if !ok {
		return undefined(code, address, 1)
	}
	if length := shape.idleREX(code); length > 0 {
		return Instruction{Address: address, Bytes: code[:length], Mnemonic: "rex"}
	}
	if name, length := fixedX86(code, shape); name != "" {
		return Instruction{Address: address, Bytes: code[:length], Mnemonic: name}
	}
	var scratch [maxX86Length]byte
	known := scratch[:copy(scratch[:], code)]
	name, swapLast := disguise(known, shape)
	inst, ok := x.decodeKnown(known, shape)
	if !ok {
		return undefined(code, address, shape.length(code))
	}
	if swapLast {
		inst.Args[2], inst.Args[3] = inst.Args[3], inst.Args[2]
	}
	result := x.describe(&inst, code, address)
	result.Mnemonic = cmp.Or(name, result.Mnemonic)
	return result
}

func (x x86) isX87(code []byte) bool {
	shape, ok := x.shapeOf(code)
	return ok && code[shape.start]&0xf8 == 0xd8
}

// X86Operation decodes the instruction at the start of code, in a mode of 32 or 64 bits, for a caller that wants no text.
// An extension's instruction may come back as an older one with the same operands, or with only its length.
func X86Operation(code []byte, mode int) (inst x86asm.Inst, ok bool) {
	x := x86{mode: mode}
	var scratch [maxX86Length]byte
	known := scratch[:copy(scratch[:], code)]
	shape, ok := x.shapeOf(known)
	if !ok {
		return inst, false
	}
	if name, length := fixedX86(known, shape); name != "" {
		return x86asm.Inst{Len: length}, true
	}
	disguise(known, shape)
	if inst, ok = x.decodeKnown(known, shape); ok {
		return inst, true
	}
	length := shape.length(code)
	return x86asm.Inst{Len: length}, length > shape.opcodeAt+1 && length <= len(known)
}

// decodeKnown calls x86asm, and repairs what it does to the vector encodings: it takes no prefix before them,
// takes their payload for prefixes, and forgets that an address is relative.
func (x x86) decodeKnown(code []byte, shape x86Shape) (x86asm.Inst, bool) {
	if shape.escape == 0 {
		inst, err := x86asm.Decode(code, x.mode)
		return inst, err == nil && inst.Op != 0
	}
	inst, err := x86asm.Decode(code[shape.start:], x.mode)
	// Bits of EVEX that were reserved before APX, and that x86asm does not look at.
	newer := shape.escape == escapeEVEX && (code[shape.start+1]&0x0c != 0 || code[shape.start+2]&4 == 0)
	if inst.Len += shape.start; err != nil || inst.Op == 0 || newer || inst.Len != shape.length(code) {
		return inst, false
	}
	clear(inst.Prefix[1:])
	for i, arg := range inst.Args {
		if memory, ok := arg.(x86asm.Mem); ok {
			if x.mode == 64 && shape.isRelative(code) {
				memory.Base = x86asm.RIP
			}
			if shape.segment != 0 {
				memory.Segment = x86asm.FS + x86asm.Reg(shape.segment&1)
			}
			inst.Args[i] = memory
		}
	}
	return inst, true
}

// zeroAddress stands in for the address 0, which x86asm prints as nothing.
const zeroAddress, zeroAddressText = 0x7ffffffffffffff0, "0x7ffffffffffffff0"

func (x x86) describe(inst *x86asm.Inst, code []byte, address uint64) Instruction {
	result := Instruction{Address: address, Bytes: code[:inst.Len], Flow: x86Flow(inst.Op)}
	next, atZero := address+uint64(inst.Len), false
	for i, arg := range inst.Args {
		memory, ok := arg.(x86asm.Mem)
		if !ok {
			continue
		}
		if memory.Base != 0 || memory.Index != 0 {
			memory.Disp = int64(int32(memory.Disp))
		} else if atZero = memory.Disp == 0; atZero {
			memory.Disp = zeroAddress
		}
		if memory.Index == 0 {
			memory.Scale = 0
		}
		if inst.Args[i] = memory; memory.Base == x86asm.RIP {
			result.Reference, result.Target = InsideMemory, next+uint64(memory.Disp)
		}
	}
	if x.syntax == Intel {
		prefixes := result.setX86Text(x86asm.IntelSyntax(*inst, 0, nil))
		result.Mnemonic = prefixes + result.Mnemonic
	} else {
		prefixes := result.setX86Text(x86asm.GNUSyntax(*inst, 0, nil))
		if prefixes == "ds " && result.Flow != Straight {
			prefixes = "notrack "
		}
		result.Mnemonic = strings.ReplaceAll(prefixes, "data32", "data16") + binutilsName(result.Mnemonic, inst)
		result.Operands = binutilsOperands(result.Operands, inst)
	}
	if atZero {
		result.Operands = strings.Replace(result.Operands, zeroAddressText, "0x0", 1)
	}
	if distance, ok := inst.Args[0].(x86asm.Rel); ok {
		result.aimAt((next + uint64(distance)) & (1<<x.mode - 1))
	}
	return result
}

// setX86Text is setText for all but the prefixes, which it returns.
func (i *Instruction) setX86Text(text string) (prefixes string) {
	start := 0
	for {
		word, _, more := strings.Cut(text[start:], " ")
		if !more || !isX86PrefixName(word) {
			break
		}
		start += len(word) + 1
	}
	i.setText(text[start:])
	return text[:start]
}

func isX86PrefixName(word string) bool {
	switch word {
	case "lock", "rep", "repn", "repne", "repz", "repnz", "bnd", "notrack", "xacquire", "xrelease",
		"data16", "data32", "addr16", "addr32", "cs", "ds", "es", "fs", "gs", "ss", "hint-taken", "hint-not-taken":
		return true
	}
	return strings.HasPrefix(word, "rex")
}

func x86Flow(op x86asm.Op) Flow {
	switch op {
	case x86asm.CALL, x86asm.LCALL:
		return Call
	case x86asm.RET, x86asm.LRET, x86asm.IRET, x86asm.IRETD, x86asm.IRETQ, x86asm.SYSRET:
		return Return
	case x86asm.LJMP, x86asm.LOOP, x86asm.LOOPE, x86asm.LOOPNE, x86asm.XBEGIN:
		return Jump
	}
	if op.String()[0] == 'J' {
		return Jump
	}
	return Straight
}
