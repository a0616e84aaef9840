package e2e

import (
	"math"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perfx/perfx/internal/testenv"
)

// newWaiterBox holds testdata/offcpu/waiter.c as ./waiter, built without frame pointers.
func newWaiterBox(t *testing.T, sandbox func(testing.TB) *testenv.Sandbox) recordBox {
	t.Helper()
	box := recordBox{sandbox(t), t}
	box.Compile("waiter", "gcc", "testdata/offcpu/waiter.c", "-O2", "-pthread")
	return box
}

// ownTimes reads what the waiter measured, in nanoseconds.
func ownTimes(result testenv.Result) map[string]float64 {
	times := map[string]float64{}
	for line := range strings.Lines(result.Stdout) {
		name, number, _ := strings.Cut(strings.TrimSpace(line), " ")
		times[name], _ = strconv.ParseFloat(number, 64)
	}
	return times
}

// column returns the first number in each row of a report by one key. The rows of several events are added up.
func (b recordBox) column(reader, field, key string, args ...string) map[string]float64 {
	b.t.Helper()
	rows := map[string]float64{}
	for line := range strings.Lines(b.Run(reader, append([]string{"report", "--stdio", "-q", "-g", "none", "-F", field + "," + key, "-s", key}, args...)...).Stdout) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[len(fields)-1] != "(inlined)" {
			number, err := strconv.ParseFloat(strings.TrimSuffix(fields[0], "%"), 64)
			b.must(err)
			rows[fields[len(fields)-1]] += number
		}
	}
	return rows
}

func (b recordBox) periods(reader, key string, args ...string) map[string]float64 {
	b.t.Helper()
	return b.column(reader, "period", key, append(args, "--no-children")...)
}

// expectLifetimes holds the wall time of threads of "waiter mix" to within 2% of what they lived.
func (b recordBox) expectLifetimes(own, wall map[string]float64, threads ...string) {
	b.t.Helper()
	for _, thread := range threads {
		got, least, most := wall[thread], own[thread], own[thread+"-at-most"]
		if b.t.Logf("%s: %+.2f%% of its lifetime", thread, 100*(got/least-1)); got == 0 || got < 0.98*least || got > 1.02*most {
			b.t.Errorf("%s ran and waited for %.0f ns, but lived for %.0f to %.0f", thread, got, least, most)
		}
	}
}

func TestOffCPUSharesAndLifetimes(t *testing.T) {
	testenv.Root(t)
	for _, method := range []string{"auto", "dwarf"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			box := newWaiterBox(t, testenv.New)
			own := ownTimes(box.Run("perfx", "record", "--off-cpu", "--call-graph", method, "./waiter", "mix"))
			box.expectLifetimes(own, box.periods("perfx", "comm", "--wall"), "timed", "holder")
			shares := box.column("perfx", "overhead_children", "sym", "--wall", "-c", "timed", "--percentage", "relative")
			for _, function := range []string{"wait_for_mutex", "take_a_nap", "compute"} {
				want := 100 * own[function] / own["timed"]
				if t.Logf("%s: %.2f%%, by its own clock %.2f%%", function, shares[function], want); math.Abs(shares[function]-want) > 3 {
					t.Errorf("%s is more than 3 points off", function)
				}
			}
			ours := box.periods("perfx", "sym")
			for _, peer := range []string{"perf", "perf-new"} {
				theirs := box.periods(peer, "sym")
				for _, leaf := range []string{"[blocked]", "[preempted]", "compute"} {
					if theirs[leaf] != ours[leaf] || ours[leaf] == 0 {
						t.Errorf("%s: %s has %.0f, and perfx %.0f", leaf, peer, theirs[leaf], ours[leaf])
					}
				}
			}
			if text := box.Run("perfx", "report", "--stdio").Stdout; !strings.Contains(text, "of event 'offcpu-time'") {
				t.Errorf("no offcpu-time in\n%s", text)
			}
		})
	}
}

func TestOffCPUTellsPreemptedFromBlocked(t *testing.T) {
	testenv.Root(t)
	box := newWaiterBox(t, testenv.New)
	box.Run("perfx", "record", "--off-cpu", "./waiter", "crowded")
	// Each of the two threads computes for 150 ms, and so keeps the other from their one CPU for about as long.
	sums := map[string]float64{}
	for sample := range strings.SplitSeq(box.Run("perfx", "script", "-F", "period,ip,sym").Stdout, "\n\n") {
		if fields := strings.Fields(sample); strings.Contains(sample, " compute\n") {
			period, _ := strconv.ParseFloat(fields[0], 64)
			sums[fields[2]] += period
		}
	}
	if sums["[preempted]"] < 200e6 || sums["[blocked]"] > 10e6 {
		t.Errorf("under compute: %v", sums)
	}
}

func TestOffCPUWithoutPrivilege(t *testing.T) {
	t.Parallel()
	box := newWaiterBox(t, testenv.Unprivileged)
	needsParanoia(box.t)
	result := box.Run("perfx", "record", "--off-cpu", "./waiter", "mix")
	box.expect(result, 0, `waits have no stacks.*perf_event_paranoid to 1`)
	box.expectLifetimes(ownTimes(result), box.periods("perfx", "comm", "--wall"), "timed", "holder")
	reading := recordBox{testenv.New(t), t} // the peers may be closed to that user
	for _, peer := range []string{"perf", "perf-new"} {
		if theirs, ours := reading.periods(peer, "comm", "-f", "-i", box.Path("perf.data")), box.periods("perfx", "comm"); theirs["timed"] != ours["timed"] {
			t.Errorf("%s has %v, and perfx %v", peer, theirs, ours)
		}
	}
}

