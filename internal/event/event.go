// Package event turns perf's event syntax into attrs, using what sysfs and tracefs say about a machine.
package event

import (
	"strings"

	"github.com/perfx/perfx/internal/abi"
)

// Events to sample when the user names none: the first, or the second on a machine that lacks it.
const (
	DefaultSampled  = "cycles:P"
	FallbackSampled = "cpu-clock:P"
)

// Event is one thing to count or sample.
type Event struct {
	Name string // as perf prints it
	// Attr has the type, the configs and the flags that modifiers set. The rest is for whoever opens it.
	Attr      abi.Attr
	Modifiers Modifiers // its own and its group's
	Sampling  Sampling
	Implied   bool   // a command's default, which the user did not ask for
	Triggers  bool   // a sample of it ends the current file of a recording
	Filter    string // for PERF_EVENT_IOC_SET_FILTER

	// Member is set on an event that joins the group of the nearest earlier event without it.
	Member    bool
	GroupName string // of name{...}

	PMU        string // its folder in sysfs; may be empty for the kernel's fixed types
	CPUs       string // the PMU's CPU list; empty for every CPU
	SystemWide bool   // the PMU counts a package or a device, and cannot follow a task

	Unit     string
	Scale    float64 // from counts to units
	Snapshot bool    // a level, not a running total
	Tool     Tool    // not zero for a figure that the kernel has no event for

	// One name may stand for an event on each of several PMUs. Instance numbers them from 0, and Written is that name.
	Instance int
	Written  string
	// Generic is the usual name of a hardware, software or cache event, however it was spelled and encoded.
	Generic string

	tracepoint string // SYSTEM:NAME, whatever the event is called
}

// Sampling holds the terms that override a recorder's options for one event. Zero means not given.
type Sampling struct {
	Period, Frequency   uint64
	CallGraph           string // fp, dwarf, lbr or no
	StackSize, MaxStack uint64
	Inherit, Time       *bool
}

// Tool is a figure that stat measures by itself.
type Tool int

// The tool events. All are in nanoseconds.
const (
	DurationTime Tool = iota + 1
	UserTime
	SystemTime
)

// Spec is one -e option, and the --filter that follows it.
type Spec struct{ Text, Filter string }

// IsClock reports whether the event counts nanoseconds of CPU time.
func (e *Event) IsClock() bool { return e.Attr.IsClock() }

// RestrictToUser makes the event count user mode only, and says so in its name.
func (e *Event) RestrictToUser() {
	e.Attr.Set(abi.AttrExcludeKernel|abi.AttrExcludeHV, true)
	tail := e.Name[strings.LastIndexAny(e.Name, ":/")+1:]
	if len(tail) == len(e.Name) || e.Name == e.tracepoint || strings.Trim(tail, modifierLetters) != "" {
		e.Name += ":"
	}
	e.Name += "u"
}

// ChoosePrivilege makes the event count user mode only, or else kernel mode only, whatever its modifiers said.
func (e *Event) ChoosePrivilege(user bool) {
	e.Modifiers = Modifiers(strings.NewReplacer("u", "", "k", "", "h", "").Replace(string(e.Modifiers)))
	if user {
		e.modify("u")
	} else {
		e.modify("k")
	}
}

// InKernelOnly reports whether the event never happens in user mode, so that counting only that gives zero.
func (e *Event) InKernelOnly() bool {
	if e.tracepoint != "" {
		// System calls and uprobes are charged to the user code that made them.
		return !strings.HasPrefix(e.tracepoint, "syscalls:") && !strings.HasPrefix(e.tracepoint, "probe_") && !strings.HasPrefix(e.tracepoint, "uprobes:")
	}
	return e.Attr.IsSoftware(abi.SoftwareContextSwitches) || e.Attr.IsSoftware(abi.SoftwareCPUMigrations) ||
		e.Attr.IsSoftware(abi.SoftwareCgroupSwitches)
}

// Groups cuts a list of events into its groups and its lone events. They share its memory.
func Groups(events []Event) (groups [][]Event) {
	start := 0
	for end := 1; end <= len(events); end++ {
		if end == len(events) || !events[end].Member {
			groups, start = append(groups, events[start:end]), end
		}
	}
	return groups
}
