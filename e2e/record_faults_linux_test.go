package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

// expectWhole checks that perf.data was finished, and holds as many samples as the recorder said.
func (b recordBox) expectWhole(result testenv.Result, status int) recordContents {
	b.t.Helper()
	said := b.expect(result, status, `wrote (\d+) samples`)[1]
	c := b.contents("perf.data")
	if c.partial || c.samples == 0 || strconv.Itoa(c.samples) != said {
		b.t.Errorf("%d samples (partial: %v) after:\n%s", c.samples, c.partial, result.Stderr)
	}
	return c
}

func (b recordBox) awaitSamples() {
	b.t.Helper()
	await(b.t, "samples", func() bool { return b.contents("perf.data").samples >= 200 })
}

func TestRecordFinishesOnSignals(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	target := strconv.Itoa(box.Start("./work", "pulse", "-1").Process.Pid)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		for args, status := range map[string]int{"./work pulse -1": 128 + int(signal), "-p " + target: 0} {
			recorder := box.startRecorder(strings.Fields("-e page-faults -c 1 " + args)...)
			box.awaitSamples()
			box.must(recorder.Process.Signal(signal))
			box.expectWhole(recorder.finish(), status)
			box.must(os.Remove(box.Path("perf.data")))
		}
	}
}

func TestRecordEndsWithItsTarget(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	target := box.Start("./work", "pulse", "-1").Process
	recorder := box.startRecorder("-e", "page-faults", "-c", "1", "-p", strconv.Itoa(target.Pid), "sleep", "1000")
	box.awaitSamples()
	box.must(target.Kill())
	box.expectWhole(recorder.finish(), 0)
}

func TestRecordMaxSize(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	for _, compression := range []string{"-z0", "-z1"} {
		result := box.Try("perfx", "record", compression, "--max-size", "200K", "-e", "page-faults", "-c", "1", "./work", "faults", "-1")
		box.expectWhole(result, 0)
		box.expect(result, 0, "reached --max-size")
		if info, _ := os.Stat(box.Path("perf.data")); info.Size() < 150<<10 || info.Size() > 200<<10 {
			t.Errorf("%s: %d bytes", compression, info.Size())
		}
	}
}

func TestRecordOnAFullDisk(t *testing.T) {
	testenv.Root(t)
	box := newRecordBox(t, testenv.New)
	result := box.Try("unshare", "-m", "sh", "-c", "mkdir small && mount -t tmpfs -o size=600k none small && "+
		testenv.Binary(t)+" record -o small/perf.data -e page-faults -c 1 ./work faults -1; status=$?; cp small/perf.data .; exit $status")
	said := box.expect(result, 1, `(?s)wrote (\d+) samples.*no space left on device; free some space`)[1]
	if c := box.contents("perf.data"); c.samples < 10000 || strconv.Itoa(c.samples) != said {
		t.Errorf("%d samples after:\n%s", c.samples, result.Stderr)
	} else if rows := box.rows("perf", "sym"); rows["touch"] < c.samples-500 {
		t.Errorf("perf reads %v of %d samples", rows, c.samples)
	}
}

func TestRecordToAClosedPipe(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	recorder := &runningRecorder{Cmd: box.Command("perfx", "record", "-o", "-", "-e", "page-faults", "-c", "1", "./work", "faults", "-1")}
	recorder.Stderr = &recorder.stderr
	pipe, err := recorder.StdoutPipe()
	box.must(err)
	box.must(recorder.Start())
	_, err = io.CopyN(io.Discard, pipe, 100<<10)
	box.must(err)
	box.must(pipe.Close())
	box.expect(recorder.finish(), 1, "has closed the pipe.*-o FILE")
}

