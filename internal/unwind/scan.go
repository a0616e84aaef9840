package unwind

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/perfx/perfx/internal/cfi"
	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/object"
)

// x86 code often has neither tables nor frame pointers: GMP's assembly, musl, the 32-bit vDSO. But every function takes
// its own frame down, so following its instructions to a return shows where the return address is.

const (
	maxScanned       = 2048 // instructions, from one address
	maxCalleeScanned = 64
	maxScanFrame     = 1 << 24 // bytes
)

// place is an address: what a register held where the scan began, plus an offset. The zero place is unknown.
type place struct {
	register uint8
	offset   int64
}

func (p place) plus(n int64) place {
	if p.register == 0 {
		return p
	}
	return place{p.register, p.offset + n}
}

// route is one way on from where the scan began.
type route struct {
	pc     uint64
	sp, fp place

	fpPushedAt, fpPoppedFrom place
	lastPush                 place
	highestCall              place // the stack pointer then
}

// ending is what a route that returns says about the frame.
type ending struct {
	returnAt place
	fpAt     place
	keepsFP  bool
	plain    bool // it is a ret that pops nothing more
}

type scanner struct {
	*machine
	file     *object.File
	seen     map[uint64]bool
	budget   int // instructions
	inCallee bool
	// A call may never return, and be followed by another function's code. So routes that passed fewer calls go first.
	routes, pastCalls []route
}

// scan derives a rule from the code at an address.
func (m *machine) scan(file *object.File, address uint64, returned bool) (rule, bool) {
	if !m.isX86() {
		return rule{}, false
	}
	s := scanner{machine: m, file: file, seen: map[uint64]bool{}, budget: maxScanned, routes: []route{m.routeFrom(address)}}
	certain := !returned || s.passCall(&s.routes[0])
	var first *ending
	for ; len(s.routes) > 0; s.routes, s.pastCalls, certain = s.pastCalls, nil, false {
		for i := 0; i < len(s.routes); i++ {
			switch end, ok := s.follow(s.routes[i]); {
			case !ok:
			case certain:
				return m.fromEnding(end), true
			case first == nil:
				first = &end
			case end.returnAt.register == first.returnAt.register:
				return m.fromEnding(*first), end.returnAt == first.returnAt
			}
		}
	}
	if first == nil {
		return rule{}, false
	}
	return m.fromEnding(*first), true
}

func (m *machine) fromEnding(end ending) rule {
	cfa := end.returnAt.plus(int64(m.word))
	r := rule{cfa: inRegister(cfa.register, int32(cfa.offset)), ret: atOffset(-m.word), scanned: true}
	switch {
	case end.keepsFP:
	case end.fpAt.register == cfa.register:
		r.restore(m.fp, atOffset(int32(end.fpAt.offset-cfa.offset)))
		r.record = end.fpAt == place{m.fp, 0} && cfa.offset == 2*int64(m.word)
	default:
		r.restore(m.fp, cfi.Rule{Kind: cfi.Undefined})
	}
	return r
}

// follow goes along one route, and queues those that branch from it.
func (s *scanner) follow(r route) (ending, bool) {
	for len(s.seen) < s.budget && !s.seen[r.pc] {
		s.seen[r.pc] = true
		in, ok := disasm.X86Operation(s.file.At(r.pc), 8*int(s.word))
		if !ok {
			break
		}
		r.pc += uint64(in.Len)
		distance, isDirect := in.Args[0].(x86asm.Rel)
		target := r.pc + uint64(distance)
		switch slot, _ := in.Args[0].(x86asm.Mem); {
		case in.Op == x86asm.RET, in.Op == x86asm.JMP && slot.Base == x86asm.RIP: // a tail call through the GOT
			return s.end(&r, in.Args[0] == nil)
		case in.Op == x86asm.JMP && isDirect:
			r.pc = target
		case in.Op == x86asm.JMP, in.Op == x86asm.UD2, in.Op == x86asm.HLT, in.Op == x86asm.INT && in.Args[0] == x86asm.Imm(3):
			return ending{}, false
		case in.Op == x86asm.CALL && isDirect && distance == 0: // 32-bit code finds its own address this way
			r.sp = r.sp.plus(-int64(s.word))
		case in.Op == x86asm.CALL:
			if !s.passCall(&r) {
				s.pastCalls = append(s.pastCalls, r)
				return ending{}, false
			}
		case isDirect:
			branch := r
			branch.pc = target
			s.routes = append(s.routes, branch)
		default:
			s.execute(&r, &in)
		}
	}
	return ending{}, false
}

