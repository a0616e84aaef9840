package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// newSteeredBox also holds ./steered, and the named pipes ctl and ack.
func newSteeredBox(t *testing.T, sandbox func(testing.TB) *testenv.Sandbox) recordBox {
	t.Helper()
	box := recordBox{sandbox(t), t}
	box.Compile("steered", "gcc", "testdata/record/steered.c", "-O1", "-no-pie")
	box.Run("mkfifo", "ctl", "ack")
	return box
}

// steer runs perfx on steered. In a step, = stands for a space.
func (b recordBox) steer(command, steps string) testenv.Result {
	b.t.Helper()
	args := append(strings.Fields(command), "--control", "fifo:ctl,ack", "./steered", "ctl", "ack")
	for step := range strings.FieldsSeq(steps) {
		args = append(args, strings.ReplaceAll(step, "=", " "))
	}
	return b.Run("perfx", args...)
}

func (b recordBox) expectFaults(in, out int, args ...string) {
	b.t.Helper()
	if rows := b.rows("perfx", "sym", args...); rows["in"] != in || rows["out"] != out {
		b.t.Errorf("want %d faults in and %d out: %v", in, out, rows)
	}
}

const twoRegions = "out 900 enable in 300 enable ping in 200 disable out 900 disable enable in 500 disable out 900"

func TestRecordOnlyWhatControlEnables(t *testing.T) {
	t.Parallel()
	box := newSteeredBox(t, testenv.Unprivileged)
	const record = "record -e page-faults:u -c1 "
	wantText(t, box.steer(record+"-D -1", twoRegions).Stderr, "^Events disabled\nEvents enabled\n")
	box.expectFaults(1000, 0)
	box.steer(record, "in 100 disable out 900 enable in 50")
	box.expectFaults(150, 0)
	if result := box.steer(record+"-q", "in 70 stop nap 600000"); result.Stderr != "" {
		t.Error(result.Stderr)
	}
	box.expectFaults(70, 0)

	result := box.steer("record -e page-faults:u,minor-faults:u -c1 -D-1", "enable=minor-faults:u in 400 enable=cycles")
	wantText(t, result.Stderr, `no event "cycles"; the events are page-faults:u, minor-faults:u`)
	if events := box.Run("perfx", "script", "-F", "event").Stdout; strings.Count(events, "minor-faults") < 400 || strings.Contains(events, "page-faults") {
		t.Errorf("only minor-faults was enabled:\n%.300s", events)
	}
}

func TestControlFromAShellScript(t *testing.T) {
	t.Parallel()
	box := newSteeredBox(t, testenv.New)
	script := `exec 7<>ctl 8<>ack
		say() { printf 'nonsense\r\n%s\r\n' $1 >&7; head -c5 <&8 >/dev/null; }
		sh -c 'read line; ./steered ctl ack in 600; echo >done; read line' <>go & pid=$!
		$0 $1 -e page-faults:u -D -1 --control fd:7,8 -p $pid & measurer=$!
		say enable; echo >go; read line <done; say stop; wait $measurer; echo >go`
	box.Run("mkfifo", "go", "done")
	wantText(t, box.Run("sh", "-c", script, testenv.Binary(t), "record -c1").Stderr, `no order "nonsense"`)
	box.expectFaults(600, 0)
	wantCounts(t, box.Run("sh", "-c", script, testenv.Binary(t), "stat -x,").Stderr, [2]float64{600, 1000})

	for spec, message := range map[string]string{
		"ctl": "give fifo:", "fifo:steered": "mkfifo", "fifo:ctl,missing": "mkfifo", "fifo:ctl,ctl": "a pipe each", "fd:77": "not open", "fd:x": "not a descriptor",
	} {
		box.expect(box.Try("perfx", "stat", "--control", spec, "true"), 2, message)
	}
}

func TestStatOnlyWhatControlEnables(t *testing.T) {
	t.Parallel()
	box := newSteeredBox(t, testenv.Unprivileged)
	// A few faults are the first use of a function.
	const stat = "stat -x, -e page-faults:u "
	for _, options := range []string{"-D -1", "-D -1 -r3", "-D 600000"} {
		wantCounts(t, box.steer(stat+options, twoRegions).Stderr, [2]float64{1000, 1010})
	}
	wantCounts(t, box.steer(stat, "in 1000 disable out 5000").Stderr, [2]float64{1000, 1200})
	wantCounts(t, box.steer(stat+"-e minor-faults:u -D-1", "enable in 100 disable=minor-faults:u in 200").Stderr, [2]float64{300, 310}, [2]float64{100, 110})
	wantText(t, box.steer("stat -x, -e cs -D-1", "nap 1").Stderr, "<not counted>")
}

func TestOffCPUHasNoWaitsWhileDisabled(t *testing.T) {
	t.Parallel()
	box := newSteeredBox(t, testenv.New)
	box.steer("record --off-cpu -D-1", "enable nap 100 disable nap 1200 enable nap 100 disable nap 1200")
	var times, lengths []float64
	for line := range strings.Lines(box.Run("perfx", "script", "-G", "-F", "time,period,event").Stdout) {
		if fields := strings.Fields(line); strings.Contains(line, "offcpu") {
			times, lengths = append(times, box.number(strings.TrimSuffix(fields[0], ":"))), append(lengths, box.number(fields[1])/1e9)
		}
	}
	// However busy the machine is, the waits cover both naps, and leave the gap between them.
	waited := 0.0
	for _, length := range lengths {
		waited += length
	}
	if span := slices.Max(times) - times[0] + lengths[0]; waited < 0.2 || span-waited < 1.2 {
		t.Errorf("waits of %.3f s in a span of %.3f s", waited, span)
	}
}

func TestRecordInRanges(t *testing.T) {
	t.Parallel()
	box := newSteeredBox(t, testenv.New)
	box.steer("record -e page-faults:u -c1 -D 0-600000,700000-800000", "in 100")
	box.expectFaults(100, 0)
	box.steer("record -e page-faults:u -c1 -D 600000-700000", "out 100")
	box.expectFaults(0, 0)
	// Both ends of the range pass during the nap, and the orders' answers show that the recorder has had its turn.
	box.steer("record -e page-faults:u -c1 -D 0-1", "ping nap 50 "+strings.Repeat("ping ", 30)+"out 100")
	box.expectFaults(0, 0)
	for _, bad := range []string{"5-1", "1-2,3", "1,2", "-2", "1-2-3", "x"} {
		box.expect(box.Try("perfx", "record", "-D", bad, "true"), 2, "rising ranges")
	}
}
