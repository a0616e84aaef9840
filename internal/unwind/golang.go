package unwind

import (
	"debug/elf"

	"github.com/perfx/perfx/internal/gopcln"
)

// maxGoFrame is the Go compiler's own limit.
const maxGoFrame = 1 << 30

// goRule derives a rule from the size of a Go function's frame at pc.
func (m *machine) goRule(f *gopcln.Func, pc uint64, returned bool) (rule, bool) {
	if f.TopFrame() {
		return stop(Whole), true
	}
	delta, ok := f.SPDelta(pc)
	if !ok || delta < 0 || delta > maxGoFrame {
		return rule{}, false
	}
	size := int32(delta)
	r := m.goFrame(size)
	switch string(f.Name()) {
	case "runtime.mcall", "runtime.morestack", "runtime.gogo", "gogo":
		// The goroutine is set aside, and may already be running on another thread.
		return stop(Whole), true
	case "runtime.clone":
		if returned {
			return stop(Whole), true
		}
		r.clones = m.isX86() && pc != f.Entry
	case "runtime.asyncPreempt", "runtime.sigpanic", "runtime.debugCallV2":
		// A signal handler made it look as if the interrupted code had called these.
		if r.interrupted = true; !m.isX86() {
			pushed := m.goInjectedFrame()
			r.spBias = pushed
			r.restore(m.link, atOffset(0))
		}
	case "runtime.cgocallback":
		// It leaves a frame on the goroutine's stack that leads to the call into C.
	default:
		if f.SPWrite() && size > 0 && pc-f.Entry >= m.goPrologueSize() {
			return m.goSwitch(size), true
		}
	}
	return r, true
}

// goFrame is the rule of a Go function that has lowered the stack pointer by size.
//
//	amd64: CFA = sp + size + 8, return = *(CFA - 8), fp = *(CFA - 16)
//	arm64: CFA = sp + size,     return = *sp,        fp = *(sp - 8)
//
// s390x and 386 are the same without the frame pointer.
func (m *machine) goFrame(size int32) rule {
	r := m.atEntry(size + m.spBias)
	if r.spBias = 0; size == 0 {
		return r
	}
	if !m.isX86() {
		r.ret = atOffset(-size)
	}
	if r.record = m.goKeepsFramePointers(); r.record {
		r.restore(m.fp, atOffset(r.ret.Offset-m.word))
	}
	return r
}

// goSwitch is the rule of a function that moves to the thread's own stack, as systemstack, asmcgocall and the callers of
// the vDSO do. Its frame pointer stays on the goroutine's.
func (m *machine) goSwitch(size int32) rule {
	if !m.goKeepsFramePointers() {
		return stop(OtherStack)
	}
	r := m.throughFramePointer(m.word - m.goFrame(size).ret.Offset)
	r.switches = true
	return r
}

func (m *machine) goKeepsFramePointers() bool {
	return m.elf == elf.EM_X86_64 || m.elf == elf.EM_AARCH64
}

// goPrologueSize is the length of the instructions that set up the frame pointer in a function with no stack check.
func (m *machine) goPrologueSize() uint64 {
	if m.isX86() {
		return 4
	}
	return 12
}

// goInjectedFrame is the space in which a signal handler saves the link register.
func (m *machine) goInjectedFrame() int32 {
	if m.elf == elf.EM_AARCH64 {
		return 16
	}
	return m.word
}
