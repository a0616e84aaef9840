package recorder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/safefile"
)

// maxAncestors bounds the search for a living process in the mount namespace of one that has ended.
const maxAncestors = 8

var errGone = errors.New("it was deleted or replaced before it could be read")

// reached is an open file that is known to be the one that was mapped. It outlives any unlink or unmount.
type reached struct {
	file    *os.File
	info    fs.FileInfo
	buildID []byte
}

// reach opens a mapped ELF file, which may have been deleted, or lie in another mount namespace.
func (k *keeper) reach(m *abi.Mmap) (reached, error) {
	name, task := strings.TrimSuffix(m.Path, " (deleted)"), int(m.Tid)
	routes := []string{
		capture.ProcPath(task, fmt.Sprintf("map_files/%x-%x", m.Start, m.Start+m.Len)), // only root may follow it
		capture.ProcPath(task, "root"+name),
		capture.ProcPath(task, "exe"),
	}
	for pid, n := k.parents[m.Pid], 0; pid != 0 && n < maxAncestors; pid, n = k.parents[pid], n+1 {
		routes = append(routes, capture.ProcPath(int(pid), "root"+name))
	}
	failure := errGone
	for _, route := range append(routes, name) {
		file, err := safefile.OpenRegular(route)
		if err != nil {
			if route == name && !errors.Is(err, fs.ErrNotExist) {
				failure = cause(err)
			}
			continue
		}
		found, err := verify(file, m)
		if err == nil {
			return found, nil
		}
		if _ = file.Close(); errors.Is(err, object.ErrNotELF) {
			return reached{}, err
		}
	}
	return reached{}, failure
}

// verify compares a file with what the kernel said of the mapping: its build id, or else its inode.
func verify(file *os.File, m *abi.Mmap) (found reached, err error) {
	found.file = file
	if found.info, err = file.Stat(); err != nil {
		return found, err
	}
	if len(m.BuildID) == 0 && !hasInode(found, m) {
		return found, errGone
	}
	err = parallel.Guard(func() error {
		image, err := object.Map(file)
		if err == nil {
			found.buildID = image.BuildID[:min(len(image.BuildID), abi.MaxLongBuildID)]
			image.Close()
		}
		return err
	})
	if len(m.BuildID) > 0 && string(found.buildID) != string(m.BuildID) {
		return found, errGone
	}
	return found, err
}

func hasInode(found reached, m *abi.Mmap) bool {
	stat := found.info.Sys().(*syscall.Stat_t)
	if stat.Ino != m.Inode {
		return false
	}
	// On these two, stat shows the device of a subvolume or a layer, and the kernel's records that of the whole.
	var system unix.Statfs_t
	return stat.Dev == unix.Mkdev(m.Major, m.Minor) || unix.Fstatfs(int(found.file.Fd()), &system) == nil &&
		(system.Type == unix.BTRFS_SUPER_MAGIC || system.Type == unix.OVERLAYFS_SUPER_MAGIC)
}