// A storm of switches may cost stacks, but must cost no time.
func TestOffCPUKeepsTimesWhenStacksAreLost(t *testing.T) {
	testenv.Root(t)
	box := newWaiterBox(t, testenv.New)
	result := box.Run("perfx", "record", "--off-cpu", "-F", "100", "-m", "4M", "./waiter", "pingpong")
	if waited, own := box.periods("perfx", "comm", "--wall")["joiner"], ownTimes(result)["joiner"]; own == 0 || math.Abs(waited-own) > 0.02*own+20e6 {
		t.Errorf("the main thread has %.0f ns of %.0f", waited, own)
	}
	if waits := box.rows("perfx", "comm,sym"); waits["ping [k] [blocked]"]+waits["pong [k] [blocked]"]+waits["ping [k] [preempted]"]+waits["pong [k] [preempted]"] < 20000 {
		t.Errorf("20,000 round trips took a switch each at least, but there are %v", waits)
	}
}

func TestOffCPUCountsOpenWaits(t *testing.T) {
	testenv.Root(t)
	t.Parallel()
	box := newWaiterBox(t, testenv.New)
	waiter := box.startWaiting("./waiter", "stuck")
	pid := strconv.Itoa(waiter.Process.Pid)
	await(t, "both threads to sleep", func() bool {
		return box.Run("sh", "-c", "cut -d' ' -f2,3 /proc/"+pid+"/task/*/stat | sort").Stdout == "(stuck) S\n(waiter) S\n"
	})
	stuckFor := func() float64 {
		t.Helper()
		if shares := box.column("perfx", "overhead_children", "sym", "--wall", "-c", "stuck", "--percentage", "relative"); shares["wait_forever"] != 100 {
			t.Errorf("a thread that was asleep all along has the stack %v", shares)
		}
		return box.periods("perfx", "comm", "--wall")["stuck"]
	}

	recorder := box.startRecorder("--off-cpu", "-p", pid)
	await(box.t, "a piece of the open wait", func() bool { return box.contents("perf.data").samples >= 4 })
	box.must(recorder.Process.Signal(syscall.SIGKILL))
	recorder.finish()
	if text := box.Try("perfx", "script").Stdout; !strings.Contains(text, "wait_forever") {
		t.Errorf("a killed recorder lost the wait:\n%s", text)
	}

	for _, delay := range []time.Duration{0, 200 * time.Millisecond} {
		started := time.Now()
		box.Run("perfx", "record", "--off-cpu", "-D", strconv.Itoa(int(delay.Milliseconds())), "-p", pid, "sleep", "0.7")
		if got, most := time.Duration(stuckFor()), time.Since(started)-delay; got < 690*time.Millisecond-2*delay || got > most {
			t.Errorf("after a delay of %v, the wait lasted %v of at most %v", delay, got, most)
		}
	}
}

func TestOffCPUAfterADelay(t *testing.T) {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	box.Run("perfx", "record", "--off-cpu", "-D", "500", "sh", "-c", "sleep 1.5; true")
	if leaves := box.periods("perfx", "sym", "-c", "sleep"); leaves["[blocked]"] < 0.5e9 || leaves["[blocked]"] > 1.45e9 {
		t.Errorf("a child that slept through the delay, and then for a second, has %v", leaves)
	}
}

func TestOffCPUInProfile(t *testing.T) {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	for want, flags := range map[string][]string{"it mostly waited": nil, "Profile by wall-time": {"--off-cpu"}} {
		text := strings.Join(strings.Fields(box.Run("perfx", append(append([]string{"profile"}, flags...), "sleep", "0.3")...).Stdout), " ")
		if !strings.Contains(text, want) || flags == nil != strings.Contains(text, "add --off-cpu") {
			t.Errorf("want %q in\n%s", want, text)
		}
	}
	box.Run("perfx", "record", "--off-cpu", "sleep", "0.1")
	if box.Run("perfx", "flamegraph", "--wall", "-o", "wall.svg"); !strings.Contains(box.Run("cat", "wall.svg").Stdout, "[blocked]") {
		t.Error("the flame graph has no wait")
	}
}

func TestOffCPURefusals(t *testing.T) {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	box.expect(box.Try("perfx", "record", "--off-cpu", "-C", "0", "true"), 1, `leave out -C`)
	box.Run("perfx", "record", "true")
	box.expect(box.Try("perfx", "report", "--wall"), 1, `record with --off-cpu`)
	box.Run("perfx", "record", "--off-cpu", "-e", "page-faults", "true")
	box.expect(box.Try("perfx", "report", "--wall"), 1, `-e cpu-clock`)
}

func TestOffCPUOfWholeCPUs(t *testing.T) {
	testenv.Root(t)
	box := newWaiterBox(t, testenv.New)
	own := ownTimes(box.Run("perfx", "record", "--off-cpu", "-a", "-N", "-F", "1000", "--call-graph", "fp", "sh", "-c", "./waiter mix & echo pid $!; wait; sleep 0.3"))
	// A thread's last switch, after its exit, must not begin a wait.
	wall := box.periods("perfx", "comm", "--wall", "--pid", strconv.Itoa(int(own["pid"])))
	box.expectLifetimes(own, wall, "timed")
}
