package symbol

import "debug/elf"

// Caller returns the function that a return address belongs to. After a call that never returns, the address can be
// past the function's end, and even the start of the next. But so can the address of a signal's trampoline,
// so there the instruction before it decides.
func (t *Table) Caller(offset uint64, version uint32) (Symbol, bool) {
	if t.embeddedFirst && version == 0 {
		if caller, ok := t.embeddedSymbol(t.embedded.returns, offset); ok {
			return caller, true
		}
	}
	at, found := t.Lookup(offset, version)
	if found && at.Start != offset {
		return at, true
	}
	if before, ok := t.Lookup(offset-1, version); ok && (!found || !before.Sizeless && t.endsInCall(before)) {
		return before, true
	}
	return at, found
}

func (t *Table) endsInCall(function Symbol) bool {
	code := t.Code(function)
	n := len(code)
	if n < 6 {
		return false
	}
	switch t.Found.Code.Machine {
	case elf.EM_X86_64, elf.EM_386:
		return code[n-5] == 0xe8 || code[n-6] == 0xff && code[n-5] == 0x15 // direct, or through the GOT
	case elf.EM_AARCH64:
		return code[n-1]>>2 == 0b100101 // bl
	case elf.EM_S390:
		return code[n-6] == 0xc0 && code[n-5] == 0xe5 // brasl %r14
	}
	return false
}
