package perfdata

import "slices"

// Names in a recording of waiting time. docs/offcpu.md describes its samples.
const (
	OffCPUName    = "offcpu-time" // the event, as perf calls it
	BlockedName   = "[blocked]"   // the leaf of a wait for a lock, a timer, I/O or another thread
	PreemptedName = "[preempted]" // the leaf of a wait for a CPU
)

// WaitsIndex returns the index of the event that has the waits, or -1.
func (h *Header) WaitsIndex() int {
	return slices.IndexFunc(h.Events, func(e *Event) bool { return e.Name == OffCPUName })
}
