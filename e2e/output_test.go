package e2e

import (
	"bytes"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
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

func TestInterruptedExportLeavesNoFile(t *testing.T) {
	s := manySamples(t, 10)
	cmd := s.Command("perfx", "export", "-f", "parquet", "-i", "-", "-o", "out")
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("the export did not start", err)
	}
	_, _ = input.Write(s.pipe.Bytes()) // and it waits for more
	partial := func() bool {
		names, _ := filepath.Glob(s.Path(".perfx-partial-*"))
		return len(names) > 0
	}
	for deadline := time.Now().Add(30 * time.Second); !partial() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	began := partial()
	_ = cmd.Process.Signal(syscall.SIGTERM)
	if _ = cmd.Wait(); !began || partial() || cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("a file was begun: %v, and is left: %v; %v", began, partial(), cmd.ProcessState)
	}
}
