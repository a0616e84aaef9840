package doctor

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/testenv"
)

// The fix for hidden symbols must satisfy the kernel's rule, and change no setting that need not change.
func TestFixShowsKernelSymbols(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := facts{hasKallsyms: true, kptrRestrict: rapid.IntRange(0, 2).Draw(t, "kptr"), userNamespace: rapid.Bool().Draw(t, "namespace")}
		f.Paranoid = rapid.IntRange(-1, 4).Draw(t, "paranoid")
		f.Capabilities = rapid.SliceOf(rapid.SampledFrom([]string{capSyslog, capPerfmon})).Draw(t, "capabilities")
		shows := func(fixes []string) bool {
			kptr, paranoid := f.kptrRestrict, f.Paranoid
			for _, fix := range fixes {
				if value := int(fix[len(fix)-1] - '0'); strings.Contains(fix, "kptr_restrict=") {
					kptr = value
				} else {
					paranoid = value
				}
			}
			return kptr == 0 && paranoid <= 1 || kptr <= 1 && slices.Contains(f.Capabilities, capSyslog) && !f.userNamespace
		}
		f.showsKernel = shows(nil)
		fixes := f.checkKernelSymbols().Fix
		if !shows(fixes) {
			t.Fatalf("%q leaves them hidden", fixes)
		}
		for i := range fixes {
			if shows(slices.Delete(slices.Clone(fixes), i, i+1)) {
				t.Fatalf("%q is not needed", fixes[i])
			}
		}
	})
}

func TestMachinesWithCounters(t *testing.T) {
	f := facts{hasPMU: true, watchdog: true, hasPerfEvents: true, Setting: Setting{UID: 1000, Paranoid: 2}}
	if c := f.checkWatchdog(); !slices.Equal(c.Fix, []string{"sudo sysctl kernel.nmi_watchdog=0"}) || f.checkCounters().Status != OK {
		t.Errorf("with the watchdog on: %+v", c)
	}
	if f.watchdog = false; f.checkWatchdog().Status != OK {
		t.Errorf("with the watchdog off: %+v", f.checkWatchdog())
	}
	if f.counters = capture.ErrUnsupported; !strings.Contains(f.checkCounters().Found, "the CPU has them") {
		t.Errorf("with counters that cannot sample: %+v", f.checkCounters())
	}
	if f.counters = (capture.Denied{Cause: errors.New("no")}); !strings.Contains(f.checkCounters().Found, "security module") {
		t.Errorf("with a refusal that no setting explains: %+v", f.checkCounters())
	}
}

func TestQuotasAreFoundAndLifted(t *testing.T) {
	s := testenv.New(t)
	s.Write("my groups/a/cpu.max", []byte("50000 100000\n"))
	s.Write("my groups/a/b/cpu.max", []byte("max 100000\n"))
	s.Write("my groups/a/b/c/cpu.max", []byte("150000 100000\n"))
	s.Write("my groups/cpu.max", []byte("800000 100000\n"))
	s.Write("my groups/sibling/cpu.max", []byte("1000 100000\n"))
	s.Write("v1/job/cpu.cfs_quota_us", []byte("25000\n"))
	s.Write("v1/job/cpu.cfs_period_us", []byte("100000\n"))
	mounts := []capture.Mount{
		{Type: "cgroup2", Point: s.Path("my groups"), Root: "/"},
		{Type: "cgroup", Point: s.Path("v1"), Root: "/docker/1", Options: []string{"rw", "cpu", "cpuacct"}},
	}
	for membership, want := range map[string]string{"0::/a/b/c": "0.5 of the 4 CPUs", "3:cpuset:/a\n2:cpu,cpuacct:/docker/1/job": "0.25 of the 4 CPUs"} {
		f := facts{Setting: Setting{CPUs: 4, Capabilities: []string{capAdmin}}, quotas: findQuotas(membership, mounts)}
		c := f.checkQuota()
		if !strings.HasPrefix(c.Found, want) {
			t.Errorf("%s: want %q, got %+v", membership, want, c)
		}
		if text, err := exec.Command("sh", "-ec", strings.Join(c.Fix, "\n")).CombinedOutput(); err != nil {
			t.Errorf("%q: %v\n%s", c.Fix, err, text)
		}
		if f.quotas = findQuotas(membership, mounts); f.checkQuota().Status != OK {
			t.Errorf("after %q: %+v", c.Fix, f.checkQuota())
		}
	}
}
