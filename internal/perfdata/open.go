package perfdata

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/safefile"
)

const standardInput = "standard input"

// Open opens a recording in either format, from a file, a FIFO, or a directory that perf made. The path "-" is standard input.
func Open(path string) (*Reader, error) {
	if path == "-" {
		return OpenFile(os.Stdin, standardInput)
	}
	if info, err := os.Stat(filepath.Join(path, directoryIndex)); err == nil && info.Mode().IsRegular() {
		path = filepath.Join(path, directoryIndex)
	}
	file, err := os.Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, openError{fmt.Sprintf("%s does not exist; make a recording with 'perfx record -- COMMAND', or name one with -i FILE", path), err}
	case errors.Is(err, fs.ErrPermission):
		return nil, openError{fmt.Sprintf("you may not read %s; recordings are private to their owner, so run as that user, or take it over with 'sudo chown $USER'", path), err}
	case err != nil:
		return nil, err
	}
	r, err := OpenFile(file, path)
	if err != nil {
		_ = file.Close() // nothing was written
		return nil, err
	}
	r.own(file.Close)
	return r, nil
}

// openError rewords an error that callers can still test for.
type openError struct {
	message string
	cause   error
}

func (e openError) Error() string { return e.message }
func (e openError) Unwrap() error { return e.cause }

// NewReader reads a recording from a stream. One in the file format, whose header is partly at its end, is
// first copied to a temporary file that has no name.
func NewReader(source io.Reader) (*Reader, error) {
	return start(&Reader{stats: Stats{Name: "the input"}, input: window{source: source}}, time.Now())
}

// OpenFile is Open for a file that stays the caller's to close. The name is for messages.
func OpenFile(file *os.File, name string) (*Reader, error) {
	info, err := file.Stat()
	r := &Reader{stats: Stats{Name: name}, input: window{source: file}}
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory; name a recording in it with -i FILE", name)
	case !info.Mode().IsRegular() && term.IsTerminal(int(file.Fd())):
		return nil, fmt.Errorf("%s is a terminal; pipe a recording into it, or name one with -i FILE", name)
	case info.Mode().IsRegular() && info.Size() > 0:
		// Where the file system cannot map, the file is read as a stream.
		_ = r.mapFile(file, info.Size())
	}
	return start(r, info.ModTime())
}

func (r *Reader) mapFile(file *os.File, size int64) error {
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	if err == nil {
		r.mapping, r.input = &mapping{bytes: mapped}, window{data: mapped}
		r.own(r.mapping.close)
	}
	return err
}

// spool replaces a stream by a mapped copy of it.
func (r *Reader) spool() error {
	file, err := safefile.Nameless("perfx-input-")
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := io.Copy(file, io.MultiReader(bytes.NewReader(r.input.data), r.input.source))
	if err != nil {
		return err
	}
	return r.mapFile(file, size)
}

func start(r *Reader, modified time.Time) (*Reader, error) {
	r.header = &Header{ModTime: modified, Version: 1}
	if err := parallel.Guard(r.readHeader); err != nil {
		_ = r.Close() // the first error says more
		return nil, err
	}
	return r, nil
}

func (r *Reader) readHeader() error {
	h, in := r.header, &r.input
	in.fill(pipeHeaderSize)
	if err := cmp.Or(in.failure(), h.identify(r.stats.Name, in.data)); err != nil {
		return err
	}
	r.sealPrefix = sealPrefix(h.Order)
	var err error
	if h.Pipe {
		r.readPipeHeader()
	} else {
		if in.source != nil {
			if err := r.spool(); err != nil {
				return fmt.Errorf("copying %s to a temporary file: %w; set TMPDIR to a directory with room, or name a file with -i", r.stats.Name, err)
			}
		}
		err = r.readFileHeader(in.data)
	}
	if err := in.failure(); err != nil {
		return err
	}
	if err == nil {
		err = h.indexEvents()
	}
	if err != nil {
		return fmt.Errorf("%s is damaged beyond recovery: %w; copy it again from where it was made, or record again", r.stats.Name, err)
	}
	if h.Has(FeatureDirectory) {
		if err := r.findParts(); err != nil {
			return err
		}
	}
	if r.mapping != nil {
		r.opening = r.input.data[:min(len(r.input.data), openingSize)]
		r.openingSum = checksum(r.opening)
	}
	h.applyGroups()
	h.nameEvents()
	r.sorter = newSorter(h)
	r.stats.LostSamples = make([]uint64, len(h.Events))
	return nil
}
