package object

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/safefile"
)

// Open maps the ELF file at a path, or inflates it if it is a compressed module.
// Code that reads the result's bytes must run under parallel.Guard.
func Open(path string) (*File, error) {
	file, err := safefile.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Map(file)
}

// Map is Open for a file that is already open. The result outlives the descriptor.
func Map(file *os.File) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return nil, &fs.PathError{Op: "read", Path: file.Name(), Err: ErrNotELF}
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, &fs.PathError{Op: "map", Path: file.Name(), Err: err}
	}
	var f *File
	err = parallel.Guard(func() (err error) {
		if f, err = Parse(data); errors.Is(err, ErrNotELF) {
			f, err = unpack(data)
		}
		return err
	})
	if err != nil || &f.Data[0] != &data[0] {
		_ = unix.Munmap(data)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: file.Name(), Err: err}
	}
	f.Path, f.Info, f.mapped = file.Name(), info, &f.Data[0] == &data[0]
	return f, nil
}

// Close unmaps a file from Open or Map. Nothing read from it may be used afterwards, except BuildID.
// A file that is in use until the process ends need not be closed.
func (f *File) Close() {
	if f.mapped {
		_ = unix.Munmap(f.Data)
	}
}

// DropPages stops the pages that have been read from counting as this process's, until they are read again.
// The file may be nil, and in use, but not closed.
func (f *File) DropPages() {
	if f != nil && f.mapped {
		_ = unix.Madvise(f.Data, unix.MADV_DONTNEED) // only advice
	}
}
