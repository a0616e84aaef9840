package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

func TestTemplatesAreReadable(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	program := s.Compile("templates", "g++", "testdata/investigations/templates.cc", "-O2", "-g")
	bare := s.Compile("bare", "g++", "testdata/investigations/templates.cc", "-O2")
	wantInSummary(t, s.Run("perfx", "profile", "-e", "cpu-clock:u", bare).Stdout, `bare has no line table`)
	wantInSummary(t, s.Run("perfx", "profile", "-e", "cpu-clock:u", program).Stdout,
		`% Indexer::fill templates`, `Hottest call paths [\d.]+% UniqueList::add ← Indexer::fill ← main`, `function name Next`)
	p := newPane(t, s, "perfx report")
	p.await(`\[\.\] Indexer::fill`)
	p.press("g")
	p.await("▏Indexer::fill")
	if near := s.Try("perfx", "annotate", "fill").Stderr; !strings.HasSuffix(near, "with samples: Indexer::fill\n") {
		t.Errorf("the hint is %q", near)
	}
	if listing := s.Run("perfx", "annotate", "Indexer::fill").Stdout; !strings.Contains(listing, "list.add(i);") {
		t.Errorf("the name in the hint gives\n%s", listing)
	}
}

func TestDiffFindsTheCallerAndFollowsMovedLines(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	for _, build := range []string{"-DOLD", "-DNEW"} {
		s.Run("perfx", "record", "-g", "-F", "2000", "-e", "cpu-clock:u", s.Compile("app", "gcc", "testdata/investigations/regressed.c", "-O1", "-g", build))
	}
	for options, patterns := range map[string][]string{
		"--children":            {`% +\S+ +\S+ +\S+ +MORE +app +\[\.\] render`, `MORE +app +\[\.\] allowed`, `(9\d|100)\.\d\d% .* MORE +app +\[\.\] main`},
		"-s srcline":            {`% .* regressed\.c:106 -> regressed\.c:116`},
		"--children -s srcline": {`MORE +regressed\.c:120 -> regressed\.c:130`, `MORE +regressed\.c:129 -> regressed\.c:139`, `new +MORE +regressed\.c:122`},
	} {
		table := s.Run("perfx", append([]string{"diff"}, strings.Fields(options)...)...).Stdout
		for _, pattern := range patterns {
			if !regexp.MustCompile(`(?m)` + pattern + `$`).MatchString(table) {
				t.Errorf("diff %s lacks %q:\n%s", options, pattern, table)
			}
		}
	}
	if notices := s.Run("perfx", "diff").Stderr; !strings.Contains(notices, "--children adds") {
		t.Errorf("nothing points to the callers: %s", notices)
	}
	if notices := s.Run("perfx", "flamegraph", "--diff", "perf.data.old").Stderr; !strings.Contains(notices, "perf.data.old: ") {
		t.Errorf("the baseline's notices lack its name: %s", notices)
	}
	s.Run("perfx", "record", "true")
	if flat := s.Try("perfx", "diff", "--children"); flat.Status != 1 || !strings.Contains(flat.Stderr, "record with -g") {
		t.Errorf("with no stacks: %+v", flat)
	}
}

// Each of a recursive, stripped program's frames is another address with no name.
func TestDiffCountsUnnamedCallersOnce(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Run("perfx", "record", "-g", "-e", "cpu-clock:u", s.Compile("shapes", "g++", shapesSource, "-O2", "-s", "-pthread"), "deep", "50")
	rows := s.Run("perfx", "diff", "--children", "-q", "-t", ";", "-s", "symbol", "perf.data", "perf.data").Stdout
	if !regexp.MustCompile(`(?m)^ *([5-9]\d\.\d\d|100\.00) *;.*\[\.\] \[unknown\]`).MatchString(rows) {
		t.Errorf("want one row with most of the samples, got\n%s", rows)
	}
}

func TestProfileSaysWhatGoroutinesHide(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	s := testenv.New(t)
	program := s.Compile("parked", "go", "testdata/investigations/parked.go")
	wantInSummary(t, s.Run("perfx", "profile", program).Stdout, `blocks no thread`, `goroutine profile`)
	wantInSummary(t, s.Run("perfx", "profile", "--off-cpu", program).Stdout, `blocks no thread`, `perfx report --wall -x -p 'goexit\\b'`,
		`Hottest call paths in goroutines .*\[blocked\] ← … ← syscall.Nanosleep ← main.inKernel`)
	rows := s.Run("perfx", "report", "--wall", "-x", "-p", `goexit\b`, "-g", "none", "-q").Stdout
	if first, _, _ := strings.Cut(rows, "main.inKernel"); first == rows || strings.Contains(first, "main.onTimer") || strings.Contains(rows, "runtime.sysmon") {
		t.Errorf("want the system call, before the timer and without idle threads, in\n%s", rows)
	}
}

func TestProfileSaysThatAnAttachedProcessWaited(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	pid := fmt.Sprint(s.Start("sleep", "100").Process.Pid)
	wantInSummary(t, s.Run("perfx", "profile", "-e", "cpu-clock", "-p", pid, "--", "sleep", "0.3").Stdout, `it mostly waited`)
}
