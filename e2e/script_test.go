package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/testenv"
)

func TestScriptOptionsMatchPerf(t *testing.T) {
	s := recordPool(t, poolEvents+"-k mono --sample-cpu --all-cgroups")
	address := strings.Fields(s.Run("perfx", "script", "-F", "ip", "-S", "spin").Stdout)[0]
	for _, options := range []string{
		"--reltime", "--reltime -S spin --ns", "--deltatime --show-task-events", "--deltatime -c pool-1,pool-22",
		"-F +tod", "-F tod,ip --ns", "-F +cgroup", "-F +insn -S spin", "-S 0x" + address + " --addr-range 40", "-S " + address + ",_start",
		"--switch-on cpu-clock", "--switch-on cpu-clock --switch-off page-faults", "--switch-on page-faults --switch-off cpu-clock --show-on-off-events",
		"--merge-callchains --demangle-kernel --show-kernel-path -S spin",
	} {
		expectPerfsWords(t, s, strings.TrimSpace, strings.Fields("script "+options)...)
	}
	dumps := func(program string) (lines []string) {
		s.Run(program, "script", "--per-event-dump")
		return squeezedLines(s.Run("sh", "-c", "tail -n +1 *.dump; rm *.dump").Stdout)
	}
	if want, got := dumps("perf-new"), dumps("perfx"); len(want) < 10 || !slices.Equal(want, got) {
		t.Errorf("--per-event-dump (-perf +perfx):\n%s", cmp.Diff(want, got))
	}
}

func TestAnEventsFileIsPrivateAndBesideItsInput(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	var file tracedFile
	file.sample(file.event("/../demo", "name: tick\nID: 1\nformat:\n\nprint fmt: \"\"\n"), 7, 7, 1, nil)
	file.write(t, s, "perf.data")
	said := s.Run("perfx", "script", "-F", "tid", "--per-event-dump").Stderr
	if info, err := os.Stat(s.Path("perf.data.....demo:tick.dump")); err != nil || info.Mode().Perm() != 0o600 || info.Size() == 0 {
		t.Errorf("%v, %v; %s", info, err, said)
	}
}

func TestScriptShowsTheSampledCode(t *testing.T) {
	needsX86(t)
	s := recordPool(t, "-e cpu-clock -c 1000000")
	listed := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^ +(\w+):\t([0-9a-f ]+)\t(\w+)`).FindAllStringSubmatch(s.Run("objdump", "-d", "-w", "--disassemble=spin", "pool").Stdout, -1) {
		listed[match[1]] = "insn: " + strings.TrimSpace(match[2]) + " " + match[3]
	}
	for _, line := range squeezedLines(s.Run("perfx", "script", "-S", "spin", "-F", "ip,insn,disasm").Stdout) {
		if address, rest, _ := strings.Cut(line, " "); listed[address] == "" || !strings.HasPrefix(rest, listed[address]) {
			t.Errorf("got %q, and objdump has %q", line, listed[address])
		}
	}
	expectPerfsWords(t, s, strings.TrimSpace, "script", "-S", "spin", "-F", "ip,insnlen")
	source := s.Run("perfx", "script", "-S", "spin", "-c", "pool-22", "-F", "tid,srccode").Stdout
	shown := regexp.MustCompile(`(?m)^\|.*`).FindAllString(source, -1)
	if !regexp.MustCompile(`(?m)^\|12 .*sink \+= i;$`).MatchString(source) || len(slices.Compact(slices.Clone(shown))) != len(shown) {
		t.Errorf("want line 12, and no line twice in a row:\n%s", source)
	}
}

func TestSwitchesHoldAcrossRounds(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	var file tracedFile
	event := func(name, id string) uint64 {
		return file.event("demo", "name: "+name+"\nID: "+id+"\nformat:\n\tfield:int n;\toffset:4;\tsize:4;\tsigned:0;\n\nprint fmt: \"%d\", REC->n\n")
	}
	enter, leave, tick := event("enter", "1"), event("leave", "2"), event("tick", "3")
	// As when the switches are in the ring of a CPU that is drained later.
	for _, second := range []uint64{1, 3, 5, 7, 9} {
		file.sample(tick, 1, 1, second*1e9, make([]byte, 8))
	}
	for second, id := range map[uint64]uint64{2: enter, 4: leave, 6: leave, 8: enter} {
		file.sample(id, 1, 1, second*1e9, make([]byte, 8))
	}
	file.write(t, s, "perf.data")
	times := func(options string) []string {
		return tracedLines(s, "perfx", strings.Fields("script -F time "+options)...)
	}
	expectLines(t, times("--switch-on enter --switch-off leave"), "3.000000:", "9.000000:")
	expectLines(t, times("--switch-on enter --switch-off leave --show-on-off-events --deltatime"), "0.000000:", "1.000000:", "1.000000:", "4.000000:", "1.000000:")
	expectLines(t, times("--switch-off demo:leave"), "1.000000:", "2.000000:", "3.000000:")
	expectLines(t, tracedLines(s, "perfx", "report", "-q", "--group", "--group-sort-idx", "1", "-F", "sample", "-s", "sample,time", "--time", "3,4"), "0 1 3.000000", "1 0 4.000000")
}

func TestACounterThatASampleReadsCanSwitch(t *testing.T) {
	const fields = abi.SampleIdentifier | abi.SampleTID | abi.SampleTime | abi.SampleRead
	attr := abi.Attr{Type: abi.TypeSoftware, SampleType: fields, ReadFormat: abi.ReadID | abi.ReadGroup, Flags: abi.AttrSampleIDAll}
	s := storyOf(t, &perfdata.Event{Name: "leader", IDs: []uint64{1}, Attr: attr}, &perfdata.Event{Name: "member", IDs: []uint64{2}, Attr: attr})
	for i, member := range []uint64{0, 5, 5, 7} {
		second := uint64(i + 1)
		words := []uint64{1, 0, second * 1e9, 2, 10 * second, 1, member, 2}
		header := abi.Header{Type: abi.RecordSample, Size: uint16(8 + 8*len(words))}
		s.add(append(header.Append(nil, abi.Native), abi.EncodeWords(abi.Native, nil, words).Bytes...))
	}
	s.expect("script -F time,period,event --switch-on member", "2.000000: 10 leader:", "3.000000: 10 leader:", "4.000000: 10 leader:", "4.000000: 2 member:")
	s.expect("script -F time,period,event --switch-off member --show-on-off-events", "1.000000: 10 leader:", "2.000000: 5 member:")
}

func TestEachEventsFileHasItsOwnSourceLines(t *testing.T) {
	s := recordPool(t, "-e {cpu-clock,task-clock}:S -c 1000000")
	s.Run("perfx", "script", "-S", "spin", "-F", "tid,srccode", "--per-event-dump")
	expectLines(t, squeezedLines(string(readFile(t, s.Path("perf.data.task-clock.dump")))), squeezedLines(string(readFile(t, s.Path("perf.data.cpu-clock.dump"))))...)
}
