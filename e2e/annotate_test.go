package e2e

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/perfx/perfx/internal/testenv"
)

const annotateHotLine = "sum += sum / divisor / divisor + i;"

type annotateBox struct {
	*testenv.Sandbox
	t *testing.T
}

// newAnnotateBox builds foo/foo.c as a.out, and records it.
func newAnnotateBox(t *testing.T, compiler string, recordFlags ...string) annotateBox {
	b := annotateBox{testenv.New(t), t}
	b.Write("foo/foo.c", readFile(t, "testdata/annotate/loop.c"))
	b.Run(compiler, "-g", "-O1", "foo/foo.c")
	b.Run("perfx", slices.Concat([]string{"record"}, recordFlags, []string{"./a.out"})...)
	return b
}

func (b annotateBox) annotate(args string) testenv.Result {
	b.t.Helper()
	return b.Run("perfx", strings.Fields("annotate "+args)...)
}

func (b annotateBox) refuses(args string, status int, pattern string) {
	b.t.Helper()
	result := b.Try("perfx", strings.Fields(args)...)
	if wantInLines(b.t, result.Stderr, pattern); result.Status != status || result.Stdout != "" {
		b.t.Errorf("%s: status %d, want %d, and output %q", args, result.Status, status, result.Stdout)
	}
}

// annotateMeasures returns the numbers of each instruction in the text of --stdio, by address.
func annotateMeasures(text string) map[string]string {
	measures := map[string]string{}
	for _, row := range regexp.MustCompile(`(?m)^([ \d.]*\d) : +([0-9a-f]+):`).FindAllStringSubmatch(text, -1) {
		measures[row[2]] = strings.Join(strings.Fields(row[1]), " ")
	}
	return measures
}

func annotateSum(text string) (sum int) {
	for _, measure := range annotateMeasures(text) {
		n, _ := strconv.Atoi(strings.Fields(measure)[0])
		sum += n
	}
	return sum
}

func TestAnnotatedSamplesAndTitlesEqualPerfs(t *testing.T) {
	b := newAnnotateBox(t, "gcc", "-e", "{cpu-clock,task-clock}:u")
	for _, options := range []string{"", "-n", "--show-total-period", "--percent-type local-hits"} {
		args := "--stdio spin " + options
		ours, theirs := b.annotate(args).Stdout, b.Run("perf-new", strings.Fields("annotate "+args)...).Stdout
		if got, want := annotateMeasures(ours), annotateMeasures(theirs); len(want) < 20 || !maps.Equal(got, want) {
			t.Errorf("%s: got\n%s\nwant\n%s", args, ours, theirs)
		}
		annotateSameTitle(t, ours, theirs)
	}
	annotateSameTitle(t, b.annotate("--stdio2 spin").Stdout, b.Run("perf-new", "annotate", "--stdio2", "spin").Stdout)
	if text := b.annotate("--no-group spin").Stdout; strings.Count(text, "<spin>:") != 2 {
		t.Errorf("want a listing for each event:\n%s", text)
	}
}

func annotateSameTitle(t *testing.T, ours, theirs string) {
	t.Helper()
	ours, _, _ = strings.Cut(ours, "\n")
	theirs, _, _ = strings.Cut(theirs, "\n")
	if !slices.Equal(strings.Fields(ours), strings.Fields(theirs)) {
		t.Errorf("got the title\n%s\nwant\n%s", ours, theirs)
	}
}

