package event

import (
	"slices"
	"strings"
)

// Kind is a family of events.
type Kind string

// The kinds, in the order that List gives them.
const (
	KindHardware   Kind = "hardware"
	KindCache      Kind = "cache"
	KindSoftware   Kind = "software"
	KindTool       Kind = "tool"
	KindPMU        Kind = "pmu"
	KindTracepoint Kind = "tracepoint"
)

// Entry is an event that can be named on a machine.
type Entry struct {
	Name        string
	Aliases     []string
	Kind        Kind
	Description string
	PMU         string
	Encoding    string // the terms that sysfs gives it
	Scale       string
	Unit        string
}

// IsOf reports whether the entry belongs to a PMU, or to a family of them: uncore_imc has uncore_imc_0, and cpu has cpu_atom.
func (e *Entry) IsOf(pmu string) bool {
	generic := e.Kind == KindHardware || e.Kind == KindCache
	return e.PMU == pmu || strings.HasPrefix(e.PMU, pmu+"_") || string(e.Kind) == pmu || generic && strings.HasPrefix(pmu+"_", "cpu_")
}

// List returns the generic events, whether or not the CPU has them, and those of the PMUs.
func (m *Machine) List() (entries []Entry) {
	table := func(kind Kind, table []string) {
		for _, spellings := range table {
			if names := strings.Fields(spellings); len(names) > 0 {
				entries = append(entries, Entry{Name: names[0], Aliases: names[1:], Kind: kind, Description: describe(names[0])})
			}
		}
	}
	table(KindHardware, hardwareNames[:])
	for cache := range cacheNames {
		for operation := range cacheOperations {
			for result := range cacheResults {
				if cacheCan(cache, operation) {
					entries = append(entries, Entry{Name: cacheName(uint64(cache | operation<<8 | result<<16)), Kind: KindCache})
				}
			}
		}
	}
	table(KindSoftware, softwareNames[:])
	table(KindTool, toolNames[:])
	for _, p := range m.allPMUs() {
		for _, alias := range p.aliases() {
			file := "events/" + alias
			entries = append(entries, Entry{
				Name: p.name + "/" + alias + "/", Aliases: []string{alias}, Kind: KindPMU, PMU: p.name,
				Encoding: p.read(file), Scale: p.read(file + ".scale"), Unit: p.read(file + ".unit"),
			})
		}
	}
	return entries
}

// ListTracepoints returns the tracepoints, or why they cannot be read.
func (m *Machine) ListTracepoints() (entries []Entry, err error) {
	root, err := m.Tracing()
	if err != nil {
		return nil, err
	}
	for _, name := range tracepointNames(root, "*", "*") {
		entries = append(entries, Entry{Name: name, Kind: KindTracepoint})
	}
	return entries, nil
}

// Names returns every spelling of the entries.
func Names(entries []Entry) (names []string) {
	for _, entry := range entries {
		names = append(append(names, entry.Name), entry.Aliases...)
	}
	return names
}

// Select keeps the entries that match any of the patterns, or all if there are none. A pattern is a kind,
// a glob, or a part of a name, in any case.
func Select(entries []Entry, patterns []string) []Entry {
	kinds := map[string]Kind{"hw": KindHardware, "hwcache": KindCache, "sw": KindSoftware}
	for _, kind := range []Kind{KindHardware, KindCache, KindSoftware, KindTool, KindPMU, KindTracepoint} {
		kinds[string(kind)] = kind
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry Entry) bool {
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool {
			pattern = strings.ToLower(pattern)
			if kind, isKind := kinds[pattern]; isKind {
				return entry.Kind == kind
			}
			return slices.ContainsFunc(Names([]Entry{entry}), func(name string) bool {
				name = strings.ToLower(name)
				// The slashes of a PMU's event are no folders: * may cross them.
				return strings.Contains(name, pattern) || matches(strings.ReplaceAll(pattern, "/", "|"), strings.ReplaceAll(name, "/", "|"))
			})
		})
	})
}

func describe(name string) string {
	return map[string]string{
		"cycles":                  "core clock cycles, at whatever speed the core runs",
		"instructions":            "instructions retired",
		"cache-references":        "accesses to the last-level cache, on most CPUs",
		"cache-misses":            "misses in the last-level cache, on most CPUs",
		"branches":                "branches retired",
		"branch-misses":           "branches mispredicted",
		"bus-cycles":              "cycles of the bus clock",
		"stalled-cycles-frontend": "cycles with no instruction to issue",
		"stalled-cycles-backend":  "cycles spent waiting to retire one",
		"ref-cycles":              "cycles at a fixed reference speed",
		"cpu-clock":               "time on a CPU, by that CPU's timer",
		"task-clock":              "time on a CPU, by the task's own clock",
		"page-faults":             "page faults of any kind",
		"context-switches":        "times that a task left its CPU",
		"cpu-migrations":          "times that a task moved to another CPU",
		"minor-faults":            "page faults that needed no I/O",
		"major-faults":            "page faults that waited for I/O",
		"alignment-faults":        "unaligned accesses that the kernel fixed up",
		"emulation-faults":        "instructions that the kernel emulated",
		"dummy":                   "nothing; it carries other records",
		"bpf-output":              "data that a BPF program sends",
		"cgroup-switches":         "switches to a task of another cgroup",
		"duration_time":           "wall time, in nanoseconds",
		"user_time":               "CPU time in user mode, in nanoseconds",
		"system_time":             "CPU time in the kernel, in nanoseconds",
	}[name]
}
