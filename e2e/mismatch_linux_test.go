package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/testenv"
)

const storyKernel = 0xffffffff81000000

// inKernel maps a kernel, and samples it 0x1800 bytes in.
func (s *story) inKernel(size uint64, id string) {
	kernel := abi.Misc(abi.ModeKernel)
	s.add(s.layout.AppendMmap(nil, abi.Mmap{
		Misc: kernel, Pid: -1, Start: storyKernel, Len: size, PgOff: storyKernel, Path: "[kernel.kallsyms]_text", BuildID: []byte(id),
	}, during(1, 0)))
	s.add(s.layout.AppendSample(nil, &abi.Sample{Origin: during(2, 10), Misc: kernel, IP: storyKernel + 0x1800}))
}

func kernelList(base, schedule, etext, edata uint64) []byte {
	return fmt.Appendf(nil, "%x T _text\n%x T schedule\n%x T _etext\n%x D _edata\n", base, base+schedule, base+etext, base+edata)
}

func TestKallsymsThatContradictsTheRecordedSizeIsRejected(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.inKernel(0x5040, "")
	const script, otherBoot = "script -G -F ip,sym --kallsyms ", storyKernel + 0x200000
	s.expect(script+s.Write("to-etext", kernelList(otherBoot, 0x1000, 0x5040, 0x9000)), "ffffffff81001800 schedule")
	s.expect(script+s.Write("to-edata", kernelList(otherBoot, 0x1000, 0x3000, 0x5040)), "ffffffff81001800 schedule")
	for _, etext := range []uint64{0x5000, 0x5080} {
		notices := s.expect(script+s.Write("other", kernelList(otherBoot, 0x1000, etext, 0x9000)), "ffffffff81001800 [unknown]")
		wantText(t, notices, "other is not used: it is from another kernel")
	}
}

func TestKallsymsThatContradictsTheCachedKernelIsRejected(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	id := strings.Repeat("k", 20)
	s.inKernel(0x10000, id)
	ran := kernelList(storyKernel, 0x2000, 0x5000, 0x9000)
	if err := (locate.Cache{Dir: s.Path("cache")}).Add(locate.KernelName, id, locate.PartKallsyms, bytes.NewReader(ran)); err != nil {
		t.Fatal(err)
	}
	const script = "script -G -F ip,sym --buildid-dir cache --kallsyms "
	notices := s.expect(script+s.Write("other", kernelList(storyKernel, 0x1000, 0x5000, 0x9000)), "ffffffff81001800 _text")
	wantText(t, notices, "other is not used: it is from another kernel.* schedule")
	s.expect(script+s.Write("fuller", append(ran, "ffffffff81001700 t local\n"...)), "ffffffff81001800 local")
}

func TestKallsymsThatContradictsAMatchingVmlinuxIsRejected(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.inKernel(0x10000, strings.Repeat("k", 20))
	function := func(name string, size int) string { return fmt.Sprintf(".globl %s\n%[1]s: .skip %d\n", name, size) }
	s.Write("vmlinux.s", []byte(function("_text", 0x2000)+function("schedule", 0x3000)+function("_etext", 1)))
	s.Run("gcc", "-nostdlib", "-static", "-Wl,-e,_text,--build-id=0x"+strings.Repeat("6b", 20), "-o", "vmlinux", "vmlinux.s")
	const script = "script -G -F ip,sym --kallsyms "
	notices := s.expect(script+s.Write("other", kernelList(storyKernel, 0x1000, 0x5000, 0x9000)), "ffffffff81001800 _text")
	wantText(t, notices, "other is not used: it is from another kernel.* schedule")
	s.expect(script+s.Write("fuller", append(kernelList(storyKernel, 0x2000, 0x5000, 0x9000), "ffffffff81001700 t local\n"...)), "ffffffff81001800 local")
}

