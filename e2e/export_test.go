package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

const (
	exportClock  = "cpu-clock/period=500000/u"
	exportFaults = "page-faults/freq=4000/u" // whose periods differ
)

func everyFormat() []string { return []string{"folded", "pprof", "firefox", "parquet"} }

// exportTotal is the samples and the sum of the periods of one function.
type exportTotal struct{ Samples, Period int64 }

type exportTotals map[string]exportTotal

func (e exportTotals) add(function string, samples, period int64) {
	if strings.HasPrefix(function, "0") || strings.HasPrefix(function, "[") {
		function = "no name"
	}
	if function, _, _ = strings.Cut(function, ".isra."); samples+period > 0 {
		e[function] = exportTotal{e[function].Samples + samples, e[function].Period + period}
	}
}

func exportNumber(text string) int64 {
	number, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64) // a wrong zero fails the comparison
	return number
}

// reportedTotals reads the table of one event.
func reportedTotals(s *testenv.Sandbox, event string, options ...string) exportTotals {
	totals, wanted := exportTotals{}, false
	text := s.Run("perfx", append(strings.Fields("report --no-children -g none -F sample,period,symbol,dso -t |"), options...)...).Stdout
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "# Samples:") {
			wanted = strings.Contains(line, "'"+event+"'")
		} else if fields := strings.Split(line, "|"); wanted && len(fields) > 2 && line[0] != '#' {
			totals.add(strings.TrimSpace(fields[2])[len("[.] "):], exportNumber(fields[0]), exportNumber(fields[1]))
		}
	}
	return totals
}

func exported(s *testenv.Sandbox, format string, options ...string) string {
	return s.Run("perfx", append([]string{"export", "-f", format}, options...)...).Stdout
}

func foldedTotals(s *testenv.Sandbox, options ...string) exportTotals {
	totals := exportTotals{}
	for period, flags := range [][]string{append([]string{"-n"}, options...), options} {
		for line := range strings.Lines(exported(s, "folded", flags...)) {
			space := strings.LastIndexByte(line, ' ')
			weight := exportNumber(line[space:])
			totals.add(line[strings.LastIndexByte(line, ';')+1:space], weight*int64(1-period), weight*int64(period))
		}
	}
	return totals
}

func parsedPprof(t *testing.T, s *testenv.Sandbox, options ...string) *pprof.Profile {
	t.Helper()
	p, err := pprof.ParseData([]byte(exported(s, "pprof", options...)))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func pprofTotals(p *pprof.Profile, event int) exportTotals {
	totals := exportTotals{}
	for _, sample := range p.Sample {
		lines := sample.Location[0].Line
		totals.add(lines[len(lines)-1].Function.Name, sample.Value[2*event], sample.Value[2*event+1])
	}
	return totals
}

func queryDuckDB[Row any](t *testing.T, s *testenv.Sandbox, query string) (rows []Row) {
	t.Helper()
	if text := s.Run("duckdb", "-json", "-c", query).Stdout; strings.TrimSpace(text) != "" {
		if err := json.Unmarshal([]byte(text), &rows); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
	}
	return rows
}

func parquetTotals(t *testing.T, s *testenv.Sandbox, event string, options ...string) exportTotals {
	t.Helper()
	type row struct {
		Function        string
		Samples, Period int64
	}
	exported(s, "parquet", append([]string{"-o", "out.parquet"}, options...)...)
	totals := exportTotals{}
	for _, r := range queryDuckDB[row](t, s, "SELECT function, count(*) AS samples, sum(weight)::BIGINT AS period FROM 'out.parquet' WHERE event = '"+event+"' GROUP BY 1") {
		totals.add(r.Function, r.Samples, r.Period)
	}
	return totals
}

// expectReportsTotals compares every format with the report, function by function, for some events from the first.
func expectReportsTotals(t *testing.T, s *testenv.Sandbox, events []string, options ...string) {
	t.Helper()
	options = append(options, "--no-inline")
	profile := parsedPprof(t, s, options...)
	for number, event := range events {
		want, one := reportedTotals(s, event, options...), append([]string{"-e", event}, options...)
		if len(want) == 0 && number == 0 {
			t.Errorf("%v: the report is empty", options)
		}
		for format, got := range map[string]exportTotals{
			"folded": foldedTotals(s, one...), "pprof": pprofTotals(profile, number), "parquet": parquetTotals(t, s, event, options...),
		} {
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s of %s %v (-report +export):\n%s", format, event, options, diff)
			}
		}
		parseFirefox(t, exported(s, "firefox", one...)).expectTotals(t, want)
	}
}

