package e2e

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

// bindNow spares a program lazy binding, whose large frame can lie in stack pages that are not yet there. The kernel
// copies no such stack, so a sample there is truncated, and gives the functions above it a second box.
const bindNow = "-Wl,-z,now"

// recordMixed leaves perf.data, and in before a run of another build in which one function was faster.
func recordMixed(t *testing.T) *testenv.Sandbox {
	testenv.Root(t) // for the kernel's frames
	s := testenv.New(t)
	for _, run := range [][3]string{{"before", "old", "30"}, {"perf.data", "mixed", "150"}} {
		s.Compile(run[1], "gcc", "testdata/flamegraph/mixed.c", "-O1", "-g", "-pthread", "-fno-stack-protector", "-fno-omit-frame-pointer", bindNow)
		// The loader has a _start too, which gets a box of its own but looks the same in a report's paths.
		s.Run("objcopy", "--redefine-sym=_start=begin", run[1])
		s.Run("objcopy", "--redefine-sym=markup=</script><b>x", "--redefine-sym=semicolon=a;b", "--redefine-sym=escape=e\x1b[31m", run[1])
		events := "cpu-clock/period=250000/,page-faults/period=20/"
		// The whole run fits in the buffers, so that a recorder that is kept waiting loses nothing.
		removeJITFiles(s, s.Run("perfx", "record", "--call-graph=dwarf,8192", "-m32M", "-o", run[0], "-e", events, "--", s.Path(run[1]), run[2]).Stdout)
	}
	return s
}

