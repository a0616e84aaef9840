package capture

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Any task may end while it is being read, so the functions here report absence and never an error.

// ProcPath returns the path of one of a task's files in /proc.
func ProcPath(id int, name string) string { return fmt.Sprintf("/proc/%d/%s", id, name) }

func numberedEntries(dir string) (numbers []int) {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(0)
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func threadsOf(pid int) (threads []Thread) {
	for _, tid := range numberedEntries(ProcPath(pid, "task")) {
		threads = append(threads, Thread{pid, tid})
	}
	return threads
}

// StatusField returns the words of one line of a task's status file.
func StatusField(id int, name string) []string {
	status, _ := os.ReadFile(ProcPath(id, "status"))
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}

// ProcIsOurs reports whether /proc numbers processes as the kernel's calls and records do for us.
func ProcIsOurs() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

func processOf(tid int) (pid int, ok bool) {
	pid, err := strconv.Atoi(strings.Join(StatusField(tid, "Tgid"), ""))
	return pid, err == nil
}

// taskStat is the part of /proc/ID/stat that we use. The times are those of the whole process.
type taskStat struct {
	name         string
	zombie       bool
	runnable     bool
	parent       int
	user, system time.Duration
	start        time.Duration // since boot
}

// clockTick is USER_HZ, which is 100 on every architecture that we record on.
const clockTick = 10 * time.Millisecond

func readStat(id int) (stat taskStat, ok bool) {
	content, _ := os.ReadFile(ProcPath(id, "stat"))
	text := string(content)
	// The name may hold spaces and parentheses.
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	if open < 0 || end < open || len(fields) < 20 {
		return stat, false
	}
	// proc_pid_stat(5) numbers the fields from 1, and the state is the third.
	number := func(field int) int {
		value, _ := strconv.Atoi(fields[field-3])
		return value
	}
	return taskStat{
		name: text[open+1 : end], zombie: fields[0] == "Z" || fields[0] == "X", runnable: fields[0] == "R", parent: number(4),
		user: time.Duration(number(14)+number(16)) * clockTick, system: time.Duration(number(15)+number(17)) * clockTick,
		start: time.Duration(number(22)) * clockTick,
	}, true
}

// BootTime returns when this machine started.
func BootTime() time.Time {
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) // cannot fail with these arguments
	return time.Now().Add(-time.Duration(up.Nano()))
}

// StartTime returns when a process was created, or the zero time if it has ended.
func StartTime(pid int) time.Time {
	stat, ok := readStat(pid)
	if !ok {
		return time.Time{}
	}
	return BootTime().Add(stat.start)
}

// OwnPid returns the pid that a process sees itself, in its own namespace, or 0 if it has ended.
func OwnPid(pid int) (own int) {
	if pids := StatusField(pid, "NSpid"); len(pids) > 0 {
		own, _ = strconv.Atoi(pids[len(pids)-1]) // the kernel wrote it
	}
	return own
}

// Name returns the thread's current name, or "" if it has ended.
func (t Thread) Name() string {
	name, _ := os.ReadFile(ProcPath(t.Tid, "comm"))
	return strings.TrimSuffix(string(name), "\n")
}

// pids lists the processes that the scope's threads belong to.
func (s *Scope) pids() (pids []int) {
	for _, thread := range s.Threads {
		pids = append(pids, thread.Pid)
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// CPUTime sums the time used so far by the scope's processes and the children that they have waited for.
// Complete is false once one of them is gone.
func (s *Scope) CPUTime() (user, system time.Duration, complete bool) {
	complete = true
	for _, pid := range s.pids() {
		stat, ok := readStat(pid)
		user, system, complete = user+stat.user, system+stat.system, complete && ok
	}
	return user, system, complete
}