func TestExportTotalsEqualReports(t *testing.T) {
	t.Parallel()
	s := recordTree(t, "perfx", "-g", "-e", exportClock, "-e", exportFaults)
	expectReportsTotals(t, s, []string{exportClock, exportFaults})
	child := slices.Max(squeezedLines(s.Run("perfx", "script", "-G", "-F", "tid", "-S", "second").Stdout))
	for _, filter := range []string{"-S leaf,second", "--tid " + child, "--time 0%-30%,60%-100% -c tree -d tree", "--symbol-filter rec --max-stack 2"} {
		expectReportsTotals(t, s, []string{exportClock}, strings.Fields(filter)...)
	}

	// Whole stacks: summed and streamed formats must have the same.
	folded := exported(s, "folded")
	exported(s, "parquet", "-e", exportClock, "-o", "out.parquet")
	if want := ";main;first;recurse;recurse;recurse;leaf "; !strings.Contains(folded, want) || !strings.HasPrefix(folded, "tree;") {
		t.Errorf("no %q in:\n%s", want, folded)
	}
	fromParquet := squeezedLines(s.Run("duckdb", "-list", "-noheader", "-c",
		"SELECT thread || ';' || array_to_string(list_reverse(stack), ';') || ' ' || sum(weight) FROM 'out.parquet' GROUP BY thread, stack").Stdout)
	if diff := cmp.Diff(slices.Sorted(slices.Values(squeezedLines(folded))), slices.Sorted(slices.Values(fromParquet))); diff != "" {
		t.Errorf("stacks (-folded +parquet):\n%s", diff)
	}
}

func TestExportOfForeignRecordings(t *testing.T) {
	t.Parallel()
	for _, arch := range []string{"s390x", "arm64"} {
		s, path := testenv.New(t), testenv.Corpus(t, arch, "callchain.data")
		event := squeezedLines(s.Run("perfx", "evlist", "-f", "-i", path).Stdout)[0]
		expectReportsTotals(t, s, []string{event}, "--force", "-i", path, "--kallsyms", testenv.Corpus(t, arch, "kallsyms"))
	}
}

func TestExportOfWaitingTime(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Run("perfx", "record", "-g", "--off-cpu", "-e", "cpu-clock", "--", "sh", "-c", "sleep 0.1; i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done")
	expectReportsTotals(t, s, []string{"wall-time"}, "--wall")
}

// goTool keeps the real HOME, where Go's caches are.
func goTool(t *testing.T, args ...string) string {
	t.Helper()
	text, err := exec.Command("go", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, text)
	}
	return string(text)
}

