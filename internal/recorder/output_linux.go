package recorder

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safefile"
)

// output is where a recording goes. A regular file is written under a hidden name until the workload has
// started, so that a failed start leaves the previous recording alone. It is locked for as long as it is open.
type output struct {
	file     *os.File
	path     string
	hidden   string // empty for a pipe or a device, and after commit
	stamped  string // its name once it has been rotated
	moved    bool   // somebody else has renamed or deleted it
	isPipe   bool
	isStdout bool // the workload must then keep out of it

	// A live recording has no file, but a reader in this process, which also wants the code that was mapped.
	reader io.Writer
	files  *mappedFiles
}

func openOutput(path string) (*output, error) {
	o := &output{path: path}
	if path != "-" {
		var err error
		if o.path, err = safefile.Follow(path); err != nil {
			return nil, err
		}
	}
	info, err := os.Stat(o.path)
	stdout, _ := os.Stdout.Stat()
	switch {
	case path == "":
		return nil, errors.New("the name after -o is empty; name a file, or - for standard output")
	case path == "-", o.path != path && os.SameFile(info, stdout) && info.Mode().IsRegular(): // /dev/stdout, redirected
		// Go ends a program whose write to descriptor 1 meets a closed pipe.
		var fd int
		fd, err = unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 3)
		o.file, o.isPipe, o.isStdout = os.NewFile(uintptr(fd), "standard output"), true, true
	case err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0:
		o.file, err = os.OpenFile(o.path, os.O_WRONLY|unix.O_NOCTTY, 0)
		o.isPipe, o.isStdout = true, info.Mode()&fs.ModeNamedPipe != 0 && os.SameFile(info, stdout)
	case err == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf("cannot record to %s, which is a directory, a socket or a disk; name a file with -o", path)
	case err == nil && o.path != path && info.Size() > 0 && !isRecording(o.path):
		// Whoever made the directory, such as a repository's author, may have put a perf.data there.
		return nil, fmt.Errorf("%s is a symbolic link to %s, which is not a recording; to replace that, give -o %[2]s", path, o.path)
	default:
		err = o.createHidden()
	}
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, fmt.Errorf("another recorder is writing %s; choose another name with -o", path)
	case err != nil:
		return nil, fmt.Errorf("cannot create %s: %w; choose another place with -o", path, cause(err))
	case o.isPipe && term.IsTerminal(int(o.file.Fd())):
		_ = o.file.Close()
		return nil, errors.New("a recording is binary, and would garble this terminal; redirect it, or name a file with -o")
	}
	return o, nil
}

func isRecording(path string) bool {
	is, _ := perfdata.IsRecording(path)
	return is
}

// cause drops the operation and the path, which may be the hidden one.
func cause(err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return err
}

// createHidden takes the hidden name first and looks at the real one second. A rival renames the one to the
// other, so it is seen at one of them.
func (o *output) createHidden() error {
	err := o.createBeside()
	if err == nil {
		if err = whileLocked(o.path, func(*os.File) error { return nil }); err != nil {
			_ = o.close()
		}
	}
	return err
}

// createBeside creates and locks the file under its hidden name.
func (o *output) createBeside() error {
	hidden := filepath.Join(filepath.Dir(o.path), "."+filepath.Base(o.path)+".new")
	err := whileLocked(hidden, func(stale *os.File) error {
		if !isAt(stale, hidden) {
			return unix.EWOULDBLOCK
		}
		return os.Remove(hidden) // left by a recorder that was killed as it started
	})
	if err != nil {
		return err
	}
	if o.file, err = os.OpenFile(hidden, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); errors.Is(err, fs.ErrExist) {
		return unix.EWOULDBLOCK
	} else if err != nil {
		return err
	}
	if lock(o.file) != nil || !isAt(o.file, hidden) {
		_ = o.file.Close()
		return unix.EWOULDBLOCK
	}
	o.hidden = hidden
	return nil
}

func (o *output) newWriter(header *perfdata.Header) (*perfdata.Writer, error) {
	if o.reader != nil {
		return perfdata.NewPipeWriter(o.reader, header)
	}
	if o.isPipe {
		return perfdata.NewPipeWriter(o.file, header)
	}
	return perfdata.NewFileWriter(o.file, header)
}

// commit gives the file its real name, and the previous recording the name PATH.old.
func (o *output) commit() error {
	if o.hidden == "" {
		return nil
	}
	var err error
	if previous, missing := os.Lstat(o.path); missing == nil && previous.Size() > 0 {
		err = os.Rename(o.path, o.path+".old")
	}
	if err == nil {
		err = os.Rename(o.hidden, o.path)
	}
	if err != nil {
		return fmt.Errorf("cannot move the previous %s to %[1]s.old: %w; choose another name with -o", o.path, cause(err))
	}
	o.hidden = ""
	return nil
}

func (o *output) close() error {
	if o.hidden != "" {
		_ = os.Remove(o.hidden)
	}
	return o.file.Close()
}

// explain names the fix for an error in writing.
func (o *output) explain(err error) error {
	switch {
	case errors.Is(err, unix.EPIPE):
		return errors.New("the program that was reading the recording has closed the pipe; to keep all of it, record to a file with -o FILE")
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT), errors.Is(err, unix.EFBIG):
		return fmt.Errorf("cannot write more to %s: %w; free some space, record elsewhere with -o, or record less with -z or a lower -F", o.path, cause(err))
	case err != nil:
		return fmt.Errorf("cannot write %s: %w", o.path, cause(err))
	}
	return nil
}
