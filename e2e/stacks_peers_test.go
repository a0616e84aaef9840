package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// frameFields returns one field of each frame of each sample in the output of script.
func frameFields(script string, field int) (stacks [][]string) {
	for sample := range strings.SplitSeq(strings.TrimSpace(script), "\n\n") {
		var stack []string
		for _, frame := range strings.Split(sample, "\n")[1:] {
			stack = append(stack, strings.Fields(frame)[field])
		}
		stacks = append(stacks, stack)
	}
	return stacks
}

func TestStacksEqualThoseThatPerfCompletes(t *testing.T) {
	box := testenv.New(t)
	// It prints when its loop ran. The code that starts and ends a library has no unwind tables, and there perf skips a caller.
	const work = `import ast, json, time
start, used = time.monotonic(), time.process_time()
while time.process_time() < used + 0.25: json.dumps(ast.unparse(ast.parse(open(ast.__file__).read())))
print(f"{start:.6f},{time.monotonic():.6f}", end="")`
	loop := box.Run("perf", "record", "-o", "perf.data", "-N", "--no-bpf-event", "-k", "mono", "-e", "cpu-clock:u", "-F", "2000", "--call-graph", "dwarf",
		"--", testenv.Tool(t, "python3.11"), "-c", work).Stdout
	script := []string{"script", "--time", loop, "--no-inline", "--max-stack", "1000", "-F", "tid,ip,sym"}
	theirs, ours := box.Run("perf-new", script...).Stdout, box.Run("perfx", script...).Stdout
	want, got, completed := frameFields(theirs, 0), frameFields(ours, 0), 0
	if len(got) != len(want) {
		t.Fatalf("got %d samples, want %d", len(got), len(want))
	}
	for i, names := range frameFields(theirs, 1) {
		if len(names) > 0 && names[len(names)-1] == "_start" {
			if completed++; !slices.Equal(got[i], want[i]) {
				t.Fatalf("sample %d: got %v, want %v", i, got[i], want[i])
			}
		}
	}
	if completed < 100 {
		t.Errorf("perf completed only %d stacks", completed)
	}
}

// scriptOfOrigin runs script on one of another machine's recordings, and also returns what perf printed there.
func scriptOfOrigin(t *testing.T, arch, name string) (ours, theirs string) {
	box := testenv.New(t)
	box.Run("mkdir", ".debug")
	box.Run("tar", "xzf", testenv.Corpus(t, arch, "buildid-cache.tar.gz"), "-C", ".debug")
	text := readFile(t, testenv.Corpus(t, arch, name+".script.txt"))
	return box.Run("perfx", "script", "-f", "--no-inline", "-i", testenv.Corpus(t, arch, name+".data")).Stdout, string(text)
}

func TestStacksOfS390xEqualTheOrigins(t *testing.T) {
	ours, theirs := scriptOfOrigin(t, "s390x", "dwarf")
	// The origin's perf prints offsets in files, which have only their low digits in common with addresses.
	lowDigits := regexp.MustCompile(`(?m)^\s+[0-9a-f]*([0-9a-f]{3}) (\S+)`)
	frames := func(script string) [][]string {
		// It also ends some stacks with an address in no mapping, where we say that they are cut.
		script = regexp.MustCompile(`(?m)^.*\(\[unknown\]\)\n`).ReplaceAllString(script, "")
		return frameFields(lowDigits.ReplaceAllString(script, "$1:$2"), 0)
	}
	got, want := frames(ours), frames(theirs)
	if len(got) != len(want) || len(got) < 50 {
		t.Fatalf("got %d samples, want %d", len(got), len(want))
	}
	for i := range want {
		if !slices.Equal(got[i], want[i]) {
			t.Errorf("sample %d: got %v, want %v", i, got[i], want[i])
		}
	}
}

func TestStacksOfArm64ReachMainThroughSignedAddresses(t *testing.T) {
	ours, _ := scriptOfOrigin(t, "arm64", "dwarf")
	leaves := strings.Count(ours, " hash_leaf+")
	whole := regexp.MustCompile(` hash_leaf\+.*\n(?:.* descend\+.*\n){7}.* main\+.*\n(?:.*\n){2}.* _start\+.*\n\n`).FindAllString(ours, -1)
	if len(whole) != leaves || leaves == 0 || strings.Contains(ours, "[truncated]") {
		t.Errorf("%d of %d stacks of hash_leaf are the true one:\n%.2000s", len(whole), leaves, ours)
	}
}

func TestStacksOfArm64FramePointersHaveTheLeafsCaller(t *testing.T) {
	ours, theirs := scriptOfOrigin(t, "arm64", "callchain")
	got, want := frameFields(ours, 0), frameFields(theirs, 0)
	if len(got) != len(want) {
		t.Fatalf("got %d samples, want %d", len(got), len(want))
	}
	for i := range want {
		if !slices.Equal(got[i], want[i]) {
			t.Errorf("sample %d: got %v, want %v", i, got[i], want[i])
		}
	}
}