func TestPprofServesGosTools(t *testing.T) {
	t.Parallel()
	const source = "testdata/export/hot.go"
	s := testenv.New(t)
	program := s.Compile("hot", "go", source, "-ldflags=-s -B=0x0123456789abcdef0123456789abcdef01234567")
	s.Run("perfx", "record", "-g", "-e", exportClock, "--", program)
	p := parsedPprof(t, s)
	if m := p.Mapping[0]; m.File != program || m.BuildID != "0123456789abcdef0123456789abcdef01234567" || p.Period != 500000 || p.TimeNanos == 0 {
		t.Errorf("the program is %+v, the period %d and the time %d", m, p.Period, p.TimeNanos)
	}
	var paths []string
	for _, sample := range p.Sample {
		path := fmt.Sprint(sample.Label["thread"], len(sample.NumLabel["pid"]), len(sample.NumLabel["tid"]))
		for _, location := range sample.Location {
			for _, line := range location.Line {
				path += fmt.Sprintf(" %s:%d:%d", line.Function.Name, line.Function.StartLine, line.Line)
			}
			path += ","
		}
		paths = append(paths, path)
	}
	if want := "[hot] 1 1 main.step:6:6 main.mix:8:10, main.main:17:19,"; !strings.Contains(strings.Join(paths, "\n"), want) {
		t.Errorf("no %q in:\n%s", want, strings.Join(paths, "\n"))
	}

	exported(s, "pprof", "-o", "default.pgo")
	top := goTool(t, "tool", "pprof", "-top", "-noinlines", "-sample_index=samples", s.Path("default.pgo"))
	wantText(t, top, fmt.Sprintf(`(?m)^ +%d .* main\.mix$`, reportedTotals(s, exportClock)["main.mix"].Samples))

	// With -pgo, go build would compile the runtime again. This is how it hands a profile to the compiler.
	goTool(t, "tool", "preprofile", "-i", s.Path("default.pgo"), "-o", s.Path("edges"))
	const inlined = "hot.go:19:13: inlining call to mix"
	plain := goTool(t, "build", "-gcflags=-m", "-o", os.DevNull, source)
	guided := goTool(t, "build", "-gcflags=-m -pgoprofile="+s.Path("edges"), "-o", os.DevNull, source)
	if strings.Contains(plain, inlined) || !strings.Contains(guided, inlined) {
		t.Errorf("without the profile:\n%s\nwith it:\n%s", plain, guided)
	}
}

// manySamples writes enough samples for several windows of reading, and for two of Parquet's row groups.
func manySamples(t *testing.T, samples uint64) *story {
	s := newStory(t, abi.AttrSampleIDAll)
	for pid := range int32(7) {
		s.exec(during(1, 10+pid), fmt.Sprint("worker", pid%3))
		for object := range uint64(5) {
			s.mmap(during(1, 10+pid), (object+1)<<16, 1<<16, fmt.Sprint("/none/", object))
		}
	}
	for i := range samples {
		at, ip := during(2, 10+int32(i*i%7)), 1<<16+i*7919%(5<<16)&^0xff
		at.Time += i * 1000
		if s.sample(at, ip, abi.ContextUser, ip, 1<<16+i*i%5<<16+8, 1<<16+i/1000%5<<16+8); i%5000 == 0 {
			s.endRound()
		}
	}
	s.expect("evlist", "cpu-clock")
	return s
}

func TestExportIsTheSameForAnyNumberOfWorkers(t *testing.T) {
	const samples = 135_000
	s := manySamples(t, samples)
	s.Write("two/first", s.pipe.Bytes())
	s.Write("two/second", s.pipe.Bytes())
	for _, format := range everyFormat() {
		var first string
		for _, workers := range []string{"1", "7"} {
			s.Env = []string{"GOMAXPROCS=" + workers}
			if got := exported(s.Sandbox, format, "-i", "two"); first == "" {
				first = got
			} else if got != first {
				t.Errorf("%s differs with %s workers", format, workers)
			}
		}
		s.Write("out."+format, []byte(first))
	}
	got := queryDuckDB[map[string]int64](t, s.Sandbox, `SELECT count(*) AS n, count(DISTINCT clock_ns) AS times, max(clock_ns) AS last,
		sum(len(stack))::BIGINT AS frames, count(time) + count(cpu) + count(host) + count(build_id) AS unknown,
		(SELECT count(DISTINCT row_group_id) FROM parquet_metadata('out.parquet')) AS groups FROM 'out.parquet'`)
	want := map[string]int64{"n": 2 * samples, "times": samples, "last": 2e9 + (samples-1)*1000, "frames": 6 * samples, "unknown": 0, "groups": 4}
	if diff := cmp.Diff(want, got[0]); diff != "" {
		t.Errorf("the table (-want +got):\n%s", diff)
	}
}

