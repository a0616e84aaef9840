package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/safefile"
)

// Bundle is an archive with a recording in it, unpacked into files that have no names. So reading it changes no
// cache, and leaves nothing behind however the process ends.
type Bundle struct {
	Recording string            // a path
	Paths     map[string]string // by locate.BundleKey

	descriptors []int // not os.Files, which the collector would close
}

// OpenBundle returns ErrNotArchive for a file that is none.
func OpenBundle(name string) (*Bundle, error) {
	b := &Bundle{Paths: map[string]string{}}
	err := walkFile(name, &walker{
		part: func(entry locate.Entry, part locate.Part, _ int64, content io.Reader) error {
			path, err := b.spool(content)
			b.Paths[locate.BundleKey(entry.ID, part)] = path
			return err
		},
		recording: func(header *tar.Header, content io.Reader) (err error) {
			if b.Recording, err = b.spool(content); err == nil {
				_ = os.Chtimes(b.Recording, time.Time{}, header.ModTime) // only the header's "captured on" needs it
			}
			return err
		},
	})
	if err == nil && b.Recording == "" {
		err = fmt.Errorf("%s is an archive with no recording in it; run 'perfx archive --unpack' on it and name the recording with -i, "+
			"or make it again with 'perfx archive --all'", name)
	}
	if err != nil {
		_ = b.Close() // the first error says more
		return nil, err
	}
	return b, nil
}

// spool returns the path by which this process reaches a copy of the content.
func (b *Bundle) spool(content io.Reader) (path string, err error) {
	defer func() {
		if _, isLocal := errors.AsType[*fs.PathError](err); isLocal {
			err = fmt.Errorf("%w; set TMPDIR to a directory with room for the bundle's contents", err)
		}
	}()
	file, err := safefile.Nameless("perfx-bundle-")
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := io.Copy(file, content); err != nil {
		return "", err
	}
	_, _ = file.Seek(0, io.SeekStart) // macOS shares the position with whoever opens the path
	descriptor, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	b.descriptors = append(b.descriptors, descriptor)
	return fmt.Sprint("/dev/fd/", descriptor), nil
}

// Close frees the files.
func (b *Bundle) Close() (err error) {
	for _, descriptor := range b.descriptors {
		err = errors.Join(err, unix.Close(descriptor))
	}
	return err
}
