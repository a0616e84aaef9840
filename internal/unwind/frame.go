package unwind

import (
	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/cfi"
)

// frame is the registers of one function on a stack, and the part of that stack which was dumped.
type frame struct {
	*machine
	values [cfi.Columns]uint64
	known  uint32 // the value is the register's
	saved  uint32 // the value is where the register is in memory; few are ever read

	stack []byte
	base  uint64 // the address of stack
	// A frame record gives no more than a bound on the caller's stack pointer, where it is not at the top of its frame.
	vagueSP bool
	touched byte // keeps the compiler from dropping the reads of warm
}

// start takes the registers of a sample, and returns its program counter.
func (f *frame) start(m *machine, sample *abi.Sample) (pc uint64, ok bool) {
	f.machine, f.known, f.saved, f.stack, f.vagueSP = m, 0, 0, sample.UserStack, false
	f.warm()
	for register, name := range m.perfNames {
		if value, ok := sample.UserRegs.Get(name); ok {
			f.set(uint8(register), value)
		}
	}
	pc, hasPC := sample.UserRegs.Get(m.perfPC)
	f.base, ok = f.Register(m.sp)
	return f.wrap(pc), ok && hasPC
}

// warm reads the top of the stack ahead. The walk would wait for one cache line after another, while here many come at once.
func (f *frame) warm() {
	const usualDepth, cacheLine = 2048, 64
	var sum byte
	for at := 0; at < min(len(f.stack), usualDepth); at += cacheLine {
		sum += f.stack[at]
	}
	f.touched = sum
}

func (f *frame) wrap(value uint64) uint64 {
	if f.word == 4 {
		return uint64(uint32(value))
	}
	return value
}

func (f *frame) set(register uint8, value uint64) {
	if register < cfi.Columns {
		f.values[register] = f.wrap(value)
		f.known |= 1 << register
	}
}

// Register implements cfi.Frame.
func (f *frame) Register(register uint8) (uint64, bool) {
	switch bit := uint32(1) << register; {
	case f.known&bit != 0:
		return f.values[register], true
	case f.saved&bit != 0:
		return f.load(f.values[register])
	}
	return 0, false
}

// Load implements cfi.Frame.
func (f *frame) Load(address uint64, size int) (uint64, bool) {
	value, ok := f.load(address)
	unused := 8 * (int(f.word) - size)
	switch {
	case unused < 0:
		return 0, false
	case f.order == abi.BigEndian:
		return value >> unused, ok
	}
	return value & (1<<(8*size) - 1), ok
}

func (f *frame) load(address uint64) (uint64, bool) {
	offset := address - f.base
	if offset > uint64(len(f.stack)) || uint64(len(f.stack))-offset < uint64(f.word) {
		return 0, false
	}
	if f.word == 4 {
		return uint64(f.order.Uint32(f.stack[offset:])), true
	}
	return f.order.Uint64(f.stack[offset:]), true
}

// canonicalAddress returns the frame's CFA.
func (f *frame) canonicalAddress(r *rule) (uint64, bool) {
	switch {
	case r.cfa.Kind == cfi.IsExpression:
		return r.rare.table.Evaluate(r.cfa, f)
	case f.vagueSP && r.cfa.Register == f.sp:
		fp, ok := f.Register(f.fp)
		return fp - f.recordOffset(r), ok && r.record
	}
	return f.evaluate(r, r.cfa, 0)
}

// recordOffset is the place of a rule's frame record, from the CFA.
func (f *frame) recordOffset(r *rule) uint64 { return uint64(r.ret.Offset - f.word) }

func (f *frame) evaluate(r *rule, how cfi.Rule, cfa uint64) (uint64, bool) {
	switch how.Kind {
	case cfi.AtOffset:
		return f.load(cfa + uint64(how.Offset))
	case cfi.IsOffset:
		return cfa + uint64(how.Offset), true
	case cfi.InRegister:
		value, ok := f.Register(how.Register)
		return value + uint64(how.Offset), ok
	case cfi.AtExpression, cfi.IsExpression:
		value, ok := r.rare.table.Evaluate(how, f, cfa)
		if ok && how.Kind == cfi.AtExpression {
			return f.load(value)
		}
		return value, ok
	}
	return 0, false
}

// leave makes the frame its caller's.
func (f *frame) leave(r *rule, cfa uint64) {
	if r.rare != nil {
		f.restoreRare(r, cfa)
	}
	for _, s := range r.saves[:r.count] {
		address := cfa + uint64(s.offset)
		if address < f.base && f.isX86() && !r.switches {
			continue // an epilogue has popped it, which compilers do not record
		}
		bit := uint32(1) << s.register
		f.values[s.register%cfi.Columns], f.known, f.saved = address, f.known&^bit, f.saved|bit
	}
	if r.guessed || r.scanned { // nothing is known of the other registers
		f.known, f.saved = f.known&(1<<f.fp), f.saved&(1<<f.fp)
	}
	if r.changed&(1<<f.sp) == 0 {
		f.set(f.sp, cfa+uint64(r.spBias))
	}
	f.vagueSP = r.guessed && !f.isX86()
}

// restoreRare works out every value before it changes any, since one rule may read another's register.
func (f *frame) restoreRare(r *rule, cfa uint64) {
	var values [cfi.Columns]uint64
	var known uint32
	for i, restore := range r.rare.restores {
		if value, ok := f.evaluate(r, restore.Rule, cfa); ok {
			values[i], known = value, known|1<<i
		}
	}
	for i, restore := range r.rare.restores {
		f.known &^= 1 << restore.register
		f.saved &^= 1 << restore.register
		if known&(1<<i) != 0 {
			f.set(restore.register, values[i])
		}
	}
}
