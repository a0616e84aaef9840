package launch

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// firstFileLimit is from before RaiseFileLimit. While it holds, Go gives a child the soft limit that we were given.
var firstFileLimit = sync.OnceValue(fileLimit)

func fileLimit() (limit unix.Rlimit) {
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // cannot fail with these arguments
	return limit
}

// RaiseFileLimit sets the limit on descriptors for us, and not for a workload.
func RaiseFileLimit(limit unix.Rlimit) bool {
	firstFileLimit()
	return setFileLimit(limit)
}

// setFileLimit avoids Setrlimit, at which Go forgets the soft limit that we were given.
func setFileLimit(limit unix.Rlimit) bool {
	_, _, errno := unix.RawSyscall6(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	return errno == 0
}

// CanStart reports whether Start would pass on the limit that we were given. If not, use Prepare.
func CanStart() bool { return fileLimit() == firstFileLimit() }
