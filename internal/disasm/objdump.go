package disasm

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Objdump is Decode by another program, which reads the code from an ELF file. Where we know the machine, we still
// say where control goes; elsewhere objdump's text is all there is.
func Objdump(program, file string, machine elf.Machine, syntax Syntax, code []byte, address uint64) ([]Instruction, error) {
	file, err := filepath.Abs(file) // so that it cannot pass for an option
	if err != nil {
		return nil, err
	}
	args := []string{"-d", "-z", "--no-show-raw-insn", fmt.Sprintf("--start-address=%#x", address), fmt.Sprintf("--stop-address=%#x", address+uint64(len(code)))}
	if syntax == Intel && (machine == elf.EM_X86_64 || machine == elf.EM_386) {
		args = append(args, "-M", "intel")
	}
	var complaint bytes.Buffer
	cmd := exec.Command(program, append(args, file)...)
	cmd.Stderr = &complaint
	text, err := cmd.Output()
	instructions := parseObjdump(string(text), code, address)
	if err != nil || len(instructions) == 0 {
		why := cmp.Or(strings.TrimSpace(complaint.String()), cmd.ProcessState.String())
		if cmd.ProcessState == nil {
			why = err.Error()
		}
		return nil, fmt.Errorf("%s printed no instructions (%s); give --objdump one that is built for this architecture", program, why)
	}
	for i := range instructions {
		in := &instructions[i]
		if ours, _ := Decode(machine, syntax, in.Bytes, in.Address); len(ours) == 1 {
			if in.Flow, in.PageOnly = ours[0].Flow, ours[0].PageOnly; ours[0].Reference != NoTarget {
				// Its own spelling of the target follows: "1139 <leaf>" or "# 4020 <sink>".
				for _, start := range []string{" <", "  #", " # ", " //"} {
					in.Operands, _, _ = strings.Cut(in.Operands, start)
				}
				in.Operands, in.Reference, in.Target = strings.TrimSpace(in.Operands), ours[0].Reference, ours[0].Target
				if in.Reference == LastOperand {
					in.aimAt(in.Target)
				}
			}
		}
	}
	return instructions, nil
}

// parseObjdump gives each instruction the bytes up to the next one.
func parseObjdump(text string, code []byte, address uint64) (instructions []Instruction) {
	for line := range strings.Lines(text) {
		place, rest, _ := strings.Cut(line, ":")
		at, err := strconv.ParseUint(strings.TrimSpace(place), 16, 64)
		distance := at - address
		if rest = strings.TrimSpace(rest); err != nil || rest == "" || distance >= uint64(len(code)) {
			continue
		}
		if len(instructions) > 0 {
			last := &instructions[len(instructions)-1]
			if distance <= last.Address-address {
				continue
			}
			last.Bytes = last.Bytes[:at-last.Address]
		}
		next := Instruction{Address: at, Bytes: code[distance:]}
		prefixes := next.setX86Text(strings.ReplaceAll(rest, "\t", " "))
		next.Mnemonic = prefixes + next.Mnemonic
		instructions = append(instructions, next)
	}
	return instructions
}
