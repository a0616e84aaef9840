package recorder

import (
	"cmp"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/parallel"
)

// stayResponsive has the calling goroutine run soon after each wake-up, even with every CPU busy. An ordinary user's
// rings hold only 16 ms of stack dumps at 4,000 Hz. The goroutine must end without unlocking its thread.
func stayResponsive() {
	// Since Linux 6.12 a thread with a shorter time slice preempts others when it wakes, and gets no more CPU time for it.
	// Earlier kernels ignore the request. The thread ends with the goroutine.
	runtime.LockOSThread()
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		attr.Runtime = uint64(500 * time.Microsecond)
		_ = unix.SchedSetAttr(0, attr, 0) // it only helps
	}
}

// addProcessors gives Go more Ps than CPUs. Our other goroutines hold theirs while they wait for a CPU, and one that
// finds no P waits with them. Each change stops every goroutine.
func addProcessors() (undo func()) {
	const otherGoroutines = 6
	before := runtime.GOMAXPROCS(parallel.Workers() + otherGoroutines)
	return func() { runtime.GOMAXPROCS(before) }
}

// setRealTime gives the thread, which the calling goroutine has locked, a SCHED_FIFO priority.
func setRealTime(priority uint32) error {
	return unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: priority}, 0)
}

// checkRealTime tries a priority before anything has started.
func checkRealTime(priority uint32) error {
	if priority == 0 {
		return nil
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, err := unix.SchedGetAttr(0, 0)
	if err == nil {
		err = cmp.Or(setRealTime(priority), unix.SchedSetAttr(0, before, 0))
	}
	if err != nil {
		return fmt.Errorf("cannot run at real-time priority %d: %w; give 1 to 99, as root or within 'ulimit -r', or leave out -r", priority, err)
	}
	return nil
}
