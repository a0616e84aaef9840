package analyze

import (
	"runtime"
	"runtime/debug"
	"sync"
)

const (
	hugeHeapBytes = 256 << 20
	// ballastBytes count as live although they are never touched, so a small job needs no collection at all.
	ballastBytes = 32 << 20
)

var ballast = sync.OnceValue(func() []byte {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	ballast := make([]byte, ballastBytes)
	adviseHugePages(make([]byte, hugeHeapBytes))
	runtime.GC()
	return ballast
})

// PrepareHeap makes the process's memory cheaper for a pass that builds large tables from nothing.
//
// Faults on fresh 4 KB pages take a quarter of a report's time, and most distributions give huge pages only on request.
// Go has no setting for that, so this asks for them over one large, untouched allocation, and frees it for reuse.
func PrepareHeap() { ballast() }
