package event

import (
	"fmt"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/abi"
)

// Each table is indexed by the kernel's number for the thing, and holds its spellings, the usual one first.
var (
	hardwareNames = [...]string{
		"cycles cpu-cycles", "instructions", "cache-references", "cache-misses", "branches branch-instructions",
		"branch-misses", "bus-cycles", "stalled-cycles-frontend idle-cycles-frontend",
		"stalled-cycles-backend idle-cycles-backend", "ref-cycles",
	}
	softwareNames = [...]string{
		"cpu-clock", "task-clock", "page-faults faults", "context-switches cs", "cpu-migrations migrations",
		"minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy", "bpf-output", "cgroup-switches",
	}
	toolNames = [...]string{DurationTime: "duration_time", UserTime: "user_time", SystemTime: "system_time"}

	cacheNames = [...]string{
		"L1-dcache l1-d l1d L1-data", "L1-icache l1-i l1i L1-instruction", "LLC L2", "dTLB d-tlb Data-TLB",
		"iTLB i-tlb Instruction-TLB", "branch branches bpu btb bpc", "node",
	}
	cacheOperations = [...]string{
		"load loads read", "store stores write", "prefetch prefetches speculative-read speculative-load",
	}
	cacheResults = [...]string{"refs Reference ops access", "misses miss"}
)

// Numbers in those tables: enum perf_hw_cache_id, perf_hw_cache_op_id.
const (
	cacheL1Instruction, cacheInstructionTLB, cacheBranch = 1, 4, 5
	operationLoad, operationStore                        = 0, 1
)

// pmuTypeShift is PERF_PMU_TYPE_SHIFT: above it, a hardware or cache config names one kind of core.
const pmuTypeShift = 32

// typeTool is the type that perf gives its tool events. No kernel has it.
const typeTool abi.EventType = 1<<32 - 2

func lookUp(table []string, name string) int {
	return slices.IndexFunc(table, func(spellings string) bool {
		for spelling := range strings.FieldsSeq(spellings) {
			if strings.EqualFold(spelling, name) {
				return true
			}
		}
		return false
	})
}

// builtin returns the event of a name that needs no sysfs.
func builtin(name string) (Event, bool) {
	if config := lookUp(softwareNames[:], name); config >= 0 {
		return newEvent(abi.TypeSoftware, uint64(config)), true
	}
	if config := lookUp(hardwareNames[:], name); config >= 0 {
		return newEvent(abi.TypeHardware, uint64(config)), true
	}
	if tool := lookUp(toolNames[:], name); tool >= 0 {
		e := newEvent(typeTool, uint64(tool))
		e.Tool = Tool(tool)
		return e, true
	}
	config, ok := cacheConfig(name)
	return newEvent(abi.TypeHardwareCache, config), ok
}

func builtinOrRaw(name string) (Event, bool) {
	if config, raw := rawConfig(name); raw {
		return newEvent(abi.TypeRaw, config), true
	}
	return builtin(name)
}

func newEvent(kind abi.EventType, config uint64) Event {
	e := Event{Attr: abi.Attr{Type: kind, Config: config}, Scale: 1}
	if kind == abi.TypeHardware || kind == abi.TypeSoftware || kind == abi.TypeHardwareCache {
		e.Generic, _, _ = strings.Cut(Name(&e.Attr), ":")
	}
	return e
}

// cutSpelling removes the longest of a table's spellings, and the dash after it, from the start of name.
func cutSpelling(table []string, name string) (index int, rest string) {
	index, rest = -1, name
	for i, spellings := range table {
		for spelling := range strings.FieldsSeq(strings.ToLower(spellings)) {
			if after, ok := strings.CutPrefix(name, spelling+"-"); ok && len(after) < len(rest) {
				index, rest = i, after
			}
		}
	}
	return index, rest
}

// cacheConfig reads CACHE[-OPERATION][-RESULT].
func cacheConfig(name string) (uint64, bool) {
	cache, rest := cutSpelling(cacheNames[:], strings.ToLower(name)+"-")
	operation, rest := cutSpelling(cacheOperations[:], rest)
	result, rest := cutSpelling(cacheResults[:], rest)
	operation, result = max(operation, 0), max(result, 0)
	return uint64(cache | operation<<8 | result<<16), cache >= 0 && rest == "" && cacheCan(cache, operation)
}

func cacheCan(cache, operation int) bool {
	switch cache {
	case cacheL1Instruction:
		return operation != operationStore
	case cacheInstructionTLB, cacheBranch:
		return operation == operationLoad
	}
	return true
}

func cacheName(config uint64) string {
	cache, operation, result := int(config&0xff), int(config>>8&0xff), int(config>>16&0xff)
	if cache >= len(cacheNames) || operation >= len(cacheOperations) || result >= len(cacheResults) || !cacheCan(cache, operation) {
		return "invalid-cache"
	}
	prefix, forms := strings.Fields(cacheNames[cache])[0]+"-", strings.Fields(cacheOperations[operation])
	if result == 0 {
		return prefix + forms[1]
	}
	return prefix + forms[0] + "-misses"
}

func usualName(table []string, config uint64, unknown string) string {
	if config >= uint64(len(table)) || table[config] == "" {
		return unknown
	}
	return strings.Fields(table[config])[0]
}

// Name returns the name that perf gives an attr when a recording has none for it.
func Name(attr *abi.Attr) string {
	var name string
	switch generic := uint64(uint32(attr.Config)); attr.Type {
	case abi.TypeHardware:
		name = usualName(hardwareNames[:], generic, "unknown-hardware")
	case abi.TypeSoftware:
		name = usualName(softwareNames[:], attr.Config, "unknown-software")
	case abi.TypeHardwareCache:
		name = cacheName(generic)
	case abi.TypeRaw:
		name = fmt.Sprintf("raw 0x%x", attr.Config)
	case abi.TypeBreakpoint:
		name = fmt.Sprintf("mem:0x%x:", attr.Config1)
		for bit, letter := range accessLetters {
			if attr.BreakpointType>>bit&1 != 0 {
				name += string(letter)
			}
		}
	case abi.TypeTracepoint:
		return "unknown tracepoint"
	default:
		return fmt.Sprintf("unknown attr type: %d", attr.Type)
	}
	if letters := modifiersOf(attr); letters != "" {
		name += ":" + letters
	}
	return name
}
