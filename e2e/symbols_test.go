package e2e

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/testenv"
)

const symbolsSpin = "testdata/symbols/spin.c"

// symbolsRecord records a program's own code, and copies nothing to the cache.
func symbolsRecord(s *testenv.Sandbox, recorder string, command ...string) {
	output := "perf.data"
	if recorder == "perfx" {
		output = "-" // a pipe embeds no names, so they must come from the files
	}
	piped := s.Run(recorder, append([]string{"record", "-q", "-N", "-o", output, "-e", "cpu-clock:u", "-F", "4000", "--"}, command...)...).Stdout
	if output == "-" {
		s.Write("perf.data", []byte(piped))
	}
}

// symbolsShares returns the share of each "LETTER NAME" in report -v. Code with no name is called "?".
func symbolsShares(s *testenv.Sandbox, options ...string) map[string]float64 {
	shares := map[string]float64{}
	for line := range strings.Lines(s.Run("perfx", append([]string{"report", "--stdio", "-q", "-v", "-s", "sym"}, options...)...).Stdout) {
		if fields := strings.Fields(line); len(fields) >= 5 {
			share, _ := strconv.ParseFloat(strings.TrimSuffix(fields[0], "%"), 64)
			if strings.HasPrefix(fields[4], "0x") {
				fields[4] = "?"
			}
			shares[fields[2]+" "+fields[4]] += share
		}
	}
	return shares
}

func symbolsExpect(t *testing.T, s *testenv.Sandbox, want string, options ...string) {
	t.Helper()
	if shares := symbolsShares(s, options...); shares[want] < 90 {
		t.Errorf("want nearly all in %q, got %v\n%s", want, shares, s.Run("perfx", append([]string{"symbols"}, options...)...).Stdout)
	}
}

func symbolsID(t *testing.T, path string) string {
	t.Helper()
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return hex.EncodeToString(file.BuildID)
}

// symbolsSplit builds NAME, stripped, with a link to NAME.debug.
func symbolsSplit(s *testenv.Sandbox, name string, flags ...string) string {
	program := s.Compile(name, "gcc", symbolsSpin, append([]string{"-O1", "-g", "-Wl,--build-id"}, flags...)...)
	s.Run("objcopy", "--only-keep-debug", name, name+".debug")
	s.Run("objcopy", "--strip-all", "--add-gnu-debuglink="+name+".debug", name)
	return program
}

func TestSymbolsAreFoundInEveryPlaceAndReportSaysWhich(t *testing.T) {
	s := testenv.New(t)
	program := symbolsSplit(s, "spin")
	symbolsRecord(s, "perfx", program)
	symbolsExpect(t, s, "l hot_spot")

	id, debug := symbolsID(t, program), readFile(t, program+".debug")
	s.Run("rm", "spin.debug")
	symbolsExpect(t, s, "d ?")
	wantSubstrings(t, s.Run("perfx", "report", "--stdio").Stderr, "of the samples have no function name; 'perfx symbols'")
	wantSubstrings(t, s.Run("perfx", "symbols").Stdout, program+" (stripped)", "install its debug package")

	for i, place := range []struct{ letter, path string }{
		{"l", s.Path(".debug/spin.debug")},
		{"u", "/usr/lib/debug" + program},
		{"b", "/usr/lib/debug/.build-id/" + id[:2] + "/" + id[2:] + ".debug"},
		{"o", s.Path(".debug/spin")},
		{"l", "spin.debug"},
	} {
		root := "root" + strconv.Itoa(i)
		s.Write(filepath.Join(root, place.path), debug)
		s.Write(filepath.Join(root, "spin"), readFile(t, program))
		symbolsExpect(t, s, place.letter+" hot_spot", "--symfs", root)
	}
	s.Run("objcopy", "--remove-section=.gnu_debuglink", "spin", "unlinked")
	s.Write("fedora"+program, readFile(t, s.Path("unlinked")))
	s.Write("fedora/usr/lib/debug"+program+".debug", debug)
	symbolsExpect(t, s, "f hot_spot", "--symfs", "fedora")

	s.Run("rm", "spin")
	symbolsExpect(t, s, "! ?")
	wantSubstrings(t, s.Run("perfx", "symbols").Stdout, id, "buildid-cache --add")
}