func TestExportKeepsOddNamesAsText(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.exec(during(1, 10), "a;b\n\x1b\"\xff")
	s.mmap(during(1, 10), 0x1000, 0x1000, "/none/x;y z")
	s.sample(during(2, 10), 0x1800, abi.ContextUser, 0x1800, 0x9000)
	s.sample(during(3, 10), 0x1800, abi.ContextUser, 0x9000) // a callchain that starts elsewhere
	const clean = `a;b\n\x1b"\xff`
	s.expect("export -f folded", `a:b\n\x1b"\xff;[unknown];[x:y z] 2`)
	exported(s.Sandbox, "parquet", "-o", "out.parquet")
	for format, name := range map[string]string{
		"pprof":   parsedPprof(t, s.Sandbox).Sample[0].Label["thread"][0],
		"firefox": parseFirefox(t, exported(s.Sandbox, "firefox")).Threads[0].Name,
		"parquet": queryDuckDB[struct{ Thread string }](t, s.Sandbox, "SELECT thread FROM 'out.parquet'")[0].Thread,
	} {
		if name != clean {
			t.Errorf("%s has the name %q", format, name)
		}
	}
}

func TestExportOfNoSamplesIsStillAFile(t *testing.T) {
	s := manySamples(t, 0)
	if p := parsedPprof(t, s.Sandbox); len(p.Sample) != 0 || len(p.SampleType) != 2 {
		t.Errorf("pprof: %v", p)
	}
	exported(s.Sandbox, "parquet", "-o", "out.parquet")
	rows := queryDuckDB[struct{ N int }](t, s.Sandbox, "SELECT count(stack) AS n FROM 'out.parquet'")
	if len(foldedTotals(s.Sandbox))+rows[0].N+len(parseFirefox(t, exported(s.Sandbox, "firefox")).Threads) != 0 {
		t.Error("samples came from nowhere")
	}
	wantText(t, s.expect("export -f folded"), "no samples to export")
}

func TestExportGuardsItsOutput(t *testing.T) {
	s := manySamples(t, 100)
	for _, format := range everyFormat() {
		s.Write("out", []byte("readable by all"))
		exported(s.Sandbox, format, "-o", "out")
		if info, err := os.Stat(s.Path("out")); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", format, info, err)
		}
		for _, output := range []string{"-", "/dev/tty"} {
			cmd, _, screen := onTerminal(t, s.Sandbox, testenv.Binary(t)+" export -q -f "+format+" -o "+output)
			if _ = cmd.Wait(); strings.Contains(screen.String(), "not for a terminal") == (format == "folded") || strings.ContainsAny(screen.String(), "\x00\x1f{") {
				t.Errorf("%s on a terminal: %q", format, screen)
			}
		}
	}
	exported(s.Sandbox, "firefox", "-o", "out.json.gz")
	if s.Run("gzip", "-dc", "out.json.gz").Stdout != exported(s.Sandbox, "firefox") {
		t.Error("the compressed file differs")
	}
	for options, want := range map[string]string{
		"":                             "choose a format",
		"-f prof":                      "did you mean pprof",
		"-f pprof -n":                  "-n goes with",
		"-f pprof -e cycles":           "The events are: cpu-clock",
		"-f folded -i . -o perf.data":  "is being read",
		"-f parquet --time x -o other": "--time",
	} {
		if result := s.Try("perfx", strings.Fields("export "+options)...); result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want status 2 and %q, got %+v", options, want, result)
		}
	}
	if _, err := os.Stat(s.Path("other")); err == nil || !bytes.Equal(readFile(t, s.Path("perf.data")), s.pipe.Bytes()) {
		t.Error("a refused export changed a file")
	}
	s.Write("cut.data", s.pipe.Bytes()[:s.pipe.Len()-500])
	if result := s.Try("perfx", "export", "-f", "firefox", "-i", "cut.data"); result.Status != 3 || len(parseFirefox(t, result.Stdout).Threads) == 0 {
		t.Errorf("a cut recording: status %d, %s", result.Status, result.Stderr)
	}
}

func TestParquetHasTheCPUsThatWereRecorded(t *testing.T) {
	s := twoClocks(t)
	exported(s.Sandbox, "parquet", "-o", "out.parquet")
	expectLines(t, squeezedLines(s.Run("duckdb", "-csv", "-noheader", "-c", "SELECT weight, coalesce(cpu, -1) FROM 'out.parquet'").Stdout), "100,-1", "200,3")
}
