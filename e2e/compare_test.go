package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/compare"
	"github.com/perfx/perfx/internal/testenv"
)

func runComparison(t *testing.T, s *testenv.Sandbox, args ...string) (report compare.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(s.Run("perfx", append([]string{"compare", "--json"}, args...)...).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	return report
}

func TestCompareKnownChanges(t *testing.T) {
	s := testenv.Unprivileged(t)
	compileBusy(s)
	report := runComparison(t, s, "--runs", "8", "-e", "faults,1:999", "./busy faults 10000", "./busy faults 20000", "./busy faults 10000", "./busy")
	const memory, faults, missing = 2, 3, 4
	double, same, small := report.Commands[1].Measures, report.Commands[2].Measures, report.Commands[3].Measures
	if c := double[faults].Change; c.Verdict != compare.More || c.Low < 98 || c.High > 101 || len(double[faults].Values) != 8 {
		t.Errorf("twice the faults: %+v", c)
	}
	if c := double[memory].Change; c.Verdict != compare.More || c.Estimate < 90 || c.Estimate > 101 {
		t.Errorf("twice the memory: %+v", c)
	}
	if c := same[faults].Change; c.Verdict != compare.Same {
		t.Errorf("the same faults: %+v", c)
	}
	if m := small[memory]; !m.AtMost || m.Change != nil {
		t.Errorf("perfx's own memory passes for the command's: %+v", m)
	}
	if m := double[missing]; m.Absent != "not supported" || m.Summary != nil || m.Change != nil {
		t.Errorf("an event that the machine lacks: %+v", m)
	}
}

func TestCompareVerdictAndFailAbove(t *testing.T) {
	s := testenv.Unprivileged(t)
	slower := s.Try("perfx", "compare", "--runs", "20", "--fail-above", "10%", "true", "sleep 0.1")
	wantText(t, slower.Stdout, `#2: slower\.`, `wall time .* ms .* \+[\d.]+% to \+[\d.]+% +slower`, "CPU time", "peak memory", "page-faults")
	if wantText(t, slower.Stderr, "by more than 10%"); slower.Status != 1 {
		t.Errorf("status %d", slower.Status)
	}
	wantText(t, s.Run("perfx", "compare", "--runs", "20", "--fail-above", "10", "sleep 0.1", "true").Stdout, `#2: faster\.`)
}

func TestCompareInterleavesInRandomOrder(t *testing.T) {
	s := testenv.Unprivileged(t)
	result := s.Run("perfx", "compare", "--runs", "40", "--warmup", "2", "--pre", "printf . >>log", "printf a >>log; echo noise", "printf b >>log; echo noise >&2")
	log, _ := os.ReadFile(s.Path("log"))
	orders := map[string]int{}
	for i := 0; i+4 <= len(log); i += 4 {
		orders[string(log[i:i+4])]++
	}
	if len(orders) != 2 || orders[".a.b"]+orders[".b.a"] != 42 || strings.Contains(result.Stdout, "\nnoise") || result.Stderr != "" {
		t.Errorf("%s\n%+v", log, result)
	}
}

func TestCompareDuration(t *testing.T) {
	if report := runComparison(t, testenv.Unprivileged(t), "--duration", "1ms", "true", "true"); report.Rounds != 5 {
		t.Errorf("%d rounds", report.Rounds)
	}
}

func TestCompareStopsAtAFailure(t *testing.T) {
	s := testenv.Unprivileged(t)
	result := s.Try("perfx", "compare", "--runs", "50", "true", `echo >>runs; [ $(wc -l <runs) -lt 3 ] || { echo "disk $(echo on) fire" >&2; exit 4; }`)
	runs, _ := os.ReadFile(s.Path("runs"))
	if wantText(t, result.Stderr, "status 4", "disk on fire"); result.Status != 1 || result.Stdout != "" || len(runs) != 3 {
		t.Errorf("%d runs: %+v", len(runs), result)
	}
	for _, args := range [][]string{{"true"}, {"true", " "}, {"--runs", "2", "true", "true"}, {"--fail-above", "NaN", "true", "true"}, {"-d", "0", "true", "true"}} {
		if result := s.Try("perfx", append([]string{"compare"}, args...)...); result.Status != 2 {
			t.Errorf("%v: %+v", args, result)
		}
	}
}

func TestCompareCtrlCReportsWholeRounds(t *testing.T) {
	s := testenv.Unprivileged(t)
	s.Write("second", []byte(`echo >>runs; [ $(wc -l <runs) -lt 6 ] || { : >waiting; exec sleep 60; }`))
	cmd, keys, screen := onTerminal(t, s, testenv.Binary(t)+" compare --runs 50 true 'sh second'")
	awaitFile(t, s.Path("waiting"))
	_, _ = keys.Write([]byte{3})
	_ = cmd.Wait()
	if wantText(t, screen.String(), `\[ +\] +0%`, "Medians of 4 runs", "#2: "); cmd.ProcessState.ExitCode() != 130 {
		t.Error(cmd.ProcessState)
	}
}
