package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

func seventyThirty() map[string]float64 { return map[string]float64{"seventy": 70, "thirty": 30} }

func TestRecordSeventyThirty(t *testing.T) {
	for user, sandbox := range map[string]func(testing.TB) *testenv.Sandbox{"us": testenv.New, "ordinary": testenv.Unprivileged} {
		t.Run(user+"/launched", func(t *testing.T) {
			box := newRecordBox(t, sandbox)
			box.Run("perfx", "record", "--", "./work", "split", "400")
			box.expectShares(seventyThirty())
		})
		for _, flag := range []string{"-p", "-t"} {
			t.Run(user+"/"+flag, func(t *testing.T) {
				box := newRecordBox(t, sandbox)
				pid := box.startWaiting("./work", "wait", "split", "400").Process.Pid
				box.recordAttached(pid, flag, strconv.Itoa(pid))
				box.expectShares(seventyThirty())
			})
		}
	}
}

func TestRecordOtherTargets(t *testing.T) {
	testenv.Root(t)
	t.Run("all CPUs", func(t *testing.T) {
		box := newRecordBox(t, testenv.New)
		pid := strconv.Itoa(box.startWaiting("./work", "wait", "split", "300").Process.Pid)
		box.Run("perfx", "record", "-a", "-N", "sh", "-c", "kill -USR1 "+pid+"; until test -e done; do sleep 0.05; done")
		box.expectShares(seventyThirty(), "--pid", pid)
	})
	t.Run("one CPU", func(t *testing.T) {
		box := newRecordBox(t, testenv.New)
		box.Run("perfx", "record", "-C", "0", "-N", "taskset", "1", "./work", "split", "300")
		box.expectShares(seventyThirty())
		if rows := box.rows("perfx", "cpu"); len(rows) != 1 {
			t.Errorf("samples on CPUs %v", rows)
		}
	})
	t.Run("user", func(t *testing.T) {
		box := newRecordBox(t, testenv.New)
		box.must(os.Chmod(box.Dir, 0o777))
		uid := strconv.Itoa(2_000_000 + os.Getpid())
		pid := box.startWaiting("setpriv", "--reuid", uid, "./work", "wait", "split", "300").Process.Pid
		box.recordAttached(pid, "-u", uid)
		box.expectShares(seventyThirty())
	})
	t.Run("cgroup", func(t *testing.T) {
		box := newRecordBox(t, testenv.New)
		root := strings.TrimSpace(box.Try("findmnt", "-fn", "-t", "cgroup2", "-o", "TARGET").Stdout)
		group := filepath.Base(box.Dir)
		if root == "" || os.Mkdir(filepath.Join(root, group), 0o755) != nil {
			t.Skip("needs a cgroup2 that it may add to")
		}
		defer os.Remove(filepath.Join(root, group))
		box.build("outsider")
		script := fmt.Sprintf("./outsider hot 50; sh -c 'echo $$ >%s/%s/cgroup.procs; exec ./work split 300'", root, group)
		box.Run("perfx", "record", "-G", group, "-N", "sh", "-c", script)
		box.expectShares(seventyThirty())
		if rows := box.rows("perfx", "comm"); rows["outsider"] > 0 {
			t.Errorf("samples from outside the cgroup: %v", rows)
		}
	})
}

func TestPerfReadsOurRecordings(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	box.build("plain", "-Wl,--build-id=none")
	for _, options := range []string{"", "-z", "--call-graph fp", "--call-graph dwarf", "-e cpu-clock,page-faults -d", "-o - >perf.data"} {
		box.Run("sh", "-c", testenv.Binary(t)+" record "+options+" sh -c './work split 40; ./plain kernel 20'")
		for _, perf := range []string{"perf", "perf-new"} {
			if ours, theirs := box.rows("perfx", "comm,dso"), box.rows(perf, "comm,dso"); len(ours) < 2 || !maps.Equal(ours, theirs) {
				t.Errorf("record %s: we report %v, and %s %v", options, ours, perf, theirs)
			}
			// Each tool has its own choice among a kernel function's aliases.
			ours, theirs := box.rows("perfx", "sym", "-d", "work,plain"), box.rows(perf, "sym", "-d", "work,plain")
			if ours["seventy"] == 0 || ours["seventy"] != theirs["seventy"] || ours["thirty"] != theirs["thirty"] {
				t.Errorf("record %s: we report %v, and %s %v", options, ours, perf, theirs)
			}
		}
	}
}

