package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/perfx/perfx/internal/testenv"
)

// docStandIns are the programs on PATH that the docs profile or pipe to. Any ./NAME gets a stand-in too.
const docStandIns = "flamegraph.pl go gzip make node python3 sleep xz zstd"

// docPid is the process that the docs attach to.
const docPid = "1234"

// Each page's commands run in order, as an ordinary user, in a folder that starts with a recording of ./server.
// ARCHITECTURE.md describes the comments that change how a block is run.
func TestDocsCommandsWork(t *testing.T) {
	t.Parallel()
	shared := testenv.Unprivileged(t)
	standIn := shared.Compile("server", "gcc", "testdata/docs/standin.c", "-g", "-pthread")
	for name := range strings.FieldsSeq(docStandIns) {
		linkStandIn(t, standIn, shared.Path(name))
	}
	shared.Run("perfx", "record", "-g", "./server")
	path := "PATH=" + shared.Dir + ":" + filepath.Dir(testenv.Binary(t)) + ":/usr/bin:/bin"
	for _, page := range manualPages(t) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			reader := docReader{t, testenv.Unprivileged(t), standIn}
			reader.Env = []string{path}
			reader.Run("cp", shared.Path("perf.data"), ".")
			for _, block := range readDocPage(t, page).blocks {
				reader.follow(block)
			}
		})
	}
}

func linkStandIn(t *testing.T, standIn, path string) {
	t.Helper()
	if err := os.Link(standIn, path); err != nil && !os.IsExist(err) {
		t.Fatal(err)
	}
}

// docReader types in what one page says.
type docReader struct {
	t *testing.T
	*testenv.Sandbox
	standIn string
}

func (r *docReader) follow(block docBlock) {
	script := block.text
	switch {
	case strings.HasPrefix(script, "$ "): // a transcript
		script = strings.Join(regexp.MustCompile(`(?m)^\$ .*$`).FindAllString(script, -1), "\n")
		script = strings.ReplaceAll("\n"+script, "\n$ ", "\n")
	case block.language == "" && regexp.MustCompile(`^(sudo )?perfx [\w-]+\s`).MatchString(script):
		r.t.Errorf("this block must be opened with ```sh:\n%s", script)
	case block.language != "sh":
		return
	}
	var flagsOnly, replacements []string
	for _, comment := range block.comments {
		mark := regexp.MustCompile(`^<!-- test-(before|as|flags-only \([^)]+\))(?:: (.*))? -->$`).FindStringSubmatch(comment)
		switch {
		case mark == nil:
			r.t.Errorf("%s is not a mark that we know", comment)
		case mark[1] == "before":
			r.run(mark[2])
		case mark[1] == "as":
			old, replacement, _ := strings.Cut(mark[2], " => ")
			replacements = append(replacements, r.partOf(script, old), replacement)
		default:
			flagsOnly = append(flagsOnly, r.partOf(script, mark[2]))
		}
	}
	for _, statement := range r.parse(script).Stmts {
		command := sourceOf(script, statement)
		changed := strings.NewReplacer(replacements...).Replace(command)
		skipped := slices.ContainsFunc(flagsOnly, func(part string) bool { return strings.Contains(command, part) })
		if skipped || changed != command {
			r.checkFlags(command)
		}
		if !skipped {
			r.run(changed)
		}
	}
}

func (r *docReader) partOf(script, part string) string {
	if !strings.Contains(script, part) {
		r.t.Errorf("a mark names %q, which is not in its block", part)
	}
	return part
}

func (r *docReader) parse(script string) *syntax.File {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		r.t.Fatalf("%v in\n%s", err, script)
	}
	return file
}

func sourceOf(script string, node syntax.Node) string {
	return script[node.Pos().Offset():node.End().Offset()]
}