// passCall notes that a route has come past a call, unless the function called is simple enough to be seen to return.
// Compilers make such calls without a frame.
func (s *scanner) passCall(r *route) (certain bool) {
	call := r.pc - s.callSize()
	if distance, direct := s.callDistance(s.file.At(call)); direct && !s.inCallee {
		callee := scanner{machine: s.machine, file: s.file, seen: map[uint64]bool{}, budget: min(s.budget, maxCalleeScanned), inCallee: true}
		callee.routes = []route{s.routeFrom(call + distance)}
		returns := false
		for i := 0; i < len(callee.routes) && !returns; i++ {
			end, ok := callee.follow(callee.routes[i])
			returns = ok && end.plain && end.returnAt == place{s.sp, 0}
		}
		if s.budget -= len(callee.seen); returns {
			return true
		}
	}
	if r.sp.register != r.highestCall.register || r.sp.offset > r.highestCall.offset {
		r.highestCall = r.sp
	}
	if s.word == 4 {
		r.sp = place{} // a 32-bit function may pop its arguments
	}
	return false
}

func (m *machine) routeFrom(address uint64) route {
	return route{pc: address, sp: place{m.sp, 0}, fp: place{m.fp, 0}}
}

// end takes a return for the function's own only if its address was there before the scan, and above every call's.
func (s *scanner) end(r *route, plain bool) (ending, bool) {
	at := r.sp
	ok := at.register != 0 && at.offset >= 0 && at.offset < maxScanFrame && at != r.lastPush &&
		(at.register != r.highestCall.register || at.offset > r.highestCall.offset)
	return ending{returnAt: at, fpAt: r.fpPoppedFrom, keepsFP: r.fp == place{s.fp, 0}, plain: plain}, ok
}

// execute notes what an instruction does to the stack and frame pointers.
func (s *scanner) execute(r *route, in *x86asm.Inst) {
	word, changed := int64(s.word), r.pointer(in.Args[0])
	pop := func(into *place) {
		if into == &r.fp && r.sp == r.fpPushedAt && r.sp.register != 0 {
			r.fp = place{s.fp, 0}
		} else if into == &r.fp {
			r.fp, r.fpPoppedFrom = place{}, r.sp
		}
		if r.sp = r.sp.plus(word); into == &r.sp {
			r.sp = place{}
		}
	}
	switch in.Op {
	case x86asm.PUSH, x86asm.PUSHFQ, x86asm.PUSHFD:
		r.sp = r.sp.plus(-word)
		if r.lastPush = r.sp; changed == &r.fp && r.fp == (place{s.fp, 0}) && r.fpPushedAt.register == 0 {
			r.fpPushedAt = r.sp
		}
	case x86asm.POP, x86asm.POPFQ, x86asm.POPFD:
		pop(changed)
	case x86asm.LEAVE:
		r.sp = r.fp
		pop(&r.fp)
	case x86asm.ENTER, x86asm.PUSHAD, x86asm.POPAD:
		r.sp, r.fp = place{}, place{}
	case x86asm.CMP, x86asm.TEST, x86asm.BT:
	default:
		if exchanged := r.pointer(in.Args[1]); exchanged != nil && in.Op == x86asm.XCHG {
			*exchanged = place{}
		}
		if changed == &r.fp {
			r.fpPoppedFrom = place{}
		}
		if changed != nil {
			*changed = r.result(in, *changed)
		}
	}
}

// pointer returns the stack or the frame pointer, if an operand is one of them.
func (r *route) pointer(operand x86asm.Arg) *place {
	switch operand {
	case x86asm.RSP, x86asm.ESP:
		return &r.sp
	case x86asm.RBP, x86asm.EBP:
		return &r.fp
	}
	return nil
}

// result is what an instruction leaves in a pointer.
func (r *route) result(in *x86asm.Inst, before place) place {
	switch source := in.Args[1].(type) {
	case x86asm.Imm:
		switch in.Op {
		case x86asm.ADD:
			return before.plus(int64(int32(source)))
		case x86asm.SUB:
			return before.plus(-int64(int32(source)))
		}
	case x86asm.Reg:
		if from := r.pointer(source); from != nil && in.Op == x86asm.MOV {
			return *from
		}
	case x86asm.Mem:
		if from := r.pointer(source.Base); from != nil && in.Op == x86asm.LEA && source.Index == 0 {
			return from.plus(int64(int32(source.Disp)))
		}
	}
	return place{}
}
