package cli

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// runLightly sets the process up for a command that mostly waits. It leaves alone what the user has set.
// Call tidy before each burst of work.
func runLightly() (tidy func()) {
	const (
		// This is room for one burst of work after collectEarly. Collecting is cheap: most of what is kept has no pointers.
		gcPercent = 50
		// Waking a second thread costs more than it saves, until this many CPUs give samples.
		cpusPerThread = 32
		// Before each of the first bursts, code has run that will not run again.
		startingBursts = 3
	)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(1+runtime.NumCPU()/cpusPerThread, runtime.GOMAXPROCS(0)))
	}
	program := programPages()
	program.mapSparingly()
	program.giveBack()
	bursts := 0
	return func() {
		if bursts++; bursts <= startingBursts {
			program.giveBack()
		}
		collectEarly()
	}
}

// collectEarly is for the moment before a burst of work. A collection in the burst would find both the old results and
// the new alive, and let the heap grow to suit.
func collectEarly() {
	const dueShare = 0.73 // of the collector's goal; with gcPercent, a tenth more than what is alive
	var heap runtime.MemStats
	if runtime.ReadMemStats(&heap); float64(heap.HeapAlloc) > dueShare*float64(heap.NextGC) {
		runtime.GC()
	}
}

// pages are ranges of addresses. All that is done to them is only advice.
type pages []struct{ start, size uintptr }

// programPages returns the parts of the program that are just as they are in its file.
func programPages() (clean pages) {
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	for line := range strings.Lines(string(mappings)) {
		switch {
		case strings.Contains(line, " /"):
			var access string
			if _, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &access); err != nil || strings.Contains(access, "w") {
				start, end = 0, 0
			}
		case strings.HasPrefix(line, "Anonymous:"):
			if start < end && strings.HasSuffix(line, " 0 kB\n") { // otherwise relocations or a debugger have changed some
				clean = append(clean, pages{{start, end - start}}...)
			}
			start, end = 0, 0
		}
	}
	return clean
}

// mapSparingly has only the pages that are used mapped. For each page that is touched, Linux maps 64 KB or the whole of
// a larger folio, which comes to most of the file. It stops at the edge of a mapping, though, and a harmless flag on
// every other piece makes such edges.
func (p pages) mapSparingly() {
	piece := uintptr(max(16<<10, os.Getpagesize()))
	for _, part := range p {
		for at := uintptr(0); at+piece <= part.size; at += 2 * piece {
			_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, part.start+at, piece, unix.MADV_DONTDUMP)
		}
	}
}

// giveBack unmaps the pages until they are used again.
func (p pages) giveBack() {
	for _, part := range p {
		_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, part.start, part.size, unix.MADV_DONTNEED)
	}
}
