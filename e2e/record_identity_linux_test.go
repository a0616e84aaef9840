package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// eachKindOfIdentity runs a test on a program with a build id and on one without.
// The box also holds ./other, the same program with its hot function called "impostor".
func eachKindOfIdentity(t *testing.T, sandbox func(testing.TB) *testenv.Sandbox, test func(box recordBox)) {
	for _, style := range []string{"sha1", "none"} {
		t.Run("build id "+style, func(t *testing.T) {
			box := newRecordBox(t, sandbox, "-Wl,--build-id="+style)
			box.build("other", "-Wl,--build-id="+style, "-DHOT=impostor")
			test(box)
		})
	}
}

func allSeventy() map[string]float64 { return map[string]float64{"seventy": 100, "impostor": 0} }

// writeUntilKept writes ./until-kept PROGRAM, which waits for the recorder to copy that program to the cache.
func (b recordBox) writeUntilKept() {
	b.must(os.Chmod(b.Write("until-kept", []byte(`until find .debug -name elf -exec cmp -s $1 {} \; -print 2>&- | grep -q .; do sleep 0.01; done`)), 0o755))
}

func TestNamesOutliveTheBinary(t *testing.T) {
	eachKindOfIdentity(t, testenv.New, func(box recordBox) {
		// With no copy left, only a file has names: those that it embeds.
		for output, lastShare := range map[string]float64{"perf.data": 100, "- >perf.data": 0} {
			box.Run("sh", "-c", "rm -rf .debug; cp work saved; "+testenv.Binary(t)+" record -o "+output+" ./work hot 100")
			for _, change := range []string{"cat other >work", "rm work"} {
				box.Run("sh", "-c", change)
				box.expectShares(allSeventy())
			}
			box.Run("sh", "-c", "rm -r .debug; cp other work")
			box.expectShares(map[string]float64{"seventy": lastShare, "impostor": 0})
			box.Run("cp", "saved", "work")
		}
	})
}

func TestBinaryDeletedBeforeWeAttach(t *testing.T) {
	for user, sandbox := range map[string]func(testing.TB) *testenv.Sandbox{"us": testenv.New, "ordinary": testenv.Unprivileged} {
		t.Run(user, func(t *testing.T) {
			eachKindOfIdentity(t, sandbox, func(box recordBox) {
				pid := box.startWaiting("./work", "wait", "hot", "100").Process.Pid
				box.must(os.Rename(box.Path("other"), box.Path("work")))
				box.recordAttached(pid, "-p", strconv.Itoa(pid))
				box.expectShares(allSeventy())
			})
		})
	}
}

func TestBinaryReplacedInsideOneRecording(t *testing.T) {
	eachKindOfIdentity(t, testenv.New, func(box recordBox) {
		box.writeUntilKept()
		box.Run("perfx", "record", "sh", "-c", "./work hot 250; ./until-kept work; cat other >work; ./work hot 250; ./until-kept work; rm work other")
		box.expectShares(map[string]float64{"seventy": 50, "impostor": 50})
	})
}

func TestLongBuildIDsThatStartAlikeAreToldApart(t *testing.T) {
	id := "-Wl,--build-id=0x" + strings.Repeat("5a", 31)
	box := newRecordBox(t, testenv.New, id+"01")
	box.must(os.Mkdir(box.Path("other"), 0o700))
	box.build("other/work", id+"02", "-DHOT=impostor")
	perfx := testenv.Binary(t)
	// A pipe carries no names, so they must come from the right file.
	box.Run("sh", "-c", perfx+" record -o - ./work hot 100 >work.data; "+perfx+" record -o - sh -c './work hot 250; other/work hot 250' >perf.data")
	box.Run("sh", "-c", "cat other/work >work; rm -r other")
	half := map[string]float64{"seventy": 50, "impostor": 50}
	box.expectShares(half)
	box.Run("sh", "-c", perfx+" archive && "+perfx+" archive --all -o all.tar.zst && rm -r .debug")
	box.expectShares(half, "-i", "all.tar.zst")
	box.expectShares(map[string]float64{"seventy": 0, "impostor": 0}, "-i", "work.data")
	box.Run("perfx", "archive", "--unpack", "perf.data.tar.bz2")
	box.expectShares(half)
	box.Run("sh", "-c", "rm work")
	if rows := box.rows("perf-new", "sym", "-i", "work.data"); len(rows) == 0 {
		t.Error("perf reads nothing")
	}
}

