// Package launch starts a workload that waits, before its exec, until its events are open.
package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/launch/gate"
)

// Command is a workload. A nil file means ours.
type Command struct {
	Args                  []string
	Stdin, Stdout, Stderr *os.File
}

// Child is a prepared workload. Open its events on Pid with enable_on_exec, then call Release or Abandon.
type Child struct {
	Pid int

	name     string
	socket   *os.File
	released time.Time
	overhead syscall.Rusage
	done     chan struct{}
	exit     Exit

	reaping sync.Mutex // keeps a signal from reaching another process that was given the same pid
	reaped  bool
}

// Exit is how a workload ended and what it used, with the children that it waited for.
type Exit struct {
	Status       int            // 128+N after signal N
	Signal       syscall.Signal // 0 if it exited by itself
	Elapsed      time.Duration  // from Release
	User, System time.Duration
	PeakMemory   int64 // bytes. The kernel carries it over exec, so it is never less than perfx's own at Prepare.
	Switches     int64 // voluntary and involuntary
}

// Prepare starts a process that will become the workload, and returns once it is waiting.
func Prepare(command Command) (*Child, error) {
	name := command.Args[0]
	path, err := find(name)
	if err != nil {
		return nil, err
	}
	setFileLimit(firstFileLimit()) // the events that needed more are closed
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, cannotRun(name, err)
	}
	child := &Child{name: name, socket: os.NewFile(uintptr(sockets[0]), "launch"), done: make(chan struct{})}
	if child.Pid, err = startHelper(command, path, sockets[1]); err != nil {
		_ = child.socket.Close()
		return nil, cannotRun(name, err)
	}
	if _, err := child.socket.Read(new(gate.Message).Bytes()); err != nil {
		child.Abandon()
		return nil, cannotRun(name, errors.New("it was killed before it started"))
	}
	return child, nil
}

// startHelper leaves the socket at its own number, so that it displaces no descriptor that the workload
// inherits through us, such as make's jobserver.
func startHelper(command Command, path string, socket int) (int, error) {
	defer unix.Close(socket)
	if _, err := unix.FcntlInt(uintptr(socket), unix.F_SETFD, 0); err != nil {
		return 0, err
	}
	pid, err := command.spawn("/proc/self/exe", append([]string{gate.Name, strconv.Itoa(socket), path}, command.Args...))
	if errors.Is(err, syscall.ENOENT) {
		err = errors.New("perfx needs /proc to start it; run 'mount -t proc proc /proc'")
	}
	return pid, err
}

// Start starts a workload at once, with no helper, for a caller that needs no events opened on its pid.
// It inherits those that were opened with inherit on the calling thread. See CanStart.
func Start(command Command) (*Child, error) {
	name := command.Args[0]
	path, err := find(name)
	if err != nil {
		return nil, err
	}
	child := &Child{name: name, released: time.Now(), done: make(chan struct{})}
	if child.Pid, err = command.spawn(path, command.Args); errors.Is(err, syscall.ENOEXEC) {
		child.Pid, err = command.spawn(gate.Shell, gate.ScriptArgs(path, command.Args))
	}
	if err != nil {
		return nil, cannotRun(name, err)
	}
	go child.reap()
	return child, nil
}

func (c Command) spawn(path string, args []string) (int, error) {
	files := []uintptr{cmp.Or(c.Stdin, os.Stdin).Fd(), cmp.Or(c.Stdout, os.Stdout).Fd(), cmp.Or(c.Stderr, os.Stderr).Fd()}
	return syscall.ForkExec(path, args, &syscall.ProcAttr{Env: os.Environ(), Files: files})
}

func find(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", cannotRun(name, errors.Unwrap(err))
	}
	return path, nil
}

func cannotRun(name string, cause error) error {
	switch {
	case errors.Is(cause, exec.ErrNotFound):
		return fmt.Errorf("cannot run %q: it is not on PATH; check its name, or give its path, as in ./%s", name, name)
	case errors.Is(cause, os.ErrNotExist):
		return fmt.Errorf("cannot run %q: it, or the interpreter that it names, does not exist; check the path", name)
	case errors.Is(cause, os.ErrPermission):
		return fmt.Errorf("cannot run %q: permission denied; check that it is a program and is executable (chmod +x)", name)
	}
	return fmt.Errorf("cannot run %q: %w", name, cause)
}

// Release lets the workload go, and returns once its exec has succeeded or failed.
func (c *Child) Release() error {
	defer c.socket.Close()
	c.released = time.Now()
	_, _ = c.socket.Write([]byte{1}) // a helper that was killed shows in its status
	var message gate.Message
	for {
		if _, err := c.socket.Read(message.Bytes()); err != nil {
			break // exec closed the other end
		}
	}
	if c.overhead = message.Usage; message.Errno != 0 {
		c.reap()
		return cannotRun(c.name, message.Errno)
	}
	go c.reap()
	return nil
}

// Abandon ends a child that was never released. After Release it does nothing, so it can be deferred.
func (c *Child) Abandon() {
	if c.socket.Close() == nil {
		c.reap()
	}
}

// Done is closed when the workload has ended.
func (c *Child) Done() <-chan struct{} { return c.done }

// Wait waits for a released workload to end.
func (c *Child) Wait() Exit {
	<-c.done
	return c.exit
}

// Signal sends a signal to the workload, unless it has ended.
func (c *Child) Signal(signal syscall.Signal) {
	c.reaping.Lock()
	defer c.reaping.Unlock()
	if !c.reaped {
		_ = unix.Kill(c.Pid, signal) // fails only for a workload that changed its user
	}
}

func (c *Child) reap() {
	defer close(c.done)
	for errors.Is(unix.Waitid(unix.P_PID, c.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	elapsed := time.Since(c.released)
	c.reaping.Lock()
	defer c.reaping.Unlock()
	var (
		status syscall.WaitStatus
		usage  syscall.Rusage
	)
	_, _ = syscall.Wait4(c.Pid, &status, 0, &usage) // it is our zombie
	c.reaped = true
	c.exit = Exit{
		Status:     status.ExitStatus(),
		Elapsed:    elapsed,
		User:       time.Duration(max(0, usage.Utime.Nano()-c.overhead.Utime.Nano())),
		System:     time.Duration(max(0, usage.Stime.Nano()-c.overhead.Stime.Nano())),
		PeakMemory: usage.Maxrss << 10,
		Switches:   max(0, usage.Nvcsw+usage.Nivcsw-c.overhead.Nvcsw-c.overhead.Nivcsw),
	}
	if status.Signaled() {
		c.exit.Signal, c.exit.Status = status.Signal(), 128+int(status.Signal())
	}
}
