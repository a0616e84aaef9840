package locate

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/safefile"
)

// RunningVDSO returns the vDSO that this kernel gives to processes of its own word size.
func RunningVDSO() (*object.File, error) {
	const atSysinfoEhdr, maxPages = 33, 64
	vector, err := unix.Auxv()
	if err != nil {
		return nil, err
	}
	for _, pair := range vector {
		if pair[0] != atSysinfoEhdr {
			continue
		}
		// It lies outside Go's heap. /proc/self/mem is no way to it: that is closed to a program with file capabilities.
		start := *(**byte)(unsafe.Pointer(&pair[1]))
		// Its length is in its headers, so take page after page until they are whole.
		var file *object.File
		err = parallel.Guard(func() (err error) {
			for pages := 1; pages <= maxPages && file == nil; pages++ {
				file, err = object.Parse(bytes.Clone(unsafe.Slice(start, pages*os.Getpagesize())))
			}
			return err
		})
		return file, err
	}
	return nil, errors.New("this kernel maps no vDSO")
}

// followKallsyms starts to read the running kernel's list.
func followKallsyms(pace func()) (*kallsyms.List, error) {
	fd, err := unix.Open(runningKallsyms, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return kallsyms.Follow(busyFile{fd, pace}), nil
}

// busyFile is a descriptor whose reads compute and never wait. They do not tell Go's scheduler, which would give the
// processor away during each and make the reader queue for it afterwards.
type busyFile struct {
	fd   int
	pace func()
}

func (f busyFile) Read(p []byte) (int, error) {
	f.pace()
	// The pointer is converted in the call itself, as unsafe requires.
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(f.fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	switch {
	case errno == unix.EINTR:
		return 0, nil
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	return int(n), nil
}

func (f busyFile) Close() error { return unix.Close(f.fd) }

func bootTime() time.Time { return capture.BootTime() }

// inodeChange is when a file's content or attributes last changed. No tool can set it back.
func inodeChange(info fs.FileInfo) time.Time { return time.Unix(stat(info).Ctim.Unix()) }

// creation is when a file was made, or the zero time if its file system does not say.
func creation(path string) time.Time {
	var s unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &s); err != nil || s.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(s.Btime.Sec, int64(s.Btime.Nsec))
}

// sameGeneration tells a reused inode number apart, where the recording and the file system both keep a generation.
func sameGeneration(path string, recorded uint64) bool {
	const getVersion = 0x80087601 // FS_IOC_GETVERSION
	if recorded == 0 {
		return true
	}
	file, err := safefile.OpenRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	generation, err := unix.IoctlGetInt(int(file.Fd()), getVersion)
	return err != nil || uint32(generation) == uint32(recorded)
}

// processStart returns the zero time for a process that is not running.
func processStart(pid int32) time.Time { return capture.StartTime(int(pid)) }

// processView returns a running process's root directory, and the pid that it sees itself. The root is empty if it has ended.
func processView(pid int32) (root string, ownPid int32) {
	own, root := capture.OwnPid(int(pid)), capture.ProcPath(int(pid), "root")
	if _, err := os.Stat(root); err != nil || own == 0 {
		return "", 0
	}
	return root, int32(own)
}