func TestPerfUnwindsOurStackDumps(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	pid := box.startWaiting("./work", "wait", "hot", "50").Process.Pid
	box.recordAttached(pid, "--call-graph", "dwarf,4096", "-e", "cpu-clock:u", "-p", strconv.Itoa(pid))
	for _, perf := range []string{"perf", "perf-new"} {
		text := box.Run(perf, "script", "--no-inline", "-F", "ip,sym").Stdout
		if whole := len(regexp.MustCompile(`seventy\n.* main\n`).FindAllString(text, -1)); whole < 100 || whole != strings.Count(text, "seventy\n") {
			t.Errorf("%s reaches main in %d of %d stacks", perf, whole, strings.Count(text, "seventy\n"))
		}
	}
}

func TestRecordAttrsEqualPerfs(t *testing.T) {
	testenv.Root(t)
	box := recordBox{testenv.New(t), t}
	// What differs on purpose is in docs/compatibility.md.
	attrs := func() (all []abi.Attr) {
		for _, e := range box.contents("perf.data").header.Events {
			attr := e.Attr
			attr.Size, attr.Wakeup, attr.SampleType = 0, 0, attr.SampleType&^(abi.SampleID|abi.SampleIdentifier)
			attr.Set(abi.AttrWatermark|abi.AttrExcludeHV, false)
			all = append(all, attr)
		}
		return all
	}
	// Each run of perf takes a while, so options that do not meet share one.
	for _, options := range []string{
		"-k mono -e cpu-clock -d -W -s -T --switch-events --namespaces --call-graph fp,20 --user-callchains",
		"-k raw -e cpu-clock -c 100000 -P -R --all-user -i --phys-data --data-page-size --code-page-size",
		"-k boot -e {cpu-clock,page-faults}:S -F 99 --sample-cpu --all-kernel",
		"-k mono -e cpu-clock/freq=50/,page-faults/period=3/k --call-graph dwarf,4000",
	} {
		box.Run("perf-new", strings.Fields("record -o perf.data -N --no-bpf-event "+options+" true")...)
		theirs := attrs()
		box.Run("perfx", strings.Fields("record -N "+options+" true")...)
		if ours := attrs(); !slices.Equal(ours, theirs) {
			t.Errorf("%s:\n ours %+v\nperf's %+v", options, ours, theirs)
		}
	}
}

func TestRecordPrivilegeModifiers(t *testing.T) {
	testenv.Root(t)
	box := newRecordBox(t, testenv.New)
	for modifier, want := range map[string]bool{"u": false, "k": true} {
		box.Run("perfx", "record", "-e", "cpu-clock:"+modifier, "sh", "-c", "./work kernel 50; ./work hot 50")
		rows := box.rows("perfx", "dso")
		if rows["[kernel.kallsyms]"] > 100 != want || rows["work"] > 100 == want || min(rows["[kernel.kallsyms]"], rows["work"]) > 0 {
			t.Errorf(":%s gives %v", modifier, rows)
		}
	}
}

func TestRecordSaysHowMuchKernelTimeIsHidden(t *testing.T) {
	box := newRecordBox(t, testenv.Unprivileged)
	needsParanoia(box.t)
	pid := box.startWaiting("./work", "wait", "kernel", "200").Process.Pid
	for _, result := range []testenv.Result{
		box.recordAttached(pid, "-p", strconv.Itoa(pid)),
		box.Run("perfx", "record", "--call-graph", "fp", "./work", "kernel", "200"),
	} {
		if share, _ := strconv.Atoi(box.expect(result, 0, `user code only, which hides \d+ms in the kernel \((\d+)% .*paranoid`)[1]); share < 80 {
			t.Errorf("a program that lives in the kernel:\n%s", result.Stderr)
		}
	}
}

