package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

func compileIndexer(s *testenv.Sandbox, flags ...string) string {
	return s.Compile("indexer", "gcc", "testdata/browser/indexer.c", append(flags, "-O1", "-fno-omit-frame-pointer", "-pthread")...)
}

// browserRows returns the words of the rows on a screen or in a report, without bars and markers.
func browserRows(text string) (rows []string) {
	for line := range strings.Lines(strings.NewReplacer("━", "", "╸", "", "▸", "", "▾", "").Replace(text)) {
		if words := strings.Fields(line); len(words) > 1 && strings.HasSuffix(words[0], "%") && strings.Contains(line, "] ") {
			rows = append(rows, strings.Join(words, " "))
		}
	}
	return rows
}

// awaitReport waits until the screen has the first rows of a text report.
func (p *pane) awaitReport(options ...string) {
	p.t.Helper()
	const compared = 10
	firstEvent, _, _ := strings.Cut(p.Run("perfx", append([]string{"report", "--stdio", "-g", "none"}, options...)...).Stdout, "task-clock")
	want := browserRows(firstEvent)
	if want = want[:min(len(want), compared)]; len(want) < 2 {
		p.t.Fatalf("report %v has the rows %q", options, want)
	}
	eventually(p.t, func() string {
		screen := p.tmux("capture-pane", "-p")
		if got := browserRows(screen); slices.Equal(got[:min(len(got), compared)], want) {
			return ""
		}
		return "want these rows:\n" + strings.Join(want, "\n") + "\nin:\n" + screen
	})
}

// sharesOf returns a function's Children and Self in a text report.
func sharesOf(t *testing.T, s *testenv.Sandbox, function string, options ...string) (children, self string) {
	t.Helper()
	report := s.Run("perfx", append([]string{"report", "--stdio", "-g", "none"}, options...)...).Stdout
	found := regexp.MustCompile(`(?m)^ *(\S+%) +(\S+%) .* ` + function + `$`).FindStringSubmatch(report)
	if found == nil {
		t.Fatalf("no %s in:\n%s", function, report)
	}
	return found[1], found[2]
}

// sharesOfPath returns the total and the self share of the box at the end of a path. A function's row can have more than
// its box, from a truncated stack.
func sharesOfPath(s *testenv.Sandbox, callers string) (total, self string) {
	var all, through, ending int64
	for line := range strings.Lines(exported(s, "folded")) {
		space := strings.LastIndexByte(line, ' ')
		path, period := line[:space], exportNumber(line[space:])
		if all += period; strings.Contains(path, "[truncated]") {
			continue
		}
		if strings.Contains(path+";", callers+";") {
			through += period
		}
		if strings.HasSuffix(path, callers) {
			ending += period
		}
	}
	share := func(period int64) string { return fmt.Sprintf("%.2f%%", 100*float64(period)/float64(all)) }
	return share(through), share(ending)
}