func TestTwoRecordersNeverShareAnOutput(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	var rivals []*runningRecorder
	ended := make(chan testenv.Result)
	for range 6 {
		rival := &runningRecorder{Cmd: box.Command("perfx", "record", "-e", "page-faults", "-c", "1", "./work", "pulse", "-1")}
		rival.Stderr, rivals = &rival.stderr, append(rivals, rival)
		box.must(rival.Start())
		go func() { ended <- rival.finish() }()
	}
	for range len(rivals) - 1 {
		box.expect(<-ended, 1, "another recorder is writing perf.data; choose another name with -o")
	}
	awaitFile(box.t, box.Path("perf.data"))
	box.awaitSamples()
	box.expect(box.Try("perfx", "record", "true"), 1, "another recorder")
	for _, rival := range rivals {
		_ = rival.Process.Signal(syscall.SIGTERM)
	}
	if box.expectWhole(<-ended, 128+int(syscall.SIGTERM)); box.exists("perf.data.old") {
		t.Error("a rival moved the recording")
	}
}

func TestKeptAndLostSamplesAddUp(t *testing.T) {
	const faults = 50000
	box := newRecordBox(t, testenv.New)
	pid := box.startWaiting("./work", "wait", "faults", strconv.Itoa(faults)).Process.Pid
	recorder := box.startRecorder("-m", "8", "-e", "page-faults:u", "-c", "1", "-p", strconv.Itoa(pid))
	box.must(recorder.Process.Signal(syscall.SIGSTOP))
	box.Run("sh", "-c", untilStopped(strconv.Itoa(recorder.Process.Pid)))
	box.must(syscall.Kill(pid, syscall.SIGUSR1))
	awaitFile(box.t, box.Path("done"))
	box.must(recorder.Process.Signal(syscall.SIGCONT))
	result := recorder.finish()
	c, said := box.expectWhole(result, 0), box.expect(result, 0, `lost (\d+) samples.*-m 128K`)[1]
	// Leaving main takes a few faults more.
	if total := c.samples + c.lost; c.lost == 0 || strconv.Itoa(c.lost) != said || total < faults || total > faults+20 {
		t.Errorf("%d kept and %d lost of %d:\n%s", c.samples, c.lost, faults, result.Stderr)
	}
	if report := box.Run("perfx", "report"); !strings.Contains(report.Stderr, said) {
		t.Errorf("report does not mention the %s lost samples:\n%s", said, report.Stderr)
	}
}

// starvation is how long a process's threads have waited for a CPU, which no recorder can help.
func starvation(pid int) (total time.Duration) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		var running, waiting time.Duration
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, thread.Name()))
		_, _ = fmt.Sscan(string(text), &running, &waiting)
		total += waiting
	}
	return total
}

func TestKilledRecorderLosesLittle(t *testing.T) {
	work := newRecordBox(t, testenv.New).Path("work")
	testenv.Binary(t)
	t.Setenv("TMPDIR", "/dev/shm") // a disk that others keep busy can hold up a write for seconds
	box := recordBox{testenv.New(t), t}
	box.Run("perfx", "record", work, "pulse", "1") // fills the cache
	random := rand.New(rand.NewPCG(6, 3))
	var worst time.Duration
	for round := range 20 {
		box.must(os.Remove(box.Path("perf.data")))
		compression := []string{"-z0", "-z1"}[round%2]
		recorder := box.startRecorder(compression, "-e", "page-faults", "-c", "1", work, "pulse", "-1")
		started, starved := monotonicNow(), -starvation(recorder.Process.Pid)
		time.Sleep(time.Duration(random.Int64N(int64(600 * time.Millisecond))))
		starved += starvation(recorder.Process.Pid)
		killed := monotonicNow()
		box.must(recorder.Process.Kill())
		recorder.finish()

		c := box.contents("perf.data")
		missing := time.Duration(killed) - time.Duration(max(c.last, started))
		if worst = max(worst, missing); missing > 300*time.Millisecond+starved {
			t.Errorf("round %d (%s) lost its last %v", round, compression, missing)
		}
		if c.samples > 0 && compression == "-z0" {
			perf, total := []string{"perf", "perf-new"}[round/2%2], 0
			for _, count := range box.rows(perf, "comm") {
				total += count
			}
			if total != c.samples {
				t.Errorf("round %d: %s reads %d of %d samples", round, perf, total, c.samples)
			}
		}
	}
	t.Logf("the most lost was %v", worst)
}

