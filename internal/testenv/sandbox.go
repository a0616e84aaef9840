package testenv

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	nobody         = 65534
	commandTimeout = 3 * time.Minute
)

// Sandbox runs commands in an empty directory that is also their HOME.
type Sandbox struct {
	Dir string
	Env []string // added to every command's environment

	t    testing.TB
	user *syscall.Credential
}

// Result is what a finished command left behind. Status is 128+N after signal N.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// New makes a sandbox that is removed when the test ends.
func New(t testing.TB) *Sandbox {
	t.Helper()
	// Not t.TempDir: its parent is closed to other users.
	dir, err := os.MkdirTemp("", "perfx-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return &Sandbox{Dir: dir, t: t}
}

// Unprivileged makes a sandbox whose commands run as an ordinary user, even if the test runs as root.
func Unprivileged(t testing.TB) *Sandbox {
	t.Helper()
	s := New(t)
	if os.Geteuid() == 0 {
		if err := os.Chown(s.Dir, nobody, nobody); err != nil {
			t.Fatal(err)
		}
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return s
}

// Path returns the absolute path of a file in the sandbox.
func (s *Sandbox) Path(elem ...string) string {
	return filepath.Join(s.Dir, filepath.Join(elem...))
}

// Write creates a file, and its directories, in the sandbox and returns its path.
func (s *Sandbox) Write(name string, content []byte) string {
	s.t.Helper()
	path := s.Path(name)
	// A child that another test forks meanwhile would hold the file open, and running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// Command prepares a command that is killed when the test ends. The program "perfx" is the binary under test.
func (s *Sandbox) Command(program string, args ...string) *exec.Cmd {
	s.t.Helper()
	switch {
	case program == "perfx":
		program = Binary(s.t)
	case !strings.Contains(program, "/"):
		program = Tool(s.t, program)
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = s.Dir
	cmd.Env = append([]string{"HOME=" + s.Dir, "PATH=" + os.Getenv("PATH"), "LC_ALL=C"}, s.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	cmd.WaitDelay = time.Second
	return cmd
}

// Finish runs a prepared command to its end, whatever its status.
func (s *Sandbox) Finish(cmd *exec.Cmd) Result {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.t.Fatalf("%v: %v", cmd.Args, err)
	}
	status := cmd.ProcessState.ExitCode()
	if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	return Result{stdout.String(), stderr.String(), status}
}

// Try runs a command to its end, whatever its status.
func (s *Sandbox) Try(program string, args ...string) Result {
	s.t.Helper()
	return s.Finish(s.Command(program, args...))
}

// Run runs a command that must succeed.
func (s *Sandbox) Run(program string, args ...string) Result {
	s.t.Helper()
	result := s.Try(program, args...)
	if result.Status != 0 {
		s.t.Fatalf("%s %s: status %d\n%s", program, strings.Join(args, " "), result.Status, result.Stderr)
	}
	return result
}

// Start starts a command that is killed and reaped when the test ends.
func (s *Sandbox) Start(program string, args ...string) *exec.Cmd {
	s.t.Helper()
	cmd := s.Command(program, args...)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd
}

// Compile builds a source file, named relative to the test's package, into the sandbox and returns the
// program's path. The compiler is "go" or takes "FLAGS -o OUT SOURCE", as gcc, clang and rustc do.
func (s *Sandbox) Compile(output, compiler, source string, flags ...string) string {
	s.t.Helper()
	if compiler == "go" {
		flags = append([]string{"build"}, flags...)
	}
	// Compilers keep the real HOME, where their caches and toolchains are.
	cmd := exec.Command(Tool(s.t, compiler), append(flags, "-o", s.Path(output), source)...)
	if text, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %v\n%s", cmd.Args, err, text)
	}
	return s.Path(output)
}