func TestBrowser(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Run("perfx", "record", "-g", "-F", "2000", "-e", "cpu-clock:u,task-clock:u", "--", compileIndexer(s, "-g"), "250")
	const everyColumn = "-F" // unlike the usual columns, these stay when a filter fixes them
	const columns = "overhead_children,overhead,comm,dso,symbol"

	t.Run("has the report's numbers in every zoom", func(t *testing.T) {
		p := newPane(t, s, "perfx report")
		p.await(`perf.data · \d+ samples of cpu-clock:u`, `Children +Self +Command`, `\? keys  q quit`)
		p.resize(160, 40)
		p.awaitReport()
		p.press("/", "write_bl", "Enter", "t")
		p.await("command writer", "!indexer +indexer")
		p.press("Escape")
		p.await("!/write_bl")
		p.press("F")
		p.awaitReport("-c", "writer", "--percentage", "relative", everyColumn, columns)
		p.press("t", "F", "/", "msort", "Enter", "d")
		p.await("object libc", "!command writer")
		p.press("Escape")
		p.awaitReport("-d", "libc.so.6")
		p.press("d", "o")
		p.awaitReport("-s", "overhead,overhead_children,comm,dso,symbol")
		p.press("T")
		menu := p.await("Threads", `\d:writer`)
		tid := regexp.MustCompile(`(\d+):writer`).FindStringSubmatch(menu)
		p.mouse(0, 20, 2+slices.IndexFunc(strings.Split(menu, "\n")[2:], func(line string) bool { return strings.Contains(line, tid[0]) }))
		p.press("Enter", "o")
		p.awaitReport("--tid", tid[1])
		p.press("Tab")
		p.await("samples of task-clock:u")
		p.press("q")
		p.expectRestored(0)
	})

	t.Run("unfolds callees and callers", func(t *testing.T) {
		p := newPane(t, s, "perfx report -s symbol")
		p.await("Children")
		addWord, _ := sharesOf(t, s, "add_word", "-s", "symbol")
		split, _ := sharesOf(t, s, "split_words", "-s", "symbol")
		p.press("/", "split_w", "Enter", "e")
		p.await(`calls\n +` + addWord + ` .*add_word\n.*hash_bytes\n.*called by\n +` + split + ` .*build_index\n +main`)
		p.press("P")
		p.await("Wrote perf.hist.0")
		if saved, _ := os.ReadFile(s.Path("perf.hist.0")); !strings.Contains(string(saved), "build_index") || strings.Contains(string(saved), "\x1b") {
			t.Errorf("the saved table is %q", saved)
		}
		p.press("Down", "Down", "a")
		p.await(`Percent +add_word`)
		p.press("q", "C")
		p.await("split_words", "!called by")
	})

	t.Run("annotates merged recordings", func(t *testing.T) {
		s.Write("copy.data", readFile(t, s.Path("perf.data")))
		p := newPane(t, s, "perfx report -i perf.data -i copy.data -s symbol")
		p.await("Children")
		p.press("/", "hash_b", "Enter", "a")
		p.await(`Percent +hash_bytes`)
	})

	t.Run("annotates only the samples that the table has", func(t *testing.T) {
		options := []string{"-x", "-p", "^write_block$", "--no-children", "-s", "symbol"}
		first := strings.Fields(s.Run("perfx", append([]string{"report", "-q", "-g", "none", "-S", "hash_bytes", "-n"}, options...)...).Stdout)
		p := newPane(t, s, "perfx report "+strings.Join(options, " "))
		p.await("Overhead")
		p.press("/", "hash_b", "Enter", "a")
		p.await(`Percent +hash_bytes .* ` + first[1] + ` samples`)
	})

	t.Run("draws a flame graph", func(t *testing.T) {
		p := newPane(t, s, "perfx report")
		p.await("Children")
		children, self := sharesOfPath(s, "store;write_block")
		hashed, hashedSelf := sharesOf(t, s, "hash_bytes", "-s", "symbol")
		p.press("g", "/", "hash_b", "Enter")
		lines := strings.Split(p.await("/hash_b: "+hashed, "▏build_index", "▏write_block"), "\n")
		y := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "write_block") })
		x := len([]rune(lines[y][:strings.Index(lines[y], "write_block")]))
		p.mouse(0, x, y)
		p.await(children + ", self " + self + " · write_block")
		p.mouse(0, x, y)
		p.await("^▏write_block", "!build_index")
		p.press("r", "Home", "Down")
		p.await("callees above")
		p.press("Home", "Down")
		p.await(hashedSelf + ", self 0.00% · hash_bytes")
	})

	t.Run("annotates, and follows jumps and calls", func(t *testing.T) {
		p := newPane(t, s, "perfx annotate hash_bytes")
		shares := regexp.MustCompile(`(?m)^ +(\d+\.\d\d) `)
		screen := p.await(`Percent +hash_bytes`, `hash \*= 16777619`, shares.String(), "q quit")
		text := s.Run("perfx", "annotate", "--stdio2", "hash_bytes").Stdout
		for _, share := range shares.FindAllStringSubmatch(screen, -1) {
			wantText(t, text, " "+share[1]+" ")
		}
		p.press("/", "↑", "Enter")
		p.await(`┌→ +[0-9a-f]+:`, `└─ .*↑`)
		p.press("Enter", "s")
		p.await("!┌→", "!16777619;")
		p.press("q")
		p.expectRestored(0)

		p = newPane(t, s, "perfx annotate split_words")
		p.await(`Percent +split_words`)
		p.press("Home", "s", "/", "add_word", "Enter", "Enter")
		p.await(`Percent +add_word`)
		p.press("Left")
		p.await(`Percent +split_words`)
	})

	t.Run("takes the mouse, and lists its keys", func(t *testing.T) {
		p := newPane(t, s, "perfx report")
		p.await("Children")
		const footerRow = 15 // so that there are always rows to scroll to
		p.resize(80, footerRow+1)
		atFoot := fmt.Sprintf(`\A(.*\n){%d}.*\? keys`, footerRow)
		p.await("Children", atFoot)
		p.mouse(0, 16, 1)
		p.await(`\A.*\n.*\n.*hash_bytes`)
		p.mouse(65, 5, 5)
		footer := strings.Split(p.await(`\A.*\n.*\n.*%`, `!\A.*\n.*\n.*writer .*hash_bytes`, atFoot), "\n")[footerRow]
		p.mouse(0, strings.Index(footer, "? keys"), footerRow)
		p.await("Keys", "show the flame graph")
		p.press("Down", "Enter")
		p.await("Flame graph")
		p.press("i")
		p.await("About this profile", "hostname")
	})

	t.Run("has no colors under NO_COLOR", func(t *testing.T) {
		colored := regexp.MustCompile(`\x1b\[(\d+;)*(3|4|9|10)\d[;m]`)
		for value, want := range map[string]bool{"": true, "yes": false} {
			p := newPane(t, s, "NO_COLOR="+value+" perfx report")
			p.await("Children")
			p.press("g")
			p.await("▏main")
			screen := strings.NewReplacer("\x1b[39m", "", "\x1b[49m", "").Replace(p.tmux("capture-pane", "-p", "-e"))
			if colored.MatchString(screen) != want {
				t.Errorf("NO_COLOR=%s gives %q", value, screen)
			}
		}
	})

	t.Run("restores the terminal", func(t *testing.T) {
		for _, signal := range []string{"TERM", "INT", "HUP", "QUIT"} {
			p := newPane(t, s, "exec perfx report")
			p.await("Children")
			s.Run("sh", "-c", "kill -"+signal+" $(cat pid)")
			p.expectRestored(0)
		}
		p := newPane(t, s, "cat perf.data | perfx report")
		p.await("Children")
		p.press("C-c")
		p.expectRestored(0)
	})

	t.Run("is suspended by Ctrl-Z, and comes back", func(t *testing.T) {
		s.Write("jobs", []byte("set -m\n\"$@\"\necho is stopped\nread line\nfg\n"))
		p := newPane(t, s, "sh jobs perfx report")
		p.await("Children")
		p.press("C-z")
		p.await("is stopped", "!Children")
		p.press("Enter")
		p.await("Children")
		p.press("g")
		p.await("Flame graph")
		p.press("C-c")
		p.expectRestored(0)
	})

	t.Run("gives way to text", func(t *testing.T) {
		s.Write("off", []byte("[tui]\nreport = off\n"))
		for _, command := range []string{"perfx report --stdio", "perfx report -t,", "perfx report | cat", "TERM=dumb perfx report", "PERF_CONFIG=off perfx report"} {
			wantText(t, newPane(t, s, strings.Replace(command, "report", "report -g none", 1)).expectRestored(0), "Tip: ")
		}
		wantText(t, newPane(t, s, "perfx annotate hash_byte").expectRestored(1), "no symbol hash_byte")
		wantText(t, newPane(t, s, "perfx report --tui --stdio").expectRestored(2), "give one of them")
		wantText(t, s.Try("perfx", "report", "--tui").Stderr, "--tui needs a terminal")
	})
}

