package analyze

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
)

// HasBranches reports whether an event's samples list the branches that led to them.
func HasBranches(event *perfdata.Event) bool { return event.Attr.HasLatestBranches() }

// hardwareAdder sums samples together with what hardware said about them.
type hardwareAdder struct {
	*Worker
	*Grain

	branches []abi.Branch // the current sample's, newest first
	hops     []profile.Hop
	stack    []profile.FrameID
}

func (h *hardwareAdder) add(s *Sample) {
	context := profile.Context{Event: int32(s.Event.Index), Comm: s.Comm}
	context.Pid, context.Tid, context.CPU, context.Time = h.Grain.context(s)
	if h.branches = h.branches[:0]; h.Blocks || h.Traits.Has(profile.Branches|profile.Histories) {
		for i := range s.Branches.Len() {
			h.branches = append(h.branches, s.Branches.At(i))
		}
	}
	if h.Blocks {
		h.addRuns(s, context)
	}
	trait, weight, stack := h.trait(s), profile.Weight{Count: 1, Period: s.Period}, s.Stack
	switch {
	case h.Traits.Has(profile.Branches):
		h.addBranches(context, &trait)
		return
	case h.Traits.Has(profile.Histories):
		stack = h.history(s)
		h.samples.SetHistory(&trait, h.hops)
	case h.Traits.Has(profile.Accesses):
		weight.Period = max(s.Weight, 1) // stores have no latency
	}
	if h.Traits != 0 {
		context.Trait = h.samples.InternTrait(&trait)
	}
	h.samples.Add(h.samples.InternContext(context), stack, weight)
}

func (h *hardwareAdder) trait(s *Sample) profile.Trait {
	const usualLineSize = 64
	t, parts := profile.Trait{From: profile.NoFrame, Sampled: profile.NoFrame, Data: profile.NoFrame}, h.Traits
	if parts.Has(profile.SampledPlace | profile.CodeAddresses) {
		t.Sampled, t.IP = s.Stack[0], s.IP
	}
	if parts.Has(profile.DataSources) {
		t.Source = abi.DataSource(s.DataSrc)
	}
	if parts.Has(profile.Weights) {
		t.Weights = [...]uint64{s.Weight, uint64(s.Weight2), uint64(s.Weight3)}
	}
	if parts.Has(profile.DataAddresses) {
		t.Data, t.Address = h.locate(s.Addr, s.Misc.Mode()), s.Addr
		t.LineSize = uint64(cmp.Or(h.Header.CacheLineSize, usualLineSize))
	}
	if parts.Has(profile.PhysicalAddresses) {
		t.Physical = s.PhysAddr
	}
	if parts.Has(profile.PageSizes) {
		t.DataPageSize, t.CodePageSize = s.DataPageSize, s.CodePageSize
	}
	if parts.Has(profile.Circumstances) {
		h.addCircumstances(&t, parts)
	}
	if parts.Has(profile.TraceTexts) {
		t.Texts = h.internTraced(h.Traced)
	}
	return t
}

// LocateBranch returns the frame of one end of one of the current sample's branches.
func (w *Worker) LocateBranch(address uint64) profile.FrameID {
	if int64(address) < 0 {
		return w.locate(address, abi.ModeKernel)
	}
	return w.locate(address, abi.ModeUser)
}

func hopOf(b *abi.Branch) profile.Hop {
	const page, hugePage = 4 << 10, 2 << 20
	hop := profile.Hop{
		Cycles: b.Cycles, Kind: b.Kind(), Mispredicted: b.Mispredicted, Predicted: b.Predicted, InTx: b.InTx, Aborted: b.Aborted,
	}
	if differ := b.From ^ b.To; hop.Kind != abi.BranchKindUnknown {
		hop.Backward, hop.Crosses2M, hop.Crosses4K = b.To <= b.From, differ >= hugePage, page <= differ && differ < hugePage
	}
	return hop
}

func (h *hardwareAdder) addBranches(context profile.Context, trait *profile.Trait) {
	for i := range h.branches {
		b := &h.branches[i]
		trait.From, trait.Branch, trait.IsNewest = h.LocateBranch(b.From), hopOf(b), i == 0
		context.Trait, h.stack = h.samples.InternTrait(trait), append(h.stack[:0], h.LocateBranch(b.To))
		h.samples.Add(h.samples.InternContext(context), h.stack, profile.Weight{Count: 1, Period: 1})
	}
}

