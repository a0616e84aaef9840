package jitfiles

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/jit"
	"github.com/perfx/perfx/internal/locate"
)

// overlap is how much of a copy's end must equal the original for the original to count as only appended to.
const overlap = 4096

// watchedFile is a file that a process may create, append to, or write again.
type watchedFile struct {
	process *process
	dir     *os.Root
	name    string
	part    locate.Part
	ended   bool // guarded by the Keeper's mutex

	original *os.File
	seen     fs.FileInfo // the original at the last update
}

// reopen takes the regular file that now has the name, if any. A deleted one stays open.
func (f *watchedFile) reopen() {
	info, err := f.dir.Lstat(f.name)
	if err != nil || !info.Mode().IsRegular() || f.seen != nil && os.SameFile(info, f.seen) {
		return
	}
	if file, err := f.dir.OpenFile(f.name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0); err == nil {
		f.original.Close()
		f.original, f.seen = file, nil
	}
}

func (f *watchedFile) update(cache locate.Cache) error {
	if f.reopen(); f.original == nil {
		return nil
	}
	info, err := f.original.Stat()
	if err != nil || !info.Mode().IsRegular() || f.seen != nil && info.Size() == f.seen.Size() && info.ModTime().Equal(f.seen.ModTime()) {
		return err
	}
	f.seen = info
	if reason := locate.CheckJITFile(info, f.process.start, f.process.owners...); reason != nil {
		return cache.Add(locate.JITName, f.process.key, f.part.Rejected(), strings.NewReader(reason.Error()))
	}
	kept, err := cache.OpenPart(locate.JITName, f.process.key, f.part)
	if err != nil {
		return err
	}
	return cmp.Or(extend(kept, f.original, min(info.Size(), jit.MaxFileSize)), kept.Close())
}

// extend makes a copy equal to the first size bytes of the original.
func extend(kept, original *os.File, size int64) error {
	have, err := kept.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if have > size || !bytes.Equal(tail(kept, have), tail(original, have)) {
		have = 0
		if _, err := kept.Seek(0, io.SeekStart); err != nil {
			return err
		}
	}
	written, err := io.Copy(kept, io.NewSectionReader(original, have, size-have))
	return errors.Join(err, kept.Truncate(have+written))
}

func tail(file *os.File, end int64) []byte {
	content := make([]byte, min(end, overlap))
	n, _ := file.ReadAt(content, end-int64(len(content)))
	return content[:n]
}

func (f *watchedFile) close() {
	f.original.Close()
	f.dir.Close()
}
