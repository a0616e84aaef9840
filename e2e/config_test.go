package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

func TestEachConfigKeyActsAsItsFlagAndYieldsToIt(t *testing.T) {
	b := newAnnotateBox(t, "gcc", "-g", "-e", "{cpu-clock,task-clock}:u")
	// The shell's own work gives the rows and paths that limits and thresholds can hide.
	const work = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
	b.Run("perfx", "record", "-g", "-e", "{cpu-clock,task-clock}:u", "sh", "-c", "./a.out; "+work)
	b.Run("perfx", "record", "-o", "perf.data.old", "-e", "{cpu-clock,task-clock}:u", "sh", "-c", work)
	for _, c := range []struct{ command, setting, same, undo string }{
		{"annotate --stdio2 spin", "annotate.hide_src_code=true", "--no-source", "--source"},
		{"annotate --stdio2 spin", "annotate.use_offset=false", "--no-use-offset", "--use-offset"},
		{"annotate --stdio2 spin", "annotate.jump_arrows=off", "--no-jump-arrows", "--jump-arrows"},
		{"annotate --stdio2 spin", "annotate.show_linenr=yes", "--show-linenr", "--no-show-linenr"},
		{"annotate --stdio2 spin", "annotate.show_nr_jumps=1", "--show-nr-jumps", "--no-show-nr-jumps"},
		{"annotate --stdio2 spin", "annotate.show_nr_samples=true", "-n", "--no-show-nr-samples"},
		{"annotate --stdio2 spin", "annotate.show_total_period=true", "--show-total-period", "--no-show-total-period"},
		{"annotate --stdio2 spin", "annotate.offset_level=2", "--offset-level 2", "--offset-level 1"},
		{"annotate --stdio2 spin", "annotate.offset_level=3", "--offset-level 3", "--offset-level 1"},
		{"annotate spin", "annotate.hide_src_code=true", "--no-source", "--source"},
		{"annotate spin", "annotate.use_offset=true", "--use-offset", "--no-use-offset"},
		{"annotate spin", "annotate.jump_arrows=true", "--jump-arrows", "--no-jump-arrows"},
		{"annotate spin", "annotate.show_linenr=false", "--no-show-linenr", "--show-linenr"},
		{"annotate spin", "annotate.show_total_period=true", "--show-total-period", "--no-show-total-period"},
		{"report --stdio", "report.sort_order=sym,dso", "-s sym,dso", "-s comm,dso,sym"},
		{"report --stdio", "report.children=false", "--no-children", "--children"},
		{"report --stdio", "report.percent-limit=50", "--percent-limit 50", "--percent-limit 0"},
		{"report --stdio", "report.group=false", "--no-group", "--group"},
		{"report --stdio -S spin", "hist.percentage=relative", "--percentage relative", "--percentage absolute"},
		{"report --stdio", "call-graph.print-type=folded", "-g folded", "-g graph"},
		{"report --stdio", "call-graph.order=callee", "-g callee", "-g caller"},
		{"report --stdio", "call-graph.sort-key=srcline", "-g srcline", "-g function"},
		{"report --stdio", "call-graph.threshold=95", "-g 95", "-g 0.5"},
		{"diff perf.data.old perf.data", "diff.compute=ratio", "-c ratio", "-c delta-abs"},
		{"diff perf.data.old perf.data -c delta", "diff.order=0", "-o 0", "-o 1"},
		{"report --stdio -g folded", "call-graph.print-limit=1", "-g 0.5,1", "-g 0.5,0"},
	} {
		run := func(more string) string { return b.Run("perfx", strings.Fields(c.command+" "+more)...).Stdout }
		b.Write(".perfconfig", nil)
		plain, flagged := run(""), run(c.same)
		b.Run("perfx", "config", c.setting)
		if got := run(""); got == plain || got != flagged {
			t.Errorf("%s with %s: changed %v, equals %s %v", c.command, c.setting, got != plain, c.same, got == flagged)
		}
		if run(c.undo) != plain {
			t.Errorf("%s does not undo %s", c.undo, c.setting)
		}
	}
	b.Write(".perfconfig", []byte("[annotate]\nshow_total_period = true\n"))
	wantInLines(b.t, b.annotate("-n spin").Stdout, "^ Samples ")
}

// everyFault gives samples, and so files to cache, in a command that can end before a clock's first tick.
const everyFault = "--event=page-faults/period=1/u"

func TestConfigOfRecord(t *testing.T) {
	b := annotateBox{testenv.New(t), t}
	attr := func(options ...string) string {
		b.Run("perfx", append(append([]string{"record", everyFault}, options...), "true")...)
		return b.Run("perfx", "evlist", "-v").Stdout
	}
	b.Run("perfx", "config", "call-graph.record-mode=dwarf", "call-graph.dump-size=4096", "buildid.dir=~/cache")
	wantInLines(b.t, attr(), "!CALLCHAIN")
	wantInLines(b.t, attr("-g"), "STACK_USER.*sample_stack_user: 4096")
	wantInLines(b.t, attr("--call-graph", "fp"), "CALLCHAIN", "!STACK_USER")
	b.Run("perfx", "config", "record.call-graph=fp")
	wantInLines(b.t, attr("-g"), "CALLCHAIN", "!stack_user")
	wantInLines(b.t, b.Run("ls", "-A").Stdout, "^cache$", `!^\.debug$`)
	attr("--buildid-dir", "other")
	b.Run("perfx", "config", "buildid.dir=/dev/null")
	attr()
	wantInLines(b.t, b.Run("ls", "-A").Stdout, "^other$", `!^\.debug$`)
}