func TestVDSOOfARecordingWithNoHeaderIsNamedIfItsKernelIsThisOne(t *testing.T) {
	testenv.Root(t)
	s := testenv.New(t)
	s.Write("clock.c", []byte("#include <time.h>\nint main(void) { for (long i = 0; i < 50000000; i++) time(0); }\n"))
	s.Run("gcc", "-o", "clock", "clock.c")
	s.Run("perf", "record", "-q", "-N", "--no-bpf-event", "-o", "perf.data", "-e", "cpu-clock", "./clock")
	file := readFile(t, s.Path("perf.data"))
	const dataOffset, dataSize = 40, 48
	file = file[:abi.Native.Uint64(file[dataOffset:])+abi.Native.Uint64(file[dataSize:])]
	clear(file[dataSize:][:8]) // as a killed perf leaves it
	s.Write("killed.data", file)
	wantText(t, s.Try("perfx", "symbols", "-i", "killed.data").Stdout, `\[vdso\]\n\s+source: +d .*running kernel's vDSO.*unverified`)
}

func TestARecordingThatIsOverwrittenWhileItIsReadIsAnError(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	for second := range uint64(100_000) {
		s.sample(during(1+second, 10), 0xa1)
	}
	s.expect("report -q --no-children -F sample", "100000")
	for _, command := range []string{"script", "report -D"} {
		for _, filler := range []byte{0, 0x20, 0xff} {
			s.Write("perf.data", s.pipe.Bytes())
			var stderr bytes.Buffer
			cmd := s.Command("perfx", strings.Fields(command)...)
			cmd.Stderr = &stderr
			out, err := cmd.StdoutPipe()
			if err != nil || cmd.Start() != nil {
				t.Fatal("cannot start", command)
			}
			_, _ = out.Read(make([]byte, 1)) // it now waits for us, with most of its output still to come
			s.Write("perf.data", bytes.Repeat([]byte{filler}, s.pipe.Len()))
			_, _ = io.Copy(io.Discard, out)
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "while it was being read") {
				t.Errorf("%s, overwritten with %#x: %v\n%s", command, filler, cmd.ProcessState, &stderr)
			}
		}
	}
}

func TestOneProgramUnderManyPathsIsIndexedOnce(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	var source strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&source, "f%d: nop\n", i)
	}
	s.Write("many.s", []byte(source.String()))
	s.Run("gcc", "-shared", "-nostdlib", "-Wl,--build-id=0x6161616161616161", "-o", "many.so", "many.s")
	s.Run("perfx", "buildid-cache", "--add", "many.so")
	const paths = 1000
	for pid := range int32(paths) {
		m := abi.Mmap{Misc: abi.Misc(abi.ModeUser), Pid: pid, Tid: pid, Start: 1 << 20, Len: 1 << 20, Prot: abi.ProtExec, BuildID: []byte("aaaaaaaa")}
		m.Path = fmt.Sprintf("/none/%d/many.so", pid)
		s.add(s.layout.AppendMmap(nil, m, during(1, pid)))
		s.sample(during(2, pid), m.Start+0x2000)
	}
	s.expect("report -q --no-children -F sample -U", fmt.Sprint(paths))
	cmd := s.Command("perfx", "report")
	s.Finish(cmd)
	// An index for each path would take 1.2 GB. The figure includes this process, whose memory the child had until its exec.
	var self syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &self)
	if kilobytes := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; kilobytes > max(self.Maxrss, 300<<10) {
		t.Errorf("the report took %d KB", kilobytes)
	}
}

func TestOptionsThatCannotWorkSaySo(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0xa1)
	s.expect("script -G -F ip", "a1")
	for command, want := range map[string]string{
		"report -s cpu":             "--sample-cpu",
		"report -S absent":          "none of the 1 samples passes the filters",
		"report --stats --time 1,2": "--time has no effect",
		"report -w 1000000000":      "widths from 0 to 65536",
		"report --max-stack 70000":  `"70000".*--max-stack.*: the number is too large`,
		"report --max-stack x":      "give a whole number",
		"record --output= true":     "the name after -o is empty",
	} {
		wantText(t, s.Try("perfx", strings.Fields(command)...).Stderr, want)
	}
}