func TestAnnotateShowsLinesLabelsAndTargets(t *testing.T) {
	b := newAnnotateBox(t, "gcc", "-e", "cpu-clock:u", "-c", "250000")
	wantInLines(b.t, b.annotate("spin").Stdout, `: 14 +/\* the hot loop \*/$`, `: 17 +`+regexp.QuoteMeta(annotateHotLine)+`$`,
		`[0-9a-f]+ <leaf>$`, `[0-9a-f]+ <fflush@plt>$`, `[0-9a-f]+ <spin\+0x[0-9a-f]+>$`, "!\x1b")
	browser := b.annotate("--stdio2 spin").Stdout
	wantInLines(b.t, browser, `→ \w+ +leaf$`, `← ret`, `↑`, `↓`)
	for _, jump := range regexp.MustCompile(`(?m)[↑↓].*\b([0-9a-f]+)$`).FindAllStringSubmatch(browser, -1) {
		wantInLines(b.t, browser, ` `+jump[1]+`: `)
	}
	wantInLines(b.t, b.annotate("-l spin").Stdout, `^-+\n\n +\d+\.\d\d foo\.c:1[57]$`, ` // foo\.c:1[57]$`)
	wantInLines(b.t, b.annotate("--no-source spin").Stdout, "!sum")
	wantInLines(b.t, b.annotate("--percent-limit 50").Stdout, "<spin>:", "!<leaf>:")
	wantInLines(b.t, b.annotate("--stdio-color always spin").Stdout, "\x1b\\[31m")
	samples, periods := annotateSum(b.annotate("-n spin").Stdout), annotateSum(b.annotate("--show-total-period spin").Stdout)
	if samples < 100 || periods != samples*250000 {
		t.Errorf("%d samples have periods of %d", samples, periods)
	}
	// No perf is an oracle for these: with a function named, 6.1 gives local shares and 7.3 zeros.
	all := float64(strings.Count(b.Run("perfx", "script").Stdout, "\n"))
	for _, kind := range []string{"global-hits", "global-period"} {
		shares := annotateMeasures(b.annotate("spin --percent-type " + kind).Stdout)
		for address, text := range annotateMeasures(b.annotate("-n spin").Stdout) {
			if count, _ := strconv.ParseFloat(text, 64); shares[address] != strconv.FormatFloat(100*count/all, 'f', 2, 64) {
				t.Errorf("%s: %s of %v samples is %s%%", kind, text, all, shares[address])
			}
		}
	}
	own, objdumps := b.annotate("--stdio2 --offset-level 3 spin").Stdout, b.annotate("--stdio2 --offset-level 3 --objdump objdump spin").Stdout
	skeleton := regexp.MustCompile(`(?m)^[ \d.]* [0-9a-f]+: .`)
	if !slices.Equal(skeleton.FindAllString(own, -1), skeleton.FindAllString(objdumps, -1)) {
		t.Errorf("got\n%s\nand with objdump\n%s", own, objdumps)
	}
	if strings.Contains(own, "%r") {
		wantInLines(b.t, own, `\(%rip\),%r\w+ +# divisor$`)
		wantInLines(b.t, b.annotate("-M intel spin").Stdout, `qword ptr \[rip\+`, "!%r")
		b.Run("gcc", "-g", "-O1", "-fno-plt", "foo/foo.c")
		b.Run("perfx", "record", "./a.out")
		wantInLines(b.t, b.annotate("spin").Stdout, `call +\*.* <fflush@got>$`)
	}
}

func TestAnnotateFindsMovedSources(t *testing.T) {
	b := newAnnotateBox(t, "gcc")
	source := regexp.QuoteMeta(annotateHotLine)
	b.Run("mv", "foo", "bar")
	result := b.annotate("spin")
	wantInLines(b.t, result.Stdout, "!"+source, `: foo\.c:17$`)
	wantInLines(b.t, result.Stderr, `foo/foo\.c was not found.*--prefix`)

	depth := strings.Count(b.Dir, "/")
	result = b.annotate("spin --prefix bar --prefix-strip " + strconv.Itoa(depth+1))
	wantInLines(b.t, result.Stdout, source)
	wantInLines(b.t, result.Stderr, "!source|changed")
	wantInLines(b.t, b.annotate("spin --prefix bar").Stderr, "not found at bar/")
	b.Run("perfx", "report", "--stdio", "--prefix", "bar", "--prefix-strip", "1")

	b.Run("mv", "bar/foo.c", ".")
	result = b.annotate("spin")
	wantInLines(b.t, result.Stdout, source)
	wantInLines(b.t, result.Stderr, `showing foo\.c for the source /`)

	b.Run("mkdir", "foo")
	b.Run("mkfifo", "foo/foo.c")
	wantInLines(b.t, b.annotate("spin").Stdout, source)
	b.refuses("annotate --prefix-strip 1", 2, "needs --prefix")
	b.refuses("annotate --prefix nowhere", 2, "not a directory")
}

func TestAnnotateSaysWhenASourceHasChanged(t *testing.T) {
	later := time.Now().Add(time.Hour)
	// Only clang records an MD5.
	for compiler, touchedAndEdited := range map[string][2]string{
		"gcc": {"was changed after the program was built", "was changed after"}, "clang": {"!foo.c", "differs from the source that was compiled"},
	} {
		b := newAnnotateBox(t, compiler)
		wantInLines(b.t, b.annotate("spin").Stderr, "!foo.c")
		text := string(readFile(t, b.Path("foo/foo.c")))
		for i, changed := range []string{strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "the hot loop", "\x1b[2J")} {
			if err := os.Chtimes(b.Write("foo/foo.c", []byte(changed)), later, later); err != nil {
				t.Fatal(err)
			}
			result := b.annotate("spin")
			wantInLines(b.t, result.Stderr, touchedAndEdited[i])
			wantInLines(b.t, result.Stdout, regexp.QuoteMeta(annotateHotLine)+"$", "![\r\x1b]")
		}
	}
}

