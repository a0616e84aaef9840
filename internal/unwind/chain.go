package unwind

import (
	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/cfi"
	"github.com/perfx/perfx/internal/timeline"
)

// framePointerChain is the user part of the kernel's callchain: the interrupted address, then the return address of each
// frame record. The kernel reads those wherever they are, so they reach past the dump and across stacks. But it cannot
// know which functions keep a record, so the chain is trusted only while the tables agree with it.
type framePointerChain struct {
	addresses abi.Words
	next      int     // the index of the address in the record that the current frame pointer addresses
	tracking  bool    // the frame pointer has only ever moved along the kernel's records
	joined    bool    // the dump is behind us, and only the chain is left
	lost      Outcome // why the dump was left
}

// UserStart returns the index of the user context's marker in a callchain, or its length if it has none.
func UserStart(chain abi.Words) int {
	for i := range chain.Len() {
		if chain.At(i) == abi.ContextUser {
			return i
		}
	}
	return chain.Len()
}

func userChain(sample *abi.Sample) framePointerChain {
	next := UserStart(sample.Callchain) + 2
	return framePointerChain{addresses: sample.Callchain, next: next, tracking: next < sample.Callchain.Len()}
}

// pass moves over a record that was in the dump. The kernel may have removed the return address's signature.
func (c *framePointerChain) pass(signed, plain uint64) {
	if c.tracking = c.next < c.addresses.Len(); c.tracking {
		address := c.addresses.At(c.next)
		c.tracking = address == signed || address == plain
		c.next++
	}
}

// followChain is step for a frame past the dump. A function that keeps a record has it in place at every call,
// but maybe not where it was interrupted.
func (u *Unwinder) followChain(r *rule) (_ Outcome, moved bool) {
	if !r.record || !u.returned && r.cfa.Register != u.fp {
		return u.chain.lost, false
	}
	return u.nextInChain(r)
}

func (u *Unwinder) nextInChain(r *rule) (_ Outcome, moved bool) {
	c := &u.chain
	if c.next < c.addresses.Len() {
		c.next++
		if _, moved := u.returnTo(r, c.addresses.At(c.next-1)); moved {
			return Whole, true
		}
	}
	return c.lost, false
}

// LeafCaller returns the return address that the kernel's frame-pointer chain lacks after its first user address.
// That happens on arm64 while the address is only in the link register, which the sample must then hold.
func (u *Unwinder) LeafCaller(space timeline.Space, sample *abi.Sample) (uint64, bool) {
	m := u.machineOf(sample)
	if m == nil || m.isX86() || m.fp == noRegister {
		return 0, false
	}
	caller, ok := sample.UserRegs.Get(m.perfNames[m.link])
	first := UserStart(sample.Callchain) + 1
	if !ok || first >= sample.Callchain.Len() {
		return 0, false
	}
	u.machine, u.space, u.mapping = m, space, nil
	if !u.moveTo(sample.Callchain.At(first), false) {
		return 0, false
	}
	r := u.rule(0)
	ok = !r.stops && r.ret == cfi.Rule{Kind: cfi.InRegister, Register: m.link} && u.moveTo(caller, true)
	return u.address, ok
}
