package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/testenv"
)

func jitRecordArgs(rest ...string) []string {
	return append([]string{"record", "-q", "-e", "cpu-clock:u", "-F", "999"}, rest...)
}

// removeJITFiles leaves only the recorder's copies. The programs here print their pid.
func removeJITFiles(box *testenv.Sandbox, pid string) {
	pid = strings.TrimSpace(pid)
	_ = os.Remove("/tmp/perf-" + pid + ".map")
	_ = os.Remove(box.Path("jit-" + pid + ".dump"))
}

// awaitJITCopy waits until a recorder, however late it runs, has found the file that announces a function.
func awaitJITCopy(t *testing.T, box *testenv.Sandbox, function string) {
	t.Helper()
	await(t, "a copy with "+function, func() bool {
		return box.Try("grep", "-rq", function, box.Path(".debug", locate.JITName)).Status == 0
	})
}

func percentNaming(percents map[string]float64, part string) (sum float64) {
	for name, percent := range percents {
		if strings.Contains(name, part) {
			sum += percent
		}
	}
	return sum
}

func jitSource(t *testing.T, box *testenv.Sandbox, name string) string {
	t.Helper()
	content := readFile(t, filepath.Join("testdata/jit", name))
	return box.Write(name, content)
}

func TestNodeNames(t *testing.T) {
	const private = `mount -t tmpfs none /tmp && cp spin.js /tmp && cd /tmp && "$@"`
	for _, flag := range []string{"--perf-basic-prof", "--perf-prof"} {
		for name, wrapper := range map[string][]string{
			"shared":    nil,
			"container": {"unshare", "--mount", "--pid", "--fork", "sh", "-c", private, "sh"},
		} {
			t.Run(flag+"/"+name, func(t *testing.T) {
				t.Parallel()
				box := testenv.New(t)
				if wrapper != nil {
					testenv.Root(t)
				}
				jitSource(t, box, "spin.js")
				var pid strings.Builder
				recorder := box.Command("perfx", jitRecordArgs(slices.Concat([]string{"--"}, wrapper, []string{testenv.Tool(t, "node"), flag, "spin.js"})...)...)
				recorder.Stdout = &pid
				input, err := recorder.StdinPipe()
				if err != nil || recorder.Start() != nil {
					t.Fatal("cannot start the recorder")
				}
				awaitJITCopy(t, box, "spinInNode")
				if err := errors.Join(input.Close(), recorder.Wait()); err != nil {
					t.Fatal(err)
				}
				if wrapper == nil {
					removeJITFiles(box, pid.String())
				}
				if percents, _ := selfPercents(box, "sym"); percentNaming(percents, "spinInNode") < 60 {
					t.Errorf("want most in spinInNode, got %v", percents)
				}
				if percents, _ := selfPercents(box, "srcline"); flag == "--perf-prof" && percents["spin.js:3"] < 50 {
					t.Errorf("want most in spin.js:3, got %v", percents)
				}
			})
		}
	}
}

func TestNodeWithoutItsFlag(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	box.Run("perfx", jitRecordArgs(testenv.Tool(t, "node"), jitSource(t, box, "spin.js"))...)
	_, notices := selfPercents(box, "sym")
	if listing := box.Run("perfx", "symbols").Stdout; !strings.Contains(listing, "--perf-basic-prof") || !strings.Contains(notices, "--perf-basic-prof") {
		t.Errorf("the flag is not named:\n%s\n%s", notices, listing)
	}
}

// The flags that perfx advises must be the ones that work.
func TestJavaAdviceGivesNames(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	box.Run("javac", jitSource(t, box, "Spin.java"))
	java := []string{testenv.Tool(t, "java"), "-XX:-Inline", "-XX:-UsePerfData"}
	box.Run("perfx", jitRecordArgs(append(java, "Spin")...)...)
	for _, word := range strings.Fields(box.Run("perfx", "symbols").Stdout) {
		if strings.HasPrefix(word, "-XX:") {
			java = append(java, strings.TrimSuffix(word, ","))
		}
	}
	removeJITFiles(box, box.Run("perfx", jitRecordArgs(append(java, "Spin")...)...).Stdout)
	if percents, _ := selfPercents(box, "sym"); percentNaming(percents, "Spin.spinInJava") < 40 {
		t.Errorf("%v: want most in spinInJava, got %v", java, percents)
	}
}

