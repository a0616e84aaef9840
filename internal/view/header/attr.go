package header

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
)

// The kernel's names for the values and bits of an attr, in order.
const (
	typeNames     = "HARDWARE SOFTWARE TRACEPOINT HW_CACHE RAW BREAKPOINT"
	hardwareNames = "CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS BRANCH_MISSES BUS_CYCLES " +
		"STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES"
	softwareNames = "CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS_MIN PAGE_FAULTS_MAJ " +
		"ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT CGROUP_SWITCHES"
	cacheNames  = "L1D L1I LL DTLB ITLB BPU NODE"
	sampleNames = "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER WEIGHT " +
		"DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT"
	readNames   = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST"
	branchNames = "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP CALL " +
		"NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS"
	flagNames = "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm freq " +
		"inherit_stat enable_on_exec task watermark precise_ip - mmap_data sample_id_all exclude_host exclude_guest " +
		"exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid context_switch write_backward " +
		"namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap " +
		"defer_callchain defer_output"
)

// Field is one part of an attr, as perf words it.
type Field struct{ Name, Value string }

// AttrFields returns an event's type and config, and its other fields that are not zero. PMUs names dynamic types.
func AttrFields(e *perfdata.Event, pmus []perfdata.PMU) []Field {
	a := &e.Attr
	fields := []Field{{"type", decimal(uint64(a.Type)) + aside(typeName(a.Type, pmus))}}
	add := func(name string, value uint64, format func(uint64) string) {
		if value != 0 {
			fields = append(fields, Field{name, format(value)})
		}
	}
	add("size", uint64(a.Size), decimal)
	fields = append(fields, Field{"config", Hex(a.Config) + aside(configName(e, pmus))})
	add("{ sample_period, sample_freq }", a.SamplePeriod, decimal)
	add("sample_type", uint64(a.SampleType), func(v uint64) string { return bitNames(sampleNames, v) })
	add("read_format", uint64(a.ReadFormat), func(v uint64) string { return bitNames(readNames, v) })
	for bit, name := range strings.Fields(flagNames) {
		switch name {
		case "precise_ip":
			add(name, uint64(a.Precise()), decimal)
		case "-":
		default:
			add(name, uint64(a.Flags)>>bit&1, decimal)
		}
	}
	add("{ wakeup_events, wakeup_watermark }", uint64(a.Wakeup), decimal)
	add("bp_type", uint64(a.BreakpointType), decimal)
	add("{ bp_addr, config1 }", a.Config1, Hex)
	add("{ bp_len, config2 }", a.Config2, Hex)
	add("branch_sample_type", uint64(a.BranchSampleType), func(v uint64) string { return bitNames(branchNames, v) })
	add("sample_regs_user", a.SampleRegsUser, Hex)
	add("sample_stack_user", uint64(a.SampleStackUser), decimal)
	add("clockid", uint64(a.ClockID), func(v uint64) string { return strconv.FormatInt(int64(v), 10) })
	add("sample_regs_intr", a.SampleRegsIntr, Hex)
	add("aux_watermark", uint64(a.AuxWatermark), decimal)
	add("sample_max_stack", uint64(a.SampleMaxStack), decimal)
	add("aux_sample_size", uint64(a.AuxSampleSize), decimal)
	add("sig_data", a.SigData, decimal)
	add("config3", a.Config3, Hex)
	add("config4", a.Config4, Hex)
	for bit, name := range []string{"aux_start_paused", "aux_pause", "aux_resume"} {
		add(name, uint64(a.AuxAction)>>bit&1, decimal)
	}
	return fields
}

// JoinFields lists fields on one line, with equals between each name and its value.
func JoinFields(fields []Field, equals string) string {
	return join(fields, ", ", func(f Field) string { return f.Name + equals + f.Value })
}

func join[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}

func decimal(v uint64) string { return strconv.FormatUint(v, 10) }

// Hex formats as C's %#x does, with a bare 0.
func Hex(v uint64) string { return string(AppendHex(make([]byte, 0, 18), v)) }

// AppendHex appends what Hex returns.
func AppendHex(dst []byte, v uint64) []byte {
	if v != 0 {
		dst = append(dst, "0x"...)
	}
	return strconv.AppendUint(dst, v, 16)
}

func aside(text string) string {
	if text == "" {
		return ""
	}
	return " (" + safetext.Clean(text) + ")"
}

// Word returns one of some words, counting from 0.
func Word(words string, index int, otherwise string) string {
	for found := range strings.SplitSeq(words, " ") {
		if index == 0 {
			return found
		}
		index--
	}
	return otherwise
}

// nth returns a prefix and one of the names, or nothing.
func nth(prefix, names string, index uint64) string {
	if name := Word(names, int(index), ""); name != "" {
		return prefix + name
	}
	return ""
}

func bitNames(names string, value uint64) string {
	var set []string
	for bit, name := range strings.Fields(names) {
		if value>>bit&1 != 0 {
			set = append(set, name)
		}
	}
	return strings.Join(set, "|")
}

func pmuName(kind uint64, pmus []perfdata.PMU) string {
	for _, pmu := range pmus {
		if uint64(pmu.Type) == kind {
			return pmu.Name
		}
	}
	return ""
}

func typeName(kind abi.EventType, pmus []perfdata.PMU) string {
	if name := pmuName(uint64(kind), pmus); name != "" && (kind == abi.TypeRaw || kind > abi.TypeBreakpoint) {
		return name
	}
	return nth("PERF_TYPE_", typeNames, uint64(kind))
}

func configName(e *perfdata.Event, pmus []perfdata.PMU) (name string) {
	config := e.Attr.Config
	switch e.Attr.Type {
	case abi.TypeSoftware:
		return nth("PERF_COUNT_SW_", softwareNames, config)
	case abi.TypeTracepoint:
		if strings.Contains(e.Name, ":") {
			return e.Name
		}
	case abi.TypeHardware:
		name = nth("PERF_COUNT_HW_", hardwareNames, config&0xffffffff)
	case abi.TypeHardwareCache:
		const prefix = "PERF_COUNT_HW_CACHE_"
		result, operation := nth(prefix+"RESULT_", "ACCESS MISS", config>>16&0xff), nth(prefix+"OP_", "READ WRITE PREFETCH", config>>8&0xff)
		if cache := nth(prefix, cacheNames, config&0xff); cache != "" && operation != "" && result != "" {
			name = result + " | " + operation + " | " + cache
		}
	}
	// On a machine with several kinds of core, the upper half says which.
	if pmu := pmuName(config>>32, pmus); name != "" && config>>32 != 0 && pmu != "" {
		return fmt.Sprintf("%s/%s/", pmu, name)
	}
	return name
}