// perfxCalls returns the arguments, as they are written, of each perfx in a command.
func (r *docReader) perfxCalls(command string) (calls [][]string) {
	syntax.Walk(r.parse(command), func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			var words []string
			for _, word := range call.Args {
				words = append(words, sourceOf(command, word))
			}
			for _, start := range [][]string{{"perfx"}, {"sudo", "perfx"}, {"go", "run", "./cmd/perfx"}} {
				if len(words) > len(start) && slices.Equal(words[:len(start)], start) {
					calls = append(calls, words[len(start):])
				}
			}
		}
		return true
	})
	return calls
}

// checkFlags asks for help as well, which comes only if the subcommand and every option are understood.
func (r *docReader) checkFlags(command string) {
	for _, args := range r.perfxCalls(command) {
		line := "perfx " + strings.Join(slices.Insert(args, 1, "--help"), " ")
		if result := r.Try("bash", "-c", line); result.Status != 0 || !strings.Contains(result.Stdout, "Usage:") {
			r.t.Errorf("%s\n%s", command, result.Stderr)
		}
	}
}

func (r *docReader) run(command string) {
	for _, name := range regexp.MustCompile(`[ '"]\./([\w-]+)`).FindAllStringSubmatch(" "+command, -1) {
		linkStandIn(r.t, r.standIn, r.Path(name[1]))
	}
	var args []string
	if calls := r.perfxCalls(command); len(calls) > 0 {
		args = calls[0]
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(words, arg) })
	}
	if (has("-a", "-C") || has("top") && !has("-p")) && (has("-g", "profile", "dwarf", "auto", "--off-cpu")) {
		r.t.Fatalf("%s would copy the stacks of other people's processes; mark it flags-only", command)
	}
	var env []string
	if has("stat", "compare") {
		env = append(env, "BRIEF=1")
	}
	if has(docPid, "top", "-a") {
		watched := r.Start(r.standIn, "--forever").Process
		defer watched.Kill() //nolint:errcheck // it may have ended
		command, env = strings.ReplaceAll(command, docPid, strconv.Itoa(watched.Pid)), append(env, "WATCHED="+strconv.Itoa(watched.Pid))
	}
	cmd := r.shell(command)
	cmd.Env = append(cmd.Env, env...)
	if has("top") || has("record", "stat", "profile") && has("-p", "-a") && !has("--", "--timeout", "--interval-count") {
		r.interrupt(cmd, env)
	} else if result := r.Finish(cmd); result.Status != 0 {
		r.t.Errorf("%s: status %d\n%s", command, result.Status, result.Stderr)
	}
}

// shell prepares a command. Only perfx itself is ever run as root.
func (r *docReader) shell(command string) *exec.Cmd {
	if rest, asRoot := strings.CutPrefix(command, "sudo perfx "); asRoot {
		root := testenv.New(r.t)
		root.Env = r.Env
		cmd := root.Command("unshare", inTracefs(r.t, "bash", "-o", "pipefail", "-c", "perfx "+rest)...)
		cmd.Dir = r.Dir
		return cmd
	}
	if strings.Contains(command, "sudo ") {
		r.t.Fatalf("%s would change the machine; mark it flags-only", command)
	}
	return r.Command("bash", "-o", "pipefail", "-c", command)
}

// interrupt runs a command that goes on until Ctrl-C, and presses that once it is at work and has had something to see.
func (r *docReader) interrupt(cmd *exec.Cmd, env []string) {
	output, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		r.t.Fatal(err)
	}
	var said strings.Builder
	atWork := regexp.MustCompile(`Ctrl-C|\d\.\d`)
	for lines := bufio.NewScanner(io.TeeReader(output, &said)); lines.Scan() && !atWork.MatchString(lines.Text()); {
	}
	r.Run("env", append(env, "sleep")...)
	_ = cmd.Process.Signal(syscall.SIGINT)
	_, _ = io.Copy(&said, output)
	if err := cmd.Wait(); err != nil {
		r.t.Errorf("%s: %v\n%s", cmd.Args[len(cmd.Args)-1], err, said.String())
	}
}
