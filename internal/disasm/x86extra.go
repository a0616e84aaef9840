package disasm

import (
	"fmt"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// fixedX86 names the instructions without operands that x86asm lacks or mistakes, and returns their length.
func fixedX86(code []byte, s x86Shape) (name string, length int) {
	if s.opcodeMap != map0F {
		return "", 0
	}
	opcode := code[s.opcodeAt]
	if opcode == 0x77 && (s.escape == escapeVEX2 || s.escape == escapeVEX3) {
		return [...]string{"vzeroupper", "vzeroall"}[code[s.opcodeAt-1]>>2&1], s.opcodeAt + 1
	}
	if s.escape != 0 || s.opcodeAt+1 == len(code) {
		return "", 0
	}
	switch uint32(s.selector)<<16 | uint32(opcode)<<8 | uint32(code[s.opcodeAt+1]) {
	case 0xf31efa:
		name = "endbr64"
	case 0xf31efb:
		name = "endbr32"
	case 0x01c1:
		name = "vmcall"
	case 0x01c2:
		name = "vmlaunch"
	case 0x01c3:
		name = "vmresume"
	case 0x01ca:
		name = "clac"
	case 0x01cb:
		name = "stac"
	case 0x01d8:
		name = "vmrun"
	case 0x01d9:
		name = "vmmcall"
	case 0x01e8:
		name = "serialize"
	case 0x01ee:
		name = "rdpkru"
	case 0x01ef:
		name = "wrpkru"
	case 0x01fa:
		name = "monitorx"
	case 0x01fb:
		name = "mwaitx"
	}
	return name, s.opcodeAt + 2
}

// disguise rewrites an instruction that x86asm lacks as one that it knows, with the same length and operands.
// It returns the true name, or nothing if that is the one that x86asm will give.
func disguise(code []byte, s x86Shape) (name string, swapLast bool) {
	if s.opcodeAt+1 == len(code) {
		return "", false
	}
	opcode, modRM := &code[s.opcodeAt], &code[s.opcodeAt+1]
	register, extension := *modRM>>6 == 3, *modRM>>3&7
	switch {
	case s.escape == escapeVEX3 && s.opcodeMap == map0F3A && *opcode&0xe8 == 0x68: // FMA4, as vblendvpd
		name = "vf" + "n"[:*opcode>>4&1] + [...]string{"madd", "msub"}[*opcode>>2&1] + [...]string{"ps", "pd", "ss", "sd"}[*opcode&3]
		swapLast, *opcode = code[s.start+2]>>7 == 1, 0x4b
		code[s.start+2] &^= 0x80
	case s.escape == escapeXOP && s.opcodeMap == mapXOP8 && *opcode&0xfc == 0xc0: // as vpermilps
		name, *opcode = "vprot"+"bwdq"[*opcode&3:][:1], 0x04
		code[s.start], code[s.start+1], code[s.start+2] = escapeVEX3, code[s.start+1]&^31|map0F3A, code[s.start+2]|1
	case s.escape != 0:
	case s.opcodeMap == mapOneByte && (*opcode&0xfe == 0xc0 || *opcode&0xfc == 0xd0) && extension == 6: // a second shl
		*modRM &^= 2 << 3
	case s.opcodeMap == mapOneByte && *opcode&0xfe == 0xf6 && extension == 1: // a second test
		*modRM &^= 1 << 3
	case s.opcodeMap == map0F && *opcode&0xfc == 0x20: // moves of control and debug registers ignore the mode
		*modRM |= 3 << 6
	case s.opcodeMap == map0F38 && *opcode == 0xf6 && (s.selector == 0x66 || s.selector == 0xf3): // as crc32
		name, *opcode, code[s.selectAt] = map[byte]string{0x66: "adcx", 0xf3: "adox"}[s.selector], 0xf1, 0xf2
	case s.opcodeMap == map0F38 && *opcode == 0xcf && s.selector == 0x66: // as aesenc
		name, *opcode = "gf2p8mulb", 0xdc
	case s.opcodeMap == map0F3A && *opcode&0xfe == 0xce && s.selector == 0x66: // as palignr
		name, *opcode = [...]string{"gf2p8affineqb", "gf2p8affineinvqb"}[*opcode&1], 0x0f
	case s.opcodeMap != map0F:
	case *opcode == 0xae && s.selector == 0x66 && !register && extension >= 6: // as clflush
		name = [...]string{"clwb", "clflushopt"}[extension-6]
		*modRM |= 7 << 3
	case register:
		name = oneRegisterName(s.selector, *opcode, extension)
		if name != "" { // as smsw
			if s.selector != 0 && *opcode != 0xc7 {
				const idlePrefix = 0x3e
				code[s.selectAt] = idlePrefix
			}
			*opcode, *modRM = 0x01, *modRM&^(7<<3)|4<<3
		}
	}
	return name, swapLast
}

func oneRegisterName(selector, opcode, extension byte) string {
	switch uint32(selector)<<16 | uint32(opcode)<<8 | uint32(extension) {
	case 0x00c706, 0x66c706:
		return "rdrand"
	case 0x00c707, 0x66c707:
		return "rdseed"
	case 0xf3c707:
		return "rdpid"
	case 0xf31e01:
		return "rdssp"
	case 0xf3ae05:
		return "incssp"
	case 0x66ae06:
		return "tpause"
	case 0xf2ae06:
		return "umwait"
	}
	return ""
}

// binutilsName returns the name that today's binutils has for an instruction that x86asm has another for.
func binutilsName(name string, inst *x86asm.Inst) string {
	switch name {
	case "callq", "jmpq", "retq", "leaveq", "pushq", "popq", "calll", "jmpl", "retl", "leavel", "pushl", "pushfq", "popfq", "xbeginq":
		return name[:len(name)-1]
	case "cdqe":
		return "cltq"
	case "movsxd":
		return "movslq"
	case "mov":
		if _, immediate := inst.Args[1].(x86asm.Imm); immediate && inst.Len == 10 && inst.Opcode>>27 == 0xb8>>3 {
			return "movabs"
		}
	}
	// The bit manipulations always have a register, so they need no size.
	if inst.Prefix[0].IsVEX() && name[0] != 'v' && name[0] != 'k' {
		return strings.ToLower(inst.Op.String())
	}
	return name
}

// binutilsOperands shows immediates as the bit patterns that they are, and masks as part of their register.
func binutilsOperands(text string, inst *x86asm.Inst) string {
	for _, arg := range inst.Args {
		if value, ok := arg.(x86asm.Imm); ok && value < 0 {
			bits := inst.DataSize
			if inst.Op == x86asm.PUSH {
				bits = inst.Mode
			} else if register, _ := inst.Args[0].(x86asm.Reg); inst.MemBytes == 1 || register >= x86asm.AL && register <= x86asm.R15B {
				bits = 8
			}
			text = strings.Replace(text, fmt.Sprintf("$%#x", int64(value)), fmt.Sprintf("$%#x", uint64(value)&(1<<bits-1)), 1)
		}
	}
	return strings.ReplaceAll(text, " {", "{")
}
