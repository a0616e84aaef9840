package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

// recordPool has perf record only the program's own code, where the two have no known differences.
func recordPool(t *testing.T, options string) *testenv.Sandbox {
	t.Parallel()
	s := testenv.New(t)
	program := s.Compile("pool", "gcc", "testdata/readflags/pool.c", "-O0", "-g", "-static", "-pthread")
	s.Run("perf-new", append(strings.Fields("record -q -N -o perf.data --all-user "+options), "--", program)...)
	return s
}

// expectPerfsLines compares the lines of two reports, in any order.
func expectPerfsLines(t *testing.T, s *testenv.Sandbox, clean func(string) string, command string) {
	t.Helper()
	lines := func(program string) []string {
		return withoutTies(clean(s.Run(program, strings.Fields(command)...).Stdout))
	}
	if want, got := lines("perf-new"), lines("perfx"); len(want) < 4 || !slices.Equal(want, got) {
		t.Errorf("%s has %d lines (-perf +perfx):\n%s", command, len(want), cmp.Diff(want, got))
	}
}

const poolEvents = "-e cpu-clock/period=1000000,name=cpu-clock/,page-faults/period=1,name=page-faults/ "

func TestScriptOptionsMatchPerf(t *testing.T) {
	s := recordPool(t, poolEvents+"-k mono --sample-cpu --all-cgroups")
	address := strings.Fields(s.Run("perfx", "script", "-F", "ip", "-S", "spin").Stdout)[0]
	for _, options := range []string{
		"--reltime", "--reltime -S spin --ns", "--deltatime --show-task-events", "--deltatime -c pool-1,pool-22",
		"-F +tod", "-F tod,ip --ns", "-F +cgroup", "-F +insn -S spin", "-S 0x" + address + " --addr-range 40", "-S " + address + ",_start",
		"--switch-on cpu-clock", "--switch-on cpu-clock --switch-off page-faults", "--switch-on page-faults --switch-off cpu-clock --show-on-off-events",
		"--merge-callchains --demangle-kernel --show-kernel-path -S spin",
	} {
		expectPerfsWords(t, s, strings.TrimSpace, strings.Fields("script "+options)...)
	}
	dumps := func(program string) (lines []string) {
		s.Run(program, "script", "--per-event-dump")
		return squeezedLines(s.Run("sh", "-c", "tail -n +1 *.dump; rm *.dump").Stdout)
	}
	if want, got := dumps("perf-new"), dumps("perfx"); len(want) < 10 || !slices.Equal(want, got) {
		t.Errorf("--per-event-dump (-perf +perfx):\n%s", cmp.Diff(want, got))
	}
}

func TestAnEventsFileIsPrivateAndBesideItsInput(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	var file tracedFile
	file.sample(file.event("/../demo", "name: tick\nID: 1\nformat:\n\nprint fmt: \"\"\n"), 7, 7, 1, nil)
	file.write(t, s, "perf.data")
	said := s.Run("perfx", "script", "-F", "tid", "--per-event-dump").Stderr
	if info, err := os.Stat(s.Path("perf.data.....demo:tick.dump")); err != nil || info.Mode().Perm() != 0o600 || info.Size() == 0 {
		t.Errorf("%v, %v; %s", info, err, said)
	}
}

