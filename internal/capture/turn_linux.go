package capture

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/abi"
)

// Turn starts or stops the groups that have an event of that name, or for no name all of them.
func (s *Set) Turn(on bool, name string) error {
	chosen := s
	if name != "" {
		chosen = &Set{}
		var (
			leader Opened
			names  []string
		)
		for _, e := range s.Events {
			if !e.Member {
				leader = e
			}
			if names = append(names, e.Name); e.Name == name || e.Written == name {
				chosen.Events = append(chosen.Events, leader)
			}
		}
		if len(chosen.Events) == 0 {
			return fmt.Errorf("there is no event %.80q; the events are %s", name, strings.Join(slices.Compact(names), ", "))
		}
	}
	if on {
		return chosen.Enable()
	}
	return chosen.Disable()
}

// Turn starts or stops the samples, as Set.Turn does. The sideband goes on. Any goroutine may call it.
func (s *Stream) Turn(on bool, name string) error {
	s.turning.Lock()
	defer s.turning.Unlock()
	before := s.Now()
	if err := s.samplers.Turn(on, name); err != nil || name != "" || on == s.isOn {
		return err
	}
	if s.isOn = on; s.sampling.OffCPU && on {
		s.noteBeginning(before)
	} else if s.sampling.OffCPU {
		s.wasOff, s.turns = true, append(s.turns, Turn{Time: s.Now()})
	}
	return nil
}

// ThreadState is what a thread was doing when sampling began.
type ThreadState struct {
	Thread
	Runnable bool // on a CPU, or waiting for one
}

// Turn is a moment when Stream.Turn started or stopped all samples.
type Turn struct {
	Time    uint64
	On      bool
	Threads []ThreadState // at a start, unless whole CPUs are watched

	stacks []byte // of those that were blocked
}

// currentThreads lists the threads that have inherited the events by now. Only a workload's children are known to have.
func (s *Scope) currentThreads() (threads []Thread) {
	for pids := s.pids(); len(pids) > 0; pids = pids[1:] {
		for _, thread := range threadsOf(pids[0]) {
			if threads = append(threads, thread); !s.IsWorkload() {
				continue
			}
			children, _ := os.ReadFile(ProcPath(thread.Pid, fmt.Sprintf("task/%d/children", thread.Tid)))
			for word := range strings.FieldsSeq(string(children)) {
				if pid, err := strconv.Atoi(word); err == nil {
					pids = append(pids, pid)
				}
			}
		}
	}
	return threads
}

// noteBeginning looks at the threads after the events are on, so that any later change is in the rings.
func (s *Stream) noteBeginning(time uint64) {
	b := Turn{Time: time, On: true}
	threads := s.Scope.Threads
	if s.Waits().Attr.Has(abi.AttrInherit) && (s.sampling.Delayed || s.wasOff) && len(s.Scope.Tids) == 0 {
		threads = s.Scope.currentThreads()
	}
	for _, thread := range threads {
		if stat, ok := readStat(thread.Tid); ok && !stat.zombie {
			b.Threads = append(b.Threads, ThreadState{thread, stat.runnable})
			if !stat.runnable {
				b.stacks = s.appendAsleep(b.stacks, thread)
			}
		}
	}
	s.turns = append(s.turns, b)
}
