package analyze

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

const usualGCPercent = 100

// These are the process's, as the collector is.
var pacedOnce, pacedForLarge atomic.Bool

// paceCollection puts off the first garbage collection: a pass leaves little garbage, so the early collections would
// only stop its workers. With a small recording most of the heap is what demangling leaves behind, and is collected
// sooner and more often.
func paceCollection(dataSize uint64) {
	const smallRecording = 32 << 20
	if first := !pacedOnce.Swap(true); dataSize < smallRecording && first {
		delayCollection(24<<20, usualGCPercent/2)
	} else if dataSize >= smallRecording && !pacedForLarge.Swap(true) {
		delayCollection(64<<20, usualGCPercent)
	}
}

// PaceForRecording lets a short recording be made and named with no collection. Any later change of pace would stop
// every goroutine, so a small pass then keeps this one.
func PaceForRecording() {
	if !pacedOnce.Swap(true) {
		delayCollection(8<<20, usualGCPercent)
	}
}

// delayCollection does nothing if the user has set GOGC.
func delayCollection(untilHeap, laterPercent int) {
	const leastHeap = 4 << 20
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(usualGCPercent * untilHeap / leastHeap)
		runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, laterPercent)
	}
}
