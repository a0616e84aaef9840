package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/doctor"
	"github.com/perfx/perfx/internal/testenv"
)

const asNobody = "setpriv --reuid=65534 --regid=65534 --clear-groups "

// examination is the checks of one run of doctor, by name.
type examination struct {
	t      *testing.T
	checks map[string]doctor.Check
	testenv.Result
}

// examine runs doctor at the end of a shell command line.
func examine(t *testing.T, s *testenv.Sandbox, before string, shell ...string) examination {
	t.Helper()
	args := append(shell, "sh", "-ec", before+` "$0" doctor --json`, testenv.Binary(t))
	e := examination{t, map[string]doctor.Check{}, s.Try(args[0], args[1:]...)}
	var report doctor.Report
	if err := json.Unmarshal([]byte(e.Stdout), &report); err != nil {
		t.Fatalf("%v: %+v", err, e.Result)
	}
	for _, check := range report.Checks {
		e.checks[check.Name] = check
		if check.Status == doctor.Gap && (check.Cost == "" || len(check.Fix) == 0 && check.Advice == "") {
			t.Errorf("a gap lacks its cost or its way out: %+v", check)
		}
	}
	return e
}

// examineFaked lays files over /proc and /sys, in a mount namespace of its own. The kernel's real settings stay.
func examineFaked(t *testing.T, s *testenv.Sandbox, files map[string]string, before string) examination {
	t.Helper()
	testenv.Root(t)
	mounts := ""
	for path, content := range files {
		mounts += fmt.Sprintf("mount --bind %s %s; ", s.Write("fake"+path, []byte(content+"\n")), path)
	}
	return examine(t, s, mounts+before, "unshare", "-m")
}

func (e examination) want(name string, status doctor.Status, text string, fix ...string) {
	e.t.Helper()
	c := e.checks[name]
	if c.Status != status || !strings.Contains(c.Found+"\n"+c.Cost+"\n"+c.Advice, text) || !slices.Equal(c.Fix, fix) {
		e.t.Errorf("%s: want %s, %q and the fix %q, got %+v", name, status, text, fix, c)
	}
}

func TestDoctorAgreesWithWhatRecordCanDo(t *testing.T) {
	t.Parallel()
	for name, sandbox := range map[string]func(testing.TB) *testenv.Sandbox{"as we are": testenv.New, "ordinary user": testenv.Unprivileged} {
		s := sandbox(t)
		e := examine(t, s, "")
		if left, _ := os.ReadDir(s.Dir); len(left) > 0 || e.Status != 0 || e.Stderr != "" {
			t.Errorf("%s: doctor left %v, and gave %+v", name, left, e.Result)
		}
		for check, options := range map[string]string{
			"own programs": "-e cpu-clock:u", "kernel code": "-e cpu-clock:k", "whole machine": "-a -e cpu-clock:u", "hardware counters": "-e cycles:u",
		} {
			result := s.Try("perfx", strings.Fields("record -N "+options+" true")...)
			if (result.Status == 0) != (e.checks[check].Status == doctor.OK) {
				t.Errorf("%s: doctor says %+v, and record %s gives %+v", name, e.checks[check], options, result)
			}
			if strings.Contains(result.Stderr, "no permission") && !strings.Contains(result.Stderr, "perfx doctor") {
				t.Errorf("%s: a refusal does not point to doctor: %s", name, result.Stderr)
			}
		}
		wantText(t, s.Run("perfx", "doctor").Stdout, `(?m)^ok +own programs `, `kernel.perf_event_paranoid -?\d`)
	}
}

func TestDoctorMountsNoTracefs(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	examine(t, s, "", append([]string{"unshare"}, inTracefs(t)...)...).want("tracepoints", doctor.OK, "")
	// A look under debugfs would make the kernel mount tracefs there.
	e := examine(t, s, `umount -aql -t tracefs,debugfs; mount -t debugfs nodev /sys/kernel/debug || true; trap 'cat /proc/mounts >&2' EXIT;`, "unshare", "-m")
	e.want("tracepoints", doctor.Gap, "not mounted", "mount -t tracefs nodev /sys/kernel/tracing")
	if strings.Contains(e.Stderr, "tracefs") || !strings.Contains(e.Stderr, "/proc proc") {
		t.Errorf("the mounts after doctor:\n%s", e.Stderr)
	}
}

