package capture

import (
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
)

// Cgroups lists the cgroups that there are now, by their paths below the root. Only version 2 has ids.
func Cgroups() (cgroups []abi.Cgroup) {
	root := cgroupRoot()
	_ = filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil //nolint:nilerr // it has been removed meanwhile
		}
		cgroup := abi.Cgroup{Path: path.Join("/", strings.TrimPrefix(dir, root))}
		if handle, _, err := unix.NameToHandleAt(unix.AT_FDCWD, dir, 0); err == nil && handle.Size() == 8 {
			cgroup.ID = abi.Native.Uint64(handle.Bytes())
		}
		cgroups = append(cgroups, cgroup)
		return nil
	})
	return cgroups
}

// AppendCgroups makes up the records of the cgroups that are already there, if the stream has such records.
func (s *Stream) AppendCgroups(dst []byte) []byte {
	if !s.sampling.Cgroups || s.sampling.Unasked&EarlierCgroups != 0 {
		return dst
	}
	for _, cgroup := range Cgroups() {
		dst = s.Layout().AppendCgroup(dst, cgroup, s.Origin(-1, -1))
	}
	return dst
}
