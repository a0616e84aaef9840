package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/testenv"
)

func buildTravelDemo(box *testenv.Sandbox, flags ...string) string {
	return box.Compile("demo", "g++", "testdata/travel/demo.cc",
		append([]string{"-O1", "-g", "-fno-omit-frame-pointer", "-fno-toplevel-reorder", "-falign-functions=1"}, flags...)...)
}

// elsewhere stands for another machine: it has some of a sandbox's files, an empty HOME, and an empty root for --symfs.
func elsewhere(t *testing.T, origin *testenv.Sandbox, names ...string) *testenv.Sandbox {
	box := testenv.New(t)
	box.Run("mkdir", "nothing")
	for _, name := range names {
		box.Write(name, readFile(t, origin.Path(name)))
	}
	return box
}

func wantSameText(t *testing.T, what, want, got string) {
	t.Helper()
	if diff := cmp.Diff(squeezedLines(want), squeezedLines(got)); diff != "" || want == "" {
		t.Errorf("%s (-origin +elsewhere):\n%.3000s", what, diff)
	}
}

func TestAFinishedRecordingNeedsNoOtherFile(t *testing.T) {
	for name, c := range map[string]struct{ build, record string }{
		"whole stacks":         {"-pie", "-g"},
		"no build id, not PIE": {"-no-pie -Wl,--build-id=none", "--call-graph fp -z -N"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := testenv.New(t)
			program := buildTravelDemo(box, strings.Fields(c.build)...)
			box.Run("perfx", strings.Fields("record -e cpu-clock "+c.record+" "+program)...)
			commands := []string{"report --no-inline", "script --no-inline -F +dsoff", "report --no-inline --no-demangle -g none -s sym"}
			var wanted []string
			for _, command := range commands {
				wanted = append(wanted, box.Run("perfx", strings.Fields(command)...).Stdout)
			}
			wantText(t, wanted[0], `demo::churn\(int\)`, `demo::start\(\)`)
			box.Run("rm", "demo")
			other := elsewhere(t, box, "perf.data")
			for i, command := range commands {
				wantSameText(t, command, wanted[i], other.Run("perfx", strings.Fields(command+" --symfs nothing")...).Stdout)
			}
			wantText(t, other.Run("perfx", "symbols").Stdout, `demo\n.*\n +source: +r names in the recording`)
			wantText(t, other.Run("perf", "report", "--stdio", "-s", "dso").Stdout, `% +demo`)
		})
	}
}

func TestEmbeddedNamesCoverTheKernel(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	box := testenv.New(t)
	box.Run("perfx", "record", "-e", "cpu-clock:k", "--call-graph", "fp", buildTravelDemo(box))
	want := box.Run("perfx", "report", "--no-inline").Stdout
	wantText(t, want, `\[k\] \w*getppid`)
	other := elsewhere(t, box, "perf.data")
	hidden := func(command string) string {
		return other.Run("unshare", "-m", "sh", "-ec", "mount --bind /dev/null /proc/kallsyms; exec "+testenv.Binary(t)+" "+command).Stdout
	}
	wantSameText(t, "report", want, hidden("report --no-inline"))
	wantText(t, hidden("symbols"), `kallsyms\]\n.*\n +source: +r `)
}

func TestEmbeddedNamesFillInForAStrippedFile(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	box.Run("perfx", "record", "-N", "-e", "cpu-clock:u", "-g", buildTravelDemo(box))
	expectMostStacks(t, box, "stir") // the file is at hand, and so are its inline frames
	want := box.Run("perfx", "script", "--no-inline").Stdout
	box.Run("strip", "demo")
	wantSameText(t, "script", want, box.Run("perfx", "script", "--no-inline").Stdout)
	wantText(t, box.Run("perfx", "annotate", "--stdio", "demo::churn").Stdout, `demo::churn`, `\d+\.\d\d +: +[0-9a-f]+:`)
}

