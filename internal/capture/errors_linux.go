package capture

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/event"
)

// ErrUnsupported is in the error for an event that this machine cannot count, or not in the way asked.
var ErrUnsupported = errors.New("not supported")

// Denied is the error for an event that the kernel, or a sandbox, will not open for this user.
type Denied struct{ Cause error }

func (d Denied) Error() string { return d.Cause.Error() + "\n" + seeDoctor }
func (d Denied) Unwrap() error { return d.Cause }

const seeDoctor = "Run 'perfx doctor' to see what this machine allows you."

// CPUsDenied is the error for a user who may not watch whole CPUs.
type CPUsDenied struct{ error }

// explain turns an errno of perf_event_open into its cause and its fix.
func explain(err error, e *event.Event, at Place) error {
	unsupported := func(reason string) error { return fmt.Errorf("event %s is %w%s", e.Name, ErrUnsupported, reason) }
	errno, _ := errors.AsType[unix.Errno](err)
	is := func(errnos ...unix.Errno) bool { return slices.Contains(errnos, errno) }
	sampled := e.Attr.SamplePeriod != 0
	switch {
	case is(unix.ESRCH):
		return errTargetGone
	case isDenied(err):
		return Denied{explainDenial(e, at)}
	case is(unix.ENOSYS):
		return Denied{errors.New("this kernel, or the sandbox around us, has no perf_event_open; use a kernel built with CONFIG_PERF_EVENTS")}
	case is(unix.EMFILE, unix.ENFILE):
		return fmt.Errorf("no descriptor is left for event %s; raise 'ulimit -n', or watch fewer threads or events", e.Name)
	case is(unix.EBUSY):
		return fmt.Errorf("another program has the counters for %s to itself; stop it and try again", e.Name)
	case is(unix.EOVERFLOW):
		return fmt.Errorf("the stack depth asked for %s is above kernel.perf_event_max_stack; ask for less, or raise that sysctl", e.Name)
	case is(unix.ENOSPC) && e.Attr.Type == abi.TypeBreakpoint:
		return fmt.Errorf("no debug register is left for %s; set fewer breakpoints", e.Name)
	case !is(unix.ENOENT, unix.ENODEV, unix.ENXIO, unix.EOPNOTSUPP, unix.EINVAL, unix.E2BIG):
		return fmt.Errorf("cannot open event %s: %w; dmesg may say why", e.Name, err)
	case e.Attr.SampleType.Has(abi.SampleBranchStack) && !is(unix.ENOENT):
		return unsupported(" with a branch stack: that takes a hardware event on a CPU that records branches; leave out -b, -j and --call-graph lbr")
	case is(unix.ENOENT, unix.ENODEV, unix.ENXIO):
		return unsupported(" on this machine; virtual machines often have no hardware counters: try -e cpu-clock, or see 'perfx list'")
	case e.Attr.Type == abi.TypeBreakpoint:
		return unsupported(": its address must be a multiple of its length, and x86 cannot watch reads alone; try /1 or :rw")
	case e.Member:
		return unsupported(" in its group, which may need more counters than the CPU has; split the group, or add the modifier W")
	case e.Attr.Precise() > 0 && !e.Modifiers.Has("P"):
		return unsupported(" at that precision; use fewer p modifiers, or P for the best that there is")
	case sampled:
		return unsupported(" for sampling with these options; count it with 'perfx stat', or see 'perfx list' for another")
	}
	return unsupported(" with these terms and modifiers; see 'perfx list'")
}

func explainDenial(e *event.Event, at Place) error {
	level := Setting("perf_event_paranoid", 2)
	needs := func(what string, most int, otherwise string) error {
		return fmt.Errorf("no permission to %s: kernel.perf_event_paranoid is %d; run as root, or 'sudo sysctl kernel.perf_event_paranoid=%d'%s",
			what, level, most, otherwise)
	}
	owner := StatusField(at.Thread.Tid, "Uid")
	switch {
	case os.Geteuid() == 0:
	case len(owner) > 0 && owner[0] != strconv.Itoa(os.Getuid()):
		return fmt.Errorf("no permission to watch process %d, which belongs to user %s; run as that user or as root", at.Thread.Pid, owner[0])
	case at.Thread.Tid == Any && level > 0:
		return CPUsDenied{needs("watch whole CPUs", 0, ", or watch one program: give a command or -p PID")}
	case level > 2:
		return needs("open events", 2, "")
	case !e.Attr.Has(abi.AttrExcludeKernel) && level > 1:
		return needs("count kernel code in "+e.Name, 1, ", or count user code only with :u")
	case e.Attr.Type == abi.TypeTracepoint && level > -1:
		return needs("read tracepoint "+e.Name, -1, "")
	case e.Attr.Has(abi.AttrNamespaces) || e.Attr.Type > abi.TypeBreakpoint:
		return fmt.Errorf("no permission to open %s with these options; run as root, or with CAP_PERFMON", e.Name)
	case !UnderSeccomp():
		return fmt.Errorf("no permission to watch process %d, which is set-user-id or closed to debuggers; run as root", at.Thread.Pid)
	}
	return fmt.Errorf("no permission to open %s: a container or a security policy forbids it; grant CAP_PERFMON (docker run --cap-add PERFMON)", e.Name)
}
