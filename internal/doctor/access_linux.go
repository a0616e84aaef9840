package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/perfx/perfx/internal/capture"
)

const (
	capPerfmon  = "CAP_PERFMON"
	capAdmin    = "CAP_SYS_ADMIN"
	capPtrace   = "CAP_SYS_PTRACE"
	capSyslog   = "CAP_SYSLOG"
	capLock     = "CAP_IPC_LOCK"
	capResource = "CAP_SYS_RESOURCE"
)

// The highest kernel.perf_event_paranoid at which a user without capabilities may sample each thing.
const (
	levelUserCode   = 2
	levelKernelCode = 1
	levelWholeCPUs  = 0
)

func (f *facts) diagnose() *Report {
	report := &Report{Version: 1, Setting: f.Setting}
	for _, c := range []struct {
		name        string
		check       func() Check
		needsEvents bool
	}{
		{"own programs", f.checkUserCode, false},
		{"kernel code", f.checkKernelCode, true},
		{"kernel symbols", f.checkKernelSymbols, false},
		{"whole machine", f.checkWholeCPUs, true},
		{"other users", f.checkOtherUsers, true},
		{"tracepoints", f.checkTracepoints, true},
		{"hardware counters", f.checkCounters, true},
		{"NMI watchdog", f.checkWatchdog, true},
		{"sample rate", f.checkRate, false},
		{"stack depth", f.checkStack, false},
		{"locked memory", f.checkLockedMemory, true},
		{"open files", f.checkDescriptors, false},
		{"user namespace", f.checkUserNamespace, false},
		{"pid namespace", f.checkPIDNamespace, false},
		{"CPU quota", f.checkQuota, false},
	} {
		check := Check{Status: Skipped, Found: "no event can be opened"}
		if f.userCode == nil || !c.needsEvents {
			check = c.check()
		}
		check.Name = c.name
		report.Checks = append(report.Checks, check)
	}
	return report
}

func fine(format string, args ...any) Check {
	return Check{Status: OK, Found: fmt.Sprintf(format, args...)}
}

func gap(cost, format string, args ...any) Check {
	return Check{Status: Gap, Found: fmt.Sprintf(format, args...), Cost: cost}
}

// can reports whether a capability counts with the kernel as a whole, which one held in a user namespace does not.
func (f *facts) can(capability string) bool {
	return !f.userNamespace && slices.Contains(f.Capabilities, capability)
}

// isRoot is false for a container's root that lacks the power to change the machine.
func (f *facts) isRoot() bool { return f.UID == 0 && f.can(capAdmin) }

func (f *facts) inContainer() bool { return f.userNamespace || f.pidNamespace }

// asRoot adds a command that needs root on the host.
func (f *facts) asRoot(c Check, format string, args ...any) Check {
	command := fmt.Sprintf(format, args...)
	if !f.isRoot() || f.inContainer() {
		command = "sudo " + command
	}
	if c.Fix = append(c.Fix, command); f.inContainer() {
		c.Advice = "run that on the host, outside this container"
	}
	return c
}

func (f *facts) sysctl(c Check, name string, value int) Check {
	return f.asRoot(c, "sysctl kernel.%s=%d", name, value)
}

// grant closes a gap that only a capability closes: by sudo, or in a container by how that is started.
func (f *facts) grant(c Check, capability, arguments string) Check {
	switch {
	case f.userNamespace:
		c.Advice = "run perfx as root on the host, outside this user namespace"
	case f.UID == 0:
		c.Advice = addToContainer(capability)
	default:
		c.Fix = append(c.Fix, "sudo "+shellquote.Join(f.program)+" "+arguments)
	}
	return c
}

func addToContainer(capability string) string {
	return fmt.Sprintf("start the container with %s, as in 'docker run --cap-add %s'", capability, strings.TrimPrefix(capability, "CAP_"))
}

func isDenied(err error) bool { return errors.As(err, new(capture.Denied)) }

// firstLine leaves out an error's pointer to us.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// refused explains a failed trial of something that the paranoid level allows up to a point.
func (f *facts) refused(err error, level int, cost string) Check {
	privileged := f.can(capAdmin) || f.can(capPerfmon)
	switch {
	case !isDenied(err):
		return gap(cost, "%s", firstLine(err))
	case !f.hasPerfEvents:
		c := gap(cost, "this kernel, or the sandbox that stands in for it, has no performance events")
		c.Advice = "boot a kernel built with CONFIG_PERF_EVENTS"
		return c
	case f.Paranoid > levelUserCode && f.userCode != nil && !f.can(capAdmin):
		return f.lower(gap(cost, "refused: kernel.perf_event_paranoid is %d, and above 2 the kernels of Debian and Ubuntu ask for %s", f.Paranoid, capAdmin), level)
	case f.Paranoid > level && !privileged:
		return f.lower(gap(cost, "refused: kernel.perf_event_paranoid is %d", f.Paranoid), level)
	case f.Seccomp && f.userCode != nil: // a filter cannot see which event is asked for
		c := gap(cost, "refused, though kernel.perf_event_paranoid allows it: a seccomp filter is in force")
		c.Advice = seccompAdvice()
		return c
	}
	c := gap(cost, "refused, though kernel.perf_event_paranoid allows it: a security module such as SELinux forbids it")
	c.Advice = "allow the perf_event class in its policy; 'sudo ausearch -m avc -ts recent' shows what SELinux denied"
	return c
}