// addRuns counts the cycles between each branch's target and the next branch.
func (h *hardwareAdder) addRuns(s *Sample, context profile.Context) {
	// Under a filter such as -j any_call, the code between two branches is not straight.
	straight := s.Event.Attr.BranchSampleType&abi.BranchAny != 0
	id, start := h.samples.InternContext(context), profile.NoFrame
	for i, b := range slices.Backward(h.branches) {
		if b.Cycles > 0 {
			h.samples.AddRun(id, start, h.LocateBranch(b.From), profile.Run{Time: h.time, Order: uint16(len(h.branches) - i), Cycles: b.Cycles})
		}
		if straight {
			start = h.LocateBranch(b.To)
		}
	}
}

// maxLoopBranches is the longest run of branches that a history folds when it repeats.
const maxLoopBranches = 32

// firstLoop returns the length of the shortest run that repeats at the start of some branches, and how often
// it is there. Where none repeats, that is the first branch, once.
func firstLoop(branches []abi.Branch) (length, times int) {
	same := func(a, b abi.Branch) bool { return a.From == b.From && a.To == b.To }
	for length = 1; length <= min(len(branches)/2, maxLoopBranches); length++ {
		for times = 1; (times+1)*length <= len(branches); times++ {
			if !slices.EqualFunc(branches[:length], branches[times*length:][:length], same) {
				break
			}
		}
		if times > 1 {
			return length, times
		}
	}
	return 1, 1
}

// history returns a stack of the sampled address, each branch's target and source, and the callers. It sets hops.
func (h *hardwareAdder) history(s *Sample) []profile.FrameID {
	h.stack, h.hops = append(h.stack[:0], s.Stack[0]), h.hops[:0]
	rest := slices.DeleteFunc(h.branches, func(b abi.Branch) bool { return b.From == 0 && b.To == 0 }) // unused slots
	for len(rest) > 0 {
		length, times := firstLoop(rest)
		for i := range length {
			h.stack, h.hops = append(h.stack, h.LocateBranch(rest[i].To), h.LocateBranch(rest[i].From)), append(h.hops, hopOf(&rest[i]))
		}
		if loop := &h.hops[len(h.hops)-length]; times > 1 {
			loop.Repeats = uint16(times)
			for _, b := range rest[:length*times] {
				loop.LoopCycles += uint32(b.Cycles)
			}
		}
		rest = rest[length*times:]
	}
	callers := s.Stack[1:]
	if len(h.hops) > 0 && len(callers) > 0 && callers[0] == s.Stack[0] {
		callers = callers[1:]
	}
	if h.stack = append(h.stack, callers...); h.options.MaxStack > 0 {
		return h.stack[:min(len(h.stack), 1+h.options.MaxStack)]
	}
	return h.stack
}

// pushBranchCallers ends the current sample's stack with the calls that hardware kept for --call-graph lbr.
func (w *Worker) pushBranchCallers() {
	s := &w.sample
	entry := 1 + slices.IndexFunc(s.Stack[1:], func(id profile.FrameID) bool { return w.Frame(id).Mode == abi.ModeUser })
	if entry == 0 || s.Branches.Len() == 0 {
		return
	}
	// What frame pointers gave beyond the first user frame is not to be trusted: that is why this mode was chosen.
	s.Stack, s.Addresses = s.Stack[:entry+1], s.Addresses[:entry+1]
	for i := range s.Branches.Len() {
		w.push(w.context.User, s.Branches.At(i).From, abi.ModeUser, false)
	}
	if s.Branches.Len() >= w.branchDepth {
		w.quality.fullBranchStacks++
		w.pushTruncated()
	}
}

// branchDepth is how many branches the recording's processor keeps. If the recording does not say, it is the most that any does.
func branchDepth(header *perfdata.Header) int {
	for _, capability := range header.CPUCapabilities {
		if depth, err := strconv.Atoi(capability.Value); capability.Name == "branches" && err == nil && depth > 0 {
			return depth
		}
	}
	return 32
}
