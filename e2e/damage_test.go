package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/testenv"
)

// damageShapes records each kind of file with perfx, whose checksums keep damage out, and with perf, whose damage
// reaches every stage of the pipeline.
func damageShapes(t *testing.T, test func(t *testing.T, s *testenv.Sandbox, file []byte, ours bool)) {
	for _, recorder := range []string{"perfx", "perf-new"} {
		for name, options := range map[string]string{"flat": "-F 4000", "stack dump": "-F 500 --call-graph dwarf,2048", "compressed": "-F 4000 -z --call-graph fp"} {
			t.Run(recorder+"/"+name, func(t *testing.T) {
				s := testenv.New(t)
				file := readFile(t, formatRecord(s, recorder, "perf.data", strings.Fields("-e cpu-clock:u "+options)...))
				test(t, s, file, recorder == "perfx")
			})
		}
	}
}

// damageRun reads a file under caps of 1 GB and 10 s, and returns an error unless it ends as the manual says.
func damageRun(t *testing.T, s *testenv.Sandbox, name string, file []byte, command string) (testenv.Result, error) {
	s.Write(name, file)
	cmd := s.Command("prlimit", slices.Concat([]string{"--data=1073741824", "--cpu=10", testenv.Binary(t)}, strings.Fields(command), []string{"-i", name})...)
	got := s.Finish(cmd)
	peak, spent := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	if !slices.Contains([]int{0, 1, 3}, got.Status) || got.Status != 0 && got.Stderr == "" || peak > 1<<30 || spent > 10*time.Second {
		return got, fmt.Errorf("%s: status %d after %v with %d bytes\n%.1500s", command, got.Status, spent, peak, got.Stderr)
	}
	if strings.ContainsAny(got.Stdout+got.Stderr, "\x00\x07\x08\r\x1b\x7f") {
		return got, fmt.Errorf("%s printed a control character", command)
	}
	return got, nil
}

// damageWholeSamples walks the records that are not compressed.
func damageWholeSamples(file []byte) (samples int) {
	order := binary.LittleEndian
	start := order.Uint64(file[40:])
	data := file[start:min(start+order.Uint64(file[48:]), uint64(len(file)))]
	for ; len(data) >= 8 && int(order.Uint16(data[6:])) <= len(data); data = data[order.Uint16(data[6:]):] {
		if order.Uint32(data) == 9 {
			samples++
		}
	}
	return samples
}

func TestFiftyTruncationsKeepEveryWholeSample(t *testing.T) {
	damageShapes(t, func(t *testing.T, s *testenv.Sandbox, file []byte, _ bool) {
		const script = "script -F time,ip -G"
		whole, _ := damageRun(t, s, "cut.data", file, script)
		all := strings.Split(whole.Stdout, "\n")
		start, size := int(binary.LittleEndian.Uint64(file[40:])), int(binary.LittleEndian.Uint64(file[48:]))
		for i := 1; i <= 50; i++ {
			part := file[:start+i*size/50]
			got, err := damageRun(t, s, "cut.data", part, script)
			lines, want := strings.Split(got.Stdout, "\n"), damageWholeSamples(part)
			if i == 50 {
				want = len(all) - 1
			}
			switch {
			case err != nil:
				t.Fatal(err)
			case got.Status != 3 || strings.Count(got.Stderr, "warning") != 1:
				t.Fatalf("cut at %d: status %d\n%s", len(part), got.Status, got.Stderr)
			case len(lines)-1 < want || slices.ContainsFunc(lines, func(line string) bool { return !slices.Contains(all, line) }):
				t.Fatalf("cut at %d: want %d of the recording's samples, got\n%s", len(part), want, got.Stdout)
			}
		}
	})
}

// The reader's own tests always try 2,000 corruptions of each kind of file. Each costs a process here, so this test tries
// that many only if PERFX_THOROUGH is set.
func TestCorruptionsThroughTheWholePipeline(t *testing.T) {
	commands := []string{"report --stdio", "script --show-mmap-events --show-task-events", "report --stdio -s comm,dso,srcline,time", "report -D --header -I", "buildid-list -H"}
	seeds := 100
	if os.Getenv("PERFX_THOROUGH") != "" {
		seeds = 2000
	}
	damageShapes(t, func(t *testing.T, s *testenv.Sandbox, file []byte, ours bool) {
		var wants []string
		for _, command := range commands {
			wants = append(wants, s.Run("perfx", strings.Fields(command)...).Stdout)
		}
		err := parallel.Each(seeds, func(worker, seed int) error {
			choice := seed % len(commands)
			got, err := damageRun(t, s, fmt.Sprint(worker, ".data"), testenv.Corrupt(file, uint64(seed)), commands[choice])
			// The dump shows the file's name and date.
			if err == nil && ours && got.Status == 0 && got.Stdout != wants[choice] && !strings.Contains(commands[choice], "-D") {
				err = fmt.Errorf("%s changed silently", commands[choice])
			}
			if err != nil {
				return fmt.Errorf("seed %d: %w", seed, err)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func TestDamageIsLocatedAndTheRestIsReported(t *testing.T) {
	s := testenv.New(t)
	file := readFile(t, formatRecord(s, "perf", "perf.data", "--no-bpf-event", "-e", "cpu-clock:u"))
	samples := damageWholeSamples(file)
	sampleHeader := []byte{9, 0, 0, 0, 2, 0, 40, 0}
	at := len(file)/2 + bytes.Index(file[len(file)/2:], sampleHeader)
	start, size := binary.LittleEndian.Uint64(file[40:]), binary.LittleEndian.Uint64(file[48:])
	replace := func(at int, with ...byte) []byte {
		return slices.Replace(slices.Clone(file), at, at+len(with), with...)
	}
	for name, c := range map[string]struct {
		file    []byte
		lost    int
		warning string
	}{
		"size zero":    {replace(at+6, 0, 0), 1, fmt.Sprintf("offset %d (%#[1]x): skipped 40 bytes: a record of size zero", at)},
		"unknown type": {replace(at, 99), 1, fmt.Sprintf("offset %d (%#[1]x): skipped 40 bytes: unknown type", at)},
		"nonsense":     {replace(at, bytes.Repeat([]byte{0xa5}, 100)...), 3, fmt.Sprintf("offset %d (%#[1]x): skipped 120 bytes", at)},
		"unfinished":   {replace(48, make([]byte, 8)...)[:start+size], 0, "never finished"},
	} {
		s.Write("damaged.data", c.file)
		stats, report := s.Try("perfx", "report", "--stats", "-i", "damaged.data"), s.Try("perfx", "report", "--stdio", "-i", "damaged.data")
		if got := formatSamples(stats.Stdout); got != samples-c.lost || stats.Status != 3 || report.Status != 3 ||
			!strings.Contains(report.Stdout, "[.] inner") || !strings.Contains(report.Stderr, c.warning) {
			t.Errorf("%s: %d of %d samples, status %d\n%s%s", name, got, samples, report.Status, report.Stdout, report.Stderr)
		}
	}
}