func TestRecordDelayAndInheritance(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	box.Run("perfx", "record", "--no-inherit", "sh", "-c", "./work hot 30; true")
	if rows := box.rows("perfx", "comm"); rows["work"] > 0 {
		t.Errorf("--no-inherit followed a child: %v", rows)
	}
	box.must(os.Remove(box.Path("perf.data")))
	recorder := box.startRecorder("-D", "200", "-e", "page-faults:u", "-c", "1", "./work", "pulse", "-1")
	box.awaitSamples()
	box.must(recorder.Process.Signal(syscall.SIGTERM))
	c := box.expectWhole(recorder.finish(), 128+int(syscall.SIGTERM))
	if rows := box.rows("perfx", "sym"); c.first < c.header.Clock.Clock+200e6 || rows["touch"] < 50 {
		t.Errorf("-D 200: the first sample came after %d ns, and the rows are %v", c.first-c.header.Clock.Clock, rows)
	}
}

func TestRecordOutput(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	if result := box.Run("perfx", "record", "-q", "echo", "hello"); result.Stdout != "hello\n" || result.Stderr != "" {
		t.Errorf("with -q: %+v", result)
	}
	first, err := os.Stat(box.Path("perf.data"))
	if box.must(err); first.Mode() != 0o600 {
		t.Errorf("mode %v", first.Mode())
	}
	isFirst := func(name string) bool {
		now, _ := os.Stat(box.Path(name))
		return os.SameFile(first, now)
	}

	box.must(os.WriteFile(box.Path("script"), []byte("#!/no/such/shell\n"), 0o755))
	box.expect(box.Try("perfx", "record", "./script"), 1, `cannot run "./script".*interpreter`)
	box.expect(box.Try("perfx", "record", "no-such-program"), 1, `not on PATH`)
	if !isFirst("perf.data") || box.exists("perf.data.old") || box.exists(".perf.data.new") {
		t.Error("a workload that never started disturbed the previous recording")
	}
	box.expect(box.Try("perfx", "record", "sh", "-c", "exit 7"), 7, "wrote")
	if !isFirst("perf.data.old") {
		t.Error("the previous recording is not perf.data.old")
	}
	box.expect(box.Try("perfx", "record", "sh", "-c", "kill -SEGV $$"), 128+int(syscall.SIGSEGV), "wrote")

	for _, stdout := range []string{"-", "/dev/stdout"} {
		piped := box.Run("perfx", "record", "-o", stdout, "echo", "hello", "there")
		box.Write("pipe.data", []byte(piped.Stdout))
		if c := box.contents("pipe.data"); !c.header.Pipe || c.partial || !strings.HasPrefix(piped.Stderr, "hello there\n") {
			t.Errorf("the workload's output got into the pipe, or the pipe is damaged: %q", piped.Stderr)
		}
	}
	box.Run("perfx", "record", "-o", "/dev/null", "true")

	box.must(os.RemoveAll(box.Path(".debug")))
	if box.Run("perfx", "record", "-N", "./work", "hot", "1"); box.exists(".debug") {
		t.Error("-N made a cache")
	}
}

func TestRecordLeavesTheWorkloadsDescriptorsAlone(t *testing.T) {
	box := recordBox{testenv.New(t), t}
	list := " ls /proc/self/fd 3</dev/null 5</dev/null"
	if alone, recorded := box.Run("sh", "-c", list), box.Run("sh", "-c", testenv.Binary(t)+" record"+list); alone.Stdout != recorded.Stdout {
		t.Errorf("descriptors %q became %q", alone.Stdout, recorded.Stdout)
	}
}

