package e2e

import (
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

func TestExitsOfAnArm64GuestEqualTheOrigins(t *testing.T) {
	t.Parallel()
	s, report := testenv.New(t), []string{"kvm", "-i", testenv.Corpus(t, "kvm", "exits.data"), "stat", "report"}
	expectLines(t, tracedLines(s, "perfx", report...), tracedWords(string(readFile(t, testenv.Corpus(t, "kvm", "exits.report.txt"))))...)
	// The recording starts with an entry and ends with an exit, so the host's turns are one fewer.
	wantText(t, s.Run("perfx", append(report, "--host-time")...).Stdout, `IRQ +999 `)
	wantText(t, s.Try("perfx", append(report, "--vcpu", "0")...).Stderr, `--tid`)
	wantText(t, s.Try("perfx", append(report, "--event", "mmio")...).Stderr, `lacks the tracepoint kvm:kvm_mmio`)
}

// exitStory makes up KVM's samples from their formats.
type exitStory struct {
	tracedFile
	formats map[string]string
	ids     map[string]uint64
}

func newExitStory(formats [][2]string) *exitStory {
	story := &exitStory{formats: map[string]string{}, ids: map[string]uint64{}}
	for _, format := range formats {
		name := strings.TrimPrefix(strings.Fields(format[1])[1], "kvm_")
		story.formats[name], story.ids[name] = format[1], story.event("kvm", format[1])
	}
	return story
}

func (e *exitStory) hit(name string, tid int32, microseconds uint64, fields map[string]uint32) {
	raw := make([]byte, 128)
	for field, value := range fields {
		offset, _ := strconv.Atoi(regexp.MustCompile(` ` + field + `;\toffset:(\d+)`).FindStringSubmatch(e.formats[name])[1])
		binary.LittleEndian.PutUint32(raw[offset:], value)
	}
	e.sample(e.ids[name], tid/10*10, tid, 1e9+microseconds*1000, raw)
}

func TestExitsOnX86(t *testing.T) {
	t.Parallel()
	needsX86(t)
	s := testenv.New(t)
	formats := kernelFormats(t, s, "kvm/kvm_entry/format kvm/kvm_exit/format kvm/kvm_pio/format kvm/kvm_mmio")
	if len(formats) < 4 {
		t.Skip("this kernel has no KVM tracepoints")
	}
	type fields = map[string]uint32
	for _, cpu := range []struct {
		id, names             string
		isa, halt, port, page uint32
	}{
		{"GenuineIntel,6,85,7", "IO_INSTRUCTION HLT EPT_MISCONFIG", 1, 12, 30, 49},
		{"AuthenticAMD,25,1,1", "io hlt npf", 2, 0x78, 0x7b, 0x400},
	} {
		story, names := newExitStory(formats), strings.Fields(cpu.names)
		story.header.Arch, story.header.CPUID = "x86_64", cpu.id
		story.header.CPUsAvailable, story.header.CPUsOnline = 1, 1
		// Threads 11 and 12 are one guest's two CPUs, whose exits overlap. Thread 21 is another guest's.
		for round := range uint64(3) {
			at := 1000 * round
			story.hit("entry", 11, at, nil)
			story.hit("entry", 12, at+1, fields{"vcpu_id": 1})
			story.hit("exit", 12, at+10, fields{"isa": cpu.isa, "exit_reason": cpu.halt, "vcpu_id": 1})
			for n := range uint64(2) {
				story.hit("exit", 11, at+20+50*n, fields{"isa": cpu.isa, "exit_reason": cpu.port})
				story.hit("pio", 11, at+21+50*n, fields{"rw": 1, "port": 0x3f8})
				story.hit("entry", 11, at+24+50*n, nil)
			}
			story.hit("entry", 12, at+110+100*round, fields{"vcpu_id": 1})
		}
		for n, kind := range []uint32{2, 1} { // a write, and a read
			at := 5000 + 100*uint64(n)
			story.hit("entry", 21, at, nil)
			story.hit("exit", 21, at+10, fields{"isa": cpu.isa, "exit_reason": cpu.page})
			story.hit("mmio", 21, at+12, fields{"type": kind, "gpa": 0xfee00000})
			story.hit("entry", 21, at+17, nil)
		}
		story.hit("exit", 11, 6000, fields{"isa": cpu.isa, "exit_reason": cpu.halt}) // never ends
		story.write(t, s, "perf.data.guest")

		report := func(program, options string) []string {
			result := s.Run(program, strings.Fields("kvm stat report --stdio "+options)...)
			return tracedWords(result.Stdout + result.Stderr)
		}
		ports, halts := names[0]+" 6 54.55% 3.76% 4.00us 4.00us 4.00us ( +- 0.00% )", names[1]+" 3 27.27% 94.04% 100.00us 300.00us 200.00us ( +- 28.87% )"
		expectLines(t, report("perfx", "")[2:], ports, halts, names[2]+" 2 18.18% 2.19% 7.00us 7.00us 7.00us ( +- 0.00% )",
			"Total Samples:11, Total events handled time:638.00us.")
		expectLines(t, report("perfx", "-k time")[2:4], halts, ports)
		wantText(t, strings.Join(report("perfx", "--vcpu 1"), "\n"), `all VMs, VCPU 1:`, `Samples:3, .*:600.00us`)
		wantText(t, strings.Join(report("perfx", "-p 20"), "\n"), `pid\(s\) 20, all VCPUs:`, `Samples:2, .*:14.00us`)
		wantText(t, strings.Join(report("perfx", "--event mmio"), "\n"), `0xfee00000:W 1 .* 5.00us`, `0xfee00000:R 1 .* 2.00us`)
		for _, options := range []string{"", "-k time", "-k mean_t", "--event ioport"} {
			expectLines(t, report("perfx", options), report("perf-new", options)...)
		}
		expectSameRows(t, report("perfx", "--event mmio"), report("perf-new", "--event mmio"))
	}
}

func TestArm64TrapsGoByTheirClass(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	var formats [][2]string
	for _, format := range regexp.MustCompile(`(?s)name: kvm_.*?print fmt: [^\n]*\n`).FindAll(readFile(t, testenv.Corpus(t, "kvm", "exits.data")), 2) {
		formats = append(formats, [2]string{"kvm", string(format)})
	}
	story := newExitStory(formats)
	story.header.Arch = "aarch64"
	for n, exit := range [][2]uint32{{2, 1}, {2, 0x24}, {0, 0x24}, {2, 1}} {
		story.hit("entry", 11, 100*uint64(n), nil)
		story.hit("exit", 11, 100*uint64(n)+90, map[string]uint32{"ret": exit[0], "esr_ec": exit[1]})
	}
	story.write(t, s, "perf.data.guest")
	wantText(t, s.Run("perfx", "kvm", "stat", "report").Stdout, `WFx +2 .* 90.00us.*\n +DABT_LOW +1 .*\n +IRQ +1 `)
}

func TestExitsOfALiveGuestAreRecorded(t *testing.T) {
	t.Parallel()
	needsX86(t)
	testenv.Root(t)
	s := testenv.New(t)
	guest := s.Compile("guest", "gcc", "testdata/tracepoints/guest.c", "-pthread")
	if s.Try(guest).Status == 77 {
		t.Skip("this machine cannot run a KVM guest")
	}
	s.Run("unshare", inTracefs(t, testenv.Binary(t), "kvm", "stat", "record", guest)...)
	expectLines(t, tracedLines(s, "perfx", "evlist", "-i", "perf.data.guest"), "kvm:kvm_entry", "kvm:kvm_exit", "kvm:kvm_mmio", "kvm:kvm_pio")
	text := s.Run("perfx", "script", "-i", "perf.data.guest").Stdout
	if strings.Count(text, "pio_write at 0x10 ") != 200 || strings.Count(text, "mmio write len 1 gpa 0x8000 ") != 200 {
		t.Errorf("want 200 writes to the port and to memory:\n%.2000s", text)
	}
	// A host without hardware support emulates all of this guest, which then never exits.
	if strings.Contains(text, "kvm:kvm_exit:") {
		wantText(t, s.Run("perfx", "kvm", "stat", "report", "--vcpu", "1").Stdout, `(?i) CPUID +100 `)
	}
}
