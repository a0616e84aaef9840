package e2e

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

const shapesSource = "testdata/stacks/shapes.cc"

// userStacks returns each sample's user functions, leaf first, with a space after each.
func userStacks(box *testenv.Sandbox, args ...string) (stacks []string) {
	script := box.Run("perfx", append([]string{"script", "--no-inline", "--no-demangle", "-F", "tid,ip,sym,dso"}, args...)...)
	for sample := range strings.SplitSeq(strings.TrimSpace(script.Stdout), "\n\n") {
		var stack strings.Builder
		for _, frame := range strings.Split(sample, "\n")[1:] {
			if fields := strings.Fields(frame); len(fields) > 1 && !strings.Contains(frame, "[kernel.") {
				stack.WriteString(fields[1] + " ")
			}
		}
		stacks = append(stacks, stack.String())
	}
	return stacks
}

// wantChain checks the samples from the first to the last that has the hot function, which leaves out start-up and exit.
// At least 99% must match a pattern to its end.
func wantChain(t *testing.T, stacks []string, hot, pattern string) {
	t.Helper()
	isHot := func(stack string) bool { return strings.Contains(" "+stack, " "+hot+" ") }
	first := slices.IndexFunc(stacks, isHot)
	if first < 0 {
		t.Fatalf("none of %d samples is in %s", len(stacks), hot)
	}
	for stacks = stacks[first:]; !isHot(stacks[len(stacks)-1]); {
		stacks = stacks[:len(stacks)-1]
	}
	wrong := slices.DeleteFunc(slices.Clone(stacks), regexp.MustCompile("^(?:"+pattern+")$").MatchString)
	t.Logf("%d of %d stacks are the true one", len(stacks)-len(wrong), len(stacks))
	if len(stacks) < 50 || 100*len(wrong) > len(stacks) {
		t.Errorf("%d of %d stacks differ from\n%.500s\nsuch as\n%.1000s", len(wrong), len(stacks), pattern, strings.Join(wrong, "\n"))
	}
}

// Patterns for the ends of the chains of shapes.cc. The C library may have no names for its own functions.
const (
	anyFrames   = `(?:[^ []\S* |\[unknown\] )*`
	clockFrames = `(?:(?:\S*clock_gettime\S* |\S*vsyscall |\S*@plt |\S*pc_thunk\S* |\[unknown\] )*)`
	underSpin   = `(?:leaf |` + clockFrames + `)(?:\S*pc_thunk\S* leaf )?spin `
	fromMain    = `main \S+ __libc_start_main\S* _start `
	fromThread  = `worker (?:start_thread|\[unknown\]) (?:\S*clone3?|thread_start|\[unknown\]) `
)

func pingPong(depth int) string { return strings.Repeat("pong ping ", depth/2) }

type stackShape struct{ args, hot, pattern string }

var stackShapes = []stackShape{
	{"deep 200", "spin", underSpin + pingPong(200) + fromMain},
	{"deep 1000", "spin", underSpin + pingPong(1000) + fromMain},
	{"wide 40", "spin", underSpin + strings.Repeat("wide ", 40) + fromMain},
	{"realigned 100", "spin", underSpin + "realigned " + fromMain},
	{"qsort", "sort_numbers", `(?:(?:leaf )?compare )?` + anyFrames + "sort_numbers " + fromMain},
	{"signal 0", "spin", underSpin + `handler \S+ await_signal ` + fromMain},
	{"signal 1", "spin", underSpin + `handler \S+ await_signal ` + fromMain},
	{"clock", "read_clock", clockFrames + "read_clock " + fromMain},
	{"edges", "call_often", `(?:` + anyFrames + `busy_edges |` + clockFrames + `)call_often ` + fromMain},
}

func (s stackShape) check(t *testing.T, box *testenv.Sandbox, program string, options ...string) {
	t.Helper()
	box.Run("perfx", slices.Concat([]string{"record"}, options, []string{"--", program}, strings.Fields(s.args))...)
	wantChain(t, userStacks(box), s.hot, s.pattern)
}

func TestStacksAreWholeWithoutFramePointers(t *testing.T) {
	box := testenv.Unprivileged(t)
	program := box.Compile("shapes", "g++", shapesSource, "-O2", "-fomit-frame-pointer", "-pthread")
	for _, shape := range append(slices.Clone(stackShapes),
		stackShape{"jit 1", "spin", underSpin + `\[unknown\] enter_jit ` + fromMain},
		stackShape{"coroutine", "spin", underSpin + `coroutine \S+ `},
		stackShape{"threads 8", "spin", underSpin + pingPong(20) + fromThread + "|" + anyFrames + "(?:clone3? |_start )"},
	) {
		t.Run(shape.args, func(t *testing.T) { shape.check(t, box, program, "-g") })
	}
}