func TestEachFailureOfAnnotateHasItsOwnMessage(t *testing.T) {
	b := newAnnotateBox(t, "gcc", "-N")
	b.refuses("annotate spun", 1, "no symbol spun .*nearest with samples: spin")
	b.refuses("annotate idle", 1, "idle in a.out has no samples")
	b.refuses("annotate leaf --percent-limit 90", 1, "lower --percent-limit")
	b.refuses("annotate --time 0,0.001", 1, "there are no samples")
	b.refuses("annotate spin --objdump false", 1, "false printed no instructions")

	program := readFile(t, b.Path("a.out"))
	const machineAt, riscV = 18, 243
	b.Write("a.out", slices.Concat(program[:machineAt], []byte{riscV}, program[machineAt+1:]))
	b.refuses("annotate spin", 1, "unsupported architecture riscv.*--objdump")

	b.Write("a.out", program)
	b.Run("sh", "-ec", "objcopy --only-keep-debug a.out a.debug; rm a.out")
	b.Run("perfx", "buildid-cache", "--add", "a.debug")
	b.refuses("annotate spin", 1, `the binary .*a\.out was not found.*buildid-cache --add`)

	b.Run("gcc", "-O1", "foo/foo.c")
	b.Run("perfx", "record", "./a.out")
	wantInLines(b.t, b.annotate("spin").Stderr, "no line table.*-g")
}

func TestAnnotateOtherArchitectures(t *testing.T) {
	for arch, calls := range map[string]string{"arm64": `bl +memcpy$`, "s390x": `brasl +%r14,memcpy$`} {
		b := annotateBox{testenv.New(t), t}
		b.Run("mkdir", ".debug")
		b.Run("tar", "xzf", testenv.Corpus(t, arch, "buildid-cache.tar.gz"), "-C", ".debug")
		input, report := " -i "+testenv.Corpus(t, arch, "flat.data"), string(readFile(t, testenv.Corpus(t, arch, "flat.report.txt")))
		want := regexp.MustCompile(`% +(\d+) .*\] hash_leaf`).FindStringSubmatch(report)[1]
		listing := b.annotate("-n hash_leaf" + input).Stdout
		if got := annotateSum(listing); strconv.Itoa(got) != want {
			t.Errorf("%s: %d samples, want %s", arch, got, want)
		}
		wantInLines(b.t, listing, `work\.c:7$`, `<hash_leaf\+0x\w+>$`, `!unknown|\.inst`)
		wantInLines(b.t, b.annotate("-d [brd]"+input).Stdout, calls)
		b.refuses("annotate -d [kernel.kallsyms]"+input, 1, "no vmlinux was found.*--vmlinux")
	}
}

