package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// rotated lists the finished files, the oldest first.
func (b recordBox) rotated() []string {
	paths, _ := filepath.Glob(b.Path("perf.data." + strings.Repeat("[0-9]", 16)))
	return paths
}

func TestRotatedFilesStandAlone(t *testing.T) {
	t.Parallel()
	box := newWaiterBox(t, testenv.New)
	// The shell forks the program, so its mappings are only in the first file unless they are carried over.
	result := box.Run("perfx", "record", "--off-cpu", "--switch-output=300ms", "sh", "-c", "./waiter mix; true")
	written, _ := strconv.Atoi(box.expect(result, 0, `wrote (\d+) samples to \d+ files`)[1])
	files, samples, wall := box.rotated(), 0, 0.0
	if len(files) < 4 || box.exists("perf.data") {
		t.Fatalf("files: %v", files)
	}
	box.must(os.Remove(box.Path("waiter")))
	for i, file := range files {
		contents := box.contents(filepath.Base(file))
		samples, wall = samples+contents.samples, wall+box.periods("perfx", "comm", "--wall", "-i", file)["timed"]
		for _, reader := range []string{"perfx", "perf", "perf-new"}[:1+2*(i%2)] {
			if contents.samples == 0 {
				continue
			}
			for row := range box.rows(reader, "comm,dso", "-i", file) {
				if contents.partial || strings.HasPrefix(row, ":") || row == "timed [unknown]" {
					t.Errorf("%s finds %q in %s", reader, row, file)
				}
			}
		}
	}
	if late := box.rows("perfx", "comm,sym", "-i", files[len(files)-2]); late["timed compute"]+late["timed [k] [blocked]"]+late["timed [k] [preempted]"] == 0 {
		t.Errorf("a late file has no names: %v", late)
	}
	if box.expectLifetimes(ownTimes(result), map[string]float64{"timed": wall}, "timed"); samples != written {
		t.Errorf("the files have %d samples of %d", samples, written)
	}
}

func TestRotationBySignalDeletesOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	earlier := box.Write("perf.data.2020010100000000", []byte("an earlier run"))
	recorder := box.startRecorder("--switch-output", "--switch-max-files", "2", "sleep", "600")
	seen := []string{earlier}
	rotate := func() string {
		box.must(recorder.Process.Signal(syscall.SIGUSR2))
		await(box.t, "a new file", func() bool {
			files := box.rotated()
			return !slices.Contains(seen, files[len(files)-1]) && box.exists("perf.data")
		})
		seen = append(seen, slices.Max(box.rotated()))
		return seen[len(seen)-1]
	}
	replaced := rotate()
	box.must(os.Remove(replaced))
	box.Write(filepath.Base(replaced), []byte("somebody else's"))
	rotate()
	rotate()
	last := rotate()
	box.expect(box.Try("perfx", "record", "true"), 1, `another recorder is writing`)
	box.must(recorder.Process.Signal(syscall.SIGINT))
	box.expect(recorder.finish(), 128+int(syscall.SIGINT), `to 5 files`)
	if files := box.rotated(); len(files) != 4 || !slices.Equal(files[:3], []string{earlier, replaced, last}) {
		t.Errorf("left %v of %v", files, seen)
	}
}

func TestRotationBySize(t *testing.T) {
	t.Parallel()
	box := newWaiterBox(t, testenv.New)
	box.Run("perfx", "record", "--switch-output=8K", "-z", "-F", "8000", "--call-graph", "fp", "./waiter", "crowded")
	samples := 0
	for _, file := range box.rotated() {
		samples += box.rows("perfx", "sym", "-i", file)["compute"]
	}
	if len(box.rotated()) < 2 || samples < 1500 {
		t.Errorf("%d samples in %v", samples, box.rotated())
	}
}

func TestRotationRefusals(t *testing.T) {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	for _, when := range []string{"10", "0s", "-5s", "5k", "d", "1.5G", "soon"} {
		box.expect(box.Try("perfx", "record", "--switch-output="+when, "true"), 2, `give a`)
	}
	box.expect(box.Try("perfx", "record", "--switch-max-files", "2", "true"), 2, `needs --switch-output`)
	box.expect(box.Try("perfx", "record", "--switch-output=1s", "-o", "-", "true"), 1, `must name a file`)
}