func TestAStaleDebugLinkIsRejected(t *testing.T) {
	for flag, reason := range map[string]string{"-Wl,--build-id": "its build id is", "-Wl,--build-id=none": "its CRC is"} {
		s := testenv.New(t)
		symbolsRecord(s, "perfx", symbolsSplit(s, "spin", flag))
		symbolsExpect(t, s, "l hot_spot")
		symbolsSplit(s, "other", flag, "-DHOT=impostor")
		s.Run("mv", "other.debug", "spin.debug")
		symbolsExpect(t, s, "d ?")
		wantSubstrings(t, s.Run("perfx", "symbols").Stdout, "rejected: "+s.Path("spin.debug")+": "+reason)
	}
}

// Debian compresses its debug files after it has put their CRCs into the links.
func TestADebugLinkNeedsOnlyTheBuildID(t *testing.T) {
	s := testenv.New(t)
	symbolsRecord(s, "perfx", symbolsSplit(s, "spin", "-Wl,--build-id"))
	s.Run("objcopy", "--remove-section=.comment", "--compress-debug-sections", "spin.debug")
	symbolsExpect(t, s, "l hot_spot")
}

func TestMiniDebugInfoNamesAStrippedProgram(t *testing.T) {
	s := testenv.New(t)
	program := symbolsSplit(s, "spin")
	s.Run("sh", "-ec", `objcopy -S --keep-symbol=hot_spot spin.debug mini; rm spin.debug; xz mini; objcopy --add-section .gnu_debugdata=mini.xz spin`)
	symbolsRecord(s, "perfx", program)
	symbolsExpect(t, s, "n hot_spot")
}

func TestTheRichestMatchingFileWins(t *testing.T) {
	s := testenv.New(t)
	program := s.Compile("spin", "gcc", symbolsSpin, "-O1", "-Wl,--build-id")
	s.Run("objcopy", "--discard-all", "spin", "thin")
	s.Run("perfx", "buildid-cache", "--add", "thin")
	symbolsRecord(s, "perfx", program)
	symbolsExpect(t, s, "d hot_spot")
}

func TestEveryLinkersLayoutIsNamedAlsoFromTheDebugFileAlone(t *testing.T) {
	testenv.Tool(t, "ld.lld")
	for _, flags := range []string{"-no-pie -Wl,-z,noseparate-code", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=lld -no-pie -Wl,-z,max-page-size=65536", "-static-pie"} {
		t.Run(flags, func(t *testing.T) {
			s := testenv.New(t)
			symbolsRecord(s, "perfx", symbolsSplit(s, "spin", strings.Fields(flags)...))
			symbolsExpect(t, s, "l hot_spot")
			s.Run("perfx", "buildid-cache", "--add", "spin.debug")
			s.Run("rm", "spin", "spin.debug")
			symbolsExpect(t, s, "D hot_spot")
		})
	}
}

func TestStubsAreChargedToThePLT(t *testing.T) {
	testenv.Tool(t, "ld.lld")
	builds := []string{"", "-fuse-ld=lld", "-static"}
	if runtime.GOARCH == "amd64" {
		builds = append(builds, "-fcf-protection -Wl,-z,ibtplt", "-fcf-protection=none -Wl,-z,now")
	}
	for _, flags := range builds {
		t.Run(flags, func(t *testing.T) {
			s := testenv.New(t)
			program := s.Compile("stubs", "gcc", "testdata/symbols/stubs.c", append(strings.Fields(flags), "-O1", "-fno-builtin")...)
			// Which stub the timer lands on depends on the CPU, and in some runs it misses both.
			for range 10 {
				symbolsRecord(s, "perfx", program)
				shares := symbolsShares(s, "-d", "stubs")
				if shares["d _init"]+shares["d ?"]+shares["d .plt"] > 0.5 {
					t.Fatalf("got %v", shares)
				}
				if shares["d labs@plt"]+shares["d strlen@plt"] > 0 {
					return
				}
			}
			t.Error("no sample was charged to a stub")
		})
	}
}

func TestTheVDSOIsNamed(t *testing.T) {
	s := testenv.New(t)
	program := s.Compile("stubs", "gcc", "testdata/symbols/stubs.c", "-O1")
	for _, recorder := range []string{"perfx", "perf", "perf-new"} {
		symbolsRecord(s, recorder, program, "vdso")
		shares := symbolsShares(s, "-d", "[vdso]")
		if runtime.GOARCH == "amd64" && shares["d __vdso_time"] == 0 {
			t.Errorf("%s: got %v", recorder, shares)
		}
		wantSubstrings(t, s.Run("perfx", "symbols").Stdout, "d the file itself, the running kernel's vDSO")
	}
}

