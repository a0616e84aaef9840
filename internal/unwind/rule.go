package unwind

import "github.com/perfx/perfx/internal/cfi"

// rule leads from a function's frame, at one address, to its caller's.
type rule struct {
	cfa, ret cfi.Rule
	spBias   int32 // the caller's stack pointer minus the CFA, unless it is restored like any other register

	// Nearly every register that a function changes is saved near the CFA. The rest are in rare.
	changed uint32 // a bit for each register, in either place
	saves   [12]save
	count   uint8
	rare    *rareRules

	stops   bool // there is no caller to go to
	outcome Outcome

	record      bool // the frame pointer addresses the saved frame pointer, which the return address follows
	guessed     bool // nothing says so but custom
	scanned     bool // no table says so, but the instructions do
	interrupted bool // the caller made no call: ret gives its next instruction
	trampoline  bool // no call led here: a signal handler returns to the first instruction
	switches    bool // the caller's frame may be on another stack
	clones      bool // a new thread starts here if the system call returned zero
}

type save struct {
	register uint16 // with padding, each save would be hashed by itself
	offset   int16
}

type rareRules struct {
	table    *cfi.Table // evaluates the expressions, including those of cfa and ret
	restores []restore
}

type restore struct {
	register uint8
	cfi.Rule
}

func stop(outcome Outcome) rule { return rule{stops: true, outcome: outcome} }

func atOffset(offset int32) cfi.Rule { return cfi.Rule{Kind: cfi.AtOffset, Offset: offset} }

func inRegister(register uint8, offset int32) cfi.Rule {
	return cfi.Rule{Kind: cfi.InRegister, Register: register, Offset: offset}
}

func (r *rule) rarely() *rareRules {
	if r.rare == nil {
		r.rare = new(rareRules)
	}
	return r.rare
}

// restore adds the rule of one of the caller's registers.
func (r *rule) restore(register uint8, how cfi.Rule) {
	r.changed |= 1 << register
	if short := int16(how.Offset); how.Kind == cfi.AtOffset && int32(short) == how.Offset && int(r.count) < len(r.saves) {
		r.saves[r.count] = save{uint16(register), short}
		r.count++
		return
	}
	rare := r.rarely()
	rare.restores = append(rare.restores, restore{register, how})
}

// fromRow makes a row of a table compact.
func (m *machine) fromRow(table *cfi.Table, row *cfi.Row) rule {
	if row.Return.Kind == cfi.Undefined {
		return stop(Whole)
	}
	r := rule{cfa: row.CFA, ret: row.Return, spBias: m.spBias, interrupted: row.Signal, trampoline: row.Signal}
	for register := range row.Registers {
		if how := row.Registers[register]; how.Kind != cfi.Same && (uint8(register) != row.ReturnColumn || row.Signal) {
			r.restore(uint8(register), how)
		}
	}
	if r.rare != nil || r.cfa.Kind >= cfi.AtExpression || r.ret.Kind >= cfi.AtExpression {
		r.rarely().table = table
	}
	if m.fp != noRegister && r.ret.Kind == cfi.AtOffset && row.Registers[m.fp] == atOffset(r.ret.Offset-m.word) {
		// x86 code without frame pointers saves that register in the same place. arm64 code keeps a record, but
		// its tables go by the stack pointer.
		r.record = !m.isX86() || r.cfa == inRegister(m.fp, 2*m.word)
	}
	return r
}
