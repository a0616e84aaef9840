package unwind

import (
	"debug/elf"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/cfi"
)

const noRegister = cfi.Columns

// machine describes an architecture. Registers have their DWARF numbers.
type machine struct {
	elf   elf.Machine
	order abi.Order
	word  int32

	sp, fp uint8
	link   uint8 // where a call leaves its return address, if not on the stack
	pc     uint8 // where expressions find the program counter
	spBias int32 // the caller's stack pointer minus the CFA

	// The numbers of perf_regs.h.
	perfPC    int
	perfNames []int // by DWARF number
}

// machinesOf returns the machines of an architecture's 64-bit and 32-bit processes, given its name in uname.
func machinesOf(arch string) (wide, narrow *machine) {
	i386 := &machine{
		elf: elf.EM_386, word: 4, sp: 4, fp: 5, link: noRegister, pc: 8,
		perfPC: 8, perfNames: []int{0, 2, 3, 1, 7, 6, 4, 5},
	}
	switch arch {
	case "x86_64", "amd64":
		return &machine{
			elf: elf.EM_X86_64, word: 8, sp: 7, fp: 6, link: noRegister, pc: 16,
			perfPC: 8, perfNames: []int{0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23},
		}, i386
	case "i386", "i486", "i586", "i686":
		return nil, i386
	case "aarch64", "arm64":
		return &machine{
			elf: elf.EM_AARCH64, word: 8, sp: 31, fp: 29, link: 30, pc: noRegister,
			perfPC: 32, perfNames: sequence(32),
		}, nil
	case "s390x":
		// Leaf functions park general registers in floating-point ones, which DWARF numbers out of order.
		return &machine{
			elf: elf.EM_S390, order: abi.BigEndian, word: 8, sp: 15, fp: noRegister, link: 14, pc: noRegister, spBias: -160,
			perfPC: 33, perfNames: append(sequence(16), 16, 18, 20, 22, 17, 19, 21, 23, 24, 26, 28, 30, 25, 27, 29, 31),
		}, nil
	}
	return nil, nil
}

func sequence(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func (m *machine) isX86() bool { return m.link == noRegister }

// atEntry is the rule of code that has only pushed some bytes since it was called.
//
//	x86:    CFA = sp + pushed + word, return = *(CFA - word)
//	others: CFA = sp + pushed - bias, return = the link register
func (m *machine) atEntry(pushed int32) rule {
	if m.isX86() {
		return rule{cfa: inRegister(m.sp, pushed+m.word), ret: atOffset(-m.word)}
	}
	return rule{cfa: inRegister(m.sp, pushed-m.spBias), ret: inRegister(m.link, 0), spBias: m.spBias}
}

// throughFramePointer is the rule of a function whose frame pointer addresses a record of its caller's frame pointer and
// the return address, size bytes below the CFA.
//
//	CFA = fp + size, fp = *(CFA - size), return = *(CFA - size + word)
func (m *machine) throughFramePointer(size int32) rule {
	r := rule{cfa: inRegister(m.fp, size), ret: atOffset(m.word - size), record: true}
	r.restore(m.fp, atOffset(-size))
	return r
}

// guess is the rule of code that has no table.
func (m *machine) guess() rule {
	if m.fp == noRegister {
		return stop(NoTable)
	}
	r := m.throughFramePointer(2 * m.word)
	r.guessed = true
	return r
}

// signalReturn is the rule of the code to which a signal handler returns, if code starts with that.
// The offsets are those of the registers in the architecture's struct rt_sigframe, from the stack pointer.
func (m *machine) signalReturn(code []byte) (rule, bool) {
	var pc, first int32
	var saved []int
	switch {
	case m.elf == elf.EM_X86_64 && hasPrefix(code, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", "\xb8\x0f\x00\x00\x00\x0f\x05"):
		first, pc, saved = 40, 168, []int{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7}
	case m.elf == elf.EM_AARCH64 && hasPrefix(code, "\x68\x11\x80\xd2\x01\x00\x00\xd4"): // mov x8, #139; svc #0
		first, pc, saved = 312, 568, sequence(32)
	case m.elf == elf.EM_S390 && hasPrefix(code, "\x0a\xad"): // svc 173
		first, pc, saved = 352, 344, sequence(16)
	case m.elf == elf.EM_S390 && hasPrefix(code, "\x0a\x77"): // svc 119, with a struct sigframe
		first, pc, saved = 192, 184, sequence(16)
	default:
		return rule{}, false
	}
	r := rule{cfa: inRegister(m.sp, 0), ret: atOffset(pc), interrupted: true, trampoline: true}
	for i, register := range saved {
		r.restore(uint8(register), atOffset(first+8*int32(i)))
	}
	return r, true
}

// pushedAt tells from the next instruction how much a function has on the stack, where its frame is not yet or no longer set up.
func (m *machine) pushedAt(code []byte) (int32, bool) {
	switch {
	case m.isX86() && hasPrefix(code, "\xf3\x0f\x1e", "\x55", "\xc3", "\xc2", "\xf3\xc3"): // endbr, push %rbp, ret
		return 0, true
	case m.elf == elf.EM_X86_64 && hasPrefix(code, "\x48\x89\xe5", "\x48\x8b\xec"), m.elf == elf.EM_386 && hasPrefix(code, "\x89\xe5"):
		return m.word, true // mov %rsp, %rbp
	case m.elf == elf.EM_AARCH64 && len(code) >= 4:
		const ret, paciasp, btiC, pushRecord, pushRecordMask = 0xd65f03c0, 0xd503233f, 0xd503245f, 0xa9807bfd, 0xffc07fff
		op := m.order.Uint32(code)
		return 0, op == ret || op == paciasp || op == btiC || op&pushRecordMask == pushRecord
	}
	return 0, false
}

// pushedInPLT is how much a linker's stub has on the stack at an offset in its section.
// Only lazy binding pushes anything: a slot number, and more in the section's first stub.
func (m *machine) pushedInPLT(plt []byte, offset uint64) int32 {
	code := plt[offset:]
	switch {
	case m.isX86() && offset < 16 && hasPrefix(plt, "\xff\x35", "\xff\xb3"):
		if offset == 0 {
			return m.word
		}
		return 2 * m.word
	case m.isX86() && hasPrefix(code, "\xe9", "\xf2\xe9"):
		return m.word
	case m.elf == elf.EM_AARCH64 && offset < 32:
		const pushX16X30 = 0xa9bf7bf0
		for at := uint64(0); at+4 <= offset; at += 4 {
			if m.order.Uint32(plt[at:]) == pushX16X30 {
				return 16
			}
		}
	}
	return 0
}

// callSize is the length of a direct call.
func (m *machine) callSize() uint64 {
	if m.isX86() {
		return 5
	}
	return 4
}

// callDistance returns how far past itself the direct call at the start of code goes.
func (m *machine) callDistance(code []byte) (uint64, bool) {
	switch {
	case uint64(len(code)) < m.callSize():
	case m.isX86() && code[0] == 0xe8:
		return 5 + uint64(int32(m.order.Uint32(code[1:]))), true
	case m.elf == elf.EM_AARCH64 && code[3]>>2 == 0b100101: // bl
		return uint64(int32(m.order.Uint32(code)<<6) >> 4), true
	}
	return 0, false
}

func hasPrefix(code []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if len(code) >= len(prefix) && string(code[:len(prefix)]) == prefix {
			return true
		}
	}
	return false
}
