package e2e

import (
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
)

func TestReportOptionsMatchPerf(t *testing.T) {
	s := recordPool(t, poolEvents+"--sample-cpu --all-cgroups -s")
	// perf adds empty columns for branches beside some keys.
	clean := removing(`(?m)IPC +\[IPC Coverage\]|  - +- +$`)
	for _, options := range []string{
		"-H", "-H -n -s comm,sym", "-H -s {comm,dso},sym", "-H -t ;", "-H -q -s tgid,pid", "-H --percent-limit 20 -s dso,comm",
		"-s comm_nodigit", "-s socket,cgroup,comm", "--socket-filter 0", "--switch-on cpu-clock", "--stdio-color always",
		"-s time --time-quantum 10000000", "-T", "--skip-empty --disable-order",
		"-s symbol_size,sym -S spin,main,_start", // perf stretches _fini, which has no size, over the end of its section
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
	// The C library has no frame pointers, so its callers can be any data, which the two print differently.
	expectPerfsLines(t, s, strings.TrimSpace, "report --stdio --no-children --ignore-callees ^descend$ -s sym -g folded -n -S spin,descend")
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

func TestFractalGraphCountsStacksThatEndInItsTrunk(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0xa1, abi.ContextUser, 0xa1)
	for second := range uint64(3) {
		s.sample(during(2+second, 10), 0xa1, abi.ContextUser, 0xa1, 0xb1)
	}
	s.expect("report -q --no-children -F overhead -g fractal,callee", "100.00%", "|", "---0xa1", "|", "|--75.00%--0xb1", "--25.00%--[...]")
}

func TestGroupSortIndexNeedsAGroup(t *testing.T) {
	s := twoClocks(t)
	wantText(t, s.Try("perfx", "report", "--group-sort-idx", "1").Stderr, "add --group")
	s.expect("report -q --group --group-sort-idx 1 -F period,pid", "100 200 1::1")
}

func TestATableWithNoKeysHasOneRow(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0xa1, abi.ContextUser, 0xa1, 0xb1)
	for _, options := range []string{"-F overhead", "-s overhead", "-s overhead -H"} {
		s.expect("report -q --no-children "+options, "100.00%", "|", "---0xa1", "0xb1")
	}
}
