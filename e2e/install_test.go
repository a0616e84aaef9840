package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// cloneSource commits the source as it is now, tags it, and returns a clone of that from a URL.
func cloneSource(t *testing.T, tag string) *testenv.Sandbox {
	t.Helper()
	source, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	origin, clone := testenv.New(t), testenv.New(t)
	origin.Run("git", "init", "--quiet", "--bare")
	inSource := []string{"--git-dir", origin.Dir, "--work-tree", source, "-c", "user.name=test", "-c", "user.email="}
	origin.Run("git", append(inSource, "add", "--all")...)
	origin.Run("git", append(inSource, "commit", "--quiet", "--message", "The source")...)
	origin.Run("git", "tag", tag)
	clone.Run("git", "clone", "--quiet", "file://"+origin.Dir, ".")
	return clone
}

// goIn runs go with its real caches. The flags let all the builds here share one compilation.
func goIn(t *testing.T, dir string, env []string, args ...string) {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "GOFLAGS=-trimpath -pgo=off"), env...)
	if text, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, text)
	}
}

// expectProfilesAlone runs an installed perfx, with only its folder on PATH, as root and as an ordinary user.
func expectProfilesAlone(t *testing.T, bin, version string) {
	t.Helper()
	for name, sandbox := range map[string]func(testing.TB) *testenv.Sandbox{"root": testenv.New, "ordinary user": testenv.Unprivileged} {
		t.Run(name, func(t *testing.T) {
			if name == "root" {
				testenv.Root(t)
			}
			s := sandbox(t)
			s.Compile("server", "gcc", "testdata/docs/standin.c", "-pthread")
			s.Env = []string{"PATH=" + bin}
			wantText(t, s.Run("env", "perfx", "version").Stdout, "^perfx version "+version+" ")
			result := s.Run("env", "perfx", "profile", "--", "./server")
			wantText(t, result.Stdout+result.Stderr, `% +handle_request +server`, `parse_header ← main`)
			wantText(t, s.Run("cat", "perf.data.html").Stdout, `(?i)<!doctype html>`)
		})
	}
}

func TestInstalledPerfxNeedsNothingElse(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "dpkg-deb")
	clone, out := cloneSource(t, "v0.3.0-rc.1"), testenv.Unprivileged(t)
	goIn(t, clone.Dir, []string{"CGO_ENABLED=0"}, "run", "./packaging", "-targets", "linux/"+runtime.GOARCH, "-o", out.Dir)
	// An empty value leaves the choice to Go, as a plain 'go install' does.
	goIn(t, clone.Dir, []string{"CGO_ENABLED=", "GOBIN=" + out.Path("gobin")}, "install", "./cmd/perfx")
	if err := os.RemoveAll(clone.Dir); err != nil {
		t.Fatal(err)
	}
	deb, top := "perfx_0.3.0~rc.1_"+runtime.GOARCH+".deb", "perfx_0.3.0-rc.1_linux_"+runtime.GOARCH
	wantSameText(t, "the checksums", top+".tar.gz: OK\n"+deb+": OK\n", out.Run("sha256sum", "--check", "SHA256SUMS").Stdout)
	out.Run("dpkg-deb", "--extract", deb, "deb")
	out.Run("tar", "-xzf", top+".tar.gz")

	t.Run("go install", func(t *testing.T) { expectProfilesAlone(t, out.Path("gobin"), "0.3.0-rc.1") })
	t.Run("deb", func(t *testing.T) { expectProfilesAlone(t, out.Path("deb/usr/bin"), "0.3.0-rc.1") })
	t.Run("contents", func(t *testing.T) {
		binary, err := elf.Open(out.Path(top, "bin/perfx"))
		if err != nil {
			t.Fatal(err)
		}
		defer binary.Close()
		if binary.Section(".interp") != nil {
			t.Error("the binary is not static")
		}
		out.Run("diff", "--recursive", "--exclude", "zsh", top, "deb/usr")
		wantText(t, out.Run("dpkg-deb", "--contents", deb).Stdout, `-rwxr-xr-x root/root .* ./usr/bin/perfx\n`, `-rw-r--r-- root/root .*/perfx/copyright\n`,
			`bash-completion/completions/perfx\n`, `zsh/vendor-completions/_perfx\n`, `fish/vendor_completions.d/perfx.fish\n`)
		licences := out.Run("cat", top+"/share/doc/perfx/THIRD-PARTY-LICENSES").Stdout
		for line := range strings.Lines(out.Run(out.Path(top, "bin/perfx"), "version", "--build-options").Stdout) {
			if fields := strings.Fields(line); strings.Contains(fields[0], "/") && !strings.Contains(licences, "==== "+fields[0]+" "+fields[1]) {
				t.Errorf("the licence of %s is missing", fields[0])
			}
		}
	})
	t.Run("man pages", func(t *testing.T) {
		out.Env = []string{"MANPATH=" + out.Path(top, "share/man")}
		for _, name := range commandsUnder(out.Run("perfx", "--help").Stdout) {
			page := out.Run("man", "--warnings", "perfx-"+name)
			if page.Stderr != "" {
				t.Errorf("perfx-%s: %s", name, page.Stderr)
			}
			for flag := range flagsInHelp(out.Run("perfx", name, "--help").Stdout) {
				if !strings.Contains(page.Stdout, flag) {
					t.Errorf("perfx-%s lacks %s", name, flag)
				}
			}
		}
		wantText(t, out.Run("man", "perfx-kvm-stat-report").Stdout, `--vcpu number`)
	})
}
