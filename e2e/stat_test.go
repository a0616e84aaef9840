package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

func compileBusy(s *testenv.Sandbox) string {
	return s.Compile("busy", "gcc", "testdata/stat/busy.c", "-O1", "-pthread")
}

func compileExact(s *testenv.Sandbox) string {
	return s.Compile("exact", "gcc", "testdata/stat/exact.c", "-O1", "-static", "-nostartfiles", fmt.Sprint("-DPAGE=", os.Getpagesize()))
}

// inTracefs returns the arguments that make unshare run a command with tracefs mounted.
func inTracefs(t *testing.T, command ...string) []string {
	testenv.Root(t)
	return append([]string{"-m", "sh", "-c", `mountpoint -q $0 || mount -t tracefs nodev $0; exec "$@"`, "/sys/kernel/tracing"}, command...)
}

// statRows splits what stat -x, printed.
func statRows(text string) (rows [][]string) {
	for line := range strings.Lines(text) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), ","); len(fields) >= 7 {
			rows = append(rows, fields)
		}
	}
	return rows
}

// wantCounts checks the first field of each row against the lowest and highest value that it may have.
func wantCounts(t *testing.T, text string, bounds ...[2]float64) {
	t.Helper()
	rows := statRows(text)
	if len(rows) != len(bounds) {
		t.Fatalf("want %d counts:\n%s", len(bounds), text)
	}
	for i, row := range rows {
		if value, err := strconv.ParseFloat(row[0], 64); err != nil || value < bounds[i][0] || value > bounds[i][1] {
			t.Errorf("%s: got %s, want %v", row[2], row[0], bounds[i])
		}
	}
}

// The workload either inherits its events or has them opened on a helper. Repeats reuse our thread.
var statLaunches = [][]string{{"-x,"}, {"-x,", "--no-inherit"}, {"-x,", "-r", "20"}}

func TestStatKnownCounts(t *testing.T) {
	s := testenv.New(t)
	exact := compileExact(s)
	for _, options := range statLaunches {
		// Its code and stack take a few faults, and exec a few in the kernel. perfx's start takes hundreds.
		result := s.Run("unshare", inTracefs(t, append(append([]string{testenv.Binary(t), "stat"}, options...),
			"-e", "faults:u,faults:k,{faults,major-faults},raw_syscalls:sys_enter,syscalls:sys_enter_getpgid",
			"-e", "syscalls:sys_enter_getpgid", "--filter", "pid == 1", "-e", "syscalls:sys_enter_madv*", exact)...)...)
		wantCounts(t, result.Stderr, [2]float64{3000, 3005}, [2]float64{700, 705}, [2]float64{3700, 3710}, [2]float64{0, 2},
			[2]float64{505, 505}, [2]float64{500, 500}, [2]float64{100, 100}, [2]float64{1, 1})
	}
}

func TestStatBreakpoints(t *testing.T) {
	s := testenv.Unprivileged(t)
	exact := compileExact(s)
	for _, options := range statLaunches {
		result := s.Run("perfx", append(append([]string{"stat"}, options...), "-e", "mem:0x10000000/1:w:u,mem:0x10000000/1:rw:u", exact)...)
		wantCounts(t, result.Stderr, [2]float64{1234, 1234}, [2]float64{1300, 1300})
	}
}

func TestStatChildren(t *testing.T) {
	s := testenv.Unprivileged(t)
	script := compileBusy(s) + " faults 5000; :"
	wantCounts(t, s.Run("perfx", "stat", "-x,", "-e", "faults", "sh", "-c", script).Stderr, [2]float64{5000, 5400})
	wantCounts(t, s.Run("perfx", "stat", "-x,", "-e", "faults", "--no-inherit", "sh", "-c", script).Stderr, [2]float64{1, 300})
}

func TestStatOrdinaryUser(t *testing.T) {
	needsParanoia(t)
	s := testenv.Unprivileged(t)
	busy := compileBusy(s)
	wantCounts(t, s.Run("perfx", "stat", "-x,", "-e", "cs", busy, "naps", "300").Stderr, [2]float64{290, 700})
	wantText(t, s.Run("perfx", "stat", busy).Stderr, `\d +context-switches `, `<not counted> +cpu-migrations:u`, `\d +page-faults:u`, "perf_event_paranoid=1")
	wantText(t, s.Run("perfx", "stat", "-x,", "-I", "1000", "-e", "cs", busy).Stderr, `^[\d.]+,<not counted>,,cs:u,`)
	for _, refused := range [][]string{{"-e", "faults:k"}, {"-a"}} {
		result := s.Try("perfx", append(append([]string{"stat"}, refused...), "touch", "ran")...)
		if _, err := os.Stat(s.Path("ran")); result.Status != 1 || err == nil || !strings.Contains(result.Stderr, "sysctl kernel.perf_event_paranoid=") {
			t.Errorf("%v: %+v", refused, result)
		}
	}
}

