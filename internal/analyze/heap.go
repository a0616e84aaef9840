package analyze

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

// paceCollection puts off the first garbage collection, unless the user has set GOGC: a pass leaves little garbage,
// so the early collections would only stop its workers. With a small recording most of the heap is what demangling
// leaves behind, and is collected sooner and more often.
func paceCollection(dataSize uint64) {
	const smallRecording, leastHeap = 32 << 20, 4 << 20
	first, later := 64<<20, math.MaxInt
	if dataSize < smallRecording {
		first, later = 24<<20, 50
	}
	if os.Getenv("GOGC") == "" && paced.CompareAndSwap(false, true) {
		usual := debug.SetGCPercent(100 * first / leastHeap)
		runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, min(usual, later))
	}
}

// paced is the process's, as the collector is.
var paced atomic.Bool
