package e2e

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/testenv"
)

// moveToHost copies a recording as if another machine had made it. The five letters "HOST?" in its records become the host.
func moveToHost(t *testing.T, s *testenv.Sandbox, from, to, host string) {
	t.Helper()
	r, err := perfdata.Open(s.Path(from))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	header := *r.Header()
	header.Hostname = host
	var pipe bytes.Buffer
	w, err := perfdata.NewPipeWriter(&pipe, &header)
	if err != nil {
		t.Fatal(err)
	}
	err = r.Each(func(batch *perfdata.Batch) error {
		for _, entries := range [][]perfdata.Entry{batch.Others, batch.Samples} {
			for _, entry := range entries {
				if abi.RecordType(entry.Type) < abi.RecordHeaderAttr {
					_, _ = w.Write(bytes.ReplaceAll(batch.Record(entry), []byte("HOST?"), []byte(host))) // Close reports any error
				}
			}
		}
		return nil
	})
	if err != nil || w.Close() != nil {
		t.Fatal("cannot copy the recording", err)
	}
	s.Write(to, pipe.Bytes())
}

// recordFleet leaves the folder fleet with two hosts that ran the old build of a server, and one that ran the new.
func recordFleet(t *testing.T) *testenv.Sandbox {
	t.Helper()
	s := testenv.New(t)
	for build, flag := range map[string]string{"old": "-O1", "new": "-DREBUILT"} {
		s.Write(build+"/notes", nil)
		program := s.Compile(build+"/server", "gcc", "testdata/export/server.c", "-O1", "-fno-omit-frame-pointer", flag)
		// Stack dumps would fill the buffers while a recorder is kept waiting, and the loss would change the shares.
		s.Run("perfx", "record", "--call-graph=fp", "-e", exportClock, "-o", build+".data", "--", program, "100")
	}
	moveToHost(t, s, "old.data", "fleet/a/perf.data", "alpha")
	moveToHost(t, s, "old.data", "fleet/b/perf.data", "beta")
	moveToHost(t, s, "new.data", "fleet/c.data", "gamma")
	return s
}

func TestRecordingsMergeByFunction(t *testing.T) {
	t.Parallel()
	s := recordFleet(t)
	want := exportTotals{}
	for _, file := range []string{"old.data", "old.data", "new.data"} {
		for function, total := range reportedTotals(s, exportClock, "-i", file) {
			want.add(function, total.Samples, total.Period)
		}
	}
	// None of these may count.
	s.Write("fleet/README", []byte("not a recording"))
	s.Write("fleet/a/perf.data.old", readFile(t, s.Path("old.data")))
	s.Write("fleet/.hidden/perf.data", readFile(t, s.Path("old.data")))
	s.Run("mkfifo", "fleet/fifo")
	s.Run("ln", "-s", "c.data", "fleet/latest")
	for _, inputs := range []string{"-i fleet", "-i fleet/a -i fleet/b/perf.data -i fleet/c.data -i fleet/a/perf.data"} {
		if diff := cmp.Diff(want, reportedTotals(s, exportClock, strings.Fields(inputs)...)); diff != "" {
			t.Errorf("%s (-sum +merged):\n%s", inputs, diff)
		}
	}
	expectReportsTotals(t, s, []string{exportClock}, "-i", "fleet")

	rows := func(options string) []string {
		return squeezedLines(s.Run("perfx", strings.Fields("report -q --no-children -g none -i fleet "+options)...).Stdout)
	}
	for name, total := range map[string]exportTotal{"render": want["render"], "store.isra.0": want["store"]} {
		if got := rows("-F sample,symbol,dso -S " + name); len(got) != 1 || exportNumber(strings.Fields(got[0])[0]) != total.Samples {
			t.Errorf("%s: want one row of %d samples, got %q", name, total.Samples, got)
		}
	}
	if diff := cmp.Diff([]string{"alpha server", "beta server", "gamma server"}, rows("-F host,comm -S parse")); diff != "" {
		t.Errorf("hosts (-want +got):\n%s", diff)
	}
	picture := s.Run("perfx", "flamegraph", "-i", "fleet", "--format", "svg", "-o", "-").Stdout
	if titles := regexp.MustCompile(`<title>render\b.*?</title>`).FindAllString(picture, -1); len(titles) != 1 || !strings.Contains(picture, "3 recordings") {
		t.Errorf("want one frame for render, of 3 recordings; got %q", titles)
	}
	s.Run("perfx", "flamegraph", "-i", "fleet/c.data", "-i", "new.data", "--diff", "fleet/a", "-o", "change.html")

	s.Write("fleet/broken.data", []byte("PERFILE2 and no more"))
	if result := s.Try("perfx", "export", "-f", "folded", "-i", "fleet"); result.Status != 3 || !strings.Contains(result.Stderr, "broken.data") || result.Stdout == "" {
		t.Errorf("with a broken file in the folder: %+v", result)
	}
	for _, inputs := range []string{"-i old.data -i fleet/broken.data", "-i old.data -i missing", "-i old"} {
		if result := s.Try("perfx", strings.Fields("report "+inputs)...); result.Status != 1 || result.Stdout != "" {
			t.Errorf("%s: %+v", inputs, result)
		}
	}
}

