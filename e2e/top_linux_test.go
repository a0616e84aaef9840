package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// textTop is top --stdio, writing to a file.
type textTop struct {
	*exec.Cmd
	t    *testing.T
	path string
}

func startTop(t *testing.T, s *testenv.Sandbox, options ...string) textTop {
	t.Helper()
	out, err := os.CreateTemp(s.Dir, "top")
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	cmd := s.Command("perfx", append([]string{"top", "-d", "0.1"}, options...)...)
	if cmd.Stdout, cmd.Stderr = out, out; cmd.Start() != nil {
		t.Fatal("top did not start")
	}
	return textTop{cmd, t, out.Name()}
}

func (top textTop) text() string {
	text, _ := os.ReadFile(top.path)
	return string(text)
}

// await returns the first whole table that has the patterns, as for a pane.
func (top textTop) await(patterns ...string) (table string) {
	top.t.Helper()
	eventually(top.t, func() (complaint string) {
		tables := strings.Split(top.text(), "# perfx top: ")
		complaint = "no table in: " + tables[0]
		for i := 1; i < len(tables)-1 && complaint != ""; i++ {
			table, complaint = tables[i], mismatch(tables[i], patterns)
		}
		return complaint
	})
	return table
}

// end sends a signal, unless that is zero, and expects success.
func (top textTop) end(signal syscall.Signal) string {
	top.t.Helper()
	_ = top.Process.Signal(signal)
	if err := top.Wait(); err != nil {
		top.t.Errorf("%v:\n%s", err, top.text())
	}
	return top.text()
}

func startIndexer(s *testenv.Sandbox, program string) (cmd *exec.Cmd, pid string) {
	cmd = s.Start(program, "100000")
	return cmd, strconv.Itoa(cmd.Process.Pid)
}

func TestTopAsText(t *testing.T) {
	s := testenv.New(t)
	program := compileIndexer(s)
	target, pid := startIndexer(s, program)
	if err := os.Remove(program); err != nil { // the names must come from the process
		t.Fatal(err)
	}
	watch := func(options ...string) textTop { return startTop(t, s, append(options, "-p", pid)...) }

	top := watch("-E", "3", "-n", "-K")
	table := top.await(`^process `+pid+`, [1-9]\d* samples/s, \d+ lost$`, `Overhead +Samples +Shared Object +Symbol *\n#.*\n#\n.*hash_bytes`, "read_text", `(%.*\n.*){3}`)
	if text := top.end(syscall.SIGINT); strings.Count(table, "%") != 3 || strings.Contains(text, "[k]") || strings.Contains(text, "exited") {
		t.Errorf("want three rows, no kernel and no exit in:\n%s", text)
	}
	top = watch("-H", "-E", "3", "-K")
	if table := top.await(`Shared Object / Symbol\n#.*\n#\n.*% +indexer.*\n.*% +\[\.\] .*\n.*%`); strings.Count(table, "%") != 3 {
		t.Errorf("want three nested rows in:\n%s", table)
	}
	top.end(syscall.SIGINT)
	top = watch("-g", "-s", "comm,symbol", "-E", "99")
	top.await(`Children +Self +Command`, `writer +\[\.\] store\n(.+\n)*.*write_block`)
	top.end(syscall.SIGTERM)
	top = watch("--call-graph", "fp,folded,callee", "--no-children", "-c", "250000", "-e", "task-clock", "-s", "sym,cpu")
	top.await(`event 'task-clock`, `\[\.\] split_words +0\d\d\n.*split_words;build_index;main`)
	top.end(syscall.SIGINT)

	top = startTop(t, s, "-t", pid, "-s", "comm,symbol")
	top.await("^thread "+pid, "read_text")
	if err := target.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	text := top.end(0)
	if wantText(t, text, `target exited, \d+ lost\n# Samples`, "perfx top: the target has exited\n$"); strings.Contains(text, "writer") {
		t.Errorf("another thread is in:\n%s", text)
	}
	if _, err := os.Stat(s.Path(".debug")); err == nil {
		t.Error("top wrote to the cache")
	}
}

func TestTopRefuses(t *testing.T) {
	t.Parallel()
	s := testenv.Unprivileged(t)
	_, pid := startIndexer(s, "sleep")
	for options, want := range map[string]string{
		"-d 0": "-d takes", "-d nan": "-d takes", "-K -U": "nothing to show", "-p 4194303": "no process 4194303", "--tui": "needs a terminal",
		"-b": "-b is not supported", "--call-graph sideways": "sideways", "-s time -p " + pid: "not by time", "-s nope -p " + pid: "not a sort key",
	} {
		if result := s.Try("perfx", strings.Fields("top "+options)...); result.Status == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("top %s: status %d, and not %q in: %s", options, result.Status, want, result.Stderr)
		}
	}
}

