package capture

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Ended reports whether Wait has found that no thread is left with our events.
func (s *Stream) Ended() bool {
	return !slices.ContainsFunc(s.sampleRings, func(r *ring) bool { return len(r.writers) > 0 })
}

func (s *Stream) poll(rings []*ring, timeout time.Duration) error {
	s.polls = s.polls[:0]
	for _, r := range rings {
		s.polls = append(s.polls, unix.PollFd{Fd: r.pollable(), Events: unix.POLLIN})
	}
	s.polls = append(s.polls, unix.PollFd{Fd: int32(s.wake), Events: unix.POLLIN})
	var err error
	if s.Unhurried {
		err = s.parking.poll(s.polls, timeout, func() bool {
			return slices.ContainsFunc(s.sampleRings, func(r *ring) bool { return r.unread() >= len(r.data)/4 }) ||
				slices.ContainsFunc(rings[len(s.sampleRings):], func(r *ring) bool { return r.unread() > 0 })
		})
	} else {
		err = sleepingPoll(s.polls, timeout)
	}
	if err != nil && !errors.Is(err, unix.EINTR) {
		return fmt.Errorf("cannot wait for samples: %w", err)
	}
	for i, r := range rings {
		if s.polls[i].Revents&(unix.POLLHUP|unix.POLLERR) != 0 {
			r.writers = r.writers[1:] // its thread has ended, and so has every child that inherited the event
		}
	}
	return nil
}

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