// oddlyNamedIndexer has functions whose names would act on a page, on folded stacks and on a terminal.
func oddlyNamedIndexer(s *testenv.Sandbox) (program string, shown []string) {
	program = compileIndexer(s)
	s.Run("objcopy", "--redefine-sym", "hash_bytes=</script><b>x", "--redefine-sym", "pack_runs=a;b", "--redefine-sym", "write_block=x\x1b[2Jy", program)
	return program, []string{"</script><b>x", "a;b", `x\\x1b\[2Jy`}
}

func TestBrowserShowsOddNamesAsText(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	program, names := oddlyNamedIndexer(s)
	s.Run("perfx", "record", "-g", "-e", "cpu-clock:u", "--", program, "200")
	p := newPane(t, s, "perfx report -c writer")
	p.await(names...)
	p.press("g")
	p.await(append(names, "Flame graph")...)
	p.press("g", "/", "2jy", "Enter", "Enter")
	p.await(append(names, "called by")...)
	p.resize(100, 70)
	p.press("a")
	p.await(append(names, "Percent +"+names[2])...)
}

func TestBrowserOpensOtherMachinesRecordings(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	p := newPane(t, s, "perfx report -f -i "+testenv.Corpus(t, "s390x", "tracepoint.data"))
	p.await(`\d+ samples of `, `\d\.\d\d%`)
	p.press("Tab", "a")
	p.await("not a function")
	p.press("g")
	p.await("▏all")
}