func TestMergedRecordingsKeepTheirOwnNames(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	program := buildTravelDemo(box, "-static-pie")
	box.Run("perfx", "record", "-o", "few.data", "-e", "page-faults:u", "-c", "1", program)
	box.Run("perfx", "record", "-e", "cpu-clock:u", program)
	want := box.Run("perfx", "report", "-i", "few.data", "-i", "perf.data").Stdout
	wantText(t, want, `demo::churn`)
	box.Run("sh", "-ec", "strip demo; rm -r .debug")
	wantSameText(t, "with a stripped file", want, box.Run("perfx", "report", "-i", "few.data", "-i", "perf.data").Stdout)
	box.Run("perfx", "archive", "--all", "-o", "few.tar.zst", "few.data")
	box.Run("perfx", "archive", "--all", "-o", "perf.tar.zst")
	box.Run("rm", "demo")
	wantSameText(t, "from bundles", want, box.Run("perfx", "report", "-i", "few.tar.zst", "-i", "perf.tar.zst").Stdout)
}

func TestGeneratedCodeTravels(t *testing.T) {
	for _, how := range []string{"dump", "map"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			box := testenv.New(t)
			program := box.Compile("generate", "gcc", "testdata/jit/generate.c")
			removeJITFiles(box, box.Run("perfx", jitRecordArgs(program, how)...).Stdout)
			want := box.Run("perfx", "script").Stdout
			wantText(t, want, ` second\+`)
			wantSameText(t, "script", want, elsewhere(t, box, "perf.data").Run("perfx", "script").Stdout)

			// perf keeps no copy of a map, and gives it no id.
			pid := box.Run("perf", "record", "-o", "perfs.data", "-q", "--no-bpf-event", "-k", "mono", "-e", "cpu-clock:u", program, how).Stdout
			want = box.Run("perfx", "script", "-i", "perfs.data", "-F", "+srcline").Stdout
			box.Run("perfx", "archive", "-o", "perfs.tar.zst", "perfs.data")
			removeJITFiles(box, pid)
			other := elsewhere(t, box, "perfs.data", "perfs.tar.zst")
			other.Run("perfx", "archive", "--unpack", "perfs.tar.zst")
			wantText(t, want, ` second\+`)
			wantSameText(t, "script of perf's", want, other.Run("perfx", "script", "-i", "perfs.data", "-F", "+srcline").Stdout)
		})
	}
}

// The files are recordings of demo.cc and of ../jit/generate.c. Each version of the names keeps its own for good.
func TestEveryVersionOfEmbeddedNamesIsRead(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	box.Write("perf.data", readFile(t, "testdata/travel/names-1.data"))
	expectMostStacks(t, box, "demo::churn(int) demo::finish() demo::start() main", "-F", "ip,sym")
	box.Write("perf.data", readFile(t, "testdata/travel/names-1-jit.data"))
	expectFirstAndSecond(t, box, "sym", "first", "second")
}