func TestDoctorFindsWhoRefuses(t *testing.T) {
	t.Parallel()
	const paranoid = "/proc/sys/kernel/perf_event_paranoid"
	s := testenv.Unprivileged(t)
	refuse := s.Compile("refuse", "gcc", "testdata/doctor/refuse.c")
	e := examine(t, s, refuse+" 1")
	e.want("own programs", doctor.Gap, "--cap-add PERFMON")
	e.want("kernel code", doctor.Skipped, "")
	if e.Status != 1 {
		t.Errorf("status %d when nothing can be profiled", e.Status)
	}
	// The filter stands in for the patch of Debian and Ubuntu, for which CAP_PERFMON is not enough.
	for _, level := range []string{"3", "4"} {
		e = examineFaked(t, testenv.New(t), map[string]string{paranoid: level}, asNobody+"--inh-caps=+perfmon --ambient-caps=+perfmon "+refuse+" 13")
		e.want("own programs", doctor.Gap, "is "+level+", and above 2", "sudo sysctl kernel.perf_event_paranoid=2")
	}
	// Without the patch, 3 is the same as 2.
	examineFaked(t, testenv.New(t), map[string]string{paranoid: "3"}, asNobody).want("own programs", doctor.OK, "")
	e = examineFaked(t, testenv.New(t), nil, "mount -t tmpfs none /proc/sys/kernel; "+refuse+" 38")
	e.want("own programs", doctor.Gap, "CONFIG_PERF_EVENTS")
}

func TestDoctorCountsCapabilities(t *testing.T) {
	t.Parallel()
	const granted = "+perfmon,+syslog,+ipc_lock,+sys_ptrace"
	e := examineFaked(t, testenv.New(t), nil, asNobody+"--inh-caps="+granted+" --ambient-caps="+granted)
	for _, check := range []string{"kernel code", "whole machine", "other users", "locked memory"} {
		e.want(check, doctor.OK, "")
	}
	e = examineFaked(t, testenv.New(t), nil, "unshare --user --map-root-user --pid --fork --mount-proc")
	e.want("user namespace", doctor.Gap, "do not count")
	e.want("other users", doctor.Gap, "outside this user namespace")
	e.want("pid namespace", doctor.Gap, "--pid=host")

	fix := "unshare --mount --mount-proc"
	examineFaked(t, testenv.New(t), nil, "unshare --pid --fork").want("pid namespace", doctor.Gap, "another pid namespace", fix)
	examineFaked(t, testenv.New(t), nil, "unshare --pid --fork "+fix).want("pid namespace", doctor.Gap, "--pid=host")
}

func TestDoctorReadsLimits(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Env = []string{"SYSFS_PATH=" + testenv.Sysfs(t, "amd")}
	e := examineFaked(t, s, map[string]string{
		"/proc/sys/kernel/perf_event_max_sample_rate": "1500",
		"/proc/sys/kernel/perf_cpu_time_max_percent":  "0",
		"/proc/sys/kernel/perf_event_max_stack":       "32",
		"/proc/sys/kernel/perf_event_paranoid":        "2",
		"/proc/sys/kernel/perf_event_mlock_kb":        "516",
		"/proc/sys/kernel/kptr_restrict":              "2",
		"/proc/kallsyms":                              "0000000000000000 T _text",
		"/sys/devices/system/cpu/online":              "0",
	}, "prlimit --nofile=328 --memlock=1048576 "+asNobody)
	e.want("sample rate", doctor.Gap, "1500 Hz", "sudo sysctl kernel.perf_cpu_time_max_percent=25", "sudo sysctl kernel.perf_event_max_sample_rate=100000")
	e.want("stack depth", doctor.Gap, "32 frames", "sudo sysctl kernel.perf_event_max_stack=127")
	e.want("kernel symbols", doctor.Gap, "hides", "sudo sysctl kernel.kptr_restrict=0", "sudo sysctl kernel.perf_event_paranoid=1")
	e.want("open files", doctor.Gap, "more than 100 threads", "sudo prlimit --pid $$ --nofile=:2128")
	if e.checks["locked memory"].Status != doctor.OK { // a machine of many CPUs, or a paranoid level of -1, gives enough
		e.want("locked memory", doctor.Gap, "'ulimit -l' is 1024", fmt.Sprintf("sudo sysctl kernel.perf_event_mlock_kb=%d", 8192+512+2*os.Getpagesize()>>10))
	}
}
