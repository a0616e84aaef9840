package capture

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sleepingPoll is ppoll, and tells Go's scheduler beforehand that it will sleep. Left to find that out, the runtime's
// monitor thread wakes 50 times after each call, which costs more than unwinding the samples does.
// Package runtime promises to keep the two functions for that, which gVisor calls too.
func sleepingPoll(polls []unix.PollFd, timeout time.Duration) error {
	limit := unix.NsecToTimespec(int64(timeout))
	if errno := sleepInPpoll(&polls[0], len(polls), &limit); errno != 0 {
		return errno
	}
	return nil
}

//go:nosplit
//go:norace
func sleepInPpoll(polls *unix.PollFd, count int, limit *unix.Timespec) syscall.Errno {
	enterSleepingCall()
	// The pointers are converted in the call itself, as unsafe requires.
	_, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(polls)), uintptr(count), uintptr(unsafe.Pointer(limit)), 0, 0, 0)
	leaveCall()
	return errno
}

//go:linkname enterSleepingCall runtime.entersyscallblock
func enterSleepingCall()

//go:linkname leaveCall runtime.exitsyscall
func leaveCall()
