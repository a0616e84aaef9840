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

// hardwareRows sums a report's samples and periods by the text of its rows: perf leaves some equal rows apart.
func hardwareRows(s *testenv.Sandbox, program string, clean func(string) string, args ...string) map[string][2]int {
	args = append([]string{"report", "-f", "--stdio", "-n", "--show-total-period", "-t", ";", "--kallsyms", s.Write("empty", nil)}, args...)
	if slices.Contains(args, "-s") { // or perf cuts names short
		args = append(args, "-w", "0,0,0"+strings.Repeat(",99", 9))
	}
	// Where a sort key has "symbol" in its name, perf adds a column of its own.
	rows, withoutIPC := map[string][2]int{}, removing(`;(- -|-|[\d.]+ \[ *[\d.]+%\])$`)
	for _, row := range separatedRows(s.Run(program, args...).Stdout) {
		if strings.HasPrefix(row, "# Samples") || strings.HasPrefix(row, "# Event count") || strings.HasPrefix(row, "# Total weight") {
			rows[row] = [2]int{}
		}
		if fields := strings.SplitN(row, ";", 4); len(fields) == 4 && row[0] != '#' {
			key := clean(withoutIPC(fields[3]))
			samples, _ := strconv.Atoi(fields[1])
			period, _ := strconv.Atoi(fields[2])
			rows[key] = [2]int{rows[key][0] + samples, rows[key][1] + period}
		}
	}
	return rows
}

func expectPerfsRows(t *testing.T, s *testenv.Sandbox, clean func(string) string, args ...string) {
	t.Helper()
	want := hardwareRows(s, "perf-new", clean, args...)
	if diff := cmp.Diff(want, hardwareRows(s, "perfx", clean, args...)); diff != "" || len(want) < 3 {
		t.Errorf("report %s has %d rows (-perf +perfx):\n%.3000s", args, len(want), diff)
	}
}

func TestBranchReportsEqualPerfsOnTheCorpus(t *testing.T) {
	t.Parallel()
	s, files := testenv.New(t), 0
	for _, fields := range formatManifest(t) {
		// perf gives perf_b.data's kernel to a module that is mapped at address 0.
		if !strings.Contains(fields[6], "branch-stack") || fields[0] == "simpleperf/perf_b.data" {
			continue
		}
		path := testenv.Corpus(t, "public", fields[0])
		clean := strings.NewReplacer("-23395", "42141").Replace // perf prints so many cycles as a negative number
		if strings.Contains(path, "raw_callgraph") {
			clean = strings.NewReplacer("[unknown]", "[kernel.kallsyms]").Replace // and gives this file's unused slots to the kernel
		}
		expectPerfsRows(t, s, clean, "-i", path, "-s", "comm,dso_from,dso_to,mispredict,abort,in_tx,cycles")
		// It also takes names from this machine's own C library and vDSO.
		addresses := removing(`.*(libc\.so\.6|\[vdso\]).*|\[.\] (0x)?`)
		expectPerfsRows(t, s, func(row string) string { return addresses(clean(row)) }, "-i", path, "-s", "dso_from,symbol_from,dso_to,symbol_to")
		expectPerfsWords(t, s, strings.Clone, "script", "-f", "-i", path, "-F", "tid,brstack")
		files++
	}
	if files < 12 {
		t.Errorf("only %d files have branches", files)
	}
}

func TestMemoryReportsEqualPerfsOnTheCorpus(t *testing.T) {
	t.Parallel()
	s, path := testenv.New(t), testenv.Corpus(t, "public", "quipper", "perf.data.weight_struct")
	// The kernel read this from a process, where perf does not look.
	clean := strings.NewReplacer("[k] 0x000055ffba5cda08;[unknown]", "[.] 0x000055ffba5cda08;islandserver").Replace
	expectPerfsRows(t, s, clean, "-i", path, "--mem-mode")
	expectPerfsRows(t, s, clean, "-i", path, "--mem-mode", "-s", "mem,snoop,tlb,locked")
	expectPerfsRows(t, s, clean, "-i", path, "--mem-mode", "-s", "weight,symbol_iaddr,symbol_daddr,dso_daddr")
	expectPerfsRows(t, s, clean, "-i", path, "-s", "comm,local_weight")
	expectPerfsWords(t, s, strings.Clone, "script", "-f", "-i", path, "-F", "addr,data_src,weight,ip")
}

