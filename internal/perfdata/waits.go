package perfdata

// Names in a recording of waiting time. docs/offcpu.md describes its samples.
const (
	OffCPUName    = "offcpu-time" // the event, as perf calls it
	BlockedName   = "[blocked]"   // the leaf of a wait for a lock, a timer, I/O or another thread
	PreemptedName = "[preempted]" // the leaf of a wait for a CPU
)
