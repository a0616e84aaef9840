// Package safefile opens files whose paths may be a stranger's, and writes files that leave nothing half done behind.
package safefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// ErrNotRegular reports a path that names a directory, FIFO, socket or device.
var ErrNotRegular = errors.New("not a regular file")

// OpenRegular opens a path that came from a recording. Anything but a regular file is refused without being
// opened, because opening a FIFO blocks and opening a device can act on it.
func OpenRegular(path string) (*os.File, error) {
	if err := regular(path)(os.Stat(path)); err != nil {
		return nil, err
	}
	// The path may have changed since: do not block, and look again.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if err := regular(path)(file.Stat()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func regular(path string) func(fs.FileInfo, error) error {
	return func(info fs.FileInfo, err error) error {
		if err == nil && !info.Mode().IsRegular() {
			return &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
		}
		return err
	}
}

// Use calls work with what OpenRegular opens.
func Use(path string, work func(*os.File, fs.FileInfo) error) error {
	file, err := OpenRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return work(file, info)
}

// Read returns the content of a regular file of at most limit bytes.
func Read(path string, limit int64) (content []byte, err error) {
	err = Use(path, func(file *os.File, info fs.FileInfo) (err error) {
		// A file may grow, and those in /proc give no size.
		if size := info.Size(); size <= limit {
			buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
			if size, err = buffer.ReadFrom(io.LimitReader(file, limit+1)); size <= limit {
				content = buffer.Bytes()
				return err
			}
		}
		return fmt.Errorf("it is larger than the limit of %d bytes", limit)
	})
	return content, err
}

// Owner returns the id of a file's user.
func Owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