func TestNamedBranchesEqualPerfs(t *testing.T) {
	t.Parallel()
	w := newWalker(t)
	before, after := w.writeBranches("before", 300, 9, 0), w.writeBranches("after", 400, 40, abi.SampleCallchain)
	for _, options := range []string{"", "-s srcline_from,srcline_to,addr_from,addr_to,mispredict", "-S step,main -s dso,sym", "--no-branch-stack"} {
		expectPerfsRows(t, w.Sandbox, strings.Clone, append([]string{"-i", before}, strings.Fields(options)...)...)
	}
	for _, fields := range []string{"+brstack", "brstacksym", "brstackoff,dso"} {
		expectPerfsWords(t, w.Sandbox, strings.Clone, "script", "-i", after, "-F", fields)
	}
	expectPerfsWords(t, w.Sandbox, strings.Clone, "script", "-i", w.writeCallStacks("lbr", 300))
	expectPerfsRows(t, w.Sandbox, strings.Clone, "-i", "lbr", "-g", "none", "--no-children")

	rulesAndStatistics := `(?m)^#[ .]*$|^.*(Tip|To display).*$|(?s:# Branch Statistics.*)`
	for _, strip := range []bool{false, true} {
		if strip {
			w.Run("strip", "-g", w.program)
		}
		expectPerfsWords(t, w.Sandbox, removing(rulesAndStatistics), "diff", "-c", "cycles", before, after)
		expectPerfsWords(t, w.Sandbox, removing(rulesAndStatistics), "diff", "-c", "cycles", "--cycles-hist", before, after)
		// perf's shares of the average cycles do not add up to 100%.
		expectPerfsWords(t, w.Sandbox, removing(rulesAndStatistics+`|[\d.]+% +\d +\[`), "report", "--stdio", "--total-cycles", "-i", before)
	}
	timings := func(program string) (found []string) {
		text := w.Run(program, "annotate", "--stdio2", "-i", before, "search").Stdout
		for _, match := range regexp.MustCompile(`(?m)(\d+\.\d\d) +(\d+) +(?:\w+: )? *[↓↑→←] (\w+)`).FindAllStringSubmatch(text, -1) {
			found = append(found, match[2]+" cycles at "+match[3])
		}
		return found
	}
	if want, got := timings("perf-new"), timings("perfx"); len(want) < 5 || !slices.Equal(want, got) {
		t.Errorf("annotate gives %q, and perf %q", got, want)
	}
}

// loopOfThree is total's loop run three times, then a return, and what led to it.
func loopOfThree(w *walker, cycles uint64) []walkedBranch {
	var jump, back, ret, call uint64
	for _, address := range slices.Sorted(maps.Keys(w.code)) {
		switch in, inTotal := w.code[address], w.symbols["total"] <= address && address < w.symbols["search"]; {
		case inTotal && in.mnemonic == "jmp":
			jump = address
		case inTotal && in.mnemonic == "jl":
			back = address
		case inTotal && in.mnemonic == "ret":
			ret = address
		case in.mnemonic == "call" && in.target == w.symbols["total"]:
			call = address
		}
	}
	const mispredicted, predicted = 1, 2
	again := walkedBranch{back, w.code[back].target, predicted | cycles<<4 | 1<<20}
	return []walkedBranch{
		{ret, w.code[call].next, mispredicted | 20<<4 | 6<<20}, again, again, again,
		{jump, w.code[jump].target, predicted | 3<<4 | 2<<20}, {call, w.symbols["total"], predicted | 7<<4 | 4<<20}, {},
	}
}

func TestBranchViewsOfAKnownPath(t *testing.T) {
	t.Parallel()
	w, cycles := newWalker(t), uint64(0)
	w.write("perf.data", abi.Attr{SampleType: abi.SampleBranchStack, BranchSampleType: abi.BranchAny}, 2, func(s *abi.Sample) []walkedBranch {
		cycles += 4 // 4, then 8
		s.IP = w.symbols["total"]
		return loopOfThree(w, cycles)
	})
	for args, wants := range map[string][]string{
		"report --branch-history": {"100.00% walk.c:11 [.] total walk 75.0% 0 9 | ---main walk.c:29 (RET predicted:0.0%) total walk.c:16 (cycles:20) " +
			"total walk.c:14 (COND_BWD) total walk.c:13 (cycles:6 iter:3 avg_cycles:6) total walk.c:13 (UNCOND) total walk.c:13 (cycles:3) " +
			"total walk.c:11 (CALL) main walk.c:29 (cycles:7) #"},
		"report":                {"COND_BWD: 50.0% COND: 50.0% UNCOND: 16.7% CALL: 16.7% RET: 16.7%"},
		"report --total-cycles": {"41.67% 40 55.56% 20 [walk.c:14 -> walk.c:16]", "37.50% 36 16.67% 6 [walk.c:14 -> walk.c:13]"},
		// The first block has six instructions, and the loop ten.
		"annotate --stdio2 --no-source total": {"IPC Cycle", "2.00 3 ↓ jmp", "1.67 6 ↑ jl"},
	} {
		got := strings.Join(strings.Fields(w.Run("perfx", strings.Fields(args)...).Stdout), " ")
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q:\n%s", args, want, got)
			}
		}
	}
}

func TestAFullListOfCallsIsMarkedTruncated(t *testing.T) {
	t.Parallel()
	w, depth := newWalker(t), 30
	attr := abi.Attr{SampleType: abi.SampleBranchStack | abi.SampleCallchain, BranchSampleType: abi.BranchCallStack}
	w.write("perf.data", attr, 2, func(s *abi.Sample) []walkedBranch {
		s.IP, s.Callchain = w.at, w.callchain()
		depth++
		return slices.Repeat([]walkedBranch{{w.symbols["search"], w.at, 0}}, depth)
	})
	r := w.Run("perfx", "script", "-F", "ip,sym")
	if strings.Count(r.Stdout, "search") != 31+32 || strings.Count(r.Stdout, "[truncated]") != 1 || !strings.Contains(r.Stderr, "1 stacks filled") {
		t.Errorf("of stacks of 31 and 32 calls, only the second should be cut:\n%s%s", r.Stdout, r.Stderr)
	}
}

