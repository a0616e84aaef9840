package doctor

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/locate"
)

// facts are all that the checks go by: what the kernel answered when asked, and the settings that explain why.
type facts struct {
	Setting
	program string // our own path

	userCode, kernelCode, wholeCPUs, counters, tracepoints error // nil for a trial that succeeded
	ringSize, wantedRing                                   int   // of record -g, for each CPU
	rings                                                  error

	hasPerfEvents, hasPMU, watchdog    bool
	hasKallsyms, showsKernel           bool
	kptrRestrict                       int
	maxRate, cpuTimePercent, maxStack  int
	mlockKB                            int
	memlock, descriptors               uint64
	hasTracefs                         bool
	userNamespace, pidNamespace, alien bool // alien: /proc belongs to another pid namespace
	quotas                             []quota
}

// quota is a cgroup's limit on CPU time.
type quota struct {
	cpus        float64
	file, unset string // writing unset to file lifts it
}

const (
	tracefsPath = "/sys/kernel/tracing"
	// The kernel gives its first namespaces these inode numbers.
	firstUserNamespace = 0xEFFFFFFD
	firstPIDNamespace  = 0xEFFFFFFC
)

// Examine checks this machine, for this user.
func Examine() (*Report, error) {
	own, err := capture.Target{}.Resolve(os.Getpid())
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat("/proc/self/status"); err != nil {
		return nil, errors.New("/proc is not mounted, and recording needs it; as root, run 'mount -t proc proc /proc'")
	}
	f := &facts{Setting: Setting{CPUs: len(own.Online)}}
	f.readSettings()
	f.runTrials(own)
	return f.diagnose(), nil
}

func (f *facts) readSettings() {
	var memlock, descriptors unix.Rlimit
	// Neither can fail with such arguments.
	_, _ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &memlock), unix.Getrlimit(unix.RLIMIT_NOFILE, &descriptors)
	f.Kernel, f.UID = locate.ThisMachine().OSRelease, os.Geteuid()
	f.Capabilities, f.Seccomp = capabilities(), capture.UnderSeccomp()
	f.memlock, f.descriptors = memlock.Cur, descriptors.Max
	program, _ := os.Executable()
	f.program = cmp.Or(program, "perfx")

	f.hasPerfEvents, f.Paranoid = exists("/proc/sys/kernel/perf_event_paranoid"), capture.Setting("perf_event_paranoid", 2)
	f.hasPMU, f.watchdog = event.Host().HasCorePMU(), capture.Setting("nmi_watchdog", 0) != 0
	f.maxRate, f.cpuTimePercent = int(capture.MaxFrequency()), capture.Setting("perf_cpu_time_max_percent", usualCPUTimePercent)
	f.maxStack, f.mlockKB = capture.Setting("perf_event_max_stack", usualMaxStack), capture.Setting("perf_event_mlock_kb", 516)
	_, kernelStart := locate.RunningKernelStart()
	f.hasKallsyms, f.showsKernel, f.kptrRestrict = exists("/proc/kallsyms"), kernelStart != 0, capture.Setting("kptr_restrict", 0)
	f.userNamespace, f.pidNamespace = inNamespace("user", firstUserNamespace), inNamespace("pid", firstPIDNamespace)
	f.alien = !capture.ProcIsOurs()

	mounts := capture.Mounts()
	f.hasTracefs = slices.ContainsFunc(mounts, func(m capture.Mount) bool {
		return m.Type == "tracefs" && (m.Point == tracefsPath || m.Point == "/sys/kernel/debug/tracing")
	})
	f.quotas = findQuotas(readText("/proc/self/cgroup"), mounts)
}

// runTrials opens what record would open. The modifiers keep it from falling back to less.
func (f *facts) runTrials(own *capture.Scope) {
	machine, everything := event.Host(), *own
	everything.Target, everything.Threads = capture.Target{AllCPUs: true}, nil
	open := func(name string, scope *capture.Scope, sampling capture.Sampling) (*capture.Stream, error) {
		events, err := machine.Parse(event.Spec{Text: name})
		if err != nil {
			return nil, err
		}
		sampling.ClockID = unix.CLOCK_MONOTONIC // tracepoints and counters refuse clock 0
		stream, err := capture.OpenStream([][]event.Event{events}, scope, sampling)
		if err == nil {
			stream.Close()
		}
		return stream, err
	}
	try := func(name string, scope *capture.Scope) error {
		_, err := open(name, scope, capture.Sampling{RingPages: 1})
		return err
	}
	if f.userCode = try("cpu-clock:u", own); f.userCode != nil {
		return
	}
	f.kernelCode, f.wholeCPUs, f.counters = try("cpu-clock:k", own), try("cpu-clock:u", &everything), try("cycles:u", own)
	if f.hasTracefs { // otherwise a look for tracepoints could make debugfs mount it
		f.tracepoints = try("sched:sched_switch:k", own)
	}
	stream, err := open("cpu-clock:u", own, capture.Sampling{CallGraph: capture.CallGraphAuto})
	if f.rings = err; err == nil {
		f.ringSize, f.wantedRing = stream.RingSize, stream.Wanted
	}
}

func capabilities() []string {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // if it is refused, we show none
	names := []string{}
	for name, bit := range map[string]int{
		capPerfmon: unix.CAP_PERFMON, capAdmin: unix.CAP_SYS_ADMIN, capPtrace: unix.CAP_SYS_PTRACE,
		capSyslog: unix.CAP_SYSLOG, capLock: unix.CAP_IPC_LOCK, capResource: unix.CAP_SYS_RESOURCE,
	} {
		if sets[bit/32].Effective>>(bit%32)&1 != 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func inNamespace(kind string, first uint64) bool {
	var info unix.Stat_t
	return unix.Stat("/proc/self/ns/"+kind, &info) == nil && info.Ino != first
}

// findQuotas returns the limits of our cgroup and of those above it that can be seen, given /proc/self/cgroup.
func findQuotas(membership string, mounts []capture.Mount) (quotas []quota) {
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		for _, m := range mounts {
			matches := m.Type == "cgroup2" && fields[1] == "" || m.HasController("cpu") && slices.Contains(strings.Split(fields[1], ","), "cpu")
			below, inside := strings.CutPrefix(fields[2]+"/", strings.TrimSuffix(m.Root, "/")+"/")
			if !matches || !inside {
				continue
			}
			for dir := path.Join(m.Point, below); len(dir) >= len(m.Point) && dir != "/"; dir = path.Dir(dir) {
				if found, ok := readQuota(dir, m.Type == "cgroup2"); ok {
					quotas = append(quotas, found)
				}
			}
		}
	}
	return quotas
}

func readQuota(dir string, unified bool) (quota, bool) {
	q := quota{file: dir + "/cpu.max", unset: "max"}
	allowed, period, _ := strings.Cut(readText(q.file), " ")
	if !unified {
		q = quota{file: dir + "/cpu.cfs_quota_us", unset: "-1"}
		allowed, period = readText(q.file), readText(dir+"/cpu.cfs_period_us")
	}
	// "max" and a missing file give zero.
	time, _ := strconv.ParseFloat(allowed, 64)
	each, _ := strconv.ParseFloat(period, 64)
	q.cpus = time / each
	return q, time > 0 && each > 0
}

func readText(file string) string {
	text, _ := os.ReadFile(file)
	return strings.TrimSpace(string(text))
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}
