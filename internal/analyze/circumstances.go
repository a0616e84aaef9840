package analyze

import (
	"errors"
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
)

// observer sees each record other than a sample, in time order, while no worker runs.
type observer func(header abi.Header, event *perfdata.Event, record []byte, time uint64)

// circumstances is what few views need to know about the machine around a sample.
type circumstances struct {
	cgroups map[uint64]string // paths, by id
	running steps             // how many of the recorded threads were on a CPU
}

// ErrNoSwitches reports a question about parallelism that a recording cannot answer.
var ErrNoSwitches = errors.New("this recording does not say how many threads ran at once; record with --latency")

// HasSwitches reports whether a recording says when its threads got and left a CPU.
func HasSwitches(header *perfdata.Header) bool {
	return slices.ContainsFunc(header.Events, func(e *perfdata.Event) bool { return e.Attr.Has(abi.AttrContextSwitch) })
}

// Track makes the pass note what some parts of a trait need.
func (s *Session) Track(parts profile.TraitParts) {
	if parts.Has(profile.Cgroups) {
		s.cgroups, s.observers = map[uint64]string{}, append(s.observers, s.noteCgroup)
	}
	if parts.Has(profile.Parallelism) {
		s.observers = append(s.observers, s.runningCounter())
	}
}

func (c *circumstances) noteCgroup(header abi.Header, event *perfdata.Event, record []byte, _ uint64) {
	if header.Type != abi.RecordCgroup {
		return
	}
	if cgroup, ok := event.Layout.Cgroup(record); ok {
		c.cgroups[cgroup.ID] = cgroup.Path
	}
}

// Cgroup returns the path of a sample's cgroup, in a pass that tracks them.
func (c *circumstances) Cgroup(s *Sample) string {
	if path, known := c.cgroups[s.Cgroup]; known {
		return path
	}
	return "unknown"
}

// runningCounter keeps a set, not a count, so that a lost record misleads only until its thread's next one.
func (c *circumstances) runningCounter() observer {
	threads := map[int32]bool{}
	return func(header abi.Header, event *perfdata.Event, record []byte, time uint64) {
		isSwitch := header.Type == abi.RecordSwitch || header.Type == abi.RecordSwitchCPUWide
		switch origin, _ := event.Layout.Trailer(record); {
		case origin.Tid <= 0: // idle, or a record about the time before the recording
			return
		case header.Type == abi.RecordExit, isSwitch && header.Misc&abi.MiscSwitchOut != 0:
			delete(threads, origin.Tid)
		case isSwitch, header.Type == abi.RecordComm: // a command is already running when its events start
			threads[origin.Tid] = true
		default:
			return
		}
		c.running = append(c.running, step{time, int32(len(threads))})
	}
}

// addCircumstances fills in those parts of the current sample's trait.
func (w *Worker) addCircumstances(t *profile.Trait, parts profile.TraitParts) {
	s := &w.sample
	if parts.Has(profile.Cgroups) {
		t.Cgroup = w.samples.InternTexts([]byte(w.Cgroup(s)))
	}
	if t.Socket = -1; parts.Has(profile.Sockets) && s.Event.Attr.SampleType.Has(abi.SampleCPU) && uint(s.CPU) < uint(len(w.Header.Topology.CPUs)) {
		t.Socket = int32(w.Header.Topology.CPUs[s.CPU].Socket)
	}
	if t.Parallelism = 1; parts.Has(profile.Parallelism) {
		if changes := w.running.upTo(w.time); changes > 0 {
			t.Parallelism = max(w.running[changes-1].value, 1)
		}
	}
}
