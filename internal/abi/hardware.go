package abi

import (
	"cmp"
	"fmt"
	"math/bits"
	"strings"
)

// DataSource mirrors union perf_mem_data_src: where a sampled memory access was served from.
// The kernel declares its fields in reverse on big-endian machines, so their bit numbers are the same everywhere.
// The methods spell the fields with the words that perf's users and scripts know.
type DataSource uint64

const notAvailable = "N/A"

func (d DataSource) field(shift, width int) uint64 { return uint64(d) >> shift & (1<<width - 1) }

// namesOfBits returns the names of the bits that are set, leaving out those that have none.
func namesOfBits(set uint64, names ...string) (found []string) {
	for bit, name := range names {
		if set>>bit&1 != 0 && name != "" {
			found = append(found, name)
		}
	}
	return found
}

func nameOfNumber(number uint64, names ...string) string {
	if number < uint64(len(names)) {
		return names[number]
	}
	return ""
}

func anyOf(names []string) string { return cmp.Or(strings.Join(names, " or "), notAvailable) }

// Operation is the kind of access.
func (d DataSource) Operation() string {
	return append(namesOfBits(d.field(0, 5), notAvailable, "LOAD", "STORE", "PFETCH", "EXEC"), "No")[0]
}

// Level is the part of the memory hierarchy, and whether the access hit there.
func (d DataSource) Level() string {
	old, number := d.field(5, 14), d.field(33, 4)
	outcome := " " + append(namesOfBits(old, "", "hit", "miss"), "")[0]
	const unset, unavailable = 0, 15
	if number == unset || number == unavailable {
		levels := namesOfBits(old>>3, "L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)", "Remote RAM (2 hops)",
			"Remote Cache (1 hop)", "Remote Cache (2 hops)", "I/O", "Uncached")
		if len(levels) == 0 {
			return notAvailable
		}
		return strings.TrimSpace(anyOf(levels) + outcome)
	}
	level := nameOfNumber(number, "", "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "Unknown level 7",
		"Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM", "PMEM")
	distance := nameOfNumber(d.field(37, 1), "", "Remote ") +
		nameOfNumber(d.field(43, 3), "", "core, same node ", "node, same socket ", "socket, same board ", "board ")
	return strings.TrimSpace(distance + level + outcome)
}

// Snoop is what other processors' caches answered.
func (d DataSource) Snoop() string {
	return anyOf(namesOfBits(d.field(19, 5)|d.field(38, 2)<<5, notAvailable, "None", "Hit", "Miss", "HitM", "Fwd", "Peer"))
}

// TLB is what translated the address.
func (d DataSource) TLB() string {
	set := d.field(26, 7)
	return strings.Join(append([]string{anyOf(namesOfBits(set, notAvailable, "", "", "L1", "L2", "Walker", "Fault"))},
		namesOfBits(set, "", "hit", "miss")...), " ")
}

// Locked says whether the instruction was a locked one.
func (d DataSource) Locked() string {
	return append(namesOfBits(d.field(24, 2), notAvailable, "Yes"), "No")[0]
}

// Blocked is why a load had to wait for an earlier store.
func (d DataSource) Blocked() string {
	set := d.field(40, 3)
	if set == 0 || set&1 != 0 {
		return notAvailable
	}
	return strings.Join(namesOfBits(set, "", "Data", "Addr"), " ")
}

// PageSize spells the size of a page, which is zero if the kernel did not find it.
func PageSize(size uint64) string {
	if size == 0 {
		return notAvailable
	}
	unit := min((bits.Len64(size)-1)/10, 3)
	return fmt.Sprintf("%d%c", size>>(10*unit), "BKMG"[unit])
}

// BranchKind numbers the kernel's PERF_BR_ types, and after them its PERF_BR_NEW_ types.
type BranchKind uint8

// The kinds that other code looks for.
const (
	BranchKindUnknown     BranchKind = 0
	BranchKindConditional BranchKind = 1
	branchKindExtended    BranchKind = 15 // NewType says which
	BranchKinds                      = 31
)

// Kind joins Type and NewType.
func (b *Branch) Kind() BranchKind {
	if kind := BranchKind(b.Type); kind != branchKindExtended {
		return kind
	}
	return branchKindExtended + BranchKind(b.NewType)
}

// String is empty for a kind that is not known.
func (k BranchKind) String() string {
	return nameOfNumber(uint64(k), "", "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL", "SYSRET", "COND_CALL", "COND_RET",
		"ERET", "IRQ", "SERROR", "NO_TX", "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5")
}

// SpeculationName spells Speculation.
func (b *Branch) SpeculationName() string {
	return nameOfNumber(uint64(b.Speculation), "-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH")
}

// HasCallStackBranches reports whether an event's branch stacks are the calls that have not returned,
// as with --call-graph lbr, and not the latest branches.
func (a *Attr) HasCallStackBranches() bool {
	return a.SampleType.Has(SampleBranchStack) && a.BranchSampleType&BranchCallStack != 0
}

// HasLatestBranches reports whether an event's samples list the branches that led to them.
func (a *Attr) HasLatestBranches() bool {
	return a.SampleType.Has(SampleBranchStack) && !a.HasCallStackBranches()
}
