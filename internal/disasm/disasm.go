// Package disasm turns machine code into text, for any supported architecture on any host.
package disasm

import (
	"debug/elf"
	"errors"
	"strings"
)

// ErrUnsupported reports code for a machine that has no decoder.
var ErrUnsupported = errors.New("unsupported architecture")

// Flow is where control may go after an instruction, other than to the next one.
type Flow uint8

// The flows.
const (
	Straight Flow = iota
	Jump
	Call
	Return
)

// Reference says how an instruction spells its Target.
type Reference uint8

// The references.
const (
	NoTarget     Reference = iota
	LastOperand            // the target is left out of Operands, and belongs at their end
	InsideMemory           // an operand such as 0x2ee0(%rip) works out to the target
)

// Instruction is one decoded instruction, or bytes that are none.
type Instruction struct {
	Address   uint64
	Bytes     []byte
	Mnemonic  string // with its prefixes
	Operands  string
	Flow      Flow
	Reference Reference
	Target    uint64
	PageOnly  bool // Target is only the page of what a later instruction will reach
}

// Undefined is the mnemonic of bytes that are no instruction that we know.
const Undefined = "(unknown)"

// Syntax is a dialect of x86 assembly. Other machines have only one.
type Syntax uint8

// The syntaxes.
const (
	ATT Syntax = iota
	Intel
)

// A decoder returns the first instruction of some code, which is at least one byte long.
type decoder func(code []byte, address uint64) Instruction

// Decode returns instructions that cover all of the code, which starts at an address.
// Calls must not overlap in time: the decoders of x/arch write to global coverage tables.
func Decode(machine elf.Machine, syntax Syntax, code []byte, address uint64) ([]Instruction, error) {
	var decode decoder
	switch machine {
	case elf.EM_X86_64:
		decode = x86{64, syntax}.decode
	case elf.EM_386:
		decode = x86{32, syntax}.decode
	case elf.EM_AARCH64:
		decode = decodeARM64
	case elf.EM_S390:
		decode = decodeS390
	default:
		return nil, ErrUnsupported
	}
	instructions := make([]Instruction, 0, len(code)/4+1)
	for len(code) > 0 {
		next := decode(code, address)
		instructions = append(instructions, next)
		code, address = code[len(next.Bytes):], address+uint64(len(next.Bytes))
	}
	return instructions, nil
}

func undefined(code []byte, address uint64, size int) Instruction {
	return Instruction{Address: address, Bytes: code[:min(size, len(code))], Mnemonic: Undefined}
}

// setText parts "MNEMONIC OPERANDS".
func (i *Instruction) setText(text string) {
	i.Mnemonic, i.Operands, _ = strings.Cut(text, " ")
	i.Operands = strings.TrimSpace(i.Operands)
}

// aimAt takes the last operand out of the text, for a view to spell as an address, a label or a name.
func (i *Instruction) aimAt(target uint64) {
	i.Reference, i.Target = LastOperand, target
	i.Operands = i.Operands[:strings.LastIndexAny(i.Operands, ", ")+1]
}