func TestScriptShowsTheSampledCode(t *testing.T) {
	needsX86(t)
	s := recordPool(t, "-e cpu-clock -c 1000000")
	listed := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^ +(\w+):\t([0-9a-f ]+)\t(\w+)`).FindAllStringSubmatch(s.Run("objdump", "-d", "-w", "--disassemble=spin", "pool").Stdout, -1) {
		listed[match[1]] = "insn: " + strings.TrimSpace(match[2]) + " " + match[3]
	}
	for _, line := range squeezedLines(s.Run("perfx", "script", "-S", "spin", "-F", "ip,insn,disasm").Stdout) {
		if address, rest, _ := strings.Cut(line, " "); listed[address] == "" || !strings.HasPrefix(rest, listed[address]) {
			t.Errorf("got %q, and objdump has %q", line, listed[address])
		}
	}
	expectPerfsWords(t, s, strings.TrimSpace, "script", "-S", "spin", "-F", "ip,insnlen")
	source := s.Run("perfx", "script", "-S", "spin", "-c", "pool-22", "-F", "tid,srccode").Stdout
	shown := regexp.MustCompile(`(?m)^\|.*`).FindAllString(source, -1)
	if !regexp.MustCompile(`(?m)^\|12 .*sink \+= i;$`).MatchString(source) || len(slices.Compact(slices.Clone(shown))) != len(shown) {
		t.Errorf("want line 12, and no line twice in a row:\n%s", source)
	}
}

func TestReportOptionsMatchPerf(t *testing.T) {
	s := recordPool(t, poolEvents+"--sample-cpu --all-cgroups -s")
	// perf adds empty columns for branches beside some keys.
	clean := removing(`(?m)IPC +\[IPC Coverage\]|  - +- +$`)
	for _, options := range []string{
		"-H", "-H -n -s comm,sym", "-H -s {comm,dso},sym", "-H -t ;", "-H -q -s tgid,pid", "-H --percent-limit 20 -s dso,comm",
		"-s comm_nodigit", "-s socket,cgroup,comm", "-s symbol_size,sym", "--socket-filter 0", "--switch-on cpu-clock", "--stdio-color always",
		"-s time --time-quantum 10000000", "-T", "--skip-empty --disable-order",
	} {
		expectPerfsLines(t, s, clean, "report --stdio "+options)
	}
	expectPerfsWords(t, s, strings.TrimSpace, "report", "--tasks")
	// perf takes every mapping for a shared one.
	expectPerfsWords(t, s, strings.NewReplacer(" r-xs ", " r-xp ").Replace, "report", "--mmaps")
	if result := s.Try("perfx", "report", "perf.data"); result.Status != 2 || !strings.Contains(result.Stderr, "-i perf.data") {
		t.Errorf("a recording was taken for a function: %+v", result)
	}
}

func TestStackOptionsMatchPerf(t *testing.T) {
	s := recordPool(t, "-e cpu-clock -c 1000000 -g")
	expectPerfsWords(t, s, strings.TrimSpace, "script", "-S", "spin", "--stop-bt", "descend,main")
	expectPerfsLines(t, s, strings.TrimSpace, "report --stdio --no-children --ignore-callees ^descend$ -s sym -g folded -n")
	expectPerfsLines(t, s, strings.TrimSpace, "report --stdio --no-children -g none spi")
	if text := s.Run("perfx", "report", "--ignore-callees", "^descend$", "-S", "descend", "-g", "folded,0,callee", "--no-children", "-q").Stdout; strings.Contains(text, "descend;descend") ||
		strings.Contains(text, "spin") || !strings.Contains(text, "descend;work") {
		t.Errorf("the recursion is not folded:\n%s", text)
	}
}

func TestHierarchyCountsASampleOnceAtEachLevel(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.exec(during(1, 10), "app")
	s.mmap(during(1, 10), 0x1000, 0x1000, "/none/main")
	s.mmap(during(1, 10), 0x2000, 0x1000, "/none/lib")
	for second := range uint64(3) {
		s.sample(during(2+second, 10), 0x2010, abi.ContextUser, 0x2010, 0x2020, 0x1010)
	}
	s.sample(during(5, 10), 0x1020, abi.ContextUser, 0x1020)
	s.expect("report -H -q -g none -s comm,dso", "100.00% 100.00% app", "100.00% 25.00% main", "75.00% 75.00% lib")
	s.expect("report -H -q -g none --no-children --percent-limit 80 -s comm,dso", "100.00% app", "no entry >= 80.00%")
}

func TestLatencyIsTimeOnTheClock(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll|abi.AttrContextSwitch)
	// One thread runs alone for two seconds, and then three share three seconds.
	s.exec(during(1, 10), "serial")
	s.sample(during(2, 10), 0x1000)
	s.sample(during(3, 10), 0x1000)
	s.change(during(4, 10), abi.MiscSwitchOut)
	for pid := int32(20); pid < 23; pid++ {
		s.exec(during(5, pid), "parallel")
		s.change(during(5, pid), 0)
		for second := range uint64(3) {
			s.sample(during(6+second, pid), 0x1000)
		}
	}
	s.expect("report -q --no-children --latency -s comm", "60.00% 81.82% parallel", "40.00% 18.18% serial")
	s.expect("report -q --latency -s comm --percent-limit 30", "60.00% 81.82% 60.00% 81.82% parallel", "40.00% 18.18% 40.00% 18.18% serial")
	s.expect("report -q -F sample,parallelism,comm", "9 3 parallel", "2 1 serial")
	s.expect("report -q -F overhead,comm --parallelism 1-2", "18.18% serial")
}

func TestLatencyReportMatchesPerf(t *testing.T) {
	s := recordPool(t, "-e cpu-clock -c 1000000 --latency")
	// With every sample at one parallelism, latency and overhead agree whatever the machine's load.
	expectPerfsLines(t, s, strings.TrimSpace, "report --stdio --latency --parallelism 1 --percentage relative -s comm")
}

func TestSwitchesHoldAcrossRounds(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	var file tracedFile
	event := func(name, id string) uint64 {
		return file.event("demo", "name: "+name+"\nID: "+id+"\nformat:\n\tfield:int n;\toffset:4;\tsize:4;\tsigned:0;\n\nprint fmt: \"%d\", REC->n\n")
	}
	enter, leave, tick := event("enter", "1"), event("leave", "2"), event("tick", "3")
	// As when the switches are in the ring of a CPU that is drained later.
	for _, second := range []uint64{1, 3, 5, 7, 9} {
		file.sample(tick, 1, 1, second*1e9, make([]byte, 8))
	}
	for second, id := range map[uint64]uint64{2: enter, 4: leave, 6: leave, 8: enter} {
		file.sample(id, 1, 1, second*1e9, make([]byte, 8))
	}
	file.write(t, s, "perf.data")
	times := func(options string) []string {
		return tracedLines(s, "perfx", strings.Fields("script -F time "+options)...)
	}
	expectLines(t, times("--switch-on enter --switch-off leave"), "3.000000:", "9.000000:")
	expectLines(t, times("--switch-on enter --switch-off leave --show-on-off-events --deltatime"), "0.000000:", "1.000000:", "1.000000:", "4.000000:", "1.000000:")
	expectLines(t, times("--switch-off demo:leave"), "1.000000:", "2.000000:", "3.000000:")
	expectLines(t, tracedLines(s, "perfx", "report", "-q", "--group", "--group-sort-idx", "1", "-F", "sample", "-s", "sample,time", "--time", "3,4"), "0 1 3.000000", "1 0 4.000000")
}

func TestTasksKeepReusedIDsApart(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.exec(during(1, 10), "shell")
	s.fork(during(2, 10), 20)
	s.exec(during(3, 20), "first\x1b")
	s.fork(during(4, 20), 30)
	s.fork(during(5, 30), 20)
	s.exec(during(6, 20), "second")
	s.mmap(during(6, 20), 0x1000, 0x1000, "/none/second")
	s.expect("report --mmaps", "# pid tid ppid comm", "0 0 -1 |swapper", "10 10 -1 | shell", `20 20 10 | first\x1b`, `30 30 20 | first\x1b`,
		"20 20 30 | second", "1000-2000 --xp 00000000 0 /none/second")
}

func TestPagerOnlyOnRequest(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0x1000)
	s.expect("--no-pager script -F pid", "10")
	s.expect("-p script -F pid", "10") // not a terminal
	for options, want := range map[string]string{"-p": "paged: 100.00%", "--paginate --no-pager": "", "": ""} {
		cmd, _, screen := onTerminal(t, s.Sandbox, "env PAGER='sed s/^/paged:/' "+testenv.Binary(t)+" "+options+" report -q -s pid --no-children")
		err := cmd.Wait()
		if text := strings.Join(strings.Fields(screen.String()), " "); err != nil || !strings.Contains(text, "100.00%") || strings.Contains(text, "paged") != (want != "") || !strings.Contains(text, want) {
			t.Errorf("perfx %s report: %v: %q", options, err, text)
		}
	}
}

func TestOptionsThatCannotHoldAreRefused(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0x1000)
	s.expect("evlist", "cpu-clock")
	for command, want := range map[string]string{
		"script --itrace":              "not supported",
		"report --no-skip-empty":       "not supported",
		"script --reltime --deltatime": "not both",
		"script --addr-range 4":        "needs an address",
		"script --switch-on cpu-clok":  "did you mean cpu-clock",
		"script --show-on-off-events":  "goes with --switch-on",
		"script -F +tod":               "time of day",
		"script flamegraph":            "'perfx flamegraph'",
		"report --latency":             "record with --latency",
		"report --parallelism 2":       "record with --latency",
		"report --socket-filter 0":     "--sample-cpu",
		"report -s cgroup":             "--all-cgroups",
		"report --group-sort-idx 1":    "number 0",
		"report --tasks --stats":       "neither",
		"report --ignore-callees (":    "ignore-callees",
		"script -F pid,event,addr,ip":  "has the field addr",
	} {
		if result := s.Try("perfx", strings.Fields(command)...); result.Status == 0 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want a failure with %q, got %+v", command, want, result)
		}
	}
}
