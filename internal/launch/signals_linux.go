package launch

import (
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Interrupts catches SIGINT, SIGTERM and SIGHUP until stop is called. Under nohup, SIGHUP stays ignored.
func Interrupts() (signals <-chan os.Signal, stop func()) {
	caught := make(chan os.Signal, interruptQueue)
	catch(caught)
	return caught, func() { signal.Stop(caught) }
}

// InterruptsSoon is Interrupts for a caller with other work to do, since Go starts two threads for signals.
// They are caught for good, from no later than the return of await.
func InterruptsSoon() (signals <-chan os.Signal, await func()) {
	caught := make(chan os.Signal, interruptQueue)
	var catching sync.WaitGroup
	catching.Go(func() { catch(caught) })
	return caught, catching.Wait
}

const interruptQueue = 4

func catch(caught chan<- os.Signal) {
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(caught, syscall.SIGHUP)
	}
}

// SettleInterrupt has a SIGINT that was sent to this process reach its channel before it returns. The kernel hands
// such a signal to one thread and Go to one goroutine, and either may be waiting for a CPU.
func SettleInterrupt() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// A thread that unblocks a pending signal takes it at once.
	var interrupt, before unix.Sigset_t
	interrupt.Val[0] = 1 << (syscall.SIGINT - 1)
	if unix.PthreadSigmask(unix.SIG_BLOCK, &interrupt, &before) == nil {
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	}
	// A thread that took it earlier ends its handler before it makes this call. Only a build with cgo refuses.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_GETPID, 0, 0, 0)
	// Stop waits for the deliveries that are under way.
	spare := make(chan os.Signal, 1)
	signal.Notify(spare, syscall.SIGINT)
	signal.Stop(spare)
}

// Forward passes on a signal that we caught. Ctrl-C is left out, because the terminal has already sent it to
// the workload, and many programs take a second one as an order to quit without cleaning up.
func (c *Child) Forward(caught os.Signal) {
	if number, ok := caught.(syscall.Signal); ok && (number != syscall.SIGINT || !c.inForeground()) {
		c.Signal(number)
	}
}

func (c *Child) inForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	foreground, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	group, _ := unix.Getpgid(c.Pid)
	return err == nil && int(foreground) == group
}