func TestStacksAreWholeUnderKernelFrames(t *testing.T) {
	testenv.Root(t)
	box := testenv.New(t)
	program := box.Compile("shapes", "g++", shapesSource, "-O2", "-pthread")
	stackShapes[1].check(t, box, program, "-g")
	stackShapes[2].check(t, box, program, "--call-graph", "dwarf,65528")
}

func TestStacksAreWholeWithOtherTables(t *testing.T) {
	for name, build := range map[string]string{
		"debug_frame":     "g++ -g -fno-exceptions -fno-asynchronous-unwind-tables -fno-unwind-tables",
		"no header":       "g++ -static -Wl,--no-eh-frame-hdr",
		"stubs, no table": "clang -fuse-ld=lld -fno-exceptions",
	} {
		t.Run(name, func(t *testing.T) {
			box, words := testenv.New(t), strings.Fields(build)
			program := box.Compile("shapes", words[0], shapesSource, append(words[1:], "-O2", "-fomit-frame-pointer", "-pthread")...)
			stackShapes[len(stackShapes)-1].check(t, box, program, "-g", "-F", "2000")
		})
	}
}

func TestStacksAreWholeWithNeitherTablesNorFramePointers(t *testing.T) {
	needsX86(t)
	box := testenv.New(t)
	program := box.Compile("shapes", "g++", shapesSource, "-O2", "-fomit-frame-pointer", "-pthread",
		"-fno-exceptions", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
	for _, shape := range []stackShape{stackShapes[0], stackShapes[2], stackShapes[4], stackShapes[8]} {
		t.Run(shape.args, func(t *testing.T) { shape.check(t, box, program, "-g") })
	}
}

func TestStacksAreWholeIn32BitPrograms(t *testing.T) {
	needsX86(t)
	box := testenv.New(t)
	program := box.Compile("shapes", "g++", shapesSource, "-m32", "-O2", "-pthread")
	for _, shape := range stackShapes[1:8] {
		t.Run(shape.args, func(t *testing.T) { shape.check(t, box, program, "-g") })
	}
}

func TestStacksAreWholeInRust(t *testing.T) {
	box := testenv.Unprivileged(t)
	program := box.Compile("deep", "rustc", "testdata/stacks/deep.rs", "-O", "-C", "force-frame-pointers=no")
	for _, depth := range []int{200, 1000} {
		stackShape{fmt.Sprint(depth), "leaf", "leaf " + pingPong(depth) + `\S*deep4main\S* ` + anyFrames + fromMain}.check(t, box, program, "-g")
	}
}

const fromGoMain = `main\.main runtime\.main runtime\.goexit\S* `

// otherGoThreads matches the whole stacks of the collector, the scheduler and signal handlers.
// Some of the runtime's assembly, such as gcWriteBarrier, has no package in its name.
const otherGoThreads = `|(?:(?:runtime\.|internal/)\S* |[a-z]\w* |\S*clock_gettime |\[unknown\] )*(?:runtime\.(?:goexit|mstart|mcall|morestack|gogo|sigtramp|clone)|gogo)\S* `

func TestStacksAreWholeInGo(t *testing.T) {
	for _, flags := range []string{"", "-s -w"} {
		t.Run("ldflags "+flags, func(t *testing.T) {
			box := testenv.Unprivileged(t)
			program := box.Compile("gowork", "go", "./testdata/stacks/gowork", "-ldflags="+flags)
			for _, shape := range []stackShape{
				{"leaf", "main.caller", `(?:runtime\.\S+ )*(?:main\.leaf )?main\.caller ` + fromGoMain + otherGoThreads},
				{"clock", "main.readClock", anyFrames + `main\.readClock ` + fromGoMain + otherGoThreads},
				{"allocate", "main.allocate", anyFrames + `main\.allocate ` + fromGoMain + otherGoThreads},
			} {
				shape.check(t, box, program, "-g")
			}
		})
	}
}

func TestStacksCrossCgoCalls(t *testing.T) {
	testenv.Tool(t, "gcc")
	t.Setenv("CGO_ENABLED", "1")
	box := testenv.New(t)
	program := box.Compile("cgowork", "go", "./testdata/stacks/cgowork")
	const intoC = `runtime\.cgocall main\._Cfunc_c_outer\S* main\.caller ` + fromGoMain + otherGoThreads
	stackShape{"call", "c_leaf", `c_leaf c_outer (?:_cgo_\S+ )?runtime\.asmcgocall\S* ` + intoC}.check(t, box, program, "-g")
	// One sample in 3,000 falls in a signal's trampoline, on another stack. At this rate those cannot come to 1%.
	stackShape{"callback", "main.leaf", `(?:runtime\.\S+ )*main\.leaf (?:main\.goCallback )?_cgoexp\S+ (?:runtime\.\S+ )+` + intoC}.check(t, box, program, "-g", "-F", "4000")
}

func TestStacksDeeperThanTheDumpAreMarkedAndCounted(t *testing.T) {
	box := testenv.New(t)
	program := box.Compile("shapes", "g++", shapesSource, "-O2", "-fomit-frame-pointer", "-pthread")
	for _, mode := range []string{"auto", "dwarf"} {
		recorded := box.Run("perfx", "record", "-F", "1000", "--call-graph", mode, "--", program, "wide", "100")
		wantChain(t, userStacks(box), "spin", underSpin+`(?:wide ){5,64}\[truncated\] `)
		messages := []string{box.Run("perfx", "report", "--stdio").Stderr}
		if mode == "auto" {
			messages = append(messages, recorded.Stderr)
		}
		for _, message := range messages {
			if !regexp.MustCompile(`(?s) \d(\.\d+)?% of .*whole.*the kernel copied.*-fno-omit-frame-pointer`).MatchString(message) {
				t.Errorf("with %s, the share of whole stacks, the cause or the fix is missing:\n%s", mode, message)
			}
		}
	}
}

func TestStacksJoinTheFramePointerChainPastTheDump(t *testing.T) {
	box := testenv.New(t)
	program := box.Compile("shapes", "g++", shapesSource, "-O2", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", "-pthread")
	// Only some C libraries keep frame pointers, so the chain may end in the caller of main.
	const pastMain = `main \S+ (?:\[truncated\]|__libc_start_main\S* _start) `
	stackShape{"wide 100", "spin", underSpin + strings.Repeat("wide ", 100) + pastMain}.check(t, box, program, "-g")
	stackShape{"altstack", "spin", underSpin + `handler \S+ await_signal ` + pastMain}.check(t, box, program, "-g")
}

func TestStacksNeverInventFrames(t *testing.T) {
	box := testenv.New(t)
	program := box.Compile("shapes", "g++", shapesSource, "-O2", "-fomit-frame-pointer", "-pthread")
	stackShape{"jit 0", "spin", underSpin + `\[unknown\] \[truncated\] `}.check(t, box, program, "-g")
	stackShape{"altstack", "spin", underSpin + `handler \S+ await_signal \[truncated\] `}.check(t, box, program, "-g")
}

func TestStacksUnwoundWhileRecordingLeaveNoMemoryOnDisk(t *testing.T) {
	box := testenv.New(t)
	program := box.Compile("shapes", "g++", shapesSource, "-O2", "-pthread")
	secret := []byte("HUNTER\x12\x01")
	for mode, leaks := range map[string]bool{"dwarf": true, "auto": false} {
		box.Run("perfx", "record", "--call-graph", mode, "-o", mode, "--", program, "secret")
		if data, err := os.ReadFile(box.Path(mode)); err != nil || bytes.Contains(data, secret) != leaks {
			t.Errorf("with %s, stack memory in the file is not %v (%v)", mode, leaks, err)
		}
	}
}

func TestPerfReadsStacksUnwoundWhileRecording(t *testing.T) {
	box := testenv.New(t)
	program := box.Compile("shapes", "g++", shapesSource, "-O2", "-pthread")
	box.Run("perfx", "record", "-g", "--", "sh", "-c", program+" deep 20; "+program+" wide 100")
	for _, perf := range []string{"perf", "perf-new"} {
		names := strings.Join(strings.Fields(box.Run(perf, "script", "--no-inline", "-F", "ip,sym").Stdout), " ")
		names = regexp.MustCompile(`\b[0-9a-f]+ `).ReplaceAllString(names, "")
		for _, chain := range []string{"leaf spin " + pingPong(20) + "main", "leaf spin " + strings.Repeat("wide ", 50)} {
			if count := strings.Count(names, chain); count < 100 {
				t.Errorf("%s shows %d stacks with %q", perf, count, chain)
			}
		}
	}
}

func TestStacksAreCutShortRatherThanLostWhenTheRecorderFallsBehind(t *testing.T) {
	testenv.Root(t) // for rings that outlast a loaded machine's delays
	box := testenv.New(t)
	program := box.Compile("shapes", "g++", shapesSource, "-O2", "-pthread")
	// Nothing reads the recording until the program has ended, and by then its dumps come to over 100 MB.
	// They come slowly enough to leave the rings in many batches: only those that follow a backlog are cut.
	script := fmt.Sprintf("%s record -g -F 2000 -m 128M -o - -- sh -c '%s wide 50 1400; touch ended' | { until [ -e ended ]; do sleep 0.05; done; cat >perf.data; }",
		testenv.Binary(t), program)
	if message := box.Run("sh", "-c", script).Stderr; !strings.Contains(message, "faster than the recorder") {
		t.Errorf("record said:\n%s", message)
	}
	stacks := userStacks(box)
	if wanted := 2000 * 1400 / 1000; len(stacks) < wanted*9/10 {
		t.Errorf("kept %d samples of about %d", len(stacks), wanted)
	}
	wantChain(t, stacks, "spin", underSpin+`(?:(?:wide ){50}`+fromMain+`|wide \[truncated\] )`)
	if !slices.Contains(stacks, "leaf spin wide [truncated] ") {
		t.Error("no stack was cut short")
	}
}
