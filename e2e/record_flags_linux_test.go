package e2e

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

func (b recordBox) number(text string) float64 {
	b.t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	b.must(err)
	return value
}

// recordFaults records 200 faults in the function touch.
func (b recordBox) recordFaults(options string) testenv.Result {
	b.t.Helper()
	return b.Run("perfx", strings.Fields("record -e page-faults:u -c1 "+options+" ./work faults 200")...)
}

func TestRecordFlagsReachTheKernel(t *testing.T) {
	t.Parallel()
	box := newRecordBox(t, testenv.New)
	for options, want := range map[string]string{
		"--running-time": "TOTAL_TIME_ENABLED.TOTAL_TIME_RUNNING", "--latency": "context_switch: 1", "--data-mmap": "mmap_data: 1",
		"--sample-mem-info": "DATA_SRC", "--transaction": "TRANSACTION", "--per-thread": "disabled: 1, exclude",
		"--aio --buildid-all --buildid-mmap --timestamp-boundary --tail-synthesize --proc-map-timeout 5000 --no-bpf-event --synth=no": "build_id: 1",
	} {
		box.recordFaults(options)
		if wantText(t, box.Run("perfx", "evlist", "-v").Stdout, want); box.rows("perfx", "sym")["touch"] != 200 {
			t.Errorf("%s lost samples or names", options)
		}
	}
	wantText(t, box.recordFaults("-vv").Stderr, "sampling page-faults:u every 1 events", "buffer of \\d+ KB", "perf_event_attr:")
	box.recordFaults("-n -s")
	if c := box.contents("perf.data"); c.samples != 0 || c.counts[abi.RecordMmap2] == 0 {
		t.Errorf("-n left %d samples, and the records %v", c.samples, c.counts)
	}
}

func TestRecordBuildIDFlags(t *testing.T) {
	t.Parallel()
	box := newRecordBox(t, testenv.New)
	box.recordFaults("--no-buildid --buildid-dir cache")
	if c := box.contents("perf.data"); box.exists("cache") || len(c.header.BuildIDs) > 0 || box.rows("perfx", "sym")["touch"] != 200 {
		t.Errorf("-B made a cache or a table, or lost the names: %v", c.header.BuildIDs)
	}
	box.recordFaults("-n --buildid-all")
	wantText(t, box.Run("perfx", "buildid-list").Stdout, `[0-9a-f]{40} .*/work\n`, "libc")
	box.recordFaults("--timestamp-boundary")
	if c := box.contents("perf.data"); c.header.FirstSample != c.first || c.header.LastSample != c.last {
		t.Errorf("the header's times are not those of the samples: %+v", c)
	}
}

func TestRecordChecksWithoutRunning(t *testing.T) {
	t.Parallel()
	box := newRecordBox(t, testenv.Unprivileged)
	box.recordFaults("--dry-run")
	box.Run("perfx", "profile", "--dry-run", "./work", "faults", "1")
	for options, message := range map[string]string{
		"--dry-run -e cpu-clok": "cpu-clock", "--strict-freq -F 99999999": "allows only \\d+ Hz", "-r 1000": "real-time priority",
		"--user-regs=zz": "registers are", "--synth=some": "kinds are", "--exclude-perf": "must follow", "--no-buildid-mmap": "not supported",
		"--user-callchains --kernel-callchains": "give one", "--overwrite --switch-output=1M": "does not grow", "--timestamp-filename -o -": "must name a file",
	} {
		result := box.Try("perfx", strings.Fields("record "+options+" ./work faults 1")...)
		box.expect(result, max(1, result.Status), message)
	}
	if box.exists("perf.data") || box.exists("done") {
		t.Error("something was recorded or run")
	}
}

