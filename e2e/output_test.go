package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perfx/perfx/internal/testenv"
)

func TestOutputSparesARecordingThatIsNotRead(t *testing.T) {
	s := manySamples(t, 10)
	s.Write("other.data", s.pipe.Bytes())
	for _, command := range []string{"export -f folded", "flamegraph --format svg"} {
		result := s.Try("perfx", strings.Fields(command+" -o other.data")...)
		if result.Status != 2 || !bytes.Equal(formatRead(t, s.Path("other.data")), s.pipe.Bytes()) {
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
		for deadline := time.Now().Add(30 * time.Second); !partial() && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		began, outlives := partial(), signal == syscall.SIGINT
		if _ = cmd.Process.Signal(signal); outlives {
			time.Sleep(100 * time.Millisecond)
			_ = input.Close()
		}
		ended := cmd.Wait()
		if _, missing := os.Stat(s.Path("out")); !began || partial() || (ended == nil) != outlives || (missing == nil) != outlives {
			t.Errorf("%v: a partial file was begun: %v, and is left: %v; %v; %v", signal, began, partial(), ended, missing)
		}
	}
}

func TestOptionsThatWouldDoNothingAreRefused(t *testing.T) {
	s := manySamples(t, 10)
	for command, want := range map[string]string{
		"script -i other -i perf.data": "reads one recording",
		"export -f folded --lines":     "has no source lines",
		"flamegraph --prefix .":        "go with --source",
		"archive --unpack --symfs .":   "does not take --symfs",
	} {
		if result := s.Try("perfx", strings.Fields(command)...); result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want status 2 and %q, got %+v", command, want, result)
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
