package capture

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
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

// cgroupRoot finds the hierarchy with the perf_event controller, which cgroup2 has unless a version 1 mount took it.
func cgroupRoot() (root string) {
	for _, mount := range Mounts() {
		switch {
		case mount.HasController("perf_event"):
			return mount.Point
		case mount.Type == "cgroup2" && root == "":
			root = mount.Point
		}
	}
	return root
}

func (s *Scope) findCgroups() error {
	root := cgroupRoot()
	if root == "" {
		return errors.New("no cgroup file system with the perf_event controller is mounted; mount cgroup2 on /sys/fs/cgroup")
	}
	for _, name := range s.Cgroups {
		path := ""
		if name != "" {
			path = filepath.Join(root, strings.TrimPrefix(name, root+"/"))
			if info, err := os.Stat(path); err != nil || !info.IsDir() {
				return fmt.Errorf("there is no cgroup %q; give its path below %s, as /proc/PID/cgroup shows it", name, root)
			}
		}
		s.cgroupPaths = append(s.cgroupPaths, path)
	}
	return nil
}

// cgroupOf returns the directory of the cgroup that limits an event, or "".
func (s *Scope) cgroupOf(event int) string {
	switch {
	case len(s.cgroupPaths) == 1:
		return s.cgroupPaths[0]
	case event < len(s.cgroupPaths):
		return s.cgroupPaths[event]
	}
	return ""
}
