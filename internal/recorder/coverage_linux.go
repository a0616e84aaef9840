package recorder

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
)

// watchCPUTime returns a function that brings an attached target's times up to date, for as long as it lives.
func (s *session) watchCPUTime() func() {
	if !s.result.UserOnly || !s.Target.HasTasks() {
		return func() {}
	}
	firstUser, firstSystem, _ := s.stream.Scope.CPUTime()
	return func() {
		if user, system, complete := s.stream.Scope.CPUTime(); complete {
			s.result.User, s.result.System = user-firstUser, system-firstSystem
		}
	}
}

// unsampled compares the samples of a clock with the CPU time that they should cover. Each thread starts a period of
// its own, so one that ends before that does is never sampled.
func (s *session) unsampled() time.Duration {
	// The kernel parts user from system time by ticks, so small gaps mean nothing.
	const leastSamples, leastShare = 100, 0.3
	attr, r := &s.stream.Events[0].Attr, &s.result
	if !s.Target.IsWorkload() || !s.coversWholeRun() || s.Sampling.NoInherit || r.Detached || r.Throttles > 0 ||
		!attr.IsClock() || attr.Has(abi.AttrExcludeUser) || attr.SamplePeriod == 0 {
		return 0
	}
	period, used := time.Duration(attr.SamplePeriod), r.User
	if attr.Has(abi.AttrFreq) {
		period = time.Second / period
	}
	period = max(period, 10*time.Microsecond) // the kernel's timer is never set to less
	if !attr.Has(abi.AttrExcludeKernel) {
		used += r.System
	}
	gap := used - time.Duration(r.Samples+r.LostSamples)*period
	if gap < leastSamples*period || float64(gap) < leastShare*float64(used) {
		return 0
	}
	return gap
}

// coversWholeRun reports whether every moment of the target's could have a sample in the output.
func (o *Options) coversWholeRun() bool {
	return !o.Sampling.Delayed && len(o.Flips) == 0 && o.Control == nil && !o.Overwrite
}

// gainedPrivilege reports whether an ordinary user's workload has taken another user or group, or
// runs a program that the user may not read.
func gainedPrivilege(pid int) bool {
	differs := func(field string) bool {
		theirs := capture.StatusField(pid, field)
		return len(theirs) > 0 && !slices.Equal(theirs, capture.StatusField(os.Getpid(), field))
	}
	_, err := os.Readlink(capture.ProcPath(pid, "exe"))
	hidden := errors.Is(err, syscall.EACCES) && len(capture.StatusField(pid, "VmSize")) > 0 // a zombie is hidden too
	return os.Geteuid() != 0 && (differs("Uid") || differs("Gid") || hidden)
}