func TestTopGivesAnOrdinaryUserTheirOwnProcesses(t *testing.T) {
	s := testenv.Unprivileged(t)
	needsParanoia(t)
	_, pid := startIndexer(s, compileIndexer(s))
	top := startTop(t, s, "-s", "tgid,symbol", "-E", "999", "-m", "16")
	top.await(`^user \d+,`, pid+`:indexer +\[\.\] hash_bytes`)
	wantText(t, top.end(syscall.SIGINT), "sampling user code only")
	wantText(t, s.Try("perfx", "top", "-a").Stderr, "no permission to watch whole CPUs")
	wantText(t, s.Try("perfx", "top", "-U", "-p", pid).Stderr, "-U leaves nothing")
}

func TestTopWatchesTheWholeMachine(t *testing.T) {
	testenv.Root(t)
	s := testenv.New(t)
	program := compileIndexer(s)
	top := startTop(t, s, "-s", "tgid,symbol", "-E", "9999", "-F", "500")
	top.await("^all CPUs,")
	_, pid := startIndexer(s, program)
	top.await(pid + `:indexer +\[\.\] hash_bytes`)
	top.end(syscall.SIGINT)

	top = startTop(t, s, "-C", "0", "-s", "cpu,symbol", "-F", "500", "-E", "9999")
	top.await("^CPU 0,")
	s.Start("taskset", "-c", "0", program, "200")
	top.await(`000 +\[\.\] hash_bytes`, "!% +001 ")
	top.end(syscall.SIGINT)

	top = startTop(t, s, "-U", "-p", pid)
	if top.await(`\[k\] \w`); strings.Contains(top.end(syscall.SIGINT), "[.]") {
		t.Errorf("-U left user code in:\n%s", top.text())
	}
}

func TestTopFollowsGeneratedCodeAndFades(t *testing.T) {
	for name, script := range map[string]string{
		"plain":     "exec ./growing",
		"container": `exec unshare -pfm --kill-child sh -c 'mount -t tmpfs none /tmp && exec ./growing'`,
	} {
		t.Run(name, func(t *testing.T) {
			if name == "container" {
				testenv.Root(t)
			}
			s := testenv.New(t)
			s.Compile("growing", "gcc", "testdata/browser/growing.c")
			target := s.Command("sh", "-c", "read start; "+script)
			input, err := target.StdinPipe()
			if err != nil || target.Start() != nil {
				t.Fatal("the program did not start:", err)
			}
			defer func() { _, _ = input.Close(), target.Wait() }()
			fading, zeroing := startTop(t, s, "-K", "-p", strconv.Itoa(target.Process.Pid)), startTop(t, s, "-Kz", "-p", strconv.Itoa(target.Process.Pid))
			fading.await()
			zeroing.await()
			_, _ = input.Write([]byte("\n"))
			fading.await(`\[JIT\] tid \d+ +\[\.\] early`)
			zeroing.await(`early`)
			_, _ = input.Write([]byte("\n"))
			fading.await(`^ +(8[5-9]|9\d)\.\d\d% .* late$`, "early")
			zeroing.await(`late$`, "!early")
			_ = input.Close()
			both := regexp.MustCompile(`(early\n.*late|late\n.*early)\n`)
			if faded, zeroed := len(both.FindAllString(fading.end(0), -1)), len(both.FindAllString(zeroing.end(0), -1)); faded < 3 || zeroed > 1 {
				t.Errorf("%d tables have both functions, and %d with -z", faded, zeroed)
			}
		})
	}
}

func TestTopInTheBrowser(t *testing.T) {
	s := testenv.New(t)
	program, names := oddlyNamedIndexer(s)
	target, pid := startIndexer(s, program)
	p := newPane(t, s, "perfx top -g -K -d 0.1 -p "+pid)
	p.resize(100, 40)
	p.await(append(names, "process "+pid, `[1-9]\d* samples/s, \d+ lost`)...)
	p.press("g")
	p.await(append(names, "Flame graph")...)
	p.press("g", "/", "script>", "Enter", "Enter")
	p.await(`called by\n.*` + names[2])
	p.press("a")
	first := p.await("Percent +" + names[0])
	p.await("Percent", "!"+regexp.MustCompile(`· \d+ samples ·`).FindString(first))

	p.press("q", "C", "Escape")
	p.await("Children.*\n(.*\n)*.*build_index", "!^ /script")
	p.press("f")
	p.await("paused")
	p.press("o") // once this has been sorted, no update is on its way
	// The hottest function may lead in either order, but only in this one does the next row have time of its own.
	paused := browserRows(p.await(`\A.*\n.*\n.*` + names[0] + `.*\n.*?% +[1-9]\d*\.\d+%`))
	if err := target.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if later := browserRows(p.await("target exited.*paused", "the target has exited")); strings.Join(later[:5], "\n") != strings.Join(paused[:5], "\n") {
		t.Errorf("while paused, %q became %q", paused, later)
	}
	p.press("f", "q")
	p.expectRestored(0)
}