func TestConfigOfStatAndOfTheCache(t *testing.T) {
	b := annotateBox{testenv.New(t), t}
	count := func(options ...string) string {
		return b.Run("perfx", append(append([]string{"stat", "-e", "duration_time"}, options...), "true")...).Stderr
	}
	b.Run("perfx", "config", "stat.big-num=false", "record.build-id=no-cache")
	wantInLines(b.t, count(), `^ +\d{4,} .*duration_time`)
	wantInLines(b.t, count("-B"), `^ +[\d,]+,\d{3} .*duration_time`)
	b.Run("perfx", "record", everyFault, "true")
	wantInLines(b.t, b.Run("ls", "-A").Stdout, `!^\.debug$`)
	b.Run("perfx", "config", "record.build-id=cache")
	b.Run("perfx", "record", everyFault, "true")
	wantInLines(b.t, b.Run("ls", "-A").Stdout, `^\.debug$`)
}

func TestConfigRefusesValuesThatWouldStopACommand(t *testing.T) {
	b := annotateBox{testenv.New(t), t}
	for _, setting := range []string{"diff.order=-1", "report.percent-limit=nan", "report.percent-limit=-1", "report.percent-limit=101"} {
		wantInLines(b.t, b.Try("perfx", "config", setting).Stderr, "cannot be .* from 0 ")
	}
	wantInLines(b.t, b.Run("ls", "-A").Stdout, "!perfconfig")
}

func TestTextReportSaysThatItListsNoInstructions(t *testing.T) {
	b := annotateBox{testenv.New(t), t}
	b.Run("perfx", "record", everyFault, "true")
	b.Run("perfx", "config", "annotate.use_offset=false")
	wantInLines(b.t, b.Run("perfx", "report", "--stdio").Stderr, "!instructions")
	wantInLines(b.t, b.Run("perfx", "report", "--stdio", "-M", "intel").Stderr, "no use of --disassembler-style;")
	wantInLines(b.t, b.Try("perfx", "report", "--stdio", "--prefix", "absent").Stderr, "absent is not a directory")
}

func TestConfigKeepsTheRestOfAFileAndAgreesWithPerf(t *testing.T) {
	b := annotateBox{testenv.New(t), t}
	const before = "# mine\n[annotate]\n\tuse_offset = true ; why\n\n# colours\n[colors]\n\ttop = red, default\n"
	const after = "# mine\n[annotate]\n\tuse_offset = false ; why\n\toffset_level = 2\n\n# colours\n[colors]\n\ttop = red, default\n[buildid]\n\tdir = \"/a #b\"\n"
	target := b.Write("dotfiles/perf", []byte(before))
	b.Run("ln", "-s", target, ".perfconfig")
	b.Run("perfx", "config", "--user", "annotate.use_offset=false", "annotate.offset_level=2", "buildid.dir=/a #b")
	b.refuses("config report.children=false annotate.use_ofset=true", 2, "did you mean annotate.use_offset")
	b.refuses("config annotate.jump_arrow", 2, "did you mean annotate.jump_arrows")
	b.refuses("config annotate.offset_level=4", 2, "1, 2, 3")
	b.refuses("config report.children=maybe", 2, "true or false")
	b.refuses("config report.sort_order=symbl", 2, "symbol")
	b.refuses("config report.percent-limit=1,5", 2, "a number")
	if got := string(readFile(t, target)); got != after {
		t.Errorf("got\n%s", got)
	}
	for _, args := range []string{"config -l", "config annotate.offset_level", "config report.children", "config --user colors.top"} {
		if got, want := b.Run("perfx", strings.Fields(args)...).Stdout, b.Run("perf-new", strings.Fields(args)...).Stdout; got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}

	b.Env = []string{"PERF_CONFIG=" + b.Path("other")}
	b.Run("perfx", "config", "report.children=false")
	wantInLines(b.t, b.Run("perfx", "config").Stdout, `\Areport.children=false\n\z`)
	b.Write("other", []byte("[report]\nchildern = false\nchildren = perhaps\n"))
	b.refuses("report", 1, `other:3: report.children cannot be "perhaps"`)
	b.Run("perfx", "config", "report.children=true")
	b.refuses("report", 1, "other:2: .*did you mean report.children")
	b.Env = []string{"PERF_CONFIG=" + os.DevNull}
	wantInLines(b.t, b.Run("perfx", "config").Stdout, `\A\z`)
	b.refuses("config report.children=true", 1, "not a regular file")
}

func TestAnotherUsersConfigIsNotUsed(t *testing.T) {
	testenv.Root(t)
	b := annotateBox{testenv.New(t), t}
	b.Run("chown", "65534", b.Write(".perfconfig", []byte("[annotate]\nobjdump = false\n")))
	b.refuses("config -l", 0, "not used: it belongs to another user")
	b.refuses("config report.children=false", 1, "belongs to another user")
}
