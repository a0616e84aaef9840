package launch

import (
	"math/bits"
	"os/signal"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ignoredAtStart has the signals that our parent left ignored. Go handles them before any code of ours runs, so a
// child would get their defaults, and no API tells which they were. But the runtime asks for each old action through
// _cgo_sigaction, which it leaves for others to define, and ours notes the answer. A build with cgo notes none.
var ignoredAtStart [65]bool

// ignoredSignals returns those that a workload is to ignore, with bit N-1 for signal N.
func ignoredSignals() (mask uint64) {
	for number, ignored := range ignoredAtStart {
		switch number {
		case int(syscall.SIGINT), int(syscall.SIGTERM): // we end a workload with them, and a script's background job ignores the first
		case 32, 33: // the C library's own, which its posix_spawn leaves ignored
		default:
			if ignored {
				mask |= 1 << (number - 1)
			}
		}
	}
	return mask
}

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

// CanStart reports whether Start would pass on the signals and limits that we were given. If not, use Prepare.
func CanStart() bool { return ignoredSignals()&^oftenIgnored == 0 && fileLimit() == firstFileLimit() }

// oftenIgnored are ignored under nohup, in a script's background job, and by systemd and CI runners.
// We can ignore them ourselves, which passes them on without the cost of a helper.
const oftenIgnored = 1<<(syscall.SIGHUP-1) | 1<<(syscall.SIGQUIT-1) | 1<<(syscall.SIGPIPE-1)

func ignoreAgain() {
	for mask := ignoredSignals() & oftenIgnored; mask != 0; mask &= mask - 1 {
		signal.Ignore(syscall.Signal(bits.TrailingZeros64(mask) + 1))
	}
}