func TestRecordRegisters(t *testing.T) {
	t.Parallel()
	box := newRecordBox(t, testenv.New)
	// The argument of touch is the address that faults.
	argument := map[string]string{"amd64": "DI", "arm64": "x0"}[runtime.GOARCH]
	for options, field := range map[string]string{"-I" + argument: "iregs", "-I": "iregs", "--user-regs=" + argument: "uregs", "-g --user-regs": "uregs"} {
		box.recordFaults("-d " + options)
		text := box.Run("perfx", "script", "-G", "-S", "touch", "-F", "addr,"+field).Stdout
		matches := regexp.MustCompile(`(?m)^ *([0-9a-f]+) .* `+argument+`:0x([0-9a-f]+) `).FindAllStringSubmatch(text, -1)
		if len(matches) != 200 || matches[0][1] != matches[0][2] {
			t.Errorf("%s gave %d samples:\n%.500s", options, len(matches), text)
		}
		if strings.HasPrefix(options, "-g") {
			wantText(t, box.Run("perfx", "export", "-f", "folded", "-o", "-").Stdout, `_start;.*main;(fault;)?touch 200\n`)
		}
	}
}

func TestRecordKernelCallchains(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	box := newRecordBox(t, testenv.New)
	box.Run("perfx", "record", "-g", "--kernel-callchains", "-e", "cs", "-c1", "./work", "pulse", "5")
	if text := box.Run("perfx", "script", "-F", "ip,sym,dso").Stdout; !strings.Contains(text, "schedule") || strings.Contains(text, "libc") || strings.Contains(text, "/work") {
		t.Errorf("want the kernel's frames only:\n%.2000s", text)
	}
}

func TestRecordAllCgroups(t *testing.T) {
	t.Parallel()
	group, name := ownCgroup(t)
	box := newRecordBox(t, testenv.New)
	script := fmt.Sprintf("./work faults 100; mkdir %s/late; sh -c 'echo $$ >%[1]s/late/cgroup.procs; exec ./work faults 500'; rmdir %[1]s/late; "+
		"echo $$ >%[1]s/cgroup.procs; exec ./work faults 300", group)
	box.Run("perfx", "record", "--all-cgroups", "-e", "page-faults:u", "-c1", "sh", "-c", script)
	for _, reader := range []string{"perfx", "perf-new"} {
		if rows := box.rows(reader, "cgroup,sym"); rows["/"+name+" touch"] != 300 || rows["/"+name+"/late touch"] != 500 {
			t.Errorf("%s finds %v", reader, rows)
		}
	}
}

func TestRecordExcludesItself(t *testing.T) {
	t.Parallel()
	box := newRecordBox(t, testenv.New)
	for option, want := range map[string]bool{"--exclude-perf": false, "-q": true} {
		// The name keeps the other tests' recorders apart from this one.
		_ = os.Symlink(testenv.Binary(t), box.Path("excluded"))
		box.Run("unshare", inTracefs(t, "./excluded", "record", "-aN", "-e", "syscalls:sys_enter_write", option, "sh", "-c", "echo; sleep 0.1")...)
		if rows := box.rows("perfx", "comm"); rows["sh"] == 0 || rows["excluded"] > 0 != want {
			t.Errorf("with %s, the recorder has %d samples and the shell %d", option, rows["excluded"], rows["sh"])
		}
	}
}

func TestRecordSynthesizesOnlyWhatIsAsked(t *testing.T) {
	t.Parallel()
	box := newRecordBox(t, testenv.New)
	pid := strconv.Itoa(box.startWaiting("./work", "wait", "hot", "1").Process.Pid)
	for kinds, want := range map[string][2]bool{"no": {}, "task": {true, false}, "mmap": {true, true}} {
		box.Run("perfx", "record", "-e", "cpu-clock:u", "--synth", kinds, "-p", pid, "true")
		if c := box.contents("perf.data").counts; [2]bool{c[abi.RecordComm] > 0, c[abi.RecordMmap2] > 0} != want {
			t.Errorf("--synth %s gave %v", kinds, c)
		}
	}
}