func TestContainerWithADecoyOnTheHost(t *testing.T) {
	testenv.Root(t)
	eachKindOfIdentity(t, testenv.New, func(box recordBox) {
		box.Run("sh", "-c", "mkdir app && cp other app/work && mv work real")
		container := func(args string) []string {
			return []string{"-mpf", "--mount-proc", "--kill-child", "sh", "-c", "mount -t tmpfs none app && cp real app/work && exec app/work " + args}
		}
		outer := box.startWaiting("unshare", container("wait hot 100")...).Process.Pid
		children := readFile(box.t, fmt.Sprintf("/proc/%d/task/%[1]d/children", outer))
		pid, err := strconv.Atoi(strings.TrimSpace(string(children)))
		box.must(err)
		box.recordAttached(pid, "-p", strconv.Itoa(pid))
		box.expectShares(allSeventy())

		box.must(os.RemoveAll(box.Path(".debug")))
		box.writeUntilKept()
		box.Run("perfx", append([]string{"record", "unshare"}, container("hot 100 './until-kept real'")...)...)
		box.must(os.Remove(box.Path("real")))
		box.expectShares(allSeventy())

		box.must(os.RemoveAll(box.Path(".debug")))
		box.expectShares(allSeventy()) // from the names in the recording, not from the decoy
	})
}

func TestKernelSymbolsAreKept(t *testing.T) {
	testenv.Root(t)
	box := newRecordBox(t, testenv.New)
	box.Run("perfx", "record", "--call-graph", "fp", "./work", "kernel", "30")
	// With the running kernel's list hidden, the names can only come from the cache.
	text := box.Run("unshare", "-m", "sh", "-c", "mount --bind /dev/null /proc/kallsyms && "+testenv.Binary(t)+" script -F ip,sym").Stdout
	if strings.Count(text, " vfs_read\n") < 50 {
		t.Errorf("no kernel names:\n%.1000s", text)
	}
	if list := box.Run("perf", "buildid-list").Stdout; !strings.Contains(list, "[kernel.kallsyms]") || !strings.Contains(list, "[vdso]") {
		t.Errorf("perf lists:\n%s", list)
	}
}

// An arm64 kernel without CONFIG_KALLSYMS_ALL lists nothing before _stext.
func TestKernelThatDoesNotListItsFirstByteIsNamed(t *testing.T) {
	testenv.Root(t)
	box := newRecordBox(t, testenv.New)
	text := box.Run("unshare", "-m", "sh", "-ec", `
		grep -v ' _text$' /proc/kallsyms >kallsyms; mount --bind kallsyms /proc/kallsyms
		"$0" record --call-graph fp ./work kernel 30; "$0" script -F ip,sym`, testenv.Binary(t)).Stdout
	if strings.Count(text, " vfs_read\n") < 50 {
		t.Errorf("no kernel names:\n%.1000s", text)
	}
}

func TestVDSOIsKeptByACopyWithFileCapabilities(t *testing.T) {
	testenv.Root(t)
	box := newRecordBox(t, testenv.Unprivileged)
	box.Run("cp", testenv.Binary(t), "capable")
	if out, err := exec.Command(testenv.Tool(t, "setcap"), "cap_perfmon=ep", box.Path("capable")).CombinedOutput(); err != nil {
		t.Skipf("needs a file system that keeps capabilities: %s", out)
	}
	box.Run("./capable", "record", "./work", "hot", "10")
	if kept := box.Run("perfx", "buildid-cache", "--list").Stdout; !strings.Contains(kept, "[vdso]") {
		t.Errorf("the cache has:\n%s", kept)
	}
}

func TestHardLinkedProgramOverwrittenWithAnOldTimeIsNotTrusted(t *testing.T) {
	box := newRecordBox(t, testenv.New, "-Wl,--build-id=none")
	box.build("other", "-Wl,--build-id=none", "-DHOT=impostor")
	box.Run("sh", "-c", "touch -d yesterday work other; ln work link; "+testenv.Binary(t)+" record -B ./work hot 100; rm -rf .debug")
	box.expectShares(allSeventy())
	box.Run("cp", "-p", "other", "work")
	box.expectShares(map[string]float64{"seventy": 0, "impostor": 0})
}

