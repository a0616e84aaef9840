package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/testenv"
)

// firefoxProfile reads both our version of the processed format, and samply's older one.
type firefoxProfile struct {
	Meta struct {
		Interval   float64
		Categories []struct{ Name string }
	}
	Libs   []struct{ Name, Path, BreakpadID, CodeID string }
	Shared struct {
		StringArray []string
		Sources     firefoxTable
	}
	Threads []firefoxThread
}

type firefoxThread struct {
	Name, ProcessName, Pid, Tid                                                       string
	Samples, Markers, StackTable, FrameTable, FuncTable, ResourceTable, NativeSymbols firefoxTable
}

type firefoxTable map[string]any

func (f firefoxTable) length() int { return int(f["length"].(float64)) }

// at returns -1 for null.
func (f firefoxTable) at(column string, row int) int {
	if value, ok := f[column].([]any)[row].(float64); ok {
		return int(value)
	}
	return -1
}

// parseFirefox checks what the format's types require: every column, as long as its table, with indexes in range.
func parseFirefox(t *testing.T, text string) (p *firefoxProfile) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		t.Fatal(err)
	}
	const anything = -1
	check := func(table firefoxTable, limits map[string]int) {
		for name, limit := range limits {
			column, nullable := strings.CutSuffix(name, "?")
			if values, ok := table[column].([]any); !ok || len(values) != table.length() {
				t.Fatalf("the column %s is %v in a table of %d", column, table[column], table.length())
			}
			for row := 0; limit != anything && row < table.length(); row++ {
				if at := table.at(column, row); at >= limit || at < 0 && !nullable || column == "prefix" && at >= row {
					t.Fatalf("%s[%d] is %d, of %d", column, row, at, limit)
				}
			}
		}
	}
	names, libs, tids := len(p.Shared.StringArray), len(p.Libs), map[string]bool{}
	check(p.Shared.Sources, map[string]int{"filename": names, "uuid": anything})
	for _, th := range p.Threads {
		check(th.Samples, map[string]int{"stack": th.StackTable.length(), "timeDeltas": math.MaxInt})
		check(th.Markers, map[string]int{"data": 0, "name": 0, "startTime": 0, "endTime": 0, "phase": 0, "category": 0})
		check(th.StackTable, map[string]int{"prefix?": th.StackTable.length(), "frame": th.FrameTable.length()})
		check(th.FrameTable, map[string]int{
			"address?": 1 << 53, "inlineDepth": math.MaxInt, "category": len(p.Meta.Categories), "subcategory": 1, "func": th.FuncTable.length(),
			"nativeSymbol?": th.NativeSymbols.length(), "innerWindowID": 1, "line": anything, "column": anything,
		})
		check(th.FuncTable, map[string]int{
			"name": names, "isJS": anything, "relevantForJS": anything, "resource?": th.ResourceTable.length(),
			"source?": p.Shared.Sources.length(), "lineNumber": anything, "columnNumber": anything,
		})
		check(th.ResourceTable, map[string]int{"lib": libs, "name": names, "host": anything, "type": 2})
		check(th.NativeSymbols, map[string]int{"libIndex": libs, "name": names, "address": 1 << 53, "functionSize": anything})
		if tids[th.Tid] {
			t.Fatalf("two threads have the id %s", th.Tid)
		}
		tids[th.Tid] = true
	}
	return p
}

// frames returns a sample's frames, leaf first.
func (th *firefoxThread) frames(sample int) (frames []int) {
	for stack := th.Samples.at("stack", sample); stack >= 0; stack = th.StackTable.at("prefix", stack) {
		frames = append(frames, th.StackTable.at("frame", stack))
	}
	return frames
}

func (p *firefoxProfile) function(th *firefoxThread, frame int) string {
	return p.Shared.StringArray[th.FuncTable.at("name", th.FrameTable.at("func", frame))]
}

