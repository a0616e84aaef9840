package capture

import (
	"cmp"
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// parking waits for descriptors in Go's own poller, for a reader that is Unhurried. Unlike sleepingPoll it holds no
// thread and makes no call that may block, so the runtime's monitor thread stays asleep.
type parking struct {
	epoll   int
	file    *os.File // of epoll, which Go's poller watches in turn
	conn    syscall.RawConn
	watched []unix.PollFd
}

func newParking() (p *parking, err error) {
	p = new(parking)
	if p.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	err = unix.SetNonblock(p.epoll, true) // otherwise package os does not poll it
	p.file = os.NewFile(uintptr(p.epoll), "the rings")
	conn, connErr := p.file.SyscallConn()
	p.conn = conn
	return p, cmp.Or(err, connErr)
}

// poll is like ppoll, but for which descriptors can be read. An event tells that only once, perhaps to Go's poller
// before the wait began, so isDue must say whether there is no need to wait.
func (p *parking) poll(polls []unix.PollFd, timeout time.Duration, isDue func() bool) error {
	if err := cmp.Or(p.watch(polls), p.file.SetReadDeadline(time.Now().Add(timeout))); err != nil {
		return err
	}
	woken := false
	err := p.conn.Read(func(uintptr) (done bool) {
		var now unix.Timespec
		// The pointers are converted in the call itself, as unsafe requires. A failure shows as nothing ready.
		ready, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&polls[0])), uintptr(len(polls)), uintptr(unsafe.Pointer(&now)), 0, 0, 0)
		done, woken = woken || errno == 0 && ready > 0 || isDue(), true
		return done
	})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return err
}

// watch brings the epoll set up to date.
func (p *parking) watch(polls []unix.PollFd) (err error) {
	change := func(operation int, these, others []unix.PollFd) {
		for i, poll := range these {
			if poll.Fd >= 0 && (i >= len(others) || others[i].Fd != poll.Fd) {
				err = cmp.Or(err, unix.EpollCtl(p.epoll, operation, int(poll.Fd), &unix.EpollEvent{Events: unix.EPOLLIN}))
			}
		}
	}
	change(unix.EPOLL_CTL_DEL, p.watched, polls)
	change(unix.EPOLL_CTL_ADD, polls, p.watched)
	p.watched = append(p.watched[:0], polls...)
	return err
}
