// Package capture opens events with perf_event_open and turns their rings, and what /proc knows of the time
// before them, into batches of records.
package capture

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"

	"github.com/perfx/perfx/internal/cpulist"
)

// Target is what the user asked to watch. The zero value means the workload alone.
type Target struct {
	Pids, Tids []int
	User       string // a name or a number
	AllTasks   bool   // every thread of the machine, each by itself
	AllCPUs    bool
	CPUs       []int
	Cgroups    []string // one for each event, or one for all; an empty name is no cgroup
}

// IsWorkload reports whether the target is a command that is still to be launched.
func (t Target) IsWorkload() bool {
	return !t.HasTasks() && !t.AllCPUs && len(t.CPUs) == 0 && len(t.Cgroups) == 0
}

// HasTasks reports whether the target is tasks that already run.
func (t Target) HasTasks() bool {
	return len(t.Pids) > 0 || len(t.Tids) > 0 || t.User != "" || t.AllTasks
}

// Thread is a task to watch.
type Thread struct{ Pid, Tid int }

// Scope is a Target as it is on this machine now.
type Scope struct {
	Target
	Threads  []Thread // empty when whole CPUs are watched
	Watched  []int    // Target.CPUs, or else Online
	Online   []int
	Workload int // the pid of the launched command, or 0

	cgroupPaths []string
}

const onlineCPUs = "/sys/devices/system/cpu/online"

// Resolve lists the target's threads and CPUs. Workload is the pid of a prepared command, or 0.
func (t Target) Resolve(workload int) (*Scope, error) {
	s := &Scope{Target: t, Workload: workload}
	err := s.findCPUs(onlineCPUs)
	switch {
	case err != nil:
	case t.IsWorkload():
		s.Threads = []Thread{{workload, workload}}
	case t.HasTasks() && !ProcIsOurs():
		err = errors.New("/proc is not that of this pid namespace, so it describes other processes; " +
			"run 'mount -t proc proc /proc' in the namespace, or run perfx outside it")
	case t.HasTasks():
		err = s.findThreads()
	case len(t.Cgroups) > 0:
		err = s.findCgroups()
	}
	return s, err
}

// NewCPUs lists the CPUs that have come online since Resolve, and so are not watched although all were asked for.
func (s *Scope) NewCPUs() []int {
	now := Scope{}
	if len(s.CPUs) > 0 || now.findCPUs(onlineCPUs) != nil {
		return nil
	}
	return slices.DeleteFunc(now.Online, func(cpu int) bool { return slices.Contains(s.Online, cpu) })
}

func (s *Scope) findCPUs(onlinePath string) error {
	text, err := os.ReadFile(onlinePath)
	if err == nil {
		s.Online, err = cpulist.Parse(string(text))
	}
	if err != nil {
		return fmt.Errorf("cannot list the CPUs: %w; check that /sys is mounted", err)
	}
	if s.Watched = s.CPUs; len(s.CPUs) == 0 {
		s.Watched = s.Online
	}
	for _, cpu := range s.CPUs {
		if _, online := slices.BinarySearch(s.Online, cpu); !online {
			return fmt.Errorf("CPU %d is offline or does not exist; choose from %s", cpu, cpulist.Format(s.Online))
		}
	}
	return nil
}

func (s *Scope) findThreads() error {
	for _, pid := range s.Pids {
		process, ok := processOf(pid)
		if !ok {
			return goneError("process", pid)
		}
		s.Threads = append(s.Threads, threadsOf(process)...)
	}
	for _, tid := range s.Tids {
		process, ok := processOf(tid)
		if !ok {
			return goneError("thread", tid)
		}
		s.Threads = append(s.Threads, Thread{process, tid})
	}
	if s.AllTasks {
		for _, pid := range numberedEntries("/proc") {
			s.Threads = append(s.Threads, threadsOf(pid)...)
		}
	}
	if s.User != "" {
		if err := s.findUserThreads(); err != nil {
			return err
		}
	}
	if s.sortThreads(); len(s.Threads) == 0 {
		return errTargetGone
	}
	return nil
}

// findNewThreads adds the threads that the processes in Pids have started since, and reports whether there were any.
func (s *Scope) findNewThreads() bool {
	known := len(s.Threads)
	for _, pid := range s.pids() {
		if slices.Contains(s.Pids, pid) {
			s.Threads = append(s.Threads, threadsOf(pid)...)
		}
	}
	s.sortThreads()
	return len(s.Threads) > known
}

func (s *Scope) sortThreads() {
	slices.SortFunc(s.Threads, func(a, b Thread) int { return a.Tid - b.Tid })
	s.Threads = slices.Compact(s.Threads)
}

var errTargetGone = errors.New("the target has already ended; find a running one with ps or pgrep")

func goneError(kind string, id int) error {
	return fmt.Errorf("there is no %s %d; it may have ended: find a running one with ps or pgrep", kind, id)
}

func (s *Scope) findUserThreads() error {
	uid := s.User
	if account, err := user.Lookup(s.User); err == nil {
		uid = account.Uid
	} else if _, err := strconv.ParseUint(uid, 10, 32); err != nil {
		return fmt.Errorf("there is no user %q in /etc/passwd; give the number that 'id -u %[1]s' prints", s.User)
	}
	before := len(s.Threads)
	for _, pid := range numberedEntries("/proc") {
		if ids := StatusField(pid, "Uid"); len(ids) > 1 && ids[1] == uid && pid != os.Getpid() {
			s.Threads = append(s.Threads, threadsOf(pid)...)
		}
	}
	if len(s.Threads) == before {
		return fmt.Errorf("user %s has no processes; start one first, or watch the whole machine with -a", s.User)
	}
	return nil
}

// Alive reports whether any of the scope's threads still runs. Whole CPUs never end.
func (s *Scope) Alive() bool {
	return len(s.Threads) == 0 || slices.ContainsFunc(s.Threads, func(t Thread) bool {
		stat, ok := readStat(t.Tid)
		return ok && !stat.zombie
	})
}