func TestStatMissingCountsAreNotZero(t *testing.T) {
	s := testenv.Unprivileged(t)
	sleeper := s.Start("sh", "-c", ": >asleep; kill -STOP $$")
	awaitFile(t, s.Path("asleep"))
	await(t, "the sleeper to stop", func() bool {
		return bytes.Contains(readFile(t, fmt.Sprintf("/proc/%d/stat", sleeper.Process.Pid)), []byte(") T "))
	})
	result := s.Run("perfx", "stat", "-x,", "-e", "{1:999,faults:u}", "-p", fmt.Sprint(sleeper.Process.Pid), "--timeout", "30")
	wantText(t, result.Stderr, "^<not supported>,,1:999,0,100.00,,\n<not counted>,,faults:u,0,100.00,,\n$")
}

func TestStatExitStatus(t *testing.T) {
	s := testenv.Unprivileged(t)
	if err := os.Chmod(s.Write("script", []byte("exit $1\n")), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		status int
		says   string
		args   []string
	}{
		{7, "page-faults", []string{"./script", "7"}},
		{139, `(?s)page-faults.*signal 11`, []string{"sh", "-c", "kill -SEGV $$"}},
		{143, "page-faults", []string{"--timeout", "50", "sleep", "60"}},
		{143, `^([^\n]*\n){2}$`, []string{"-x,", "-e", "faults", "-I", "20", "--interval-count", "2", "sleep", "60"}},
		{3, `\(2 runs\)`, []string{"-r", "2", "sh", "-c", "test -e once || { : >once; exit 3; }"}},
		{1, "not on PATH", []string{"no-such-program"}},
		{1, "--pre", []string{"--pre", "false", "true"}},
		{2, "did you mean page-faults", []string{"-e", "page-fault", "true"}},
		{2, "--topdown is not supported", []string{"--topdown", "true"}},
		{0, `(?s)<not supported>.*perfx list`, []string{"-e", "1:999", "true"}},
		{2, "stat record and stat report are not supported", []string{"record", "true"}},
		{1, `CPU \d+ is offline or does not exist`, []string{"-C", "0-4095", "true"}},
		{2, "for sampling", []string{"-e", "cs/freq=9/", "true"}},
		{2, "need -a or -C", []string{"-A", "true"}},
	} {
		result := s.Try("perfx", append([]string{"stat"}, c.args...)...)
		if wantText(t, result.Stderr, c.says); result.Status != c.status || result.Stdout != "" {
			t.Errorf("%v: %+v", c.args, result)
		}
	}
}

// onTerminal starts a shell command on a terminal of its own, and returns its keyboard and its screen.
func onTerminal(t *testing.T, s *testenv.Sandbox, command string) (cmd *exec.Cmd, keys io.Writer, screen *bytes.Buffer) {
	cmd, screen = s.Command("script", "-qec", "exec "+command, "/dev/null"), new(bytes.Buffer)
	cmd.Stdout = screen
	keys, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start script")
	}
	return cmd, keys, screen
}

func TestStatCtrlC(t *testing.T) {
	// The fourth run waits for the signal.
	const workload = `trap 'echo caught; exit 9' INT; echo >>runs; [ $(wc -l <runs) -lt 4 ] && exit; echo $PPID >parent; : >waiting; while :; do sleep 0.02; done`
	for _, by := range []string{"terminal", "kill"} {
		s := testenv.Unprivileged(t)
		s.Write("workload", []byte(workload))
		launcher := map[string]string{"terminal": "", "kill": "setsid -w "}[by]
		cmd, keys, screen := onTerminal(t, s, launcher+testenv.Binary(t)+" stat -r 100 sh workload")
		if awaitFile(t, s.Path("waiting")); by == "kill" {
			s.Run("sh", "-c", "kill -INT $(cat parent)")
		} else {
			_, _ = keys.Write([]byte{3})
		}
		_ = cmd.Wait()
		if wantText(t, screen.String(), `(?s)caught.*\(3 runs\).*page-faults.*\+-`); cmd.ProcessState.ExitCode() != 9 {
			t.Errorf("by %s: %v", by, cmd.ProcessState)
		}
	}
}

