package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// ownCgroup makes a cgroup for one test, and returns its directory and its name.
func ownCgroup(t *testing.T) (dir, name string) {
	t.Helper()
	testenv.Root(t)
	mounts, _ := os.ReadFile("/proc/self/mounts")
	root := regexp.MustCompile(`(\S+) cgroup2 `).FindSubmatch(mounts)
	if root == nil {
		t.Skip("needs cgroup2")
	}
	dir, err := os.MkdirTemp(string(root[1]), "perfx-test-")
	if err != nil {
		t.Skipf("needs a cgroup of its own: %v", err)
	}
	t.Cleanup(func() { _ = os.Remove(dir) })
	return dir, filepath.Base(dir)
}

func TestStatForEachCgroup(t *testing.T) {
	t.Parallel()
	first, a := ownCgroup(t)
	second, b := ownCgroup(t)
	s := testenv.New(t)
	script := fmt.Sprintf("echo $$ >%s/cgroup.procs; sleep 0.01; %s faults 2000; echo $$ >%s/cgroup.procs; sleep 0.01; exec %[2]s faults 5000", first, compileBusy(s), second)
	result := s.Run("perfx", "stat", "-x,", "-e", "{faults,minor-faults}", "--for-each-cgroup", a+","+b[:3]+".*"+b[6:]+"$", "sh", "-c", script)
	few, many := [2]float64{2000, 2600}, [2]float64{5000, 5600}
	wantCounts(t, result.Stderr, few, few, many, many)
	wantText(t, result.Stderr, ",faults,"+a+",.*\n.*,minor-faults,"+a+",.*\n.*,faults,"+b+",")
	wantText(t, s.Try("perfx", "stat", "--for-each-cgroup", "no.*such", "true").Stderr, "no cgroup matches")
}

func TestStatTableOfRuns(t *testing.T) {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	text := box.Run("perfx", "stat", "--null", "-r", "4", "--table", "true").Stderr
	runs := regexp.MustCompile(`(?m)^ +(\S+) \((\S+)\) #+$`).FindAllStringSubmatch(text, -1)
	final := regexp.MustCompile(`# Final result:\n +(\S+) \+-`).FindStringSubmatch(text)
	if len(runs) != 4 || final == nil {
		t.Fatal(text)
	}
	sum, mean := 0.0, box.number(final[1])
	for _, run := range runs {
		if sum += box.number(run[1]); math.Abs(box.number(run[1])-box.number(run[2])-mean) > 1e-8 {
			t.Errorf("a run's gap is not to the mean:\n%s", text)
		}
	}
	if math.Abs(sum/4-mean) > 1e-8 {
		t.Errorf("the mean is not that of the runs:\n%s", text)
	}
}

func TestStatMetricOnly(t *testing.T) {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	stat := func(options string) string {
		return box.Run("perfx", strings.Fields("stat --metric-only -e task-clock,faults:u,major-faults "+options)...).Stderr
	}
	wantText(t, stat("-x, true"), `^CPUs  CPUs_utilized,faults/sec  page_faults_per_second,\n\d\.\d,[1-9]\d+\.\d,\n$`)
	wantText(t, stat("-x, -I 10 --interval-count 2 --timeout 30000 -p "+fmt.Sprint(os.Getpid())), `^time,CPUs .*\n(\d+\.\d{9},.*\n){2}$`)
	wantText(t, stat("true"), `CPUs  CPUs_utilized +faults/sec  page_faults_per_second \n +\d\.\d +\d+\.\d \n`, "seconds time elapsed")
	var figures map[string]string
	box.must(json.Unmarshal([]byte(stat("-j -e page-faults true")), &figures))
	if len(figures) != 3 || box.number(figures["faults/sec  page_faults_per_second of faults:u"]) < 1 {
		t.Error(figures)
	}
}

func TestStatTrimsItsOutput(t *testing.T) {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	stat := func(options string) testenv.Result {
		return box.Try("perfx", strings.Fields("stat -e faults:u,dummy:u "+options)...)
	}
	for options, want := range map[string]string{
		"-x, --hide-zero-events true":                 `^\d+,,faults:u,.*\n$`,
		"-x, -I 9000 --summary --no-csv-summary true": `^(\d+\.\d{9},.*\n){2}\d+,,faults:u,.*\n0,,dummy`,
		"-x, --summary -S true":                       `^\d+,,faults:u,`,
		"-I 9000 --interval-clear true":               "^\x1b\\[H\x1b\\[2J# +time",
		"--quiet true":                                `^$`,
	} {
		box.expect(stat(options), 0, want)
	}
	for options, want := range map[string]string{
		"--table true": "runs of -r", "--interval-clear true": "need -I", "-r2 --table -j true": "for people", "-D 1-2 true": "only record",
		"--per-cache=L9 -a true": "levels are", "-G / --for-each-cgroup / true": "give one",
	} {
		box.expect(stat(options), 2, want)
	}
}

func TestStatPlacesEqualPerfs(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	s := testenv.New(t)
	places := func(program, option string) []string {
		return regexp.MustCompile(`(?m)^[SC][^,]*,`).FindAllString(s.Run(program, "stat", "-a", "-x,", "-e", "cs", option, "true").Stderr, -1)
	}
	for _, option := range []string{"--per-cache", "--per-cache=L1", "--per-cache=l2", "--per-cluster", "--no-merge"} {
		// perf gives a level that the machine lacks as -1.
		want := regexp.MustCompile(`([A-Z])-1\b`).ReplaceAllString(fmt.Sprint(places("perf-new", option)), "${1}0")
		if got := fmt.Sprint(places("perfx", option)); got != want || got == "[]" {
			t.Errorf("%s: got %s, want %s", option, got, want)
		}
	}
}

func TestListFlags(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	for options, want := range map[string]string{
		"--raw-dump sw":            `^cpu-clock task-clock page-faults faults .*\n$`,
		"--no-desc task-clock":     `^  task-clock +\[Software event\]\n$`,
		"--details -v task-clock":  `own clock \(type 1, config 0x1\)\n$`,
		"--unit tool --deprecated": `^(  \w+_time .*\n){3}$`,
	} {
		wantText(t, s.Try("perfx", strings.Fields("list "+options)...).Stdout, want)
	}
	s.Run("perfx", "list", "-o", "events", "sw")
	if text, _ := os.ReadFile(s.Path("events")); string(text) != s.Run("perfx", "list", "sw").Stdout {
		t.Errorf("-o wrote %q", text)
	}
}

func TestStatOnOneKindOfCore(t *testing.T) {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	box.Env = []string{"SYSFS_PATH=" + testenv.Sysfs(t, "intel-hybrid")}
	for option, want := range map[string]string{
		"--cputype=atom":        "cpu_atom/cycles/ faults cpu_core/instructions/",
		"--pmu-filter=cpu_core": "cpu_core/cycles/ faults cpu_core/instructions/",
	} {
		var names []string
		for _, row := range statRows(box.Run("perfx", "stat", "-x,", option, "-e", "cycles,faults,cpu_core/instructions/", "true").Stderr) {
			names = append(names, strings.TrimSuffix(strings.TrimSuffix(row[2], "u"), ":"))
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: got %s, want %s", option, got, want)
		}
	}
	box.expect(box.Try("perfx", "stat", "--cputype=tiny", "true"), 2, `no PMU "tiny"`)
}
