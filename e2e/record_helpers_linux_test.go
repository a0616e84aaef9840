package e2e

import (
	"bytes"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/testenv"
)

// recordBox is a sandbox that holds testdata/record/work.c as ./work.
type recordBox struct {
	*testenv.Sandbox
	t *testing.T
}

func newRecordBox(t *testing.T, sandbox func(testing.TB) *testenv.Sandbox, flags ...string) recordBox {
	t.Helper()
	box := recordBox{sandbox(t), t}
	box.build("work", flags...)
	return box
}

func (b recordBox) build(name string, flags ...string) {
	b.t.Helper()
	b.Compile(name, "gcc", "testdata/record/work.c", append(flags, "-O1", "-fno-omit-frame-pointer", "-pthread")...)
}

func (b recordBox) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b recordBox) exists(name string) bool {
	_, err := os.Lstat(b.Path(name))
	return err == nil
}

// startWaiting starts a command that runs "work wait ...", and returns when that is waiting.
func (b recordBox) startWaiting(program string, args ...string) *exec.Cmd {
	b.t.Helper()
	cmd := b.Start(program, args...)
	awaitFile(b.t, b.Path("ready"))
	return cmd
}

// runningRecorder is a perfx record in the background.
type runningRecorder struct {
	*exec.Cmd
	stderr bytes.Buffer
}

// startRecorder returns when perf.data, which must not exist yet, is being recorded.
func (b recordBox) startRecorder(args ...string) *runningRecorder {
	b.t.Helper()
	r := &runningRecorder{Cmd: b.Command("perfx", append([]string{"record"}, args...)...)}
	r.Stderr = &r.stderr
	r.SysProcAttr.Setsid = true // away from the terminal, if the tests have one
	b.must(r.Start())
	awaitFile(b.t, b.Path("perf.data"))
	return r
}

func (r *runningRecorder) finish() testenv.Result {
	_ = r.Wait()
	return testenv.Result{Stderr: r.stderr.String(), Status: r.ProcessState.ExitCode()}
}

// recordAttached records a waiting process from its start to its end.
func (b recordBox) recordAttached(pid int, args ...string) testenv.Result {
	b.t.Helper()
	recorder := b.startRecorder(args...)
	// Its code can be reached only while it lives, which may be for less time than a busy machine stalls the recorder.
	await(b.t, "the target's mappings", func() bool { return b.contents("perf.data").counts[abi.RecordMmap2] > 0 })
	b.must(syscall.Kill(pid, syscall.SIGUSR1))
	result := recorder.finish()
	if result.Status != 0 {
		b.t.Fatalf("status %d\n%s", result.Status, result.Stderr)
	}
	return result
}

// untilStopped is a shell command that waits for every thread of a process to obey SIGSTOP, which they do one by one.
func untilStopped(pid string) string {
	return "while grep -sqv ') T ' /proc/" + pid + "/task/*/stat; do :; done"
}

// rows returns the samples in each row of a report by perfx or by perf. A row's keys are joined by spaces.
func (b recordBox) rows(reader, keys string, args ...string) map[string]int {
	b.t.Helper()
	text := b.Run(reader, append([]string{"report", "--stdio", "--no-children", "-g", "none", "-n", "-s", keys}, args...)...).Stdout
	rows := map[string]int{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 2 && strings.HasSuffix(fields[0], "%") {
			count, err := strconv.Atoi(fields[1])
			b.must(err)
			rows[strings.Join(slices.DeleteFunc(fields[2:], func(f string) bool { return f == "[.]" }), " ")] += count
		}
	}
	return rows
}

// expectShares checks each function's percentage of the samples of the command "work".
func (b recordBox) expectShares(want map[string]float64, args ...string) {
	b.t.Helper()
	rows, total := b.rows("perfx", "comm,dso,sym", args...), 0
	for row, count := range rows {
		// A busy machine charges its interrupts and switches to whoever runs.
		if strings.HasPrefix(row, "work ") && !strings.Contains(row, "[kernel") {
			total += count
		}
	}
	for function, share := range want {
		count := 0
		for row, samples := range rows {
			if strings.HasPrefix(row, "work ") && strings.HasSuffix(row, " "+function) {
				count += samples
			}
		}
		got := 100 * float64(count) / float64(total)
		if b.t.Logf("%s: %.1f%%", function, got); total < 200 || math.Abs(got-share) > 3 {
			b.t.Errorf("%s has %.1f%% of %d samples, want %.0f%%\n%v", function, got, total, share, rows)
		}
	}
}

// recordContents is what a recording holds, read without the binary under test.
type recordContents struct {
	header        *perfdata.Header
	samples, lost int
	first, last   uint64 // times of samples
	counts        map[abi.RecordType]int
	partial       bool
}

func (b recordBox) contents(name string) recordContents {
	b.t.Helper()
	reader, err := perfdata.Open(b.Path(name))
	b.must(err)
	defer reader.Close()
	c := recordContents{header: reader.Header(), counts: map[abi.RecordType]int{}, first: math.MaxUint64}
	b.must(reader.Each(func(batch *perfdata.Batch) error {
		for _, entry := range batch.Samples {
			c.samples, c.first, c.last = c.samples+1, min(c.first, entry.Time), max(c.last, entry.Time)
		}
		for _, entry := range batch.Others {
			if c.counts[abi.RecordType(entry.Type)]++; abi.RecordType(entry.Type) == abi.RecordLostSamples {
				lost, _ := c.header.Events[0].Layout.Lost(batch.Record(entry))
				c.lost += int(lost.Count)
			}
		}
		return nil
	}))
	c.partial = reader.Stats().Partial()
	return c
}

func (b recordBox) expect(result testenv.Result, status int, pattern string) []string {
	b.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(result.Stderr)
	if result.Status != status || match == nil {
		b.t.Fatalf("got status %d, want %d and a message like %q:\n%s", result.Status, status, pattern, result.Stderr)
	}
	return match
}