func expectFirstAndSecond(t *testing.T, box *testenv.Sandbox, key, first, second string) {
	t.Helper()
	if percents, _ := selfPercents(box, key); percents[first] < 15 || percents[first] > 35 || percents[second] < 60 {
		t.Errorf("want a quarter in %s and the rest in %s, got %v", first, second, percents)
	}
}

func TestJITDumpTellsReusedAddressesApart(t *testing.T) {
	t.Parallel()
	box := testenv.Unprivileged(t)
	program := box.Compile("generate", "gcc", "testdata/jit/generate.c")
	removeJITFiles(box, box.Run("perfx", jitRecordArgs(program, "dump")...).Stdout)
	expectFirstAndSecond(t, box, "sym", "first", "second")
	expectFirstAndSecond(t, box, "srcline", "script.txt:11", "script.txt:22")
}

// Not parallel: perf 6.1 records.
func TestJITFilesOfPerfsRecordings(t *testing.T) {
	box := testenv.New(t)
	program := box.Compile("generate", "gcc", "testdata/jit/generate.c")
	record := func(rest ...string) string {
		return box.Run("perf", jitRecordArgs(append([]string{"--no-bpf-event", "-o", "perf.data"}, rest...)...)...).Stdout
	}
	record("-k", "monotonic", program, "dump")
	expectFirstAndSecond(t, box, "sym", "first", "second")

	record(program, "dump")
	if percents, _ := selfPercents(box, "sym"); percents["first"]+percents["second"] > 0 || !strings.Contains(box.Run("perfx", "symbols").Stdout, "-k monotonic") {
		t.Errorf("without a common clock, want no name and the fix, got %v", percents)
	}

	pid := record(program, "map")
	defer removeJITFiles(box, pid)
	if percents, _ := selfPercents(box, "sym"); percents["second"] < 90 {
		t.Errorf("want nearly all in second, got %v", percents)
	}
	past := time.Now().Add(-time.Hour)
	if err := os.Chtimes("/tmp/perf-"+strings.TrimSpace(pid)+".map", past, past); err != nil {
		t.Fatal(err)
	}
	if percents, _ := selfPercents(box, "sym"); percents["second"] > 0 {
		t.Errorf("a map older than its process was used: %v", percents)
	}
}

func TestPerfMapLaterLineWins(t *testing.T) {
	for _, mode := range []string{"map", "memfd"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			box := testenv.Unprivileged(t)
			removeJITFiles(box, box.Run("perfx", jitRecordArgs(box.Compile("generate", "gcc", "testdata/jit/generate.c"), mode)...).Stdout)
			if percents, _ := selfPercents(box, "sym"); percents["second"] < 90 {
				t.Errorf("want nearly all in second, got %v", percents)
			}
			if listing := box.Run("perfx", "symbols").Stdout; !strings.Contains(listing, "the later line wins: 1") {
				t.Errorf("the overlap is not counted:\n%s", listing)
			}
		})
	}
}

func TestUntrustedPerfMapIsRejected(t *testing.T) {
	for mode, reason := range map[string]string{"stale": "older than its process", "foreign": "belongs to user 4321"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			if mode == "foreign" {
				testenv.Root(t)
			}
			box := testenv.New(t)
			defer removeJITFiles(box, box.Run("perfx", jitRecordArgs(box.Compile("generate", "gcc", "testdata/jit/generate.c"), mode)...).Stdout)
			percents, _ := selfPercents(box, "sym")
			if listing := box.Run("perfx", "symbols").Stdout; percents["first"] > 0 || !strings.Contains(listing, reason) {
				t.Errorf("want no name and the reason, got %v\n%s", percents, listing)
			}
		})
	}
}

func TestJITNamesOutliveAKilledRecorder(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	recorder := box.Command("perfx", jitRecordArgs(box.Compile("generate", "gcc", "testdata/jit/generate.c"), "map", "wait")...)
	output, err := recorder.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := recorder.Start(); err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscan(bufio.NewReader(output), &pid); err != nil {
		t.Fatal(err)
	}
	named := func() bool { return strings.Contains(box.Try("perfx", "report", "--stdio").Stdout, "[.] second") }
	defer syscall.Kill(pid, syscall.SIGKILL) //nolint:errcheck // it only pauses
	awaitJITCopy(t, box, "first")
	removeJITFiles(box, fmt.Sprint(pid))
	await(t, "the name of the generated code", named)
	_ = recorder.Process.Kill()
	_ = recorder.Wait()
	if !named() {
		t.Error("the generated code has no name")
	}
}
