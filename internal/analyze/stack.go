package analyze

import (
	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/timeline"
	"github.com/perfx/perfx/internal/unwind"
)

// pushStack adds the current sample's callchain, and its user stack if that is still to be unwound.
func (w *Worker) pushStack() {
	s := &w.sample
	userFrames, outcome := w.pushCallchain()
	switch {
	case s.Event.Attr.HasCallStackBranches():
		w.pushBranchCallers()
	case userFrames == 0 && s.UserRegs.ABI != abi.RegsNone && s.Event.Attr.SampleType.Has(abi.SampleStackUser) && !w.options.LeaveDumps:
		w.endUserStack(w.pushUnwound())
	case outcome != unwind.Whole, userFrames > 0 && unwind.Unwound(&s.Event.Attr):
		w.endUserStack(outcome)
	}
	if keep := 1 + w.options.MaxStack; keep > 1 && len(s.Stack) > keep {
		s.Stack, s.Addresses = s.Stack[:keep], s.Addresses[:keep]
	}
}

// pushCallchain returns how many user frames there were, and the outcome that the recorder marked, if any.
func (w *Worker) pushCallchain() (userFrames int, outcome unwind.Outcome) {
	s := &w.sample
	mode, space, isReturn := abi.ModeUser, w.context.User, false
	for i := range s.Callchain.Len() {
		address := s.Callchain.At(i)
		if address >= abi.ContextMax {
			if mode = abi.ContextMode(address); address != abi.ContextGuest && (mode == abi.ModeUnknown || userFrames > 0) {
				break // not the kernel's marker: a frame pointer led to a small negative number
			}
			space, isReturn = w.spaceOf(mode), false
			continue
		}
		if mode == abi.ModeUser {
			if marked, isMarker := unwind.MarkedOutcome(address); isMarker {
				return userFrames, marked
			}
			if userFrames++; userFrames == 1 {
				space = w.pushUserEntry(address)
				isReturn = true
				continue
			}
		}
		w.pushCaller(space, address, mode, isReturn)
		isReturn = true
	}
	return userFrames, unwind.Whole
}

const callerBits = 11

// recentCaller is the frame of an address in a space.
type recentCaller struct {
	address          uint64
	space            timeline.Space
	frame            profile.FrameID
	mode             abi.CPUMode
	isReturn, filled bool
}

// pushCaller is push for the outer frames of a stack, most of which the samples just before had too.
func (w *Worker) pushCaller(space timeline.Space, address uint64, mode abi.CPUMode, isReturn bool) {
	r, s := &w.callers[dense.Slot(address, callerBits)], &w.sample
	if r.address != address || r.space != space || r.mode != mode || r.isReturn != isReturn || !r.filled {
		r.frame = w.frame(space, address, mode, isReturn)
		r.address, r.space, r.mode, r.isReturn, r.filled = address, space, mode, isReturn, !w.versioned
	}
	s.Stack, s.Addresses = append(s.Stack, r.frame), append(s.Addresses, address)
}

// pushUserEntry adds the first user frame of a callchain, and returns the space of the rest.
func (w *Worker) pushUserEntry(address uint64) timeline.Space {
	space := w.userSpace(address)
	w.push(space, address, abi.ModeUser, false)
	if s := &w.sample; s.UserRegs.ABI != abi.RegsNone {
		if caller, found := w.unwinder.LeafCaller(space, &s.Sample); found {
			w.push(space, caller-1, abi.ModeUser, false)
		}
	}
	return space
}

// userSpace returns the space that the thread's user registers point into.
func (w *Worker) userSpace(address uint64) timeline.Space {
	if c := w.context; w.sample.Misc.Mode() == abi.ModeKernel && c.User.Find(address) == nil && c.BeforeExec.Find(address) != nil {
		return c.BeforeExec
	}
	return w.context.User
}

func (w *Worker) pushUnwound() (outcome unwind.Outcome) {
	w.unwound, outcome = w.unwinder.Unwind(w.unwound[:0], w.context.User, &w.sample.Sample)
	for i, address := range w.unwound {
		if i == 0 {
			w.push(w.userSpace(address), address, abi.ModeUser, false)
		} else {
			w.pushCaller(w.context.User, address-1, abi.ModeUser, false) // the call itself, which is what perf prints
		}
	}
	return outcome
}

func (w *Worker) endUserStack(outcome unwind.Outcome) {
	if w.quality.Unwound.Add(outcome); outcome != unwind.Whole {
		w.pushTruncated()
	}
}

func (w *Worker) pushTruncated() {
	s := &w.sample
	s.Stack = append(s.Stack, w.samples.Intern(0, profile.Truncated, 0, abi.ModeUser, false))
	s.Addresses = append(s.Addresses, 0)
}