func wantOwnerOnly(t *testing.T, root string) {
	t.Helper()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if info, _ := os.Lstat(path); err == nil && entry.Type() != fs.ModeSymlink && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestArchivesAndBundles(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	// Static, so that no large debug file of the C library is compressed.
	program := buildTravelDemo(box, "-static-pie")
	box.Run("sh", "-ec", "objcopy --only-keep-debug demo demo.debug; strip demo; objcopy --add-gnu-debuglink=demo.debug demo")
	box.Run("perfx", "record", "-e", "cpu-clock:u", "--call-graph", "dwarf,2048", "-F", "499", program)
	commands := [][]string{{"report"}, {"script", "-F", "+srcline"}, {"annotate", "--stdio", "demo::churn"}, {"buildid-list"}, {"evlist"}}
	var wanted []string
	for _, command := range commands {
		wanted = append(wanted, box.Run("perfx", command...).Stdout)
	}
	wantText(t, wanted[0], `stir \(inlined\)`)
	box.Run("perfx", "archive")
	box.Run("perfx", "archive", "--all", "-o", "all.tar.zst")
	box.Run("rm", "demo", "demo.debug")
	wantOwnerOnly(t, box.Path("perf.data.tar.bz2"))
	check := func(other *testenv.Sandbox, input string) {
		t.Helper()
		for i, command := range commands {
			wantSameText(t, fmt.Sprint(command, input), wanted[i], other.Run("perfx", append(command, "-i", input)...).Stdout)
		}
	}

	other := elsewhere(t, box, "all.tar.zst")
	other.Env = []string{"TMPDIR=" + other.Path("nothing")}
	check(other, "all.tar.zst")
	wantText(t, other.Run("perfx", "diff", "all.tar.zst", "all.tar.zst").Stdout, `demo::churn`)
	if left := other.Run("find", ".", "-mindepth", "1").Stdout; len(squeezedLines(left)) != 2 {
		t.Errorf("reading a bundle left files behind:\n%s", left)
	}
	wantText(t, other.Run("perfx", "archive", "--unpack", "all.tar.zst").Stderr, `stays in the archive`)

	other = elsewhere(t, box, "perf.data", "perf.data.tar.bz2")
	wantText(t, other.Try("perfx", "report", "-i", "perf.data.tar.bz2").Stderr, `no recording in it.*--unpack`)
	other.Run("perfx", "archive", "--unpack")
	check(other, "perf.data")
	wantOwnerOnly(t, other.Path(".debug"))
	wantText(t, other.Run("perfx", "archive", "--unpack").Stderr, `added 0 files`)

	other = elsewhere(t, box, "perf.data", "perf.data.tar.bz2")
	other.Run("sh", "-ec", "mkdir -m 700 .debug; tar xjf perf.data.tar.bz2 -C .debug")
	check(other, "perf.data")
	wantOwnerOnly(t, other.Path(".debug"))
	wantText(t, other.Run("perf-new", "report", "--stdio", "--no-children", "-g", "none").Stdout, `% .* demo::churn`)
}

// Not parallel: perf 6.1 records.
func TestArchivesOfPerfAreUnpacked(t *testing.T) {
	box := testenv.New(t)
	box.Run("perf", "record", "-o", "perf.data", "--no-bpf-event", "-e", "cpu-clock:u", buildTravelDemo(box, "-static"))
	want := box.Run("perfx", "report").Stdout
	wantText(t, want, `demo::churn`)
	box.Run("perf", "archive")
	// This is how later versions of perf lay out --all.
	box.Run("sh", "-ec", "rm demo; cp perf.data.tar.bz2 perf.symbols.tar.bz2; tar cjf perf.all.tar.bz2 perf.data perf.symbols.tar.bz2")
	for _, name := range []string{"perf.data.tar.bz2", "perf.all.tar.bz2"} {
		other := elsewhere(t, box, "perf.data", name)
		other.Run("perfx", "archive", "--unpack", name)
		wantSameText(t, name, want, other.Run("perfx", "report").Stdout)
	}
	wantSameText(t, "bundle", want, elsewhere(t, box, "perf.all.tar.bz2").Run("perfx", "report", "-i", "perf.all.tar.bz2").Stdout)
}

func TestArchiveRefusals(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	box.Write("perf.data", readFile(t, "testdata/travel/names-1.data"))
	wantText(t, box.Run("perfx", "archive", "--all", "-o", "all.tar.bz2").Stderr, `found nothing for /demo`)
	box.Write("cut.tar.bz2", readFile(t, box.Path("all.tar.bz2"))[:500])
	for command, pattern := range map[string]string{
		"archive -o perf.data":               `must end in .tar.bz2`,
		"archive -o none/x.tar.zst":          `cannot write none/x.tar.zst`,
		"archive --all -o x.tar.zst -":       `one regular file`,
		"archive --unpack":                   `name the archive`,
		"archive --unpack perf.data":         `not a tar file`,
		"archive --unpack --all":             `does not take --all`,
		"archive --unpack cut.tar.bz2":       `cut short`,
		"report -i cut.tar.bz2":              `cut short`,
		"archive -o all.tar.bz2 all.tar.bz2": `an archive already`,
	} {
		if result := box.Try("perfx", strings.Fields(command)...); result.Status == 0 || !regexp.MustCompile(pattern).MatchString(result.Stderr) {
			t.Errorf("%s: status %d, want %q in: %s", command, result.Status, pattern, result.Stderr)
		}
	}
}

// originLines makes a text of perf's at the origin and ours comparable.
func originLines(arch, name, text string) []string {
	drop := `^# \((Tip|Cannot load tips).*|^# To display.*|^# \.[. ]*$` +
		// perf goes on into addresses where nothing is mapped, or stops at a signed one; we mark the stack as cut.
		`|^\s+[0-9a-f]+ \[(unknown|truncated)\] \(\[unknown\]\)$`
	text = regexp.MustCompile(`(?m)`+drop).ReplaceAllString(text, "")
	// The call that ends exit never returns, and perf leaves its return address unnamed.
	text = strings.ReplaceAll(text, " exit+0x20 ", " [unknown] ")
	if arch == "arm64" {
		// That perf read the running kernel's memory, in which it does not tell the modules apart.
		text = regexp.MustCompile(`\[brd\]|/\S+/brd\.ko`).ReplaceAllString(text, "[kernel.kallsyms]")
	}
	switch arch + "/" + name {
	case "s390x/dwarf.script": // perf 6.1 prints offsets in files
		text = regexp.MustCompile(`(?m)^\s+[0-9a-f]+ `).ReplaceAllString(text, "")
	case "arm64/dwarf.script": // perf loses the callers of user code, whose return addresses are signed
		text = regexp.MustCompile(`(?m)^(\t +(?:aaaa|ffff)[0-9a-f]{8} .*\n)(?:\n*\t.*\n)*`).ReplaceAllString(text, "$1")
	}
	lines := squeezedLines(text)
	if strings.HasSuffix(name, "report") {
		slices.Sort(lines) // rows of equal weight come in any order
	}
	return lines
}

func TestForeignRecordingsEqualTheirOriginsTexts(t *testing.T) {
	commands := map[string]string{"report": "report -f --stdio --no-children -g none -n", "script": "script -f --no-inline"}
	for _, arch := range []string{"s390x", "arm64"} {
		t.Run(arch, func(t *testing.T) {
			t.Parallel()
			box := testenv.New(t)
			box.Run("perfx", "archive", "--unpack", "-f", "--buildid-dir", "cache", testenv.Corpus(t, arch, "buildid-cache.tar.gz"))
			box.Run("sh", "-ec", `cd cache; for f in $(find . -name elf); do install -D $f ../tree/${f%/*/elf}; done; cp */*/vdso '../tree/[vdso]'`)
			texts, _ := filepath.Glob(testenv.Corpus(t, arch, "*.*[pr]t.txt"))
			if len(texts) < 9 {
				t.Fatalf("only these texts are in the corpus: %v", texts)
			}
			for _, path := range texts {
				name := strings.TrimSuffix(filepath.Base(path), ".txt")
				recording, view, _ := strings.Cut(name, ".")
				ways := [][]string{{"--symfs", "tree", "--kallsyms", testenv.Corpus(t, arch, "kallsyms")}, {"--buildid-dir", "cache"}}
				switch {
				case recording == "tracepoint":
					continue
				case arch == "s390x" && recording == "pipe": // it has no build ids, so only an archive can vouch for its files
					bundle := []string{"archive", "-f", "-o", "pipe.tar.zst", testenv.Corpus(t, arch, "pipe.data")}
					box.Run("perfx", append(bundle, ways[0]...)...)
					box.Run("perfx", "archive", "--unpack", "--buildid-dir", "vouched", "pipe.tar.zst")
					ways[1][1] = "vouched"
				}
				want := originLines(arch, name, string(readFile(t, path)))
				for _, way := range ways {
					args := slices.Concat(strings.Fields(commands[view]), way, []string{"-i", testenv.Corpus(t, arch, recording+".data")})
					if diff := cmp.Diff(want, originLines(arch, name, box.Run("perfx", args...).Stdout)); diff != "" {
						t.Errorf("%s with %s (-origin +ours):\n%.1500s", name, way[0], diff)
					}
				}
			}
			for _, view := range []string{"report", "script"} {
				header := box.Run("perfx", view, "-f", "--header", "-I", "-i", testenv.Corpus(t, arch, "flat.data")).Stdout
				for line := range strings.Lines(string(readFile(t, testenv.Corpus(t, arch, "flat.header.txt")))) {
					// The time is the file's, and perf 7.3 words the other two differently from 6.1.
					if !regexp.MustCompile(`^# (captured on|event :|missing features)`).MatchString(line) && !strings.Contains(header, strings.TrimSpace(line)) {
						t.Errorf("the header of %s lacks %q", view, line)
					}
				}
			}
		})
	}
}
