package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

const bashCompletion = "/usr/share/bash-completion/bash_completion"

// withPerfxOnPath lets a sandbox's shells find the binary under test by its name.
func withPerfxOnPath(t *testing.T, s *testenv.Sandbox) *testenv.Sandbox {
	s.Env = append(s.Env, "PATH="+filepath.Dir(testenv.Binary(t))+":"+os.Getenv("PATH"))
	return s
}

func TestTabCompletesInBash(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(bashCompletion); err != nil {
		testenv.Missing(t, "bash-completion")
	}
	s := withPerfxOnPath(t, testenv.New(t))
	s.Write("before.data", nil)
	s.Write("beside/file", nil)
	// The key after Tab saves the line as it then stands, and clears it.
	s.Write("rc", []byte(". "+bashCompletion+"\n. <(perfx completion bash)\n"+`bind -x '"%": echo "$READLINE_LINE" >>lines; READLINE_LINE='`+"\n"))
	lines := [][2]string{
		{"flameg", "flamegraph "},
		{"kvm --host buildid-l", "kvm --host buildid-list "},
		{"report --no-chi", "report --no-children "},
		{"report --no-chi --sort comm,srcf", "report --no-chi --sort comm,srcfile "},
		{"report -s comm,srcf\t\b,tg", "report -s comm,srcfile,tgid "},
		{"report --sort=srcf", "report --sort=srcfile "},
		{"report -g frac", "report -g fractal "},
		{"report -i bef", "report -i before.data "},
		{"report --symfs be", "report --symfs beside/"},
		{"doctor bef", "doctor bef"},
		{"diff bef", "diff before.data "},
		{"diff -s srcf", "diff -s srcfile "},
		{"script -F +pid,+symo", "script -F +pid,+symoff "},
		{"export -f pp", "export -f pprof "},
		{"record --call-graph dw", "record --call-graph dwarf "},
		{"record -gF99 -e cs:u,minor-f", "record -gF99 -e cs:u,minor-faults "},
		{"record -g -- ./bef", "record -g -- ./before.data "},
		{"list major-f", "list major-faults "},
		{"config report.chi", "config report.children "},
	}
	keys, want := "", ""
	for _, line := range lines {
		keys, want = keys+"perfx "+line[0]+"\t%", want+"perfx "+line[1]+"\n"
	}
	shell := s.Command("bash", "--rcfile", "rc", "-i")
	shell.Stdin, shell.SysProcAttr.Setsid = strings.NewReader(keys+"exit\n"), true
	result := s.Finish(shell)
	got, err := os.ReadFile(s.Path("lines"))
	if err != nil {
		t.Fatalf("%v: %+v", err, result)
	}
	wantSameText(t, "the completed lines", want, strings.ReplaceAll(string(got), `\,`, ","))
}

func TestCompletionsLoadInZshAndFish(t *testing.T) {
	t.Parallel()
	s := withPerfxOnPath(t, testenv.New(t))
	wantText(t, s.Run("fish", "--no-config", "-c", `perfx completion fish | source; complete -C "perfx export -f p"`).Stdout, "^pprof\nparquet\n$|^parquet\npprof\n$")
	wantText(t, s.Run("zsh", "-fc", `autoload compinit; compinit -uD; source <(perfx completion zsh); print $_comps[perfx]`).Stdout, "^_perfx\n$")
}

func TestVersionIsTheSameEitherWay(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	version := s.Run("perfx", "version").Stdout
	wantText(t, version, `^perfx version (devel|\d+\.\d+\.\d+\S*) \(go1\S+ linux/\w+\)\n$`)
	wantSameText(t, "--version", version, s.Run("perfx", "--version").Stdout)
	wantText(t, s.Run("perfx", "version", "--build-options").Stdout, `CGO_ENABLED +0`, `spf13/cobra +v1`)
}
