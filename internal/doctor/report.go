// Package doctor finds what this machine and user allow, what each gap costs, and the commands that would close it.
// It changes nothing: the events that it opens are never started.
package doctor

// Report is the result, and the layout of doctor --json.
type Report struct {
	Version int     `json:"version"`
	Setting Setting `json:"setting"`
	Checks  []Check `json:"checks"`
}

// Setting is who asks, and where.
type Setting struct {
	Kernel       string   `json:"kernel"`
	CPUs         int      `json:"cpus"`
	UID          int      `json:"uid"`
	Paranoid     int      `json:"perf_event_paranoid"`
	Capabilities []string `json:"capabilities"` // those in effect that matter here
	Seccomp      bool     `json:"seccomp"`
}

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	OK      Status = "ok"
	Gap     Status = "gap"
	Skipped Status = "skipped" // an earlier gap hides the answer, or makes it moot
)

// Check is one thing that profiling may need.
type Check struct {
	Name   string   `json:"name"`
	Status Status   `json:"status"`
	Found  string   `json:"found"`
	Cost   string   `json:"cost,omitempty"`
	Fix    []string `json:"fix,omitempty"`    // shell commands, to be run in order
	Advice string   `json:"advice,omitempty"` // what no command run here can do
}

// CanProfile reports whether the user may at least sample their own programs, which is the first check.
func (r *Report) CanProfile() bool { return r.Checks[0].Status == OK }