func TestMergedThreadsAndEventsStayApart(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.exec(during(1, 10), "HOST?")
	s.sample(during(2, 10), 0x1800)
	s.expect("evlist", "cpu-clock")
	moveToHost(t, s.Sandbox, "perf.data", "a", "alpha")
	moveToHost(t, s.Sandbox, "perf.data", "b", "gamma")
	s.expect("report -q --no-children -i a -i b -F sample,pid,comm", "1 10:alpha alpha", "1 10:gamma gamma")
	s.expect("export -f folded -i a -i b --pid 10", "alpha;[unknown] 1", "gamma;[unknown] 1")
	var names []string
	for _, thread := range parseFirefox(t, exported(s.Sandbox, "firefox", "-i", "a", "-i", "b")).Threads {
		names = append(names, thread.Pid+" "+thread.ProcessName)
	}
	if diff := cmp.Diff([]string{"10 alpha on alpha", "10.1 gamma on gamma"}, names); diff != "" {
		t.Errorf("processes (-want +got):\n%s", diff)
	}

	s.Run("perfx", "record", "-e", "page-faults/period=1/u", "-o", "faults", "--", "true")
	text := s.Run("perfx", "report", "-i", "a", "-i", "faults", "-i", "b").Stdout
	wantText(t, text, `Samples: 2 +of event 'cpu-clock'`, `of event 'page-faults/period=1/u'`)
}

// TestFleetQueries runs the SQL of the page on fleets.
func TestFleetQueries(t *testing.T) {
	t.Parallel()
	page := readFile(t, "../docs/fleet.md")
	s := recordFleet(t)
	s.Write("samples/notes", nil)
	for i, file := range []string{"a", "b", "c.data"} {
		exported(s, "parquet", "-i", "fleet/"+file, "-o", fmt.Sprintf("samples/%d.parquet", i))
	}
	builds := strings.NewReplacer("OLD", symbolsID(t, s.Path("old/server")), "NEW", symbolsID(t, s.Path("new/server")))
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(builds.Replace(string(page)), -1)
	if len(queries) != 5 {
		t.Fatalf("the page has %d queries", len(queries))
	}
	type row struct {
		Function, Host      string
		Share, Delta, Hosts float64
	}
	results := func(query int) map[string]row {
		rows := map[string]row{}
		for _, r := range queryDuckDB[row](t, s, queries[0][1]+queries[query][1]) {
			rows[r.Function+r.Host] = r
		}
		return rows
	}
	hottest, below, changed := results(2), results(3), results(4)
	for what, figures := range map[string][2]float64{
		"parse": {hottest["parse"].Share, 500.0 / 12}, "render": {hottest["render"].Share, 400.0 / 12}, "hosts": {10 * hottest["parse"].Hosts, 30},
		"below parse, old": {below["alpha"].Share, 50}, "below parse, new": {below["gamma"].Share, 25},
		"change of parse": {changed["parse"].Delta, -25}, "change of render": {changed["render"].Delta, 25},
	} {
		if math.Abs(figures[0]-figures[1]) > 8 {
			t.Errorf("%s: got %v, want %v", what, figures[0], figures[1])
		}
	}
	ages := queryDuckDB[struct{ Oldest, Newest float64 }](t, s, queries[0][1]+
		"SELECT epoch(now()) - epoch(min(time)) AS oldest, epoch(now()) - epoch(max(time)) AS newest FROM samples")
	if ages[0].Oldest > 600 || ages[0].Newest < 0 || ages[0].Oldest-ages[0].Newest < 0.7 {
		t.Errorf("the samples are %+v seconds old", ages[0])
	}
}

// The two machines differ in byte order, and in the numbers and layouts of their tracepoints.
func TestMergedTracepointsKeepTheirOwnFormats(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	counts := func(sort string, archs ...string) map[string]int64 {
		args := []string{"report", "-f", "-q", "-t", "|", "-F", "sample," + sort}
		for _, arch := range archs {
			args = append(args, "-i", testenv.Corpus(t, arch, "tracepoint.data"))
		}
		rows := map[string]int64{}
		for _, line := range squeezedLines(s.Run("perfx", args...).Stdout) {
			samples, text, _ := strings.Cut(line, "|")
			rows[strings.TrimSpace(text)] += exportNumber(samples)
		}
		return rows
	}
	for _, sort := range []string{"trace", "next_pid"} {
		want := counts(sort, "s390x")
		for text, samples := range counts(sort, "arm64") {
			want[text] += samples
		}
		if diff := cmp.Diff(want, counts(sort, "s390x", "arm64")); diff != "" || len(want) < 2 {
			t.Errorf("by %s, %d rows (-sum +merged):\n%s", sort, len(want), diff)
		}
	}
}
