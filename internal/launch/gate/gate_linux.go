// Package gate is the child's half of package launch: perfx, started again under the name Name, waits here and
// then becomes the workload.
//
// It works in an init function because exec must come from the main thread, on which the events were opened.
// It imports next to nothing, so that Go runs it before the init functions of the libraries.
package gate

import (
	"os"
	"syscall"
	"unsafe"
)

// Name is the helper's argv[0]. The socket's number, the program's path and the workload's own argv follow.
const Name = "perfx-launch"

// Message is what the helper sends: once when it is ready, once just before exec, and again if exec fails.
type Message struct {
	Usage syscall.Rusage
	Errno syscall.Errno
}

// Bytes returns the message's own memory. Both ends are the same program, so they agree on its layout.
func (m *Message) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(m)), unsafe.Sizeof(*m)) }

// Shell runs a file that exec does not know, which is taken for a script with no #! line, as execvp does.
const Shell = "/bin/sh"

// ScriptArgs returns Shell's arguments for such a file.
func ScriptArgs(path string, args []string) []string {
	return append([]string{"sh", path}, args[1:]...)
}

func init() {
	if len(os.Args) >= 4 && os.Args[0] == Name {
		becomeWorkload(os.Args[1], os.Args[2], os.Args[3:])
		syscall.Exit(127)
	}
}

func becomeWorkload(socketNumber, path string, args []string) {
	socket := 0
	for _, digit := range socketNumber {
		socket = socket*10 + int(digit-'0')
	}
	syscall.CloseOnExec(socket)
	var message Message
	send := func() { _, _ = syscall.Write(socket, message.Bytes()) } // without a parent, the read below ends us
	send()
	if n, _ := syscall.Read(socket, make([]byte, 1)); n != 1 {
		return
	}
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &message.Usage) // cannot fail with these arguments
	send()
	err := syscall.Exec(path, args, os.Environ())
	if err == syscall.ENOEXEC {
		err = syscall.Exec(Shell, ScriptArgs(path, args), os.Environ())
	}
	message.Errno, _ = err.(syscall.Errno) //nolint:errorlint // a bare errno
	send()
}
