package launch

import (
	"os"
	"os/signal"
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
