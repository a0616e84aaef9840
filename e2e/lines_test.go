package e2e

import (
	"debug/elf"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// selfPercents returns the share of self time of each value of one sort key, and what report said on stderr.
func selfPercents(box *testenv.Sandbox, key string, flags ...string) (map[string]float64, string) {
	result := box.Run("perfx", append([]string{"report", "--stdio", "--no-children", "-g", "none", "-s", key}, flags...)...)
	percents := map[string]float64{}
	for line := range strings.Lines(result.Stdout) {
		number, name, _ := strings.Cut(line, "%")
		if percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64); err == nil {
			percents[strings.TrimPrefix(strings.TrimSpace(name), "[.] ")] += percent
		}
	}
	return percents, result.Stderr
}

// stacksWith counts the samples whose stack, as script prints it on one line, contains some text, and all samples.
func stacksWith(box *testenv.Sandbox, text string, flags ...string) (matching, all int) {
	output := box.Run("perfx", append([]string{"script"}, flags...)...).Stdout
	for sample := range strings.SplitSeq(strings.TrimSpace(output), "\n\n") {
		var words []string
		for _, word := range strings.Fields(sample) {
			if _, err := strconv.ParseUint(word, 16, 64); err != nil {
				words = append(words, word)
			}
		}
		if all++; strings.Contains(strings.Join(words, " "), text) {
			matching++
		}
	}
	return matching, all
}

func expectMostStacks(t *testing.T, box *testenv.Sandbox, text string, flags ...string) {
	t.Helper()
	if matching, all := stacksWith(box, text, flags...); matching < all*8/10 || all < 20 {
		t.Errorf("script %v: %d of %d stacks have %q", flags, matching, all, text)
	}
}

func recordUserStacks(box *testenv.Sandbox, method, program string) {
	box.Run("perfx", "record", "-e", "cpu-clock:u", "-F", "999", "--call-graph", method, program)
}

func TestLinesAndInlineFrames(t *testing.T) {
	for _, build := range []string{"gcc -g", "gcc -gdwarf-4 -gz -no-pie", "clang -gdwarf-5 -fuse-ld=lld", "gcc -g -gsplit-dwarf"} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			box, words := testenv.New(t), strings.Fields(build)
			recordUserStacks(box, "dwarf", box.Compile("nested", words[0], "testdata/lines/nested.c", append(words[1:], "-O2")...))
			expectMostStacks(t, box, "leaf (inlined) middle (inlined) outer main", "-F", "ip,sym")
			expectMostStacks(t, box, "middle nested.c:11 (inlined) outer nested.c:15 main nested.c:20", "-F", "ip,sym,srcline")
			if inlined, _ := stacksWith(box, "inlined", "--no-inline"); inlined > 0 {
				t.Errorf("--no-inline leaves inlined frames in %d stacks", inlined)
			}
			for key, want := range map[string]string{"srcline": "nested.c:7", "srcfile": "nested.c", "sym": "outer"} {
				if percents, _ := selfPercents(box, key, "--no-inline"); percents[want] < 90 {
					t.Errorf("-s %s: want nearly all in %s, got %v", key, want, percents)
				}
			}
		})
	}
}

func TestInlineFramesFromCompanionFiles(t *testing.T) {
	for name, c := range map[string]struct{ flags, then string }{
		"dwz":          {"-g", "cp nested twin && dwz -m common.debug -M common.debug nested twin"},
		"dwz standard": {"-g", "cp nested twin && dwz --dwarf-5 -m common.debug -M common.debug nested twin"},
		"dwp":          {"-gdwarf-4 -gsplit-dwarf", "dwp -e nested && rm *.dwo"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := testenv.New(t)
			testenv.Tool(t, "dwz")
			program := box.Compile("nested", "gcc", "testdata/lines/nested.c", strings.Fields("-O2 "+c.flags)...)
			box.Run("sh", "-c", c.then)
			recordUserStacks(box, "dwarf", program)
			expectMostStacks(t, box, "middle nested.c:11 (inlined) outer nested.c:15", "-F", "ip,sym,srcline")
		})
	}
}

func TestStrippedGoHasNamesLinesAndInlineFrames(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	recordUserStacks(box, "fp", box.Compile("nested", "go", "testdata/lines/nested.go", "-ldflags=-s -w"))
	expectMostStacks(t, box, "main.leaf (inlined) main.middle (inlined) main.outer", "-F", "ip,sym")
	expectMostStacks(t, box, "main.middle nested.go:12 (inlined) main.outer nested.go:15", "-F", "ip,sym,srcline")
	if percents, _ := selfPercents(box, "srcline"); percents["nested.go:7"]+percents["nested.go:8"] < 90 {
		t.Errorf("want nearly all in lines 7 and 8, got %v", percents)
	}
}

func TestMissingSplitDWARFIsNamed(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	recordUserStacks(box, "dwarf", box.Compile("nested", "gcc", "testdata/lines/nested.c", "-O1", "-g", "-gsplit-dwarf"))
	parts, _ := filepath.Glob(box.Path("*.dwo"))
	box.Run("rm", parts...)
	if result := box.Run("perfx", "report", "--stdio"); !strings.Contains(result.Stderr, "nested.dwo is missing") || !strings.Contains(result.Stdout, "outer") {
		t.Errorf("report does not name the missing file, or lost the function:\n%s", result.Stderr)
	}
}

// Every debug section here fails to inflate, and any attempt is reported.
func TestNamesOnlyReportOpensNoDWARF(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	program := box.Compile("nested", "gcc", "testdata/lines/nested.c", "-O1", "-g", "-gz")
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	content, _ := os.ReadFile(program)
	for _, section := range file.Sections {
		if section.Flags&elf.SHF_COMPRESSED != 0 {
			clear(content[section.Offset+24 : section.Offset+section.FileSize])
		}
	}
	recordUserStacks(box, "dwarf", box.Write("nested", content))
	for _, command := range []string{"report --stdio --no-children -g none", "report --stdio --no-inline", "script --no-inline", "script -G"} {
		if result := box.Run("perfx", strings.Fields(command)...); strings.Contains(result.Stderr, "inflating") || !strings.Contains(result.Stdout, "outer") {
			t.Errorf("%s read DWARF, or lost the function:\n%s", command, result.Stderr)
		}
	}
	for _, command := range []string{"report --stdio", "report --stdio -g none -s srcline", "script"} {
		if result := box.Run("perfx", strings.Fields(command)...); !strings.Contains(result.Stderr, "inflating section .debug_") {
			t.Errorf("%s does not report the damage:\n%s", command, result.Stderr)
		}
	}
}
