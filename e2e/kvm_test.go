package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

func TestKVMReportEqualsTheOrigins(t *testing.T) {
	t.Parallel()
	box, proc := testenv.New(t), testenv.Corpus(t, "kvm", "guestmount", "136", "proc")
	box.Write("perf.data.guest", readFile(t, testenv.Corpus(t, "kvm", "guestkallsyms.data")))
	got := box.Run("perfx", "kvm", "--guest", "--guestkallsyms", proc+"/kallsyms", "--guestmodules", proc+"/modules", "report", "--stdio", "-n")
	want := string(readFile(t, testenv.Corpus(t, "kvm", "guestkallsyms.report.txt")))
	if diff := cmp.Diff(originLines("", "report", want), originLines("", "report", got.Stdout)); diff != "" || got.Stderr != "" {
		t.Errorf("-origin +ours:\n%s\n%s", diff, got.Stderr)
	}
}

func TestKVMNamesEveryGuestKernelSample(t *testing.T) {
	t.Parallel()
	box, mount := testenv.New(t), testenv.Corpus(t, "kvm", "guestmount")
	box.Write("perf.data.kvm", readFile(t, testenv.Corpus(t, "kvm", "guestmount.data")))
	names := map[uint64]string{}
	for line := range strings.Lines(string(readFile(t, mount+"/136/proc/kallsyms"))) {
		fields := strings.Fields(line)
		address, _ := strconv.ParseUint(fields[0], 16, 64)
		names[address] = fields[2]
	}
	starts, want, got := slices.Sorted(maps.Keys(names)), map[string]int{}, map[string]int{}
	for _, word := range strings.Fields(box.Run("perfx", "script", "-i", "perf.data.kvm", "-F", "ip").Stdout) {
		if address, _ := strconv.ParseUint(word, 16, 64); address >= starts[0] {
			next, _ := slices.BinarySearch(starts, address+1)
			want[names[starts[next-1]]]++
		}
	}
	report := box.Run("perfx", "kvm", "--host", "--guest", "--guestmount", mount, "report", "-F", "sample,sym").Stdout
	for _, row := range regexp.MustCompile(`(\d+) +\[g\] (\S+)`).FindAllStringSubmatch(report, -1) {
		count, _ := strconv.Atoi(row[1])
		got[row[2]] += count
	}
	if diff := cmp.Diff(want, got); diff != "" || len(want) < 50 {
		t.Errorf("%d names (-true +ours):\n%s", len(want), diff)
	}
	wantText(t, box.Run("perfx", "kvm", "--host", "buildid-list").Stdout, `(?m)^ +\[guest.kernel.kallsyms.136\]$`)
	// perf gave the guest the host's build id, and this guest does run the host's kernel. That proves nothing.
	box.Run("perfx", "archive", "--unpack", "-f", testenv.Corpus(t, "arm64", "buildid-cache.tar.gz"))
	if report := box.Run("perfx", "kvm", "--host", "report").Stdout; regexp.MustCompile(`\[g\] [^0]`).MatchString(report) {
		t.Errorf("the host's symbols named a guest's code:\n%.1500s", report)
	}
}

const (
	guestText   = 0xffffffff81000000
	guestModule = 0xffffffffc0000000
)

// mountFakeGuest writes the files of a guest whose kernel and module have one function each.
func mountFakeGuest(box *testenv.Sandbox, dir, function string) {
	box.Write(dir+"/proc/kallsyms", fmt.Appendf(nil, "%x T _text\n%x T %s\n%x T _etext\n%x t %[3]s_driver\t[disk]\n",
		uint64(guestText), uint64(guestText+0x100), function, uint64(guestText+0x1000), uint64(guestModule)))
	box.Write(dir+"/proc/modules", fmt.Appendf(nil, "disk 4096 0 - Live %#x\r\n", uint64(guestModule)))
}

func TestKVMGuestsAtTheSameAddressesStayApart(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	for dir, function := range map[string]string{"10": "alpha", "20": "beta", "30": "gamma", "1foo": "decoy", "other": "spare"} {
		mountFakeGuest(s.Sandbox, "guests/"+dir, function)
	}
	s.Run("rm", "guests/30/proc/modules")
	sample := func(mode abi.CPUMode, pid int32, ip uint64, count int) {
		for range count {
			s.add(s.layout.AppendSample(nil, &abi.Sample{Origin: during(1, pid), Misc: abi.Misc(mode), IP: ip}))
		}
	}
	sample(abi.ModeGuestKernel, 10, guestText+0x180, 9)
	sample(abi.ModeGuestKernel, 20, guestText+0x180, 8)
	sample(abi.ModeGuestKernel, 30, guestText+0x180, 7)
	sample(abi.ModeGuestKernel, 10, guestModule+8, 6)
	sample(abi.ModeGuestKernel, 20, guestModule+8, 5)
	sample(abi.ModeGuestKernel, 1, guestText+0x180, 4)
	sample(abi.ModeGuestUser, 10, 0x1000, 3)
	sample(abi.ModeUser, 10, 0x2000, 2)
	rows := []string{
		"9 [guest.kernel.kallsyms.10] [g] alpha", "8 [guest.kernel.kallsyms.20] [g] beta", "7 [guest.kernel.kallsyms.30] [g] gamma",
		"6 [disk] [g] alpha_driver", "5 [disk] [g] beta_driver", "4 [unknown] [g] 0xffffffff81000180",
		"3 [unknown] [u] 0x0000000000001000", "2 [unknown] [.] 0x0000000000002000",
	}
	const report = " -i perf.data --guestmount guests report -q --no-children -F sample,dso,sym"
	s.expect("kvm --host"+report, rows...)
	s.expect("kvm"+report, rows[:7]...)
	s.expect("kvm --host --no-guest"+report, rows[7])
	rows[5] = "4 [guest.kernel.kallsyms] [g] spare"
	s.expect("kvm --guestkallsyms guests/other/proc/kallsyms"+report, rows[:7]...)
	result := s.Run("perfx", strings.Fields("kvm --guestmount guests report -i perf.data --show-cpu-utilization")...)
	wantText(t, result.Stderr, `modules of guest 30 .*30/proc/modules`)
	wantText(t, result.Stdout, `guest sys +guest usr`)

	s.Run("sh", "-ec", "cp perf.data perf.data.host; cp perf.data perf.data.guest")
	wantText(t, s.Run("perfx", "kvm", "--guestmount", "guests", "diff").Stdout, `\[g\] alpha\n`, `\[g\] beta\n`)
	wantText(t, s.Run("perfx", "symbols", "--guestmount", "guests").Stdout, `guests/20/proc/kallsyms`)
	if result := s.Try("perfx", "kvm", "--no-guest", "report"); result.Status != 2 {
		t.Errorf("neither host nor guest: %+v", result)
	}
}