func TestStatHooksAndOutput(t *testing.T) {
	s := testenv.Unprivileged(t)
	busy := compileBusy(s)
	for range 2 {
		result := s.Run("perfx", "stat", "-x,", "-r", "2", "-e", "faults", "-o", "counts", "--append",
			"--pre", busy+" faults 2000; echo pre", "--post", "echo post", "echo", "run")
		if result.Stdout != strings.Repeat("pre\nrun\npost\n", 2) || result.Stderr != "" {
			t.Errorf("%+v", result)
		}
	}
	text, _ := os.ReadFile(s.Path("counts"))
	wantCounts(t, string(text), [2]float64{1, 300}, [2]float64{1, 300})
	if info, _ := os.Stat(s.Path("counts")); info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	s.Try("perfx", "stat", "-o", "counts", "no-such-program")
	if after, _ := os.ReadFile(s.Path("counts")); !bytes.Equal(after, text) {
		t.Errorf("a run that never began replaced the earlier counts with %q", after)
	}
	s.Run("perfx", "stat", "-x,", "-e", "faults", "-o", "counts", "true")
	text, _ = os.ReadFile(s.Path("counts"))
	wantText(t, string(text), `^# started on .*\n\n\d+,.*\n$`)
	wantText(t, s.Try("perfx", "stat", "-o", "/dev/full", "true").Stderr, "no space left")
}

func TestStatIntervalsAddUp(t *testing.T) {
	s := testenv.Unprivileged(t)
	rows := statRows(s.Run("perfx", "stat", "-x,", "-e", "faults", "-I", "20", "--summary",
		compileBusy(s), "faults", "1000", "milliseconds", "500", "faults", "2000").Stderr)
	sum := 0
	for _, row := range rows[:len(rows)-1] {
		count, _ := strconv.Atoi(row[1])
		sum += count
	}
	if total := rows[len(rows)-1]; len(rows) < 3 || total[0] != "summary" || total[1] != fmt.Sprint(sum) || sum < 3000 || sum > 3200 {
		t.Errorf("%v", rows)
	}
}

func TestStatToolEvents(t *testing.T) {
	s := testenv.Unprivileged(t)
	const tools = "duration_time,user_time,system_time,task-clock"
	text := s.Run("perfx", "stat", "-x,", "-e", tools, compileBusy(s), "faults", "20000", "milliseconds", "50").Stderr
	var values []float64
	for _, row := range statRows(text) {
		value, _ := strconv.ParseFloat(row[0], 64)
		values = append(values, value)
	}
	if ratio := (values[1] + values[2]) / (values[3] * 1e6); values[0] < 50e6 || ratio < 0.5 || ratio > 3 {
		t.Error(text)
	}
	// Nothing tells the CPU times of a running command and its children.
	wantText(t, s.Run("perfx", "stat", "-x,", "-e", "user_time", "-I", "60000", "--summary", "true").Stderr, `^[\d.]+,<not counted>,.*\nsummary,\d+,`)
}

func TestStatDelay(t *testing.T) {
	s := testenv.Unprivileged(t)
	busy := compileBusy(s)
	wantCounts(t, s.Run("perfx", "stat", "-x,", "-e", "faults", "-D", "500", busy, "faults", "500", "milliseconds", "1000", "faults", "2000").Stderr, [2]float64{2000, 2020})
	wantText(t, s.Run("perfx", "stat", "-x,", "-e", "faults", "-D", "60000", busy).Stderr, "^<not counted>,")
}

// startThreads starts a process with that many waiting threads, and returns its pid and the shell command that
// has each make 10 page faults.
func startThreads(t *testing.T, s *testenv.Sandbox, n int) (pid, release string, input io.Closer) {
	cmd := s.Command(compileBusy(s), "threads", fmt.Sprint(n))
	input, _ = cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	pid = fmt.Sprint(cmd.Process.Pid)
	return pid, "kill -USR1 " + pid + "; until [ -e done ]; do sleep 0.01; done", input
}

func TestStatThousandThreads(t *testing.T) {
	s := testenv.Unprivileged(t)
	pid, release, _ := startThreads(t, s, 1000)
	stat := fmt.Sprintf(" 256; exec %s stat -x, -e faults,minor-faults -p %s sh -c '%s'", testenv.Binary(t), pid, release)
	refused := s.Try("sh", "-c", "ulimit -n"+stat)
	if wantText(t, refused.Stderr, `ulimit -n 2\d\d\d`); refused.Status != 1 {
		t.Errorf("%+v", refused)
	}
	wantCounts(t, s.Run("sh", "-c", "ulimit -Sn"+stat).Stderr, [2]float64{10000, 10100}, [2]float64{10000, 10100})
}

func TestStatPerThread(t *testing.T) {
	s := testenv.Unprivileged(t)
	pid, release, input := startThreads(t, s, 3)
	rows := statRows(s.Run("perfx", "stat", "-x,", "--per-thread", "-e", "faults/name='x,y'/u", "-p", pid, "sh", "-c", release).Stderr)
	workers := 0
	for _, row := range rows {
		if count, _ := strconv.Atoi(row[1]); len(row) == 8 && strings.HasPrefix(row[0], `a.b\n\x1b[31m`) && row[3] == "x.y" && count >= 10 && count < 20 {
			workers++
		}
	}
	if len(rows) != 4 || workers != 3 {
		t.Errorf("%q", rows)
	}
	// Without a command or a timeout, it ends when the target does.
	watcher := s.Command("perfx", "stat", "-x,", "-e", "faults", "-I", "10", "-t", pid)
	lines, _ := watcher.StderrPipe()
	if err := watcher.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = lines.Read(make([]byte, 1))
	_ = input.Close()
	if _, _ = io.ReadAll(lines); watcher.Wait() != nil {
		t.Error(watcher.ProcessState)
	}
}

