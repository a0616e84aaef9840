package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/testenv"
)

func TestOutputSparesARecordingThatIsNotRead(t *testing.T) {
	s := manySamples(t, 10)
	s.Write("other.data", s.pipe.Bytes())
	for _, command := range []string{"export -f folded", "flamegraph --format svg"} {
		result := s.Try("perfx", strings.Fields(command+" -o other.data")...)
		if result.Status != 2 || !bytes.Equal(readFile(t, s.Path("other.data")), s.pipe.Bytes()) {
			t.Errorf("%s: %+v", command, result)
		}
	}
	wantText(t, s.expect("flamegraph -i ."), "wrote perf.data.html")
}

func TestSignalledExportOfAPipeIsWholeOrAbsent(t *testing.T) {
	s := manySamples(t, 10)
	partial := func() bool {
		names, _ := filepath.Glob(s.Path(".perfx-partial-*"))
		return len(names) > 0
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		cmd := s.Command("perfx", "export", "-f", "parquet", "-i", "-", "-o", "out")
		input, err := cmd.StdinPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("the export did not start", err)
		}
		_, _ = input.Write(s.pipe.Bytes()) // and it waits for more
		await(t, "a partial file", partial)
		outlives := signal == syscall.SIGINT
		if _ = cmd.Process.Signal(signal); outlives {
			time.Sleep(100 * time.Millisecond)
			_ = input.Close()
		}
		ended := cmd.Wait()
		if _, missing := os.Stat(s.Path("out")); partial() || (ended == nil) != outlives || (missing == nil) != outlives {
			t.Errorf("%v: a partial file is left: %v; %v; %v", signal, partial(), ended, missing)
		}
	}
}

func TestMissingGuestRecordingNamesItsRecorder(t *testing.T) {
	s := manySamples(t, 0)
	wantText(t, s.Try("perfx", "kvm", "stat", "report").Stderr, "perf.data.guest does not exist; make it with 'perfx kvm stat record'")
}

func TestFilesMadeOfADescriptorGoInTheCurrentDirectory(t *testing.T) {
	s := twoClocks(t)
	for command, want := range map[string]string{
		"script --per-event-dump": "perf.data.cpu-clock.dump", "archive": "perf.data.tar.bz2", "flamegraph": "perf.data.html",
	} {
		s.Run("sh", "-c", testenv.Binary(t)+" "+command+" -i /dev/fd/3 3<perf.data && test -s "+want)
	}
}

func TestPagerOnlyOnRequest(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0x1000)
	s.expect("--no-pager script -F pid", "10")
	s.expect("-p script -F pid", "10") // not a terminal
	for options, want := range map[string]string{"-p": "paged: 100.00%", "--paginate --no-pager": "", "": ""} {
		cmd, _, screen := onTerminal(t, s.Sandbox, "env PAGER='sed s/^/paged:/' "+testenv.Binary(t)+" "+options+" report -q -s pid --no-children")
		err := cmd.Wait()
		if text := strings.Join(strings.Fields(screen.String()), " "); err != nil || !strings.Contains(text, "100.00%") || strings.Contains(text, "paged") != (want != "") || !strings.Contains(text, want) {
			t.Errorf("perfx %s report: %v: %q", options, err, text)
		}
	}
}

func TestASignalRemovesEveryEventsPartialFile(t *testing.T) {
	var events []*perfdata.Event
	for id := range uint64(50) {
		events = append(events, &perfdata.Event{Name: fmt.Sprint("e", id), IDs: []uint64{id + 1}, Attr: abi.Attr{SampleType: abi.SampleIdentifier}})
	}
	s := storyOf(t, events...)
	s.add(s.layout.AppendSample(nil, &abi.Sample{Origin: abi.Origin{ID: 1}}))
	s.save()
	partials := func() int {
		names, _ := filepath.Glob(s.Path(".perfx-partial-*"))
		return len(names)
	}
	cmd := s.Command("perfx", "script", "--per-event-dump", "-i", "-")
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("script did not start", err)
	}
	_, _ = input.Write(s.pipe.Bytes()) // and it waits for more
	await(t, "the partial files", func() bool { return partials() == len(events) })
	if _ = cmd.Process.Signal(syscall.SIGTERM); cmd.Wait() == nil || partials() > 0 {
		t.Errorf("%v, and %d partial files are left", cmd.ProcessState, partials())
	}
}