func TestRecordInRealTime(t *testing.T) {
	t.Parallel()
	box := newRecordBox(t, testenv.New)
	if box.Try("chrt", "-f", "7", "true").Status != 0 {
		t.Skip("needs the right to real-time priorities")
	}
	// Fields 40 and 41 of a thread's stat are its priority and policy.
	await := `until cut -d' ' -f40,41 /proc/$pid/task/*/stat | grep -m1 '7 1'; do sleep 0.01; done; `
	wantText(t, box.Run("perfx", "record", "-r7", "sh", "-c", "pid=$PPID; "+await+"cut -d' ' -f40,41 /proc/$$/stat").Stdout, "^7 1\n0 0\n$")
	wantText(t, box.Run("sh", "-c", "$0 top -r7 --no-bpf-event -p $$ >/dev/null & pid=$!; "+await+"kill $pid; wait", testenv.Binary(t)).Stdout, "^7 1\n$")
}

func TestRecordUnbufferedPipe(t *testing.T) {
	t.Parallel()
	box := newRecordBox(t, testenv.New)
	box.recordFaults("--no-buffering")
	wantText(t, box.Run("perfx", "evlist", "-v").Stdout, `wakeup_watermark }: 1\b`)
	box.must(os.Remove(box.Path("done")))
	pipe := box.Command("sh", "-c", `$0 record --no-buffering -e page-faults:u -c1 -o - ./work pulse 100000 | $0 script -i - -F ip,sym`, testenv.Binary(t))
	pipe.SysProcAttr.Setpgid = true
	out, err := pipe.StdoutPipe()
	box.must(err)
	box.must(pipe.Start())
	lines := bufio.NewScanner(out)
	for lines.Scan() && !strings.Contains(lines.Text(), "touch") {
	}
	if !strings.Contains(lines.Text(), "touch") || box.exists("done") {
		t.Error("no sample came while the workload ran")
	}
	box.must(syscall.Kill(-pipe.Process.Pid, syscall.SIGTERM))
	_ = pipe.Wait()
}

func TestOverwriteKeepsTheLatestSamples(t *testing.T) {
	t.Parallel()
	box := newSteeredBox(t, testenv.New)
	// These are more samples than two rings hold, so the first batch is not among the last.
	const many = 50000
	result := box.steer("record -e page-faults:u -c1 --overwrite -m4K", fmt.Sprint("mark out ", many, " in 100"))
	if strings.Contains(result.Stderr, "lost") {
		t.Skip("the recorder did not get a CPU in time")
	}
	for _, reader := range []string{"perfx", "perf-new"} {
		if rows := box.rows(reader, "sym"); rows["mark"] != 0 || rows["in"] != 100 || rows["out"] == 0 || rows["out"] == many {
			t.Errorf("%s finds %v", reader, rows)
		}
	}
}

func TestFlightRecorderWritesAtAnEvent(t *testing.T) {
	t.Parallel()
	box := newSteeredBox(t, testenv.New)
	address := regexp.MustCompile(`(\w+) T mark\n`).FindStringSubmatch(box.Run("nm", "steered").Stdout)[1]
	if box.Try("perfx", "stat", "-e", "mem:0x"+address+":x", "true").Status != 0 {
		t.Skip("needs breakpoints")
	}
	box.steer("record -e page-faults:u -c1 --overwrite --switch-output-event mem:0x"+address+":x", "in 300 mark await perf.data.2* out 200")
	files := box.rotated()
	if len(files) != 2 {
		t.Fatalf("the files are %v", files)
	}
	box.expectFaults(300, 0, "-i", files[0])
	box.expectFaults(0, 200, "-i", files[1])
}

func TestTimestampFilename(t *testing.T) {
	t.Parallel()
	box := newRecordBox(t, testenv.New)
	wantText(t, box.recordFaults("--timestamp-filename").Stderr, `perf\.data\.\d{16}`)
	if files := box.rotated(); len(files) != 1 || box.exists("perf.data") || box.rows("perfx", "sym", "-i", files[0])["touch"] != 200 {
		t.Errorf("the files are %v", files)
	}
}