func seccompAdvice() string {
	return addToContainer(capPerfmon) + "; in a systemd unit, add SystemCallFilter=perf_event_open"
}

func (f *facts) lower(c Check, level int) Check {
	if c = f.sysctl(c, "perf_event_paranoid", level); f.Seccomp && f.userCode != nil {
		c.Advice = strings.TrimPrefix(c.Advice+"; a seccomp filter is in force too, so if that is not enough, "+seccompAdvice(), "; ")
	}
	return c
}

func (f *facts) checkUserCode() Check {
	if f.userCode != nil {
		return f.refused(f.userCode, levelUserCode, "profile, record, top, stat and compare cannot run; recordings can still be read")
	}
	return fine("their user code can be sampled and counted")
}

func (f *facts) checkKernelCode() Check {
	if f.kernelCode != nil {
		return f.refused(f.kernelCode, levelKernelCode, "time in the kernel is not sampled, context switches are not counted, and waits have no stacks")
	}
	return fine("it can be sampled and counted")
}

func (f *facts) checkWholeCPUs() Check {
	if f.wholeCPUs != nil {
		return f.refused(f.wholeCPUs, levelWholeCPUs, "-a, -C and -G are refused, and top shows only your own processes")
	}
	return fine("CPUs and cgroups can be watched")
}

// checkKernelSymbols follows the kernel's kallsyms_show_value.
func (f *facts) checkKernelSymbols() Check {
	const cost = "samples in the kernel have no function names"
	switch {
	case f.showsKernel:
		return fine("/proc/kallsyms shows their addresses")
	case !f.hasKallsyms:
		c := gap(cost, "there is no /proc/kallsyms")
		c.Advice = "boot a kernel built with CONFIG_KALLSYMS"
		return c
	}
	c := gap(cost, "/proc/kallsyms hides their addresses: kernel.kptr_restrict is %d, and kernel.perf_event_paranoid is %d", f.kptrRestrict, f.Paranoid)
	if f.can(capSyslog) {
		if f.kptrRestrict > 1 {
			c = f.sysctl(c, "kptr_restrict", 1)
		}
	} else {
		if f.kptrRestrict > 0 {
			c = f.sysctl(c, "kptr_restrict", 0)
		}
		if f.Paranoid > levelKernelCode {
			c = f.sysctl(c, "perf_event_paranoid", levelKernelCode)
		}
	}
	if len(c.Fix) == 0 {
		c.Advice = "those settings allow it, so a container or a security module hides the file; run perfx on the host"
	}
	return c
}

// checkOtherUsers goes by capabilities, so that no stranger's process is touched.
func (f *facts) checkOtherUsers() Check {
	if f.can(capPtrace) {
		return fine("their processes can be watched")
	}
	return f.grant(gap("another user's process cannot be attached to, or its code has no names", "that takes %s on the host", capPtrace),
		capPtrace, "profile -p PID")
}

func (f *facts) checkTracepoints() Check {
	const (
		cost    = "events such as sched:sched_switch cannot be listed or recorded"
		example = "record -e sched:sched_switch -- COMMAND"
	)
	switch {
	case !f.hasTracefs && f.inContainer() && !f.isRoot():
		c := gap(cost, "tracefs is not mounted")
		c.Advice = "start the container with the host's, as in 'docker run --cap-add PERFMON -v " + tracefsPath + ":" + tracefsPath + ":ro'"
		return c
	case !f.hasTracefs && f.isRoot():
		c := gap(cost+", unless debugfs mounts it at the first use", "tracefs is not mounted")
		c.Fix = []string{"mount -t tracefs nodev " + tracefsPath}
		return c
	case !f.hasTracefs:
		return f.grant(f.asRoot(gap(cost, "tracefs is not mounted"), "mount -t tracefs nodev %s", tracefsPath), capPerfmon, example)
	case f.tracepoints == nil:
		return fine("they can be recorded, with their fields")
	case isDenied(f.tracepoints):
		return f.refused(f.tracepoints, -1, "events such as sched:sched_switch cannot be recorded")
	case !f.isRoot():
		return f.grant(gap(cost, "tracefs is closed to this user"), capPerfmon, example)
	}
	return gap(cost, "%s", firstLine(f.tracepoints))
}

func (f *facts) checkUserNamespace() Check {
	if !f.userNamespace {
		return fine("the host's")
	}
	c := gap("capabilities held here do not count for events, so even root has an ordinary user's limits", "not the host's")
	return f.grant(c, capPerfmon, "")
}

func (f *facts) checkPIDNamespace() Check {
	switch {
	case f.alien:
		c := gap("-p, -t and -u are refused", "/proc is that of another pid namespace")
		c.Fix = []string{"unshare --mount --mount-proc"}
		c.Advice = "run that as root; it starts a shell with the right /proc"
		return c
	case f.pidNamespace:
		c := gap("processes outside it cannot be attached to, and their samples have no pid or names", "not the host's")
		c.Advice = "run perfx on the host, or start the container with 'docker run --pid=host'"
		return c
	}
	return fine("the host's")
}
