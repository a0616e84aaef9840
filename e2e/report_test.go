package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/testenv"
)

// recordTree records the call tree program's user code, with the given recorder and options.
func recordTree(t *testing.T, recorder string, options ...string) *testenv.Sandbox {
	t.Helper()
	s := testenv.New(t)
	flags := []string{"-O0", "-static"}
	if slices.Contains(options, "-g") {
		// The C library has no frame pointers, so any word on the stack can pass for its caller.
		flags = append(flags, "-Wl,--entry=bare_start")
	}
	program := s.Compile("tree", "gcc", "testdata/report/tree.c", flags...)
	s.Run(recorder, slices.Concat([]string{"record", "-q", "-N", "-o", "perf.data"}, options, []string{"--", program})...)
	return s
}

// zeroedHeap has malloc return zeros. Otherwise perf calls a fractal graph's [...] inlined, or not, by what its heap held.
const zeroedHeap = "GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=255"

func TestReportEqualsPerf(t *testing.T) {
	t.Parallel()
	for recording, variants := range map[string][]string{
		"-e cpu-clock:u -g --sample-cpu": {
			"", "--no-children", "-g none -n --show-total-period --show-cpu-utilization", "-g fractal,5", "-g fractal,20,callee --no-children",
			"-g flat --no-children -S second,recurse,leaf", // elsewhere one stack can be the beginning of another, which perf miscounts
			"-g folded,count", "-g graph,3,period,callee", "-G --no-children", "--percent-limit 20",
			"-s sym --no-children", "-s dso,comm -g none", "-s pid,cpu -g none", "-s time --time-quantum 20ms -g none --no-children",
			"-s symoff -g none --no-children", "-p ^first -s parent,sym -g none --no-children", "-F period,sample,sym -g none",
			"-S leaf -g none --no-children", "-d tree --no-children", "-c tree -g none", "-C 0,1 -g none", "--max-stack 2 --no-children", "-q",
			"-S leaf --percentage relative -g none --no-children",
		},
		"-e cpu-clock:u":                             {"", "-t , -n -s sym", "-w 9,3,3,6", "-s +pid", "-F +period"},
		"-e cpu-clock:u,page-faults:u":               {"", "--group -n"},
		"-e {cpu-clock:u,task-clock:u}":              {"-n --show-total-period"},
		"-e {cpu-clock,page-faults}:Su --no-inherit": {"-n --show-total-period"},
	} {
		t.Run(recording, func(t *testing.T) {
			t.Parallel()
			s := recordTree(t, "perf-new", strings.Fields(recording)...)
			for _, variant := range variants {
				args := strings.Fields("report --stdio --no-inline " + variant)
				perfs := s.Run("env", slices.Concat([]string{zeroedHeap, testenv.Tool(t, "perf-new")}, args)...).Stdout
				if diff := cmp.Diff(withoutTies(perfs), withoutTies(s.Run("perfx", args...).Stdout)); diff != "" {
					t.Errorf("report %s (-perf +perfx):\n%s", variant, diff)
				}
			}
		})
	}
}

func TestScriptEqualsPerf(t *testing.T) {
	t.Parallel()
	for recording, variants := range map[string][]string{
		"-e cpu-clock:u -g --sample-cpu": {
			"", "-G", "-F +pid,+misc,-period --ns", "-F comm,pid", "-F ip,dso,tid", "-F sw:tid,time,event", "-S leaf", "-C 0", "-c tree",
			"--max-stack 2", "--show-task-events --show-mmap-events",
		},
		"-e cpu-clock:u,page-faults:u -d":            {"", "-F +addr,-dso", "--dsos tree"},
		"-e cpu-clock:u --call-graph dwarf,64":       {"-G -F +uregs"},
		"-e {cpu-clock,page-faults}:Su --no-inherit": {""},
	} {
		t.Run(recording, func(t *testing.T) {
			t.Parallel()
			s := recordTree(t, "perf-new", strings.Fields(recording)...)
			for _, variant := range variants {
				args := strings.Fields("script --no-inline " + variant)
				if diff := cmp.Diff(squeezedLines(s.Run("perf-new", args...).Stdout), squeezedLines(s.Run("perfx", args...).Stdout)); diff != "" {
					t.Errorf("script %s (-perf +perfx):\n%.2000s", variant, diff)
				}
			}
		})
	}
}

func TestPercentagesOfTimeEqualPerfs(t *testing.T) {
	t.Parallel()
	s := recordTree(t, "perfx", "-e", "cpu-clock:u")
	// A stall can leave any one part without samples, but not the first or the last.
	for ranges, hasEnd := range map[string]bool{"25%/1": true, "25%/2": false, "25%/3": false, "25%/4": true, "0%-10%,90%-100%": true} {
		args := []string{"script", "-F", "time,ip", "--ns", "--time", ranges}
		if theirs, ours := s.Run("perf-new", args...).Stdout, s.Run("perfx", args...).Stdout; ours != theirs || hasEnd && ours == "" {
			t.Errorf("--time %s (-perf +perfx):\n%s", ranges, cmp.Diff(theirs, ours))
		}
	}
}

func TestCallThatNeverReturnsIsChargedToItsCaller(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Run("perfx", "record", "-N", "--call-graph", "fp", "--", s.Compile("tree", "gcc", "testdata/report/tree.c", "-O0"), "finish")
	if report := s.Run("perfx", "report", "-g", "folded").Stdout; !strings.Contains(report, "main;finish;leave") || strings.Contains(report, "bystander") {
		t.Errorf("want main;finish;leave and no bystander:\n%s", report)
	}
}

func TestOutputIsTheSameForAnyNumberOfWorkers(t *testing.T) {
	t.Parallel()
	racing := testenv.RaceBinary(t)
	for _, stacks := range []string{"fp", "dwarf,512"} {
		s := testenv.New(t)
		program := s.Compile("tree", "gcc", "testdata/report/tree.c", "-O0", "-g")
		s.Run("perfx", "record", "-N", "-F", "20000", "--sample-cpu", "--call-graph", stacks, "--", "sh", "-c", program+"; ls -R /usr/include >/dev/null; "+program)
		if info, err := os.Stat(s.Path("perf.data")); err != nil || info.Size() < 300<<10 {
			t.Fatalf("the recording is too small to be shared between workers: %v, %v", info, err)
		}
		for _, command := range []string{"report", "report -v -g fractal -s pid,cpu,sym,srcline", "script --show-task-events -F +srcline"} {
			var first string
			for _, workers := range []string{"1", "2", "8"} {
				s.Env = []string{"GOMAXPROCS=" + workers, "GORACE=atexit_sleep_ms=0"}
				output := s.Run(racing, strings.Fields(command)...).Stdout
				if workers == "1" {
					first = output
				}
				if output != first || !strings.Contains(output, "leaf") {
					t.Errorf("%s on %s stacks: %d bytes with %s workers, %d with one", command, stacks, len(output), workers, len(first))
				}
			}
		}
	}
}