func TestRecordRefusals(t *testing.T) {
	box := recordBox{testenv.Unprivileged(t), t}
	dead := box.Command("true")
	box.must(dead.Run())
	refuses := func(args string, status int, message string) {
		t.Helper()
		result := box.Try("perfx", strings.Fields("record "+args+" touch ran")...)
		if box.expect(result, status, message); strings.Count(result.Stderr, "perfx record: ") != 1 || box.exists("ran") || box.exists("perf.data") {
			t.Errorf("%s: more than one message, or it went ahead:\n%s", args, result.Stderr)
		}
	}
	refuses("-e cpu-clok", 2, `(?s)cpu-clok.*cpu-clock`)
	refuses("-e duration_time", 1, `cannot be sampled.*perfx stat`)
	refuses(fmt.Sprint("-p ", dead.Process.Pid), 1, `no process \d+.*pgrep`)
	refuses("-u no-such-user", 1, `no user.*id -u`)
	refuses("-C 4000", 1, `CPU 4000 is offline or does not exist; choose from 0`)
	refuses("-G no-such-group", 1, `cgroup`)
	refuses("--uid=", 2, `is empty`)
	refuses("--cgroup=", 2, `is empty`)
	refuses("-G /,/", 1, `more cgroups than there are events|no cgroup file system`)
	refuses("-a -p 1", 2, `one kind only`)
	refuses("-F 99 -c 5", 2, `give one of them`)
	refuses("-F 0", 2, `samples a second`)
	refuses("-m 3x", 2, `number of pages`)
	refuses("-z99", 2, `from 1 to 22`)
	refuses("-k sundial", 2, `monotonic`)
	refuses("-k 99", 2, `monotonic`)
	refuses("--max-size 10", 2, `500M`)
	refuses("--max-size 1K", 1, `no room for samples; give at least \d+K`)
	refuses("--call-graph dwarf,70000", 2, `65528`)
	refuses("--kcore", 2, `--kcore is not supported`)
	refuses("-e cpu-clock -b", 1, `branch stack.*leave out -b`)
	refuses("-o .", 1, `directory`)
	refuses("-o no/such/place", 1, `cannot create no/such/place: no such file.*-o`)
	needsParanoia(box.t)
	refuses("-a", 1, `no permission to watch whole CPUs.*perf_event_paranoid=0`)
	refuses("-e cpu-clock:k", 1, `no permission to count kernel code.*:u`)
	refuses("-p 1", 1, `no permission to watch process 1.*as root`)
	refuses("-m 1G", 1, `cannot lock.*smaller -m`)
}

func TestRecordFitsAnOrdinaryUsersLockedMemory(t *testing.T) {
	box := newRecordBox(t, testenv.Unprivileged)
	// Another user than that of other tests, whose recorders would take from the same allowance.
	args := []string{"--memlock=65536"}
	if os.Geteuid() == 0 {
		box = newRecordBox(t, testenv.New)
		box.must(os.Chmod(box.Dir, 0o777))
		args = append(args, "setpriv", "--reuid", strconv.Itoa(2_000_000+os.Getpid()))
	}
	box.Run("prlimit", append(args, testenv.Binary(t), "record", "--call-graph", "dwarf", "./work", "hot", "50")...)
	if c := box.contents("perf.data"); c.samples == 0 || c.samples+c.lost < 150 {
		t.Errorf("%d samples and %d lost", c.samples, c.lost)
	}
}

func TestPerfReadsOurTracepoints(t *testing.T) {
	testenv.Root(t)
	box := recordBox{testenv.New(t), t}
	for _, output := range []string{"perf.data", "- >perf.data"} {
		box.Run("unshare", "-m", "sh", "-c", "mount -t tracefs none /sys/kernel/tracing; "+testenv.Binary(t)+" record -o "+output+
			" -e sched:sched_process_exit -e syscalls:sys_enter_write --filter 'count == 123' dd if=/dev/zero of=/dev/null bs=123 count=7")
		for _, perf := range []string{"perf", "perf-new"} {
			text := box.Run(perf, "script").Stdout
			if strings.Count(text, "count: 0x0000007b") != 7 || strings.Count(text, "comm=dd") != 1 || strings.Count(text, "\n") != 8 {
				t.Errorf("%s on -o %s:\n%s", perf, output, text)
			}
		}
	}
}

func TestRecordSaysWhenASetUserIDProgramEndsTheSampling(t *testing.T) {
	testenv.Root(t)
	box := newRecordBox(t, testenv.Unprivileged)
	// It belongs to a user that owns nothing else.
	box.must(os.Chown(box.Path("work"), 2_000_000+os.Getpid(), -1))
	box.must(os.Chmod(box.Path("work"), os.ModeSetuid|0o755))
	result := box.Run("perfx", "record", "./work", "hot", "300")
	if box.contents("perf.data").samples > 500 {
		t.Skip("set-user-id has no effect here")
	}
	box.expect(result, 0, "set-user-id program; run perfx itself as root")
}
