package prefault

import (
	"syscall"
	"unsafe"
)

const (
	populateWrite = 23 // MADV_POPULATE_WRITE, since Linux 5.14. It changes no byte.
	startUpHeap   = 900 << 10
)

func init() {
	// An object this large gets fresh pages of its own, so it shows where the heap has got to.
	edge := make([]byte, 40<<10)
	go func() {
		_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, uintptr(unsafe.Pointer(&edge[0])), startUpHeap, populateWrite) // it only helps
	}()
}