func TestCtrlCOnAPipelineStillGivesTheReport(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	for second := range uint64(100_000) {
		s.sample(during(1+second, 10), 0xa1)
	}
	s.expect("report -q --no-children -F sample", "100000")
	var stdout bytes.Buffer
	cmd := s.Command("perfx", "report", "-q", "--no-children", "-F", "sample", "-i", "-")
	cmd.Stdin, cmd.Stdout = nil, &stdout
	in, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start the report")
	}
	stream := s.pipe.Bytes()
	_, _ = in.Write(stream[:len(stream)/2]) // more than a pipe holds, so it is past the header by now
	_ = cmd.Process.Signal(syscall.SIGINT)
	_, _ = in.Write(stream[len(stream)/2:])
	_ = in.Close()
	if err := cmd.Wait(); err != nil || strings.TrimSpace(stdout.String()) != "100000" {
		t.Errorf("got %q, %v", &stdout, err)
	}
}

func TestRecordSaysWhenProcIsMissingOrAnotherNamespaces(t *testing.T) {
	testenv.Root(t)
	s := testenv.New(t)
	if s.Try("unshare", "-mpf", "true").Status != 0 {
		t.Skip("namespaces are not allowed here")
	}
	wantText(t, s.Try("unshare", "-pf", testenv.Binary(t), "record", "-p", "1", "true").Stderr, "/proc is not that of this pid namespace")
	wantText(t, s.Try("unshare", "-m", "sh", "-c", "mount -t tmpfs none /proc && "+testenv.Binary(t)+" record true").Stderr, "needs /proc")
}

func TestRecordSaysWhyAnUnreadableProgramHasNoSamples(t *testing.T) {
	testenv.Root(t)
	box := newRecordBox(t, testenv.Unprivileged)
	box.must(os.Chown(box.Path("work"), 0, 0))
	box.must(os.Chmod(box.Path("work"), 0o711))
	result := box.Run("perfx", "record", "./work", "hot", "300")
	if box.contents("perf.data").samples > 500 {
		t.Skip("this kernel samples such programs")
	}
	box.expect(result, 0, "ran an unreadable")
}

func TestRecordSaysWhenShortProcessesEscapeTheSampling(t *testing.T) {
	box := newRecordBox(t, testenv.New)
	const gap = "of CPU time has no samples"
	storm := `until [ "$(cut -d' ' -f16 /proc/$$/stat)" -ge 80 ]; do :; done` // 0.8 s in children
	wantText(t, box.Run("perfx", "record", "-N", "-e", "cpu-clock", "-F", "200", "sh", "-c", storm).Stderr, gap+".*higher -F")
	if notices := box.Run("perfx", "record", "-N", "-e", "cpu-clock", "./work", "hot", "300").Stderr; strings.Contains(notices, gap) {
		t.Error(notices)
	}
}

func TestKallsymsThatContradictsTheRecordingsOwnNamesIsRejected(t *testing.T) {
	testenv.Root(t)
	s := testenv.New(t)
	if s.Try("unshare", "-m", "true").Status != 0 {
		t.Skip("namespaces are not allowed here")
	}
	s.Run("perfx", "record", "-N", "-e", "cpu-clock:k", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=200000")
	var other []byte
	for line := range strings.Lines(string(readFile(t, "/proc/kallsyms"))) {
		address, rest, _ := strings.Cut(line, " ")
		if moved, _ := strconv.ParseUint(address, 16, 64); !strings.HasSuffix(rest, " _text\n") {
			line = fmt.Sprintf("%x %s", moved+0x3000, rest)
		}
		other = append(other, line...)
	}
	s.Write("other", other)
	want := s.Run("perfx", "report", "-s", "sym").Stdout
	// Without its notes, the running kernel is not known to be the one that ran.
	got := s.Run("unshare", "-m", "sh", "-c", "mount --bind /dev/null /sys/kernel/notes && "+testenv.Binary(t)+" report -s sym --kallsyms other")
	if wantText(t, got.Stderr, "other is not used: it is from another kernel"); got.Stdout != want {
		t.Errorf("got\n%s\nwant\n%s", got.Stdout, want)
	}
}
