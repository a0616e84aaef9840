package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/testenv"
)

func expectPerfsWords(t *testing.T, s *testenv.Sandbox, clean func(string) string, args ...string) {
	t.Helper()
	want := strings.Fields(clean(s.Run("perf-new", args...).Stdout))
	if got := strings.Fields(clean(s.Run("perfx", args...).Stdout)); len(want) < 10 || !slices.Equal(want, got) {
		t.Errorf("%s has %d words (-perf +perfx):\n%.3000s", args, len(want), cmp.Diff(want, got))
	}
}

func removing(pattern string) func(string) string {
	matcher := regexp.MustCompile(pattern)
	return func(text string) string { return matcher.ReplaceAllString(text, "") }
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

// withoutTies sorts a report's lines, leaving out the tips, the rules and the bars of its trees: perf's order of equal rows
// and branches depends on its memory addresses.
func withoutTies(report string) []string {
	report = regexp.MustCompile(`(?m)^# (\(Tip|To display).*$|\||\.{3,}`).ReplaceAllString(report, "")
	return slices.Sorted(slices.Values(squeezedLines(report)))
}

// recordPool has perf record only the program's own code, where the two have no known differences.
func recordPool(t *testing.T, options string) *testenv.Sandbox {
	t.Parallel()
	s := testenv.New(t)
	program := s.Compile("pool", "gcc", "testdata/options/pool.c", "-O0", "-g", "-static", "-pthread")
	s.Run("perf-new", append(strings.Fields("record -q -N -o perf.data --all-user "+options), "--", program)...)
	return s
}

const poolEvents = "-e cpu-clock/period=1000000,name=cpu-clock/,page-faults/period=1,name=page-faults/ "
