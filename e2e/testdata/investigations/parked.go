// Parked waits first on a timer, which blocks no thread, and then in a system call, which does.
package main

import (
	"syscall"
	"time"
)

//go:noinline
func onTimer() { time.Sleep(300 * time.Millisecond) }

//go:noinline
func inKernel() {
	for left := syscall.NsecToTimespec(300e6); syscall.Nanosleep(&left, &left) != nil; {
	}
}

func main() {
	// Enough samples to show that this is Go, under any load.
	for used := (syscall.Rusage{}); used.Utime.Nano()+used.Stime.Nano() < 30e6; {
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	}
	onTimer()
	inKernel()
}
