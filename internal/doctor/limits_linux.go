package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/perfx/perfx/internal/capture"
)

// The kernel's defaults.
const (
	usualMaxRate        = 100_000
	usualCPUTimePercent = 25
	usualMaxStack       = 127
)

// manyThreads is the size of a large server, which the limit on open files should leave room for.
const manyThreads = 1000

func (f *facts) checkCounters() Check {
	const cost = "cycles, instructions and cache misses cannot be sampled; a timer takes the samples instead"
	switch {
	case f.counters == nil:
		return fine("cycles can be sampled")
	case !errors.Is(f.counters, capture.ErrUnsupported):
		return f.refused(f.counters, levelUserCode, cost)
	case f.hasPMU:
		c := gap(cost, "the CPU has them, but the kernel will not sample cycles")
		c.Advice = "'perfx list hw' shows those that can be counted, and 'sudo dmesg | grep -i -e pmu -e perf' may say why"
		return c
	}
	c := gap("cycles, instructions and cache misses cannot be counted; a timer takes the samples instead", "the kernel found none, as is usual in a virtual machine")
	c.Advice = "have the hypervisor pass them on, as QEMU does with '-enable-kvm -cpu host', or use a bare-metal machine"
	return c
}

func (f *facts) checkWatchdog() Check {
	switch {
	case f.counters != nil && !f.hasPMU:
		return Check{Status: Skipped, Found: "there is no counter for it to take"}
	case f.watchdog:
		return f.sysctl(gap("on most kernels it holds one counter, so long lists of events take turns and large groups may not count", "on"), "nmi_watchdog", 0)
	}
	return fine("off, so every counter is free")
}

func (f *facts) checkRate() Check {
	if f.maxRate >= capture.DefaultFrequency {
		return fine("up to %d Hz", f.maxRate)
	}
	c := gap(fmt.Sprintf("record takes fewer samples than its usual %d a second", capture.DefaultFrequency),
		"up to %d Hz; the kernel lowers this when samples take it too long", f.maxRate)
	if f.cpuTimePercent == 0 || f.cpuTimePercent == 100 { // the rate cannot be written while throttling is off
		c = f.sysctl(c, "perf_cpu_time_max_percent", usualCPUTimePercent)
	}
	return f.sysctl(c, "perf_event_max_sample_rate", usualMaxRate)
}

func (f *facts) checkStack() Check {
	const found = "the kernel follows up to %d frames"
	if f.maxStack >= usualMaxStack {
		return fine(found, f.maxStack)
	}
	return f.sysctl(gap("deeper stacks from the kernel and from --call-graph fp are cut", found, f.maxStack), "perf_event_max_stack", usualMaxStack)
}

func (f *facts) checkLockedMemory() Check {
	switch {
	case f.rings != nil:
		c := gap("stacks cannot be recorded with -g", "%s", firstLine(f.rings))
		return f.sysctl(c, "perf_event_mlock_kb", capture.LockedPerCPU(capture.LargestDefaultRing)>>10)
	case f.ringSize >= f.wantedRing:
		return fine("record -g gets the %d KB that it wants for each CPU", f.ringSize>>10)
	}
	c := gap("samples with stacks are lost sooner when the machine is busy",
		"record -g gets %d KB of the %d that it wants for each CPU: kernel.perf_event_mlock_kb is %d, and 'ulimit -l' is %d",
		f.ringSize>>10, f.wantedRing>>10, f.mlockKB, f.memlock>>10)
	if needed := capture.LockedPerCPU(f.wantedRing) >> 10; needed > f.mlockKB {
		return f.sysctl(c, "perf_event_mlock_kb", needed)
	}
	c.Advice = "that should be enough; stop your other recorders, which share it"
	return c
}

func (f *facts) checkDescriptors() Check {
	needed := capture.DescriptorsToSample(manyThreads, f.CPUs)
	switch {
	case f.descriptors >= uint64(needed):
		return fine("up to %d, enough to attach to %d threads", f.descriptors, manyThreads)
	case f.can(capResource):
		return fine("up to %d, which perfx raises when it needs more", f.descriptors)
	}
	threads := 0
	for uint64(capture.DescriptorsToSample(threads+1, f.CPUs)) <= f.descriptors {
		threads++
	}
	c := gap(fmt.Sprintf("-p may refuse a process of more than %d threads", threads), "up to %d", f.descriptors)
	if f.UID == 0 || f.userNamespace {
		c.Advice = fmt.Sprintf("start the container with 'docker run --ulimit nofile=%d'", needed)
	} else {
		c.Fix = []string{fmt.Sprintf("sudo prlimit --pid $$ --nofile=:%d", needed)}
	}
	return c
}

func (f *facts) checkQuota() Check {
	binding := slices.DeleteFunc(slices.Clone(f.quotas), func(q quota) bool { return q.cpus >= float64(f.CPUs) })
	if len(binding) == 0 {
		return fine("no cgroup in sight holds back CPU time")
	}
	least := slices.MinFunc(binding, func(a, b quota) int { return cmp.Compare(a.cpus, b.cpus) })
	c := gap("programs are paused when it runs out, which inflates wall times, and perfx's own work counts against it",
		"%.3g of the %d CPUs, set in %s", least.cpus, f.CPUs, least.file)
	if f.inContainer() { // its paths are not the host's
		c.Advice = "start the container without --cpus, or in Kubernetes without a CPU limit"
		return c
	}
	for _, q := range binding {
		c = f.asRoot(c, "sh -c %s", shellquote.Join(fmt.Sprintf("echo %s > %s", q.unset, shellquote.Join(q.file))))
	}
	return c
}
