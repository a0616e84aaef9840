package e2e

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/testenv"
	"github.com/perfx/perfx/internal/tracefmt"
)

// tracedFile makes up a recording of tracepoints that no program can be made to hit on demand.
type tracedFile struct {
	header  perfdata.Header
	formats []string
	samples []abi.Sample
}

// event adds a tracepoint by the text of its format, and returns the id of its samples.
func (f *tracedFile) event(system, format string) uint64 {
	head := regexp.MustCompile(`name: (\w+)\nID: (\d+)`).FindStringSubmatch(format)
	config, _ := strconv.ParseUint(head[2], 10, 64)
	id := uint64(len(f.header.Events) + 1)
	f.formats = append(f.formats, system, format)
	f.header.Events = append(f.header.Events, &perfdata.Event{Name: system + ":" + head[1], IDs: []uint64{id}, Attr: abi.Attr{
		Type: abi.TypeTracepoint, Config: config, SamplePeriod: 1, Flags: abi.AttrSampleIDAll,
		SampleType: abi.SampleIdentifier | abi.SampleIP | abi.SampleTID | abi.SampleTime | abi.SampleCPU | abi.SamplePeriod | abi.SampleRaw,
	}})
	return id
}

func (f *tracedFile) sample(id uint64, pid, tid int32, time uint64, raw []byte) {
	for len(raw)%8 != 4 {
		raw = append(raw, 0)
	}
	binary.LittleEndian.PutUint16(raw, uint16(f.header.Events[id-1].Attr.Config))
	sample := abi.Sample{Origin: abi.Origin{Pid: pid, Tid: tid, Time: time, ID: id}, Misc: abi.Misc(abi.ModeKernel), Period: 1}
	sample.Raw = raw
	f.samples = append(f.samples, sample)
}

