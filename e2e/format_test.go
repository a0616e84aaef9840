package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/testenv"
)

// formatRecord records a short program, and returns the recording's path.
func formatRecord(s *testenv.Sandbox, recorder, name string, options ...string) string {
	program := s.Path("nested")
	if _, err := os.Stat(program); err != nil {
		s.Compile("nested", "gcc", "testdata/format/nested.c", "-O1")
	}
	s.Run(recorder, slices.Concat([]string{"record", "-q", "-o", name}, options, []string{"--", program})...)
	return s.Path(name)
}

// formatSamples is the first SAMPLE count in the text of --stats.
func formatSamples(stats string) int {
	_, rest, _ := strings.Cut(stats, " SAMPLE events:")
	count := 0
	_, _ = fmt.Sscan(rest, &count) // none is zero
	return count
}

// formatManifest returns the fields of each public file: its name, its number of samples, and whether perf 7.3 reads it.
func formatManifest(t *testing.T) (rows [][]string) {
	for line := range strings.Lines(string(readFile(t, testenv.Corpus(t, "public", "MANIFEST.tsv")))) {
		rows = append(rows, strings.Split(line, "\t"))
	}
	if len(rows) <= 88 {
		t.Fatalf("the manifest has only %d lines", len(rows))
	}
	return rows[1:]
}

func TestPublicCorpusHasTheManifestsSamples(t *testing.T) {
	s := testenv.New(t)
	for _, fields := range formatManifest(t) {
		path := testenv.Corpus(t, "public", fields[0])
		if got := formatSamples(s.Run("perfx", "report", "-f", "--stats", "--header", "-I", "-i", path).Stdout); strconv.Itoa(got) != fields[1] {
			t.Errorf("%s: %d samples, want %s", fields[0], got, fields[1])
		}
		for _, command := range []string{"report", "script"} {
			s.Run("perfx", command, "-f", "-i", path)
		}
	}
}

// formatComparable drops white space and what docs/compatibility.md lists: perf's tips, the names that it takes from
// the reading machine, and a vDSO with no build id, which perf lists as its own temporary copy.
func formatComparable(text string) []string {
	text = regexp.MustCompile(`(?m)^# Tip:.*$| \([a-z][^)]*\)|^ *(/tmp/perf-vdso\S*|\[vdso\])$`).ReplaceAllString(text, "")
	return squeezedLines(text)
}

func TestViewsOfARecordingEqualPerfs(t *testing.T) {
	s := testenv.New(t)
	paths := []string{
		formatRecord(s, "perf", "old.data", "-e", "cpu-clock,page-faults", "-g"),
		formatRecord(s, "perf-new", "new.data", "-e", "{cpu-clock,page-faults}:S", "-z", "-k", "monotonic"),
		formatRecord(s, "perfx", "ours.data", "-e", "{cpu-clock,page-faults}", "-z"),
	}
	if os.Getenv("PERFX_CORPUS") != "" {
		for _, name := range []string{
			"s390x/callchain.data", "arm64/group.data", "public/quipper/perf.data.branch_stack_spec",
			"public/quipper/perf.data.intel_pt-4.14", "public/quipper/perf.data.lost_samples-4.4", "public/quipper/perf.data.i686-3.4",
		} {
			paths = append(paths, testenv.Corpus(t, name))
		}
	}
	for _, path := range paths {
		for _, view := range []string{"report --header-only", "report --header-only -I", "report --stats --no-itrace", "evlist", "evlist -v", "evlist -F", "evlist -g", "buildid-list"} {
			args := append(strings.Fields(view), "-f", "-i", path)
			if diff := cmp.Diff(formatComparable(s.Run("perf-new", args...).Stdout), formatComparable(s.Run("perfx", args...).Stdout)); diff != "" {
				t.Errorf("%s of %s (-perf +perfx):\n%s", view, filepath.Base(path), diff)
			}
		}
	}
}