func TestARecordingWithoutIDsUsesOnlyAnUntouchedFile(t *testing.T) {
	for name, change := range map[string]string{
		"overwritten":       "cat other >spin",
		"with an old mtime": "touch -d yesterday other; cp -p other spin",
		"replaced":          "touch -d yesterday other; ln -f other spin",
	} {
		t.Run(name, func(t *testing.T) {
			s := testenv.New(t)
			program := s.Compile("spin", "gcc", symbolsSpin, "-O1")
			s.Compile("other", "gcc", symbolsSpin, "-O1", "-DHOT=impostor")
			s.Write("kept/spin", readFile(t, program))
			s.Run("sh", "-c", "perf record -q -e cpu-clock:u -o - ./spin >perf.data; sleep 0.02")
			symbolsExpect(t, s, "d hot_spot")
			wantSubstrings(t, s.Run("perfx", "symbols").Stdout, program+" (unverified)")
			s.Run("sh", "-ec", change)
			symbolsExpect(t, s, "! ?")
			wantSubstrings(t, s.Run("perfx", "symbols").Stdout, "rejected: "+program+": the recording has no build id for it")
			symbolsExpect(t, s, "d hot_spot", "--symfs", "kept")
		})
	}
}

func TestPerfsBuildIDOfALaterFileDoesNotNameTheEarlierOne(t *testing.T) {
	s := testenv.New(t)
	s.Compile("spin", "gcc", symbolsSpin, "-O1", "-Wl,--build-id")
	s.Compile("next", "gcc", symbolsSpin, "-O1", "-Wl,--build-id", "-DHOT=successor")
	symbolsRecord(s, "perf", "sh", "-c", "./spin; mv next spin; ./spin")
	if shares := symbolsShares(s); shares["d successor"] < 30 || shares["! ?"] < 30 {
		t.Errorf("want half in successor and half unnamed, got %v", shares)
	}
}

func TestAPathThatNamesAFIFOIsNotOpened(t *testing.T) {
	s := testenv.New(t)
	symbolsRecord(s, "perfx", s.Compile("spin", "gcc", symbolsSpin, "-O1"))
	s.Run("sh", "-ec", "rm spin; mkfifo spin")
	wantSubstrings(t, s.Run("perfx", "symbols").Stdout, "spin: not a regular file")
	for _, options := range [][]string{{"--kallsyms", "spin"}, {"--symfs", "absent"}, {"-k", "."}} {
		if result := s.Try("perfx", append([]string{"report"}, options...)...); result.Status != 1 || !strings.Contains(result.Stderr, options[1]) {
			t.Errorf("%v: %+v", options, result)
		}
	}
}

func TestForeignNamesEqualTheOriginsAndNothingOfThisMachineLeaksIn(t *testing.T) {
	names := func(script string) (names []string) {
		for line := range strings.Lines(script) {
			if fields := strings.Fields(line); len(fields) > 2 {
				names = append(names, fields[len(fields)-2])
			}
		}
		return names
	}
	for _, arch := range []string{"s390x", "arm64"} {
		s := testenv.New(t)
		want := names(string(readFile(t, testenv.Corpus(t, arch, "flat.script.txt"))))
		check := func(want []string, options ...string) {
			t.Helper()
			got := names(s.Run("perfx", append([]string{"script", "-f", "-i", testenv.Corpus(t, arch, "flat.data")}, options...)...).Stdout)
			if !slices.Equal(got, want) {
				t.Errorf("%s %v: %s", arch, options, cmp.Diff(want, got))
			}
		}
		check(slices.Repeat([]string{"[unknown]"}, len(want)))
		if err := os.Mkdir(s.Path("cache"), 0o700); err != nil {
			t.Fatal(err)
		}
		s.Run("tar", "xzf", testenv.Corpus(t, arch, "buildid-cache.tar.gz"), "-C", "cache")
		check(want, "--buildid-dir", "cache")

		s.Run("sh", "-ec", `mkdir flat; for f in $(find cache -name elf); do cp $f flat/$(basename ${f%/*/elf}); done; rm flat/*.ko`)
		list := strings.ReplaceAll(string(readFile(t, testenv.Corpus(t, arch, "kallsyms"))), "\n", "\r\n\r\n0x")
		s.Write("kallsyms", []byte(strings.TrimSuffix(list, "\r\n\r\n0x")))
		check(want, "--symfs", "flat", "--kallsyms", "kallsyms")
	}
}