func TestMemoryKeysEqualPerfs(t *testing.T) {
	t.Parallel()
	w := newWalker(t)
	// One field of the data source at a time, given by its shift and width, goes through all of its values.
	write := func(name string, fields ...[2]uint64) string {
		n := uint64(0)
		return w.writeAccesses(name, 128*len(fields), func() uint64 {
			field := fields[n/128]
			n++
			return 1<<6 | n%(1<<field[1])<<field[0] | 1<<43
		})
	}
	old := [][2]uint64{{0, 5}, {8, 4}, {12, 3}, {16, 3}, {19, 5}, {24, 2}, {26, 7}, {40, 3}}
	name := write("old", old...) // perf's report merges rows that differ only in the newer fields
	for _, keys := range []string{
		"snoop,locked,blocked", "mem", "sym,symbol_daddr,dso_daddr", "phys_daddr,data_page_size", "weight,ins_lat,retire_lat", "weight1,weight2,sym", "addr",
	} {
		expectPerfsRows(t, w.Sandbox, strings.Clone, "-i", name, "--mem-mode", "-s", keys)
	}
	// perf cuts the description at 80 characters.
	expectPerfsWords(t, w.Sandbox, func(text string) string { return regexp.MustCompile(`(?m)^(.{88}).*`).ReplaceAllString(text, "$1") },
		"script", "-i", write("all", append(old, [2]uint64{33, 5}, [2]uint64{38, 2})...), "-F", "data_src")
	lines := hardwareRows(w.Sandbox, "perfx", strings.Clone, "-i", name, "-s", "dcacheline")
	counter := fmt.Sprintf("[.] 0x%016x", (w.symbols["counter"]-walkBase-0x1000)&^63)
	if lines[counter][0] < 250 || lines["[X] 0x00007f0000001000"][0] < 250 {
		t.Errorf("want a third of the accesses in the line %s, and a third unmapped: %v", counter, lines)
	}
}

func TestHardwareViewsDoNotDependOnWorkersAndSurviveDamage(t *testing.T) {
	t.Parallel()
	w := newWalker(t)
	w.writeBranches("branches", 12000, 9, abi.SampleCallchain)
	w.writeAccesses("accesses", 60000, func() uint64 { return 1 << w.random.IntN(44) })
	views := []string{
		"report -i branches -S step", "report -i branches --branch-history", "report -i branches --total-cycles", "annotate -i branches total",
		"diff -c cycles --cycles-hist branches small", "report -i accesses --mem-mode", "report -i accesses -s dcacheline,weight1",
	}
	w.writeBranches("small", 40, 30, abi.SampleCallchain)
	for _, view := range views {
		var outputs []string
		for _, workers := range []string{"1", "5"} {
			w.Env = []string{"GOMAXPROCS=" + workers}
			outputs = append(outputs, w.Run("perfx", strings.Fields(view)...).Stdout)
		}
		if outputs[0] != outputs[1] || strings.Count(outputs[0], "\n") < 12 {
			t.Errorf("%s, with 1 worker and with 5:\n%.2000s", view, cmp.Diff(outputs[0], outputs[1]))
		}
	}
	w.writeAccesses("few", 200, w.random.Uint64)
	for range 3 {
		for source, name := range map[string]string{"small": "branches", "few": "accesses"} {
			file := readFile(t, w.Path(source))
			for range 100 {
				file[len(file)/8+w.random.IntN(len(file)*3/4)] = byte(w.random.Uint32())
			}
			w.Write(name, file)
		}
		for _, view := range append(views, "script -i branches -F brstacksym,dso", "script -i accesses -F data_src") {
			if r := w.Try("perfx", strings.Fields(view)...); strings.Contains(r.Stderr, "goroutine ") || r.Status == 2 || r.Status > 3 {
				t.Fatalf("%s on a damaged file: status %d\n%s", view, r.Status, r.Stderr)
			}
		}
	}
}

func TestHardwareViewsSayWhatARecordingLacks(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Run("perfx", "record", "-e", "page-faults:u", "-c", "1", "true")
	for args, message := range map[string]string{
		"report -b": "record with -b", "report --branch-history": "record with -b", "report --total-cycles": "record with -b",
		"report -s mispredict": "record with -b", "script -F brstack": "record with -b", "script -F data_src": "record with -d",
		"report --mem-mode": "with -d and -W", "report -s symbol_daddr": "record with -d", "report --mem-mode -b": "choose one",
	} {
		if r := s.Try("perfx", strings.Fields(args)...); r.Status == 0 || !strings.Contains(r.Stderr, message) {
			t.Errorf("%s: status %d, %q; want %q", args, r.Status, r.Stderr, message)
		}
	}
}