func TestPMUsAreNamedAsOnTheRecordingMachine(t *testing.T) {
	got := testenv.New(t).Run("perfx", "report", "--header-only", "-I", "-f", "-i", testenv.Corpus(t, "public/quipper/perf.data.hybrid_topology")).Stdout
	for _, want := range []string{"0x400000000 (cpu_core/PERF_COUNT_HW_CPU_CYCLES/)", "0x700000000 (cpu_atom/PERF_COUNT_HW_CPU_CYCLES/)", "# cpu_atom cpu list : 4-11\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestLinesOfOtherRecordsEqualPerfs(t *testing.T) {
	s := testenv.New(t)
	options := []string{"record", "-q", "-o", "perf.data", "-e", "cpu-clock", "-d", "--switch-events"}
	if os.Geteuid() == 0 {
		options = append(options, "--namespaces", "--all-cgroups")
	}
	s.Run("perf-new", append(options, "--", "sh", "-c", "sleep 0.01; ls")...)
	records := func(program string, args ...string) (found []string) {
		for _, line := range formatComparable(s.Run(program, args...).Stdout) {
			if strings.Contains(line, "PERF_RECORD_") && !strings.Contains(line, "FINISHED_INIT") {
				found = append(found, line)
			}
		}
		slices.Sort(found)
		return found
	}
	want := records("perf-new", "report", "-D")
	if diff := cmp.Diff(want, records("perfx", "report", "-D")); diff != "" || len(want) < 20 {
		t.Errorf("%d records (-perf +perfx):\n%s", len(want), diff)
	}
}

func TestDumpGivesEachRecordsOffsetAndSize(t *testing.T) {
	s := testenv.New(t)
	file := readFile(t, formatRecord(s, "perfx", "perf.data", "-e", "cpu-clock"))
	next, size := binary.LittleEndian.Uint64(file[40:]), binary.LittleEndian.Uint64(file[48:])
	end := next + size
	for _, line := range regexp.MustCompile(`(?m)^0x.*@perf.data.*$`).FindAllString(s.Run("perfx", "report", "-D").Stdout, -1) {
		size := uint64(binary.LittleEndian.Uint16(file[next+6:]))
		if want := fmt.Sprintf("%#x@perf.data [%#x]: event: %d", next, size, binary.LittleEndian.Uint32(file[next:])); line != want {
			t.Fatalf("got %q, want %q", line, want)
		}
		next += size
	}
	if next != end {
		t.Errorf("the dump stops at %d, and the data at %d", next, end)
	}
}

func TestEitherFormatIsReadFromAFileAPipeOrAFIFO(t *testing.T) {
	s := testenv.New(t)
	formatRecord(s, "perfx", "file.data", "-e", "cpu-clock")
	s.Write("pipe.data", []byte(s.Run("perfx", "record", "-q", "-z", "-e", "cpu-clock", "-o", "-", "--", "./nested").Stdout))
	if err := syscall.Mkfifo(s.Path("fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.Env = []string{"PERFX=" + testenv.Binary(t)}
	for _, name := range []string{"file.data", "pipe.data"} {
		want := s.Run("perfx", "report", "--stats", "-i", name).Stdout
		for _, way := range []string{
			`cat $0 | $PERFX report --stats -i -`, `cat $0 | $PERFX report --stats`,
			`$PERFX report --stats -i - <$0`, `cat $0 >fifo & $PERFX report --stats -i fifo`,
		} {
			if got := s.Run("sh", "-c", way, name).Stdout; got != want || formatSamples(got) < 100 {
				t.Errorf("%s with %s:\n%s\nwant:\n%s", way, name, got, want)
			}
		}
	}
}

func TestDirectoryOfPerfRecordThreads(t *testing.T) {
	s := testenv.New(t)
	for _, options := range [][]string{{"--threads"}, {"--threads", "-z"}} {
		formatRecord(s, "perf", "perf.data", append(options, "--no-bpf-event", "-e", "cpu-clock")...)
		got, want := formatSamples(s.Run("perfx", "report", "--stats").Stdout), formatSamples(s.Run("perf", "report", "--stats").Stdout)
		if report := s.Run("perfx", "report", "--stdio").Stdout; got != want || want < 100 || !strings.Contains(report, "[.] inner") {
			t.Errorf("%v: %d samples, want %d:\n%s", options, got, want, report)
		}
	}
}

func TestWhatIsNoRecordingGetsOneMessageWithTheFix(t *testing.T) {
	s := testenv.Unprivileged(t)
	var zipped bytes.Buffer
	if err := gzip.NewWriter(&zipped).Close(); err != nil {
		t.Fatal(err)
	}
	s.Write("empty", nil)
	s.Write("text", []byte("\x1b[2Jhello, this is some text\n"))
	s.Write("zipped", zipped.Bytes())
	s.Write("stub", []byte("PERFILE2h\x00\x00\x00\x00\x00\x00\x00"))
	s.Write("folder/file", nil)
	if err := os.Chmod(s.Write("private", []byte("PERFILE2")), 0); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string][2]string{
		"missing": {"does not exist", "perfx record"},
		"empty":   {"is empty", "record again"},
		"text":    {"is not a recording", "perfx record"},
		"zipped":  {"compressed with gzip", "gzip -dc"},
		"stub":    {"middle of its header", "record again"},
		"folder":  {"is a directory", "-i FILE"},
		"private": {"may not read", "chown"},
	} {
		for _, command := range []string{"report", "script", "evlist", "buildid-list"} {
			got, want := s.Try("perfx", command, "-i", name), want
			if name == "folder" && command == "report" { // it merges a folder's recordings
				want = [2]string{"has no recordings", "perfx record"}
			}
			if got.Status != 1 || got.Stdout != "" || strings.Count(got.Stderr, "\n") != 1 || strings.Contains(got.Stderr, "\x1b") ||
				!strings.Contains(got.Stderr, name) || !strings.Contains(got.Stderr, want[0]) || !strings.Contains(got.Stderr, want[1]) {
				t.Errorf("%s -i %s: %+v", command, name, got)
			}
		}
	}
}

func TestAnotherUsersRecordingNeedsForce(t *testing.T) {
	testenv.Root(t)
	path := formatRecord(testenv.Unprivileged(t), "perfx", "perf.data", "-e", "cpu-clock:u")
	s := testenv.New(t)
	if got := s.Try("perfx", "evlist", "-i", path); got.Status != 1 || !strings.Contains(got.Stderr, "add --force") {
		t.Errorf("%+v", got)
	}
	if got := s.Run("perfx", "evlist", "-f", "-i", path).Stdout; got != "cpu-clock:u\n" {
		t.Errorf("%q", got)
	}
}

func TestBuildIDList(t *testing.T) {
	s := testenv.New(t)
	const id = "0123456789abcdef"
	// Without the start files, not even its constructors run.
	s.Run("gcc", "-shared", "-nostdlib", "-Wl,--build-id", "-o", "libidle.so", s.Write("idle.c", []byte("void idle(void) {}\n")))
	program := s.Compile("nested", "gcc", "testdata/format/nested.c", "-Wl,--build-id=0x"+id, "-Wl,--no-as-needed", s.Path("libidle.so"))
	formatRecord(s, "perfx", "file.data", "-e", "cpu-clock")
	s.Write("pipe.data", []byte(s.Run("perfx", "record", "-q", "-e", "cpu-clock", "-o", "-", "--", program).Stdout))
	for _, options := range []string{"-H -i file.data", "-i pipe.data"} {
		got := formatComparable(s.Run("perfx", append([]string{"buildid-list"}, strings.Fields(options)...)...).Stdout)
		if !slices.Contains(got, id+" "+program) || strings.Contains(strings.Join(got, " "), "libidle") {
			t.Errorf("%s must list the program, and not a library that never ran: %q", options, got)
		}
	}
	if got := s.Run("perfx", "buildid-list", "-i", program).Stdout; got != id+"\n" {
		t.Errorf("of the program itself: %q", got)
	}
	kernel := s.Run("perf", "buildid-list", "-k").Stdout
	if got := s.Run("perfx", "buildid-list", "-k").Stdout; got != kernel {
		t.Errorf("-k: got %q, want %q", got, kernel)
	}
	if os.Geteuid() == 0 {
		got, want := strings.Fields(s.Run("perfx", "buildid-list", "-m").Stdout), strings.Fields(s.Run("perf", "buildid-list", "-m").Stdout)
		if !slices.Equal(got[:2], want[:2]) {
			t.Errorf("-m: got %q, want %q", got, want)
		}
	}
}

func TestPublicCorpusHasPerfsRowsByCommandAndObject(t *testing.T) {
	s := testenv.New(t)
	rows := func(program, path string, options ...string) []string {
		text := s.Run(program, slices.Concat([]string{"report", "-f", "-i", path, "--stdio", "--no-branch-stack", "--no-itrace", "--no-children",
			"--no-group", "-g", "none", "-F", "sample,period,comm,dso", "-s", "comm,dso", "-w", "12,20,40,200"}, options)...).Stdout
		// simpleperf maps this module over all memory where addresses are hidden, and perf believes it.
		text = strings.ReplaceAll(text, "[pata_acpi]", "[kernel.kallsyms]")
		found := slices.DeleteFunc(formatComparable(text), func(line string) bool { return line[0] == '#' })
		slices.Sort(found)
		return found
	}
	for _, fields := range formatManifest(t) {
		// perf fails on the trace data in that pipe, and prints no rows.
		if path := testenv.Corpus(t, "public", fields[0]); fields[2] == "yes" && !strings.Contains(path, "piped.intel_pt") {
			// Given this machine's kallsyms, perf would move the recording's kernel to this machine's addresses.
			if diff := cmp.Diff(rows("perf-new", path, "--kallsyms", "/dev/null"), rows("perfx", path)); diff != "" {
				t.Errorf("%s (-perf +perfx):\n%s", fields[0], diff)
			}
		}
	}
}