func TestStatEveryThread(t *testing.T) {
	testenv.Root(t)
	s := testenv.New(t)
	// In a pid namespace of its own, the machine is a shell, a sleeper and perfx.
	script := `sleep 60 & sleep 0.1; "$0" stat -a --per-thread -x, -e faults "$1" faults 3000; :`
	text := s.Run("unshare", "-pf", "--mount-proc", "sh", "-c", script, testenv.Binary(t), compileBusy(s)).Stderr
	if wantText(t, text, `^perfx-\d+,3\d\d\d,,faults,`); strings.Contains(text, "not counted") {
		t.Error(text)
	}
}

func TestStatThousandCounters(t *testing.T) {
	s := testenv.Unprivileged(t)
	exact, list := compileExact(s), strings.Repeat("faults:u,", 1023)+"faults:u"
	for _, events := range []string{list, "{" + list + "}"} {
		cmd := s.Command("sh", "-c", `ulimit -Sn 1024; exec "$@"`, "sh", testenv.Binary(t), "stat", "-x,", "-e", events, exact)
		bounds := make([][2]float64, 1024)
		for i := range bounds {
			bounds[i] = [2]float64{3000, 3005}
		}
		wantCounts(t, s.Finish(cmd).Stderr, bounds...)
	}
}

func TestStatCgroup(t *testing.T) {
	group, name := ownCgroup(t)
	s := testenv.New(t)
	script := fmt.Sprintf("%s faults 9000; echo $$ >%s/cgroup.procs; sleep 0.01; exec %[1]s faults 2000", compileBusy(s), group)
	result := s.Run("perfx", "stat", "-x,", "-e", "faults,faults", "-G", name+",", "sh", "-c", script)
	wantCounts(t, result.Stderr, [2]float64{2000, 2400}, [2]float64{11000, 1e9})
	wantText(t, result.Stderr, `^\d+,,faults,`+name+`,.*\n\d+,,faults,,`)
}

func TestList(t *testing.T) {
	s := testenv.Unprivileged(t)
	listed := regexp.MustCompile(`"EventName": "(.*)"`).FindAllStringSubmatch(s.Run("perfx", "list", "--json", "hw", "cache", "sw").Stdout, -1)
	if len(listed) < 9 {
		t.Fatalf("%q", listed)
	}
	for _, match := range listed {
		if result := s.Run("perfx", "stat", "-x,", "-e", match[1], "true"); strings.Contains(result.Stderr, "not supported") {
			t.Errorf("listed, but %s", result.Stderr)
		}
	}
	wantText(t, s.Run("perfx", "list", "FAULTS").Stdout, `page-faults OR faults +\[Software event\]`)
	wantText(t, s.Try("perfx", "list", "task-clok").Stderr, "did you mean task-clock")
	s = testenv.New(t)
	s.Env = []string{"SYSFS_PATH=" + testenv.Sysfs(t, "amd")}
	wantText(t, s.Run("perfx", "list", "power/*").Stdout, `^  power/energy-pkg/ OR energy-pkg .* event=0x02 in Joules\n$`)
	wantText(t, testenv.New(t).Run("unshare", inTracefs(t, testenv.Binary(t), "list", "sched:*")...).Stdout, "sched:sched_switch")
}

// The kernel's CPU clock stands in for a memory controller, under the names of two package PMUs.
func TestStatPackagePMUWithACommand(t *testing.T) {
	testenv.Root(t)
	s := testenv.New(t)
	for _, pmu := range []string{"uncore_clock_0", "uncore_clock_1"} {
		for file, text := range map[string]string{
			"type": "1", "cpumask": "0", "format/event": "config:0-7", "events/ticks": "event=0", "events/ticks.scale": "1e-9", "events/ticks.unit": "s",
		} {
			s.Write(filepath.Join("sys/bus/event_source/devices", pmu, file), []byte(text+"\n"))
		}
	}
	s.Env = []string{"SYSFS_PATH=" + s.Path("sys")}
	text := s.Run("perfx", "stat", "-x,", "-e", "clock/ticks/,task-clock", "sleep", "0.1").Stderr
	wantCounts(t, text, [2]float64{0.2, 60}, [2]float64{0.01, 50})
	wantText(t, text, `^\d+\.\d\d,s,clock/ticks/,`)
}