func TestBPFProgramLoadedBeforeTheRecording(t *testing.T) {
	testenv.Root(t)
	box := recordBox{testenv.New(t), t}
	box.Compile("work", "gcc", "testdata/record/bpf.c")
	if result := box.Try("./work"); result.Status != 0 {
		t.Skipf("needs BPF with its compiler: %s", result.Stderr)
	}
	pid := box.startWaiting("./work", "wait").Process.Pid
	box.recordAttached(pid, "-p", strconv.Itoa(pid))
	for _, reader := range []string{"perfx", "perf-new"} {
		rows, named := box.rows(reader, "sym"), 0
		for row, count := range rows {
			if strings.Contains(row, "bpf_prog_") && strings.HasSuffix(row, "_count_down") {
				named += count
			}
		}
		if named < 50 {
			t.Errorf("%s reports %v", reader, rows)
		}
	}
}

// The modules are made up, in a mount namespace: one lies over the kernel's own code, and the other where nothing runs.
func TestSampledModulesAreKept(t *testing.T) {
	testenv.Root(t)
	box := newRecordBox(t, testenv.New)
	for name, id := range map[string]string{"busy-mod": "aa11aa11aa11aa11", "idle": "bb22bb22bb22bb22"} {
		box.build(name+".ko", "-Wl,--build-id=0x"+id)
	}
	box.Run("unshare", "-m", "sh", "-ec", `
		text=$(grep -m1 ' _text$' /proc/kallsyms | cut -d' ' -f1)
		printf 'busy_mod 60000000 0 - Live 0x%s\nidle 4096 0 - Live 0xff00000000001000\n' $text >modules
		mkdir proc
		for entry in kallsyms self sys cpuinfo; do ln -s $PWD/realproc/$entry proc/$entry; done
		mkdir realproc; mv modules proc; mount --rbind /proc realproc; mount --bind proc /proc
		mkdir -p lib/up/modules/$(uname -r); tree=lib/up/modules/$(uname -r)
		xz <busy-mod.ko >$tree/busy-mod.ko.xz; cp idle.ko $tree; printf 'busy-mod.ko.xz:\nidle.ko: busy-mod.ko.xz\n' >$tree/modules.dep
		mount -t overlay -o ro,lowerdir=$PWD/lib/up:/lib/ none /lib/
		mount -t tmpfs none /sys/module
		for name in busy-mod idle; do
			notes=/sys/module/$(echo $name | tr - _)/notes; mkdir -p $notes
			objcopy -O binary -j .note.gnu.build-id $name.ko $notes/.note.gnu.build-id
		done
		exec `+testenv.Binary(t)+` record ./work kernel 20`)
	listed, kept := box.Run("perf", "buildid-list").Stdout, box.Run("perfx", "buildid-cache", "--list").Stdout
	if !strings.Contains(listed, "/busy-mod.ko.xz") || !strings.Contains(listed, "bb22bb22bb22bb22") {
		t.Errorf("perf lists:\n%s", listed)
	}
	if !strings.Contains(kept, "aa11aa11aa11aa11") || strings.Contains(kept, "bb22bb22bb22bb22") {
		t.Errorf("the cache has:\n%s", kept)
	}
}

// The recorder is stopped, so it sees each mapping only after the file has been overwritten.
func TestShortRunsNeverTakeTheirSuccessorsNames(t *testing.T) {
	eachKindOfIdentity(t, testenv.New, func(box recordBox) {
		box.must(errors.Join(os.Symlink("work", box.Path("first")), os.Symlink("work", box.Path("second"))))
		result := box.Run("perfx", "record", "sh", "-c",
			"kill -STOP $PPID; "+untilStopped("$PPID")+"; ./first hot 20; cat other >work; ./second hot 20; kill -CONT $PPID")
		box.expect(result, 0, "kept no copy of .*/work: it was deleted or replaced")
		if rows := box.rows("perfx", "comm,sym"); rows["first impostor"] > 0 || rows["second impostor"] < 40 {
			t.Errorf("rows %v", rows)
		}
	})
}