// pageData returns the data that a page holds, in which names and source text are plain.
func pageData(t *testing.T, page string) string {
	t.Helper()
	text := regexp.MustCompile(`<script id="data"[^>]*>([^<]*)`).FindStringSubmatch(page)[1]
	unpacked, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(unpacked)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

type pictureBox struct {
	Title string `xml:"title"`
	Text  string `xml:"text"`
	Rect  struct {
		Width float64 `xml:"width,attr"`
		Fill  string  `xml:"fill,attr"`
	} `xml:"rect"`
}

// pictureBoxes returns the widest box of each function.
func pictureBoxes(t *testing.T, svg string) map[string]pictureBox {
	t.Helper()
	var picture struct {
		Boxes []pictureBox `xml:"g"`
	}
	if err := xml.Unmarshal([]byte(svg), &picture); err != nil {
		t.Fatal(err)
	}
	boxes := map[string]pictureBox{}
	for _, box := range picture.Boxes {
		if name, _, _ := strings.Cut(box.Title, "\n"); box.Rect.Width > boxes[name].Rect.Width {
			boxes[name] = box
		}
	}
	return boxes
}

func TestFlameGraph(t *testing.T) {
	t.Parallel()
	s := recordMixed(t)
	graph := func(options string) string {
		return s.Run("perfx", strings.Fields("flamegraph -o - "+options)...).Stdout
	}

	t.Run("PageInChromium", func(t *testing.T) {
		if _, err := os.Stat("../node_modules/playwright-core"); err != nil {
			testenv.Missing(t, "the packages that 'npm ci' installs")
		}
		script, _ := filepath.Abs("testdata/flamegraph/page.test.js")
		cmd := s.Command("node", script)
		cmd.Env = append(cmd.Env, "PERFX="+testenv.Binary(t), "CHROMIUM="+testenv.Tool(t, "chromium"))
		if result := s.Finish(cmd); result.Status != 0 {
			t.Errorf("%s\n%s", result.Stdout, result.Stderr)
		} else {
			t.Log(result.Stdout)
		}
	})

	t.Run("PictureHasTheReportsShares", func(t *testing.T) {
		svg := graph("--format svg")
		boxes, report := pictureBoxes(t, svg), s.Run("perfx", "report", "-q", "-g", "none", "-s", "symbol").Stdout
		for _, name := range []string{"</script><b>x", "a;b", `e\x1b[31m`, "slowed", "folded_in (inlined)"} {
			share := regexp.MustCompile(`(?m)^ +([\d.]+)% .*\] ` + regexp.QuoteMeta(name) + ` *$`).FindStringSubmatch(report)[1]
			percent, _ := strconv.ParseFloat(share, 64)
			box := boxes[name]
			if !strings.Contains(box.Title, "\n"+share+"%") || box.Text == "" || box.Rect.Width < 11.8*percent-1 || box.Rect.Width > 11.8*percent {
				t.Errorf("%s has %s%%, and the box %+v", name, share, box)
			}
		}
		if strings.Contains(svg, "<script") || strings.Contains(svg, "\x1b") {
			t.Error("the picture has a script or an escape character")
		}
		changes := pictureBoxes(t, graph("--format svg --diff before"))
		if slowed, same := changes["slowed"].Rect.Fill, changes["a;b"].Rect.Fill; slowed != "#ea705b" || same != "#d9dce1" {
			t.Errorf("the slowed function is %s, and an unchanged one %s", slowed, same)
		}
	})

	t.Run("PageHoldsOnlyWhatWasAskedFor", func(t *testing.T) {
		s.Write(".perfconfig", []byte("[annotate]\nhide_src_code = false\n"))
		source, _ := filepath.Abs("testdata")
		plain := graph("")
		if data := pageData(t, plain) + plain; strings.Contains(data, "secret") || strings.Contains(data, s.Dir) || strings.Contains(data, source) {
			t.Error("the page has source text or a directory")
		}
		if data := pageData(t, graph("--source")); !strings.Contains(data, "secret") || strings.Contains(data, "#include") {
			t.Error("--source does not give just the sampled lines")
		}
		whole := readFile(t, s.Path("perf.data"))
		cut := s.Try("perfx", "flamegraph", "-o", "-", "-i", s.Write("private/cut", whole[:len(whole)/2]))
		if data := pageData(t, cut.Stdout); cut.Status != 3 || !strings.Contains(data, "cut short") || strings.Contains(data, "private/") {
			t.Errorf("a damaged recording gave status %d, and %.400q", cut.Status, data)
		}
		if data := pageData(t, graph("-c <i>second")); !strings.Contains(data, "recurse") || strings.Contains(data, "slowed") {
			t.Error("the page has functions that the filter left out")
		}
	})

	t.Run("SameForAnyNumberOfWorkers", func(t *testing.T) {
		for _, options := range []string{"", "--diff before", "--format svg"} {
			s.Env = []string{"GOMAXPROCS=1"}
			one := graph(options)
			if s.Env = []string{"GOMAXPROCS=5"}; graph(options) != one {
				t.Errorf("flamegraph %s differs", options)
			}
		}
	})
}

func TestFlameGraphFilesArePrivateAndSpareRecordings(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0xa1)
	s.add(s.layout.AppendLost(nil, abi.RecordLost, abi.Lost{ID: 1, Count: 3}, during(2, 10)))
	s.expect("script -G -F ip", "a1")
	s.Write("perf.data.html", []byte("readable by all"))
	wantText(t, s.expect("flamegraph"), `wrote perf.data.html`)
	wantText(t, pageData(t, string(readFile(t, s.Path("perf.data.html")))), `"read":1,"lost":3`, `3 samples \(75.0%\) were lost`)
	s.expect("flamegraph -o a.SVG")
	for name, start := range map[string]string{"perf.data.html": "<!doctype html>", "a.SVG": "<?xml"} {
		if info, err := os.Stat(s.Path(name)); err != nil || info.Mode() != 0o600 || !bytes.HasPrefix(readFile(t, s.Path(name)), []byte(start)) {
			t.Errorf("%s is not a private file that starts with %s: %v, %v", name, start, info, err)
		}
	}
	wantText(t, s.expect("flamegraph -c nobody -o empty.svg"), `graph is empty`)
	for options, want := range map[string]string{
		"-o perf.data":                ".html for a page",
		"-o perf.data --format html":  "being read",
		"-o none/a.html":              "cannot write none/a.html",
		"-e cycles":                   "events are: cpu-clock",
		"--source -o a.svg":           "goes with a page",
		"--diff absent":               "absent",
		"--diff perf.data --time 1,2": "in percent",
	} {
		if result := s.Try("perfx", strings.Fields("flamegraph "+options)...); result.Status == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("flamegraph %s: want a failure with %q, got %+v", options, want, result)
		}
	}
	s.expect("script -G -F ip", "a1")
	if left, _ := filepath.Glob(s.Path(".perfx-*")); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestFlameGraphOfCenturiesAndEndlessRecursion(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0xa1, slices.Repeat([]uint64{0xa1}, 8000)...)
	s.sample(during(9e9, 10), 0xa1)
	s.expect("flamegraph")
	slicing := regexp.MustCompile(`"slices":(\d+)`).FindStringSubmatch(pageData(t, string(readFile(t, s.Path("perf.data.html")))))
	if count, _ := strconv.Atoi(slicing[1]); count < 200 || count > 501 {
		t.Errorf("the timeline has %d slices", count)
	}
	if rows := strings.Count(s.Run("perfx", "flamegraph", "--format=svg", "-o", "-").Stdout, "<g>"); rows != 512 {
		t.Errorf("the picture has %d rows", rows)
	}
}

func TestProfileWritesThePageBesideTheRecording(t *testing.T) {
	t.Parallel()
	s := testenv.Unprivileged(t)
	s.Run("mkdir", "out")
	const loop = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"
	wantInSummary(t, s.Run("perfx", "profile", "-o", "out/run.data", "sh", "-c", loop).Stdout, `xdg-open out/run.data.html`)
	if string(readFile(t, s.Path("out/run.data.html"))) != s.Run("perfx", "flamegraph", "-i", "out/run.data", "-o", "-").Stdout {
		t.Error("the page is not the one that flamegraph writes")
	}
}