// The image is made up, with one function where the recorded kernel had it, at another base than KASLR chose.
func TestAnnotateTheKernelFromItsImage(t *testing.T) {
	b, data := annotateBox{testenv.New(t), t}, testenv.Corpus(t, "arm64", "flat.data")
	report, list := string(readFile(t, testenv.Corpus(t, "arm64", "flat.report.txt"))), testenv.Corpus(t, "arm64", "kallsyms")
	hottest := regexp.MustCompile(`% +(\d+) .*\[k\] (\w+)`).FindStringSubmatch(report)
	symbols, want := string(readFile(t, list)), 0
	for _, row := range regexp.MustCompile(`% +(\d+) .*\[k\] `+hottest[2]+`\b`).FindAllStringSubmatch(report, -1) { // one for each command
		count, _ := strconv.Atoi(row[1])
		want += count
	}
	address := func(name string) string {
		at := strings.Index(symbols, " "+name+"\n")
		return "0x" + symbols[at-len("ffffffffffffffff T"):][:16]
	}
	_, after, _ := strings.Cut(symbols, " "+hottest[2]+"\n")
	b.Write("kernel.s", []byte(strings.NewReplacer("NAME", hottest[2], "SIZE", "0x"+after[:16]+"-"+address(hottest[2]), "OFFSET", address(hottest[2])+"-"+address("_stext")).Replace(
		".globl _stext, _text\n_text: .skip "+address("_stext")+"-"+address("_text")+"\n_stext: .skip OFFSET\n"+
			".type NAME, %function\nNAME: bl NAME\n.rept 1023\nnop\n.endr\n.size NAME, SIZE\n")))
	id := regexp.MustCompile(`(\w+) +\[kernel.kallsyms\]`).FindStringSubmatch(b.Run("perfx", "buildid-list", "-i", data).Stdout)[1]
	b.Run("aarch64-linux-gnu-as", "kernel.s")
	b.Run("aarch64-linux-gnu-ld", "-e", "_text", "-Ttext=0x1000000", "--build-id=0x"+id, "-o", "vmlinux", "a.out")
	listing := b.Run("perfx", "annotate", "-n", "-i", data, "--vmlinux", "vmlinux", "--kallsyms", list, hottest[2]).Stdout
	for option, want := range map[string]string{"--show-kernel-path": "vmlinux)", "--no-show-kernel-path": "([kernel.kallsyms])"} {
		if text := b.Run("perfx", "script", "-F", "ip,dso", "-i", data, "--vmlinux", "vmlinux", option).Stdout; !strings.Contains(text, want) {
			t.Errorf("script %s does not say %s", option, want)
		}
	}
	if wantInLines(b.t, listing, `bl +1\w{6} <`+hottest[2]+`>$`); annotateSum(listing) != want {
		t.Errorf("want %d samples in:\n%s", want, listing)
	}
}

func TestAnnotateGeneratedCode(t *testing.T) {
	b := annotateBox{testenv.New(t), t}
	b.Compile("generate", "gcc", "testdata/jit/generate.c")
	removeJITFiles(b.Sandbox, b.Run("perfx", jitRecordArgs("./generate", "dump")...).Stdout)
	wantInLines(b.t, b.annotate("--stdio2 second").Stdout, `script\.txt:\d+\n.* 0: +(dec|subs)`, `↑ \S+ +0$`, `← ret$`)
	removeJITFiles(b.Sandbox, b.Run("perfx", jitRecordArgs("./generate", "map")...).Stdout)
	b.refuses("annotate second", 1, "write a jitdump")
}

func TestBPFProgramIsAnnotatedWithItsBTF(t *testing.T) {
	testenv.Root(t)
	b := annotateBox{testenv.New(t), t}
	b.Compile("load", "gcc", "testdata/annotate/bpf.c")
	if compiles, _ := os.ReadFile("/proc/sys/net/core/bpf_jit_enable"); len(compiles) == 0 || compiles[0] == '0' {
		t.Skip("needs BPF with its compiler")
	}
	function := func(suffix string) string {
		report := b.Run("perfx", "report", "--stdio", "-s", "symbol").Stdout
		name := regexp.MustCompile(`bpf_prog_[0-9a-f]{16}_` + suffix).FindString(report)
		if name == "" {
			t.Fatalf("no %s in:\n%s", suffix, report)
		}
		return name
	}
	if result := b.Try("perfx", "record", "./load"); strings.Contains(result.Stderr, "bpf: Operation not permitted") {
		t.Skip("needs to load BPF programs")
	}
	wantInLines(b.t, b.annotate("--stdio2 "+function("count_down")).Stdout, `int left = 20;$`, `while \(--left\);\n.*: +sub`, `↑`, `!unknown`)
	wantInLines(b.t, b.annotate(function("entry")).Stdout, `: 20 +return count_down`, `<bpf_prog_\w+_count_down>$`, `<bpf_user_rnd_u32>$`)
	wantInLines(b.t, b.Run("perf-new", "report", "--header-only").Stdout, `sub_prog 1: `+function("count_down"), "btf info of id")

	b.Run("perfx", "record", "./load", "without BTF")
	result := b.annotate(function("entry"))
	wantInLines(b.t, result.Stdout, "<bpf_user_rnd_u32>$")
	wantInLines(b.t, result.Stderr, "has no BTF lines.*clang -g")

	b.Write("perf.data", []byte(b.Run("perfx", "record", "-o", "-", "./load").Stdout))
	name := function("entry")
	b.refuses("annotate "+name, 1, "does not hold this BPF program's code")
	other := "bpf_tramp" + name[len("bpf_prog_"):]
	b.Write("other.data", []byte(strings.ReplaceAll(b.Run("perf-new", "record", "-N", "--no-bpf-event", "-o", "-", "./load").Stdout, name, other)))
	b.refuses("annotate -i other.data "+other, 1, "not a BPF program")
}