// expectTotals wants the same samples for each function, and weights that give the same periods.
func (p *firefoxProfile) expectTotals(t *testing.T, want exportTotals) {
	t.Helper()
	var all exportTotal
	for _, total := range want {
		all = exportTotal{all.Samples + total.Samples, all.Period + total.Period}
	}
	got := exportTotals{}
	for _, th := range p.Threads {
		unit := float64(all.Period) / float64(all.Samples)
		if th.Samples["weightType"] == "tracing-ms" {
			unit = 1e6
		}
		for sample := range th.Samples.length() {
			weight := 1.0
			if weights, ok := th.Samples["weight"].([]any); ok {
				weight = weights[sample].(float64)
			}
			got.add(p.function(&th, th.frames(sample)[0]), 1, int64(math.Round(weight*unit)))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("firefox (-report +export):\n%s", diff)
	}
}

// timeline spells each sample of each thread as its addresses within libraries, and returns their times in order too.
func (p *firefoxProfile) timeline() (stacks map[string][]string, times []float64) {
	stacks = map[string][]string{}
	for _, th := range p.Threads {
		tid, _, _ := strings.Cut(th.Tid, ".")
		for sample, time := 0, 0.0; sample < th.Samples.length(); sample++ {
			if deltas, ok := th.Samples["timeDeltas"].([]any); ok {
				time += deltas[sample].(float64)
			} else {
				time = th.Samples["time"].([]any)[sample].(float64)
			}
			text := th.Name
			for _, frame := range th.frames(sample) {
				if resource := th.FuncTable.at("resource", th.FrameTable.at("func", frame)); resource >= 0 {
					text += fmt.Sprintf(" %v+%x", p.Libs[th.ResourceTable.at("lib", resource)], th.FrameTable.at("address", frame))
				}
			}
			stacks[tid], times = append(stacks[tid], text), append(times, time)
		}
	}
	slices.Sort(times)
	return stacks, times
}

// Not parallel: perf 6.1 records.
func TestFirefoxAgreesWithSamply(t *testing.T) {
	s := recordTree(t, "perf", "--no-bpf-event", "-g", "-e", "cpu-clock:u", "-F", "1000")
	s.Run("samply", "import", "--save-only", "-o", "samply.json", "perf.data")
	var theirs firefoxProfile
	if err := json.Unmarshal(readFile(t, s.Path("samply.json")), &theirs); err != nil {
		t.Fatal(err)
	}
	ours := parseFirefox(t, exported(s, "firefox", "--no-inline"))
	wantStacks, wantTimes := theirs.timeline()
	stacks, times := ours.timeline()
	if diff := cmp.Diff(wantStacks, stacks); diff != "" || len(stacks) != 2 || ours.Meta.Interval != theirs.Meta.Interval {
		t.Fatalf("%d threads at intervals of %v, with the stacks (-samply +perfx):\n%s", len(stacks), ours.Meta.Interval, diff)
	}
	for i := range times {
		if want := wantTimes[i] - wantTimes[0]; math.Abs(times[i]-want) > 0.0011 {
			t.Fatalf("sample %d is at %v ms, and samply's at %v", i, times[i], want)
		}
	}
}

func TestFirefoxHasInlinedCallsAndLines(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Run("perfx", "record", "-g", "-e", exportClock, "--", s.Compile("hot", "go", "testdata/export/hot.go"))
	for options, want := range map[string]string{
		"--inline":    "main.step/1@hot.go:6 main.mix/0@hot.go:10 main.main/0@hot.go:19",
		"--no-inline": "\nmain.mix/0@hot.go:10 main.main/0@hot.go:19",
		"--no-lines":  "main.step/1@:-1 main.mix/0@:-1 main.main/0@:-1",
	} {
		p, paths := parseFirefox(t, exported(s, "firefox", options)), "\n"
		for _, th := range p.Threads {
			for sample := range th.Samples.length() {
				for _, frame := range th.frames(sample) {
					file := ""
					if source := th.FuncTable.at("source", th.FrameTable.at("func", frame)); source >= 0 {
						file = p.Shared.StringArray[p.Shared.Sources.at("filename", source)]
					}
					paths += fmt.Sprintf("%s/%d@%s:%d ", p.function(&th, frame), th.FrameTable.at("inlineDepth", frame),
						file[strings.LastIndexByte(file, '/')+1:], th.FrameTable.at("line", frame))
				}
				paths += "\n"
			}
		}
		if !strings.Contains(paths, want) || options == "--no-inline" && strings.Contains(paths, "main.step") {
			t.Errorf("%s: want %q in:\n%.2000s", options, want, paths)
		}
	}
}