func monotonicNow() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return uint64(now.Nano())
}

func TestRecordAStormOfForks(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	c := box.expectWhole(box.Run("perfx", "record", "-m", "16M", "-e", "page-faults:u", "-c", "1", "./work", "forks", "2000"), 0)
	rows := box.rows("perfx", "comm,dso,sym")
	if c.counts[abi.RecordFork] != 2000 || c.counts[abi.RecordLost] != 0 || rows["work work touch"] != 3*2000 {
		t.Errorf("records %v, and %d faults in touch", c.counts, rows["work work touch"])
	}
}

func TestRecordAThousandThreads(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	sampling := []string{"-e", "page-faults:u", "-c", "1"}
	check := func() {
		t.Helper()
		threads := 0
		for row, count := range box.rows("perfx", "pid,sym") {
			if strings.HasSuffix(row, ":worker touch") && count == 3 {
				threads++
			}
		}
		if threads != 1000 {
			t.Errorf("%d threads have their name and their three faults", threads)
		}
	}
	pid := box.startWaiting("./work", "wait", "threads", "1000").Process.Pid
	limited := box.Try("sh", "-c", fmt.Sprintf("ulimit -n 500; exec unshare -U %s record -p %d", testenv.Binary(t), pid))
	box.expect(limited, 1, `need \d{4,} descriptors, and the limit is 500.*ulimit -n \d{4,}`)
	box.recordAttached(pid, append(sampling, "-p", strconv.Itoa(pid))...)
	check()
	box.Run("perfx", append(append([]string{"record"}, sampling...), "./work", "threads", "1000")...)
	check()
}

// No CPU is really taken offline: the list of them is replaced, in a mount namespace of the test's own.
func TestRecordWithAnOfflineCPU(t *testing.T) {
	testenv.Root(t)
	box := newRecordBox(t, testenv.New)
	with := func(online, args string) testenv.Result {
		box.Write("online", []byte(online+"\n"))
		return box.Try("unshare", "-m", "sh", "-c", "mount --bind online /sys/devices/system/cpu/online && exec "+testenv.Binary(t)+" record "+args)
	}
	box.expect(with("0,2-3", "-C 1 true"), 1, "CPU 1 is offline or does not exist; choose from 0,2-3")
	result := with("0", "taskset 1 sh -c './work split 300; echo 0-1 >online'")
	box.expect(result, 0, "CPUs 1 came online during the recording")
	box.expectShares(seventyThirty())
}

func TestCtrlCReachesTheWorkloadOnce(t *testing.T) {
	box := recordBox{testenv.New(t), t}
	box.Write("count.sh", []byte(`trap 'echo >>interrupts; left=3' INT; left=6000; : >ready
		while [ $((left -= 1)) -gt 0 ]; do sleep 0.05; done; exit 5`))
	terminal := box.Command("script", "-qec", "exec "+testenv.Binary(t)+" record sh count.sh", "/dev/null")
	keys, err := terminal.StdinPipe()
	box.must(err)
	box.must(terminal.Start())
	awaitFile(box.t, box.Path("ready"))
	_, err = keys.Write([]byte{'C' & 0x1f})
	box.must(err)
	_ = terminal.Wait()
	if got, _ := os.ReadFile(box.Path("interrupts")); len(got) != 1 || terminal.ProcessState.ExitCode() != 5 || box.contents("perf.data").partial {
		t.Errorf("%d interrupts, and %v", len(got), terminal.ProcessState)
	}
}

func TestRecorderUnderTheRaceDetector(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	box.expectWhole(box.Run(testenv.RaceBinary(t), "record", "-gz", "-D", "1", "sh", "-c", "./work forks 50; ./work kernel 20; ./work split 50"), 0)
}
