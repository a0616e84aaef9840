package analyze

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// delayCollection puts off the first garbage collection until the heap has 64 MB, unless the user has set GOGC.
// A pass leaves little garbage, so the early collections would only stop its workers.
var delayCollection = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(1600) // of the runtime's least heap, 4 MB
		runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
})
