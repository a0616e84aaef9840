// Package unwind turns a sample's user registers and stack dump into the addresses of its calls.
//
// It follows a file's own tables, and frame pointers only where there are none. Every address that it gives after the
// first lies in mapped code, and a stack that does not reach its root comes with the reason.
// It reads mapped files, so it runs under parallel.Guard.
package unwind

import (
	"debug/elf"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/cfi"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/timeline"
)

// MaxFrames is the most frames in one stack: as many words as the largest dump holds.
const MaxFrames = 8192

// Unwinder unwinds stacks on one goroutine.
type Unwinder struct {
	// Limit is the most frames in a stack. Past it the outcome is TooDeep.
	Limit int

	tables      *Tables
	images      map[*timeline.Object]*image
	cache       *ruleCache
	interpreter cfi.Interpreter
	scratch     rule

	// The stack being unwound.
	frame
	space    timeline.Space
	mapping  *timeline.Mapping // holds the current address
	address  uint64
	returned bool // the address follows a call, and was not interrupted
	chain    framePointerChain
}

// NewUnwinder returns an unwinder with an empty cache of rules.
func (t *Tables) NewUnwinder() *Unwinder {
	return &Unwinder{Limit: MaxFrames, tables: t, images: map[*timeline.Object]*image{}}
}

// Unwind appends a sample's user stack to dst, leaf first. It appends nothing for a kernel thread.
//
// The first address is the interrupted instruction. Each later one names its function when one is subtracted: it is a
// return address, or one past the first byte of an instruction that a signal interrupted.
func (u *Unwinder) Unwind(dst []uint64, space timeline.Space, sample *abi.Sample) ([]uint64, Outcome) {
	if sample.UserRegs.ABI == abi.RegsNone {
		return dst, Whole
	}
	m := u.machineOf(sample)
	if m == nil {
		return dst, Unsupported
	}
	pc, ok := u.start(m, sample)
	if !ok {
		return dst, Unsupported
	}
	u.space, u.mapping, u.chain = space, nil, userChain(sample)
	dst = append(dst, pc)
	outcome := BadFrame
	if u.moveTo(pc, false) {
		dst, outcome = u.walk(dst, len(dst)-1+u.Limit)
	}
	if outcome != Whole && len(u.stack) == 0 {
		outcome = NoDump
	}
	return dst, outcome
}

func (u *Unwinder) machineOf(sample *abi.Sample) *machine {
	if sample.UserRegs.ABI == abi.Regs32 {
		return u.tables.narrow
	}
	return u.tables.wide
}

func (u *Unwinder) walk(dst []uint64, limit int) ([]uint64, Outcome) {
	for {
		r := u.rule(0)
		if r.trampoline && u.returned {
			dst[len(dst)-1]++
		}
		if r.stops {
			return dst, r.outcome
		}
		if len(dst) >= limit {
			return dst, TooDeep
		}
		mapping, address, returned := u.mapping, u.address, u.returned
		outcome, moved := u.step(r)
		if outcome == BadFrame && !returned && !r.scanned {
			// The tables of hand-written code sometimes miss a push, as in the 32-bit glibc's memcpy.
			u.mapping, u.address, u.returned = mapping, address, returned
			if r = u.rule(tableWrong); r.scanned {
				outcome, moved = u.step(r)
			}
		}
		if !moved {
			return dst, outcome
		}
		if dst = append(dst, u.address); !u.returned {
			dst[len(dst)-1]++
		}
	}
}

// maxFrameSize tells a frame that continues the dumped stack from one that is elsewhere. It is the usual size of a whole stack.
const maxFrameSize = 8 << 20