func (f *tracedFile) write(t *testing.T, s *testenv.Sandbox, name string) {
	order := binary.LittleEndian
	data := order.AppendUint32([]byte(tracefmt.Magic+"0.6\x00\x00\x08"), 4096)
	sized := func(label, text string) {
		data = append(order.AppendUint64(append(data, label...), uint64(len(text))), text...)
	}
	sized("header_page\x00", "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n")
	sized("header_event\x00", "")
	data = order.AppendUint32(order.AppendUint32(data, 0), uint32(len(f.formats)/2))
	for i := 0; i < len(f.formats); i += 2 {
		sized(f.formats[i]+"\x00\x01\x00\x00\x00", f.formats[i+1])
	}
	f.header.TracingData = append(data, make([]byte, 16)...)
	file, err := os.Create(s.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	writer, err := perfdata.NewFileWriter(file, &f.header)
	if err != nil {
		t.Fatal(err)
	}
	for i := range f.samples {
		_, _ = writer.Write(f.header.Events[0].Layout.AppendSample(nil, &f.samples[i])) // Close reports any error
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
}

// kernelFormats returns the running kernel's formats that match a pattern, each after its system's name.
func kernelFormats(t *testing.T, s *testenv.Sandbox, pattern string) (formats [][2]string) {
	list := `cd /sys/kernel/tracing/events; tail -v -n +1 ` + pattern + `/format || true`
	for _, part := range strings.Split("\n"+s.Run("unshare", inTracefs(t, "sh", "-c", list)...).Stdout, "\n==> ")[1:] {
		path, format, _ := strings.Cut(part, " <==\n")
		formats = append(formats, [2]string{strings.Split(path, "/")[0], format})
	}
	return formats
}

// madeUpFields fills a format's fields with numbers below a limit, and with short words.
func madeUpFields(format string, random *rand.Rand, limit uint64) []byte {
	fields := regexp.MustCompile(`field:(.*);\toffset:(\d+);\tsize:(\d+);`).FindAllStringSubmatch(format, -1)
	number := func(digits string) int { n, _ := strconv.Atoi(digits); return n }
	last := fields[len(fields)-1]
	raw := make([]byte, (number(last[2])+max(number(last[3]), 256)+7)&^7)
	for _, field := range fields {
		at, size := number(field[2]), number(field[3])
		value := binary.LittleEndian.AppendUint64(nil, random.Uint64N(limit))
		isText := strings.Contains(field[1], "char") && strings.Contains(field[1], "[")
		if isText {
			value = fmt.Appendf(nil, "w%d\x00\x00\x00\x00\x00\x00", random.IntN(10))
		}
		switch {
		case strings.Contains(field[1], "_loc "):
			place := len(raw)
			if strings.Contains(field[1], "__rel_loc") {
				place -= at + size
			}
			binary.LittleEndian.PutUint32(raw[at:], uint32(32<<16|place))
			raw = append(append(raw, value...), make([]byte, 32-len(value))...)
		case strings.Contains(field[1], "sockaddr") || size == 28:
			copy(raw[at:at+size], []byte{2 + 8*byte(random.IntN(2)), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9})
		default:
			copy(raw[at:at+size], value)
		}
	}
	return raw
}

// Where the two differ on these samples, perf has misread C: see docs/compatibility.md.
func TestEveryFormatOfThisKernelIsReadAsByPerf(t *testing.T) {
	t.Parallel()
	s, random := testenv.New(t), rand.New(rand.NewPCG(1, 2))
	var file tracedFile
	for _, format := range kernelFormats(t, s, "*/*") {
		if system := format[0]; system != "ftrace" && system != "ras" { // perf crashes on made-up samples of these
			file.sample(file.event(system, format[1]), 1, 1, uint64(len(file.samples)+1), madeUpFields(format[1], random, 16))
		}
	}
	file.write(t, s, "perf.data")
	ours, theirs := tracedLines(s, "perfx", "script", "-F", "event,trace"), s.Run("perf-new", "script", "-F", "event,trace").Stdout
	if len(ours) != len(file.samples) {
		t.Fatalf("%d lines for %d samples", len(ours), len(file.samples))
	}
	theirs = strings.Join(strings.Fields(theirs), " ") + " "
	var differing []string
	for _, line := range ours {
		name, _, _ := strings.Cut(line, " ")
		at := strings.Index(theirs, name+" ")
		if theirs = theirs[max(at, 0):]; strings.HasPrefix(theirs, line+" ") {
			continue
		}
		if differing = append(differing, line); strings.Contains(line, "[FAILED TO PARSE]") || strings.HasPrefix(name, "syscalls:") {
			t.Errorf("perfx: %s\n perf: %.*s", line, len(line), theirs)
		}
	}
	t.Logf("%d of %d differ", len(differing), len(ours))
	if len(differing)*100 > 2*len(ours) {
		t.Errorf("over 2%% differ:\n%s", strings.Join(differing, "\n"))
	}
}

func TestTracepointStringsStayText(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	var file tracedFile
	id := file.event("demo", "name: opened\nID: 9\nformat:\n\tfield:char name[16];\toffset:2;\tsize:16;\tsigned:0;\n\nprint fmt: \"name=%s\", REC->name\n")
	file.sample(id, 1, 1, 1, []byte("..a b;\x1b[2J\nx\x00....."))
	file.sample(id, 1, 1, 2, []byte("..short"))
	file.write(t, s, "perf.data")
	expectLines(t, tracedLines(s, "perfx", "script", "-F", "trace"), `name=a b;\x1b[2J\nx`, "[SAMPLE TOO SHORT]")
	expectLines(t, tracedLines(s, "perfx", "report", "-q", "-s", "name", "-t", ";"), "50.00% ;[SAMPLE TOO SHORT]", `50.00% ;a b.\x1b[2J\nx`)

	file.formats[1] = strings.Replace(file.formats[1], "ID: 9", "ID: 8", 1)
	file.write(t, s, "perf.data")
	if result := s.Run("perfx", "script"); !strings.Contains(result.Stderr, "lacks the format of demo:opened") || strings.Count(result.Stdout, "\n") != 2 {
		t.Errorf("without the format: %+v", result)
	}
	file.formats[1] = strings.Repeat(" ", 1<<20)
	file.write(t, s, "perf.data")
	if result := s.Try("perfx", "script"); !strings.Contains(result.Stderr, "limit of 256 KB") || result.Status != 3 {
		t.Errorf("with a format that is too large: %+v", result)
	}
}
