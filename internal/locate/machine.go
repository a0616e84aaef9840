package locate

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/object"
)

// ThisMachine is the origin of a recording that is being made here.
func ThisMachine() Origin {
	var name unix.Utsname
	_ = unix.Uname(&name)
	return Origin{
		Arch:      unix.ByteSliceToString(name.Machine[:]),
		Hostname:  unix.ByteSliceToString(name.Nodename[:]),
		OSRelease: unix.ByteSliceToString(name.Release[:]),
	}
}

func agrees(recorded, here string) bool { return recorded == "" || recorded == here }

// isThisMachine reports whether nothing in the recording says that it was made elsewhere.
func (o Origin) isThisMachine() bool {
	here := ThisMachine()
	return agrees(o.Hostname, here.Hostname) && agrees(o.Arch, here.Arch)
}

func (o Origin) isThisKernel() bool {
	here := ThisMachine()
	return agrees(o.OSRelease, here.OSRelease) && agrees(o.Arch, here.Arch)
}

func (o Origin) isThisBoot() bool {
	return o.isThisMachine() && o.isThisKernel() && (o.RecordedAt.IsZero() || o.RecordedAt.After(bootTime()))
}

// RunningKernelID returns the running kernel's build id, or "".
func RunningKernelID() string { return noteID("/sys/kernel/notes") }

// RunningModuleID returns the build id of a loaded module, or "".
func RunningModuleID(name string) string {
	return noteID(filepath.Join("/sys/module", filepath.Join("/", name), "notes/.note.gnu.build-id"))
}

func noteID(path string) string {
	notes, _ := os.ReadFile(path)
	return string(object.NoteBuildID(notes, binary.NativeEndian))
}

func stat(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func inode(info fs.FileInfo) uint64 { return stat(info).Ino }

// lastChange is when a file's content most likely last changed. Tools set the modification time back, so the inode's
// change time counts too, unless a hard link, such as those in perf's cache, explains it.
func lastChange(info fs.FileInfo) time.Time {
	if stat(info).Nlink == 1 {
		return inodeChange(info)
	}
	return info.ModTime()
}
