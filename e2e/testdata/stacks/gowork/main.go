// Gowork spends its time under a known chain of calls. Usage: gowork leaf|clock|allocate
package main

import (
	"os"
	"syscall"
	"time"
)

var (
	sink int
	kept [64][]*int
)

// leaf has no frame, so the kernel's frame-pointer chain skips its caller.
//
//go:noinline
func leaf(rounds int) (hash int) {
	for i := range rounds {
		hash = hash*65599 + (i ^ hash>>7)
	}
	return hash
}

//go:noinline
func caller() {
	for range 5000 {
		sink += leaf(100_000)
	}
}

// readClock calls the vDSO, which runs on the thread's own stack.
//
//go:noinline
func readClock() {
	for range 6_000_000 {
		sink += time.Now().Nanosecond()
	}
}

// allocate keeps the collector and the system stack busy. How much of its work falls to the kernel depends on the
// machine's load, so it goes by its own user time.
//
//go:noinline
func allocate() {
	for used := new(syscall.Rusage); used.Utime.Nano() < 300e6; _ = syscall.Getrusage(syscall.RUSAGE_SELF, used) {
		for i := range 1024 {
			kept[i%len(kept)] = make([]*int, 5000)
		}
	}
}

func main() {
	map[string]func(){"leaf": caller, "clock": readClock, "allocate": allocate}[os.Args[1]]()
}
