package recorder

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

func lock(file *os.File) error {
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return err
	}
	return nil // some file systems have no locks
}

// whileLocked runs action unless a recorder holds the file. It does nothing for a file that is not there.
func whileLocked(path string, action func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) {
		return lockedByOthers(path)
	} else if err != nil {
		return nil
	}
	defer file.Close()
	if err := lock(file); err != nil {
		return err
	}
	return action(file)
}

// lockedByOthers looks for a lock on a file that we may not open, such as root's recording.
func lockedByOthers(path string) error {
	var stat unix.Stat_t
	locks, _ := os.ReadFile("/proc/locks")
	if unix.Stat(path, &stat) == nil && bytes.Contains(locks, fmt.Appendf(nil, " %02x:%02x:%d ", unix.Major(stat.Dev), unix.Minor(stat.Dev), stat.Ino)) {
		return unix.EWOULDBLOCK
	}
	return nil
}

func isAt(file *os.File, path string) bool {
	opened, _ := file.Stat()
	named, _ := os.Lstat(path)
	return os.SameFile(opened, named)
}
