package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// printedAttrs returns the attrs in the output of stat -vv, without sizes, explanations and warnings.
// Those without sample_type are perf's probes of the kernel.
func printedAttrs(text string) (attrs []string) {
	noise := regexp.MustCompile(`(?m)^  size .*$| \(.*\)$|^\S.*$`)
	for _, block := range regexp.MustCompile(`(?s)perf_event_attr:\n(.*?)\n---`).FindAllStringSubmatch(text, -1) {
		if strings.Contains(block[1], "IDENTIFIER") {
			attrs = append(attrs, strings.Join(strings.Fields(noise.ReplaceAllString(block[1], "")), " "))
		}
	}
	return attrs
}

var eventStrings = map[string]string{
	"": `cycles cpu-cycles instructions cache-references cache-misses branches branch-instructions branch-misses bus-cycles
		stalled-cycles-frontend idle-cycles-frontend stalled-cycles-backend idle-cycles-backend ref-cycles CYCLES
		cpu-clock task-clock page-faults faults context-switches cs cpu-migrations migrations minor-faults major-faults
		alignment-faults emulation-faults dummy cgroup-switches
		L1-dcache-loads L1-dcache-load-misses L1-dcache-stores L1-dcache-prefetch-misses L1-icache-load-misses l1d-miss l1-i-read
		LLC-loads LLC-store-misses LLC-prefetch L2-loads dTLB dTLB-store-misses Data-TLB-write-access iTLB-load-misses
		branch-loads branch-load-misses bpu-read-miss node-loads node-store-miss node-speculative-read
		r1a8 r0 rC0:u rffffffffffffffff 0:1:k 1:2 1:0x3:u 3:0x10000 4:0x1a8:p
		cycles:u cycles:k cycles:h cycles:uk cycles:kh cycles:ukh cycles:G cycles:H cycles:GH cycles:uG cycles:p cycles:pp
		cycles:ppp cycles:P cycles:upp cs:I cs:D cs:e cs:S cs:X cs:pH cs:kIDe cs:
		{cs} {cs,faults} {cs,faults}:u {cs:k,faults}:uD g{cs:p,faults:G}:pH {cs,faults}:e {cs,faults}:W {cs,faults}:S
		{cs,faults},{migrations,dummy:I}:k,task-clock cs,faults:u
		mem:0x1000 mem:0x1000:x mem:0x1000:w mem:0x1000/8:w:u mem:0x1000:rw/name=n/ mem:4096/2 mem:0x1000:u mem:0x1000/1:wr
		software/config=2/ software/config=2,name=abc/k software/r2/ software/r0x3/ software/cpu-clock/ software/config=1,config1=5,config2=6/
		cs/period=100/ cs/name='a,b'/u cycles/config1=3/ cs//u
		sched:sched_switch sched:sched_switch:k sched:sched_wak* sch*:sched_process_e* syscalls:sys_enter_?rite:u
		tracepoint/config=1/ uprobe/retprobe,ref_ctr_offset=5/`,
	"amd": `cycles cpu-cycles instructions:u cache-misses branches r28f cpu/event=0x28f,umask=3/ cpu/event=0xc0,edge,inv,cmask=2/k
		cpu/instructions/ cpu/cycles/ cpu/LLC-loads/ cpu/r1a8/ cpu/config=0x76/ cpu/event=branch-misses/ cpu/instructions,cmask=1/
		cpu/cache-misses,umask=0xf/ instructions/cmask=1/ cycles/cmask=1/ power/energy-pkg/ energy-pkg amd_df/event=0x3fff,umask=0x38/`,
	"arm": `cycles instructions r11 inst_retired L1D_CACHE_REFILL:u armv8_pmuv3_0/cpu_cycles/ armv8_pmuv3/event=0x4004,long/
		armv8_pmuv3_0/inst_retired,threshold=0xfff/ hnf_cache_miss arm_cmn/type=5,eventid=0x7ff/ arm_cmn_0/watchpoint_up,wp_val=7/`,
}

func TestStatAttrsEqualPerfs(t *testing.T) {
	perf, compared := testenv.Tool(t, "perf-new"), 0
	for machine, list := range eventStrings {
		s := testenv.New(t)
		if machine != "" {
			s.Env = []string{"SYSFS_PATH=" + testenv.Sysfs(t, machine)}
		}
		for text := range strings.FieldsSeq(list) {
			attrs := func(program string) []string {
				return printedAttrs(s.Try("unshare", inTracefs(t, program, "stat", "-vv", "-e", text, "true")...).Stderr)
			}
			ours, theirs := attrs(testenv.Binary(t)), attrs(perf)
			if len(ours) == 1 && len(theirs) > 1 {
				theirs = theirs[:1] // the rest are second tries
			}
			// perf takes wildcards in the order of the folder.
			slices.Sort(ours)
			slices.Sort(theirs)
			if compared++; len(ours) == 0 || !slices.Equal(ours, theirs) {
				t.Errorf("%s %s:\nours %q\nperf %q", machine, text, ours, theirs)
			}
		}
	}
	t.Logf("compared %d event strings", compared)
}

// Numbers differ from run to run, but not their number of decimals.
func TestStatFieldsEqualPerfs(t *testing.T) {
	testenv.Root(t)
	s := testenv.New(t)
	s.Env = []string{"LC_ALL=de_DE.UTF-8"}
	peer := testenv.New(t)
	digits, decimals := regexp.MustCompile(`\d+`), regexp.MustCompile(`\.\d+`)
	shapes := func(text string) (lines []string) {
		for line := range strings.Lines(text) {
			if strings.Contains(line, ";") || strings.HasPrefix(line, "{") {
				line = decimals.ReplaceAllStringFunc(line, func(d string) string { return "." + strings.Repeat("d", len(d)-1) })
				lines = append(lines, digits.ReplaceAllString(strings.TrimSpace(line), "N"))
			}
		}
		return slices.Compact(lines)
	}
	spinner := s.Start("sh", "-c", "while :; do sleep 0.005; done")
	const events = "-e cpu-clock,faults:u,1:999"
	for _, options := range []string{
		events, events + " -r 2", events + " -a -I 60000 --summary", events + " -a -A", events + " -a --per-core", events + " -a --per-die",
		events + " -a --per-socket -I 60000", events + " -a --per-node", events + " -C 0 -A -r 2", "-e 1:999,cs -a -G /,/ -e duration_time",
		fmt.Sprint("-e cpu-clock,faults --per-thread -p ", spinner.Process.Pid), "-a",
	} {
		if _, err := os.Stat("/sys/bus/event_source/devices/cpu"); options == "-a" && err == nil {
			continue // perf's default set then depends on the CPU's model
		}
		for _, format := range []string{"-x;", "-j"} {
			args := strings.Fields("stat " + format + " " + options + " sleep 0.1")
			ours, theirs := shapes(s.Run("perfx", args...).Stderr), shapes(peer.Run("perf-new", args...).Stderr)
			if len(ours) == 0 || !slices.Equal(ours, theirs) {
				t.Errorf("%s %s:\nours\n%s\nperf\n%s", format, options, strings.Join(ours, "\n"), strings.Join(theirs, "\n"))
			}
		}
	}
}