// step moves to the caller, or else says why the stack ends here.
func (u *Unwinder) step(r *rule) (_ Outcome, moved bool) {
	if u.chain.joined {
		return u.followChain(r)
	}
	if r.clones && u.values[0] == 0 {
		return Whole, false
	}
	u.set(u.pc, u.address)
	sp, _ := u.Register(u.sp)
	cfa, ok := u.canonicalAddress(r)
	switch {
	case !ok && r.guessed:
		return NoTable, false
	case !ok:
		return DumpEnded, false
	case r.guessed && (cfa%uint64(u.word) != 0 || cfa-sp > maxFrameSize):
		return NoTable, false
	case !r.interrupted && !r.switches && u.returned && cfa+uint64(r.spBias) <= sp && r.changed&(1<<u.sp) == 0 && r.ret.Kind != cfi.InRegister:
		return BadFrame, false
	}

	var fp uint64
	var hadFP, linked bool
	tracking := u.chain.tracking && r.changed&(1<<u.fp) != 0
	if tracking {
		fp, hadFP = u.Register(u.fp)
		linked = r.record && (!hadFP || fp == cfa+u.recordOffset(r))
	}
	caller, ok := u.evaluate(r, r.ret, cfa)
	if !ok && r.ret.Kind == cfi.InRegister && r.ret.Register == u.link {
		return BadFrame, false // a function that has made a call must have saved it
	}
	if !ok {
		u.chain.lost = DumpEnded
		if r.guessed {
			u.chain.lost = NoTable
		} else if r.switches || cfa-u.base > maxFrameSize {
			u.chain.lost = OtherStack
		}
		if u.chain.joined = linked; linked {
			return u.nextInChain(r)
		}
		return u.chain.lost, false
	}
	if outcome, moved := u.returnTo(r, caller); !moved {
		return outcome, false
	}
	u.leave(r, cfa)
	if u.returned && u.link != noRegister {
		u.known, u.saved = u.known&^(1<<u.link), u.saved&^(1<<u.link) // the call overwrote it
	}
	if linked {
		u.chain.pass(caller, u.address)
	} else if tracking {
		restored, ok := u.Register(u.fp)
		u.chain.tracking = ok && hadFP && restored == fp
	}
	return Whole, true
}

// returnTo moves to the address that a rule gave for the caller, if that is believable.
func (u *Unwinder) returnTo(r *rule, caller uint64) (_ Outcome, moved bool) {
	callee := u.mapping
	switch {
	case caller == 0 && !r.guessed && !r.scanned && !r.switches && u.returned:
		return Whole, false // how threads and coroutines end their stacks without a table
	case !u.moveTo(caller, !r.interrupted) && (r.guessed || r.scanned):
		return NoTable, false
	case u.mapping == nil:
		return BadFrame, false
	case r.guessed && u.mapping == callee && callee.Object.Kind != locate.KindJIT &&
		u.image().callsDescribedCode(u.machine, callee.Offset(u.address)):
		return NoTable, false
	}
	return Whole, true
}

// moveTo makes an address the current one, and reports whether it is in code.
func (u *Unwinder) moveTo(address uint64, returned bool) bool {
	u.address, u.returned = address, returned
	if u.mapping != nil && u.mapping.Contains(address) {
		return true
	}
	u.mapping = u.space.Find(address)
	if u.mapping == nil && u.elf == elf.EM_AARCH64 {
		// Pointer authentication signs a return address in the bits above the kernel's size of addresses,
		// which a recording does not state.
		for _, bits := range [...]int{52, 48, 47, 42, 39} {
			u.address = address & (1<<bits - 1)
			if u.mapping = u.space.Find(u.address); u.mapping != nil {
				break
			}
		}
	}
	if u.mapping != nil && u.mapping.IsData {
		u.mapping = nil
	}
	return u.mapping != nil
}

// rule returns the rule at the current address. It is valid until the next call.
func (u *Unwinder) rule(how lookup) *rule {
	object := u.mapping.Object
	if object.Kind == locate.KindJIT {
		u.scratch = u.guess()
		return &u.scratch
	}
	if u.cache == nil {
		u.cache = new(ruleCache)
		clear(u.cache.slots[:]) // a fresh page that is read before it is written faults twice
	}
	if how |= lookup(u.word); u.returned {
		how |= afterCall
	}
	key := ruleSlot{offset: u.mapping.Offset(u.address), object: object.ID, lookup: how}
	if r := u.cache.get(key); r != nil {
		return r
	}
	return u.cache.put(key, u.findRule(key))
}

func (u *Unwinder) findRule(key ruleSlot) rule {
	im := u.image()
	if im == nil {
		return stop(NoFile)
	}
	address, ok := im.file.Address(key.offset)
	if !ok {
		return stop(BadFrame)
	}
	if key.lookup&tableWrong != 0 {
		r, ok := u.scan(im.file, address, u.returned)
		r.scanned = ok
		return r
	}
	return im.rule(u.machine, &u.interpreter, address, u.returned)
}

// image returns the file that holds the current address, or nil.
func (u *Unwinder) image() *image {
	im, ok := u.images[u.mapping.Object]
	if !ok {
		im = u.tables.image(u.mapping.Object)
		u.images[u.mapping.Object] = im
	}
	return im
}
