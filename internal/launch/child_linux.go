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
	MemoryFloor  int64 // a PeakMemory up to this may be that of the launch, and not the workload's
	Switches     int64 // voluntary and involuntary
}

// execSlack is what the helper may still touch between its last look at its own memory and its exec.
const execSlack = 512 << 10

// Prepare starts a process that will become the workload, and returns once it is waiting.
func Prepare(command Command) (*Child, error) {
	name := command.Args[0]
	path, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return nil, cannotRun(name, errors.Unwrap(err))
	}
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
	files := []uintptr{cmp.Or(command.Stdin, os.Stdin).Fd(), cmp.Or(command.Stdout, os.Stdout).Fd(), cmp.Or(command.Stderr, os.Stderr).Fd()}
	args := append([]string{gate.Name, strconv.Itoa(socket), path}, command.Args...)
	return syscall.ForkExec("/proc/self/exe", args, &syscall.ProcAttr{Env: os.Environ(), Files: files})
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
		Status:      status.ExitStatus(),
		Elapsed:     elapsed,
		User:        time.Duration(max(0, usage.Utime.Nano()-c.overhead.Utime.Nano())),
		System:      time.Duration(max(0, usage.Stime.Nano()-c.overhead.Stime.Nano())),
		PeakMemory:  usage.Maxrss << 10,
		MemoryFloor: c.overhead.Maxrss<<10 + execSlack,
		Switches:    max(0, usage.Nvcsw+usage.Nivcsw-c.overhead.Nvcsw-c.overhead.Nivcsw),
	}
	if status.Signaled() {
		c.exit.Signal, c.exit.Status = status.Signal(), 128+int(status.Signal())
	}
}
