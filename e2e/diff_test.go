package e2e

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/testenv"
)

func recordPhases(s *testenv.Sandbox, name, program, slowed string) {
	s.Run("perfx", "record", "-o", name, "-e", "cpu-clock/period=250000/u", "-e", "page-faults/period=1/u", "--", s.Path(program), slowed)
}

func TestDiffEqualsPerfs(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Compile("phases", "gcc", "testdata/diff/phases.c", "-O1")
	recordPhases(s, "perf.data.old", "phases", "100")
	recordPhases(s, "perf.data", "phases", "300")
	recordPhases(s, "third", "phases", "20")
	// perf labels all of an object's unnamed code with one address, and may pick another of a function's aliases.
	otherNames := regexp.MustCompile(`(?m)(\.so[.0-9]*|\[vdso\]) *;\[\.\] .*$`)
	for _, options := range []string{
		"", "third", "-c delta -p -F", "-c ratio -F", "-c wdiff:2,3 -F", "perf.data.old perf.data third -o 2 -p", "-o 0", "-s comm,dso",
		"-d phases", "-C phases -s comm,dso", "-S steady,slowed", "-S steady,slowed --percentage relative", "--time 0%-50%:0%-90%", "-q",
	} {
		args := append([]string{"diff", "-t", ";"}, strings.Fields(options)...)
		rows := func(program string) []string {
			return separatedRows(otherNames.ReplaceAllString(s.Run(program, args...).Stdout, "$1"))
		}
		want, got := rows("perf-new"), rows("perfx")
		isSlowed := func(row string) bool { return strings.HasSuffix(row, "slowed") }
		if len(want) < 4 || slices.IndexFunc(want, isSlowed) != slices.IndexFunc(got, isSlowed) && !strings.Contains(options, "relative") {
			t.Errorf("diff %s is in the order\n%q, want\n%q", options, got, want)
		}
		slices.Sort(want) // ties are in no set order
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("diff %s (-perf +perfx):\n%s", options, diff)
		}
	}
}

func TestDiffMarksOnlyTheFunctionThatSlowed(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Compile("phases", "gcc", "testdata/diff/phases.c", "-O1")
	s.Compile("phases-v2", "gcc", "testdata/diff/phases.c", "-O1", "-DREBUILT")
	recordPhases(s, "before", "phases", "200")
	recordPhases(s, "after", "phases-v2", "300")
	result := s.Run("perfx", "diff", "before", "after")
	clock, faults, _ := strings.Cut(result.Stdout, "# Event 'page-faults")
	for _, want := range []struct {
		table, function, verdict string
		least, most              float64
	}{
		{clock, "slowed", "MORE", 30, 70}, {clock, "steady", "noise", -15, 15}, {clock, "copied.constprop.0", "noise", -15, 15},
		{faults, "main", "MORE", 49, 51},
	} {
		row := regexp.MustCompile(`(?m)^ +[\d.]+% +\S+% +\S+ +(\S+)% +(\w+) +phases +\[\.\] ` + want.function + `$`).FindStringSubmatch(want.table)
		if row == nil {
			t.Fatalf("%s is not matched across the rebuild:\n%s", want.function, result.Stdout)
		}
		if change, _ := strconv.ParseFloat(row[1], 64); row[2] != want.verdict || change < want.least || change > want.most {
			t.Errorf("want %+v%% to %+v%% and %s, got %s", want.least, want.most, want.verdict, row[0])
		}
	}
	if strings.Count(clock, "MORE") != 2 || strings.Contains(clock, "LESS") {
		t.Errorf("only the total and one function should have changed:\n%s", clock)
	}
	if !strings.Contains(result.Stderr, "comparing phases-v2 of after with phases") {
		t.Errorf("the rename is not announced: %s", result.Stderr)
	}
	if rows := s.Run("perfx", "diff", "-b", "-q", "-t", ";", "-s", "comm", "before", "after").Stdout; strings.Count(rows, "100.00") != 2 {
		t.Errorf("the renamed command is not matched:\n%s", rows)
	}
}

func TestDiffSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Run("perfx", "record", "-o", "clock", "-e", "cpu-clock:u", "true")
	s.Run("perfx", "record", "-o", "faults", "-e", "page-faults:u", "-c", "1", "true")
	whole := readFile(t, s.Path("faults"))
	s.Write("cut", whole[:len(whole)/2])
	for _, c := range []struct {
		args, message string
		status        int
	}{
		{"", "perf.data.old", 1}, {"clock faults", "faults does not have the event cpu-clock:u", 1},
		{"clock clock -o 2", "--order", 2}, {"clock clock -c wdiff:1", "two whole weights", 2}, {"clock clock -c ratoi", "ratio", 2},
		{"clock clock --cycles-hist", "-c cycles", 2}, {"clock clock -c cycles", "no branch stacks", 1}, {"- -", "standard input", 2},
		{"clock clock --stream", "--stream is not supported", 2}, {"clock clock -s dso_from", "branches", 2}, {"clock clock -s overhead", "no sums", 2},
		{"faults cut", "cut: ", 3},
	} {
		if r := s.Try("perfx", append([]string{"diff"}, strings.Fields(c.args)...)...); r.Status != c.status || !strings.Contains(r.Stderr, c.message) {
			t.Errorf("diff %s: status %d, %q; want %d, %q", c.args, r.Status, r.Stderr, c.status, c.message)
		}
	}
}

func TestDiffKeepsEventsOfOneNameApart(t *testing.T) {
	wantText(t, twoClocks(t).Run("perfx", "diff", "perf.data", "perf.data").Stdout, "100ns -> 100ns", "200ns -> 200ns")
}
