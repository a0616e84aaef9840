package disasm

import (
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// x86 corrects and completes x86asm.
type x86 struct {
	mode   int
	syntax Syntax
}

const maxX86Length = 15

func (x x86) decode(code []byte, address uint64) Instruction {
	code = code[:min(len(code), maxX86Length)]
	inst, err := x86asm.Decode(code, x.mode)
	if err != nil || inst.Op == 0 {
		return undefined(code, address, 1)
	}
	return x.describe(inst, code, address)
}

func (x x86) describe(inst x86asm.Inst, code []byte, address uint64) Instruction {
	result := Instruction{Address: address, Bytes: code[:inst.Len], Flow: x86Flow(inst.Op)}
	next := address + uint64(inst.Len)
	for i, arg := range inst.Args {
		if memory, ok := arg.(x86asm.Mem); ok && memory.Base+memory.Index != 0 {
			memory.Disp = int64(int32(memory.Disp))
			if inst.Args[i] = memory; memory.Base == x86asm.RIP {
				result.Reference, result.Target = InsideMemory, next+uint64(memory.Disp)
			}
		}
	}
	if x.syntax == Intel {
		result.setX86Text(x86asm.IntelSyntax(inst, 0, nil))
	} else {
		result.setX86Text(x86asm.GNUSyntax(inst, 0, nil))
	}
	if distance, ok := inst.Args[0].(x86asm.Rel); ok {
		result.aimAt((next + uint64(distance)) & (1<<x.mode - 1))
	}
	return result
}

// setX86Text keeps prefixes with the mnemonic, and drops the size suffixes that binutils has dropped.
func (i *Instruction) setX86Text(text string) {
	start := 0
	for {
		word, _, more := strings.Cut(text[start:], " ")
		if !more || !isX86PrefixName(word) {
			break
		}
		start += len(word) + 1
	}
	i.setText(text[start:])
	switch i.Mnemonic {
	case "callq", "jmpq", "retq", "leaveq", "pushq", "popq", "calll", "jmpl", "retl", "leavel":
		i.Mnemonic = i.Mnemonic[:len(i.Mnemonic)-1]
	}
	if start > 0 {
		i.Mnemonic = text[:start] + i.Mnemonic
	}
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
