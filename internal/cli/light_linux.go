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
func runLightly() {
	const (
		// This trades a little of the collector's time for memory: most of what is kept has no pointers to follow.
		gcPercent = 40
		// Waking a second thread costs more than it saves, until this many CPUs give samples.
		cpusPerThread = 32
	)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(1+runtime.NumCPU()/cpusPerThread, runtime.GOMAXPROCS(0)))
	}
	mapSparingly()
}

// mapSparingly gives back the pages of the program's file, and has only those that are used again mapped.
//
// For each page that is touched, Linux maps 64 KB or the whole of a larger folio, which comes to most of the file.
// It stops at the edge of a mapping, though, and a harmless flag on every other piece makes such edges.
func mapSparingly() {
	piece := uintptr(max(16<<10, os.Getpagesize()))
	mappings, _ := os.ReadFile("/proc/self/smaps") // all of this is only advice
	var start, end uintptr
	for line := range strings.Lines(string(mappings)) {
		switch {
		case strings.Contains(line, "p ") && strings.Contains(line, " /"):
			var access string
			if _, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &access); err != nil || strings.Contains(access, "w") {
				start, end = 0, 0
			}
		case strings.HasPrefix(line, "Anonymous:"):
			// Pages that were changed, by relocations or a debugger, would be lost.
			if start < end && strings.HasSuffix(line, " 0 kB\n") {
				for at := start; at+piece <= end; at += 2 * piece {
					_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, at, piece, unix.MADV_DONTDUMP)
				}
				_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
			}
			start, end = 0, 0
		}
	}
}
