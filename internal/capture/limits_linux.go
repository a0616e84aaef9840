package capture

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/launch"
)

// Setting returns a number from /proc/sys/kernel, or the kernel's default where that cannot be read.
func Setting(name string, standard int) int {
	text, _ := os.ReadFile("/proc/sys/kernel/" + name)
	if value, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return value
	}
	return standard
}

// UnderSeccomp reports whether a filter screens our system calls.
func UnderSeccomp() bool {
	mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0) // a kernel that refuses has no filters
	return mode > 0
}

// spareDescriptors are kept free for files, pipes and the binaries being copied.
const spareDescriptors = 128

// DescriptorsToSample is the limit on open files under which one event can be sampled in that many threads.
func DescriptorsToSample(threads, cpus int) int {
	const perThreadAndCPU = 2 // the event, and the one for the sideband
	return threads*cpus*perThreadAndCPU + spareDescriptors
}

// reserveDescriptors makes room for that many more. Go has already raised the soft limit to the hard one.
func reserveDescriptors(count int) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return fmt.Errorf("cannot read the descriptor limit: %w", err)
	}
	if count < spareDescriptors && limit.Cur >= 1024 {
		return nil // not worth a look at /proc
	}
	needed := uint64(count + len(numberedEntries("/proc/self/fd")))
	wanted := needed + spareDescriptors
	if wanted <= limit.Cur || launch.RaiseFileLimit(unix.Rlimit{Cur: wanted, Max: max(wanted, limit.Max)}) {
		return nil
	}
	if needed+spareDescriptors/8 <= limit.Cur {
		return nil
	}
	return fmt.Errorf("these events need %d descriptors, and the limit is %d; raise it as root with 'ulimit -n %[1]d', or watch fewer threads or CPUs", wanted, limit.Max)
}

// MaxFrequency is the highest rate that the kernel allows now.
func MaxFrequency() uint64 { return uint64(Setting("perf_event_max_sample_rate", 100000)) }
