package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/perfx/perfx/internal/locate"
)

// Limits on what is taken from an archive. docs/limits.md lists them.
const (
	maxMembers    = 1 << 18
	maxNameLength = 4096
	maxZstdWindow = 128 << 20

	// An archive inflates to at most inflateAllowance + maxInflateRatio * its size.
	inflateAllowance = 64 << 20
	maxInflateRatio  = 4096
)

// innerName is the archive inside the one that perf archive --all writes.
const innerName = "perf.symbols.tar.bz2"

// ErrNotArchive reports a file that does not even start like an archive.
var ErrNotArchive = errors.New("it is not a tar file, plain or compressed with bzip2, zstd or gzip; name one written by 'perfx archive' or 'perf archive'")

var errTooLarge = fmt.Errorf("it inflates to more than %d times its size", maxInflateRatio)

// walker passes the members that matter to its two functions. It follows no link, and makes none.
type walker struct {
	part      func(entry locate.Entry, part locate.Part, size int64, content io.Reader) error
	recording func(header *tar.Header, content io.Reader) error

	members      int
	stream, held int64 // bytes left to inflate, and to hand out: a sparse member is larger than its stream
}

func (w *walker) run(source io.Reader, size int64) error {
	w.stream = inflateAllowance + min(size, 1<<50)*maxInflateRatio
	w.held = w.stream
	return w.walk(source, true)
}

// limited is an inflated stream, which fails once the walker's budget is spent.
type limited struct {
	source io.Reader
	left   *int64
}

func (l limited) Read(p []byte) (int, error) {
	n, err := l.source.Read(p)
	if *l.left -= int64(n); *l.left < 0 {
		return n, errTooLarge
	}
	return n, err
}

func inflate(source io.Reader) (plain io.Reader, done func(), err error) {
	const tarBlock = 512
	buffered := bufio.NewReader(source)
	switch start, _ := buffered.Peek(tarBlock); {
	case bytes.HasPrefix(start, []byte("BZh")):
		return bzip2.NewReader(buffered), func() {}, nil
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		plain, err = gzip.NewReader(buffered)
		return plain, func() {}, err
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		inflater, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(maxZstdWindow))
		return inflater, inflater.Close, err
	}
	return buffered, func() {}, nil
}

func (w *walker) walk(source io.Reader, outermost bool) error {
	plain, done, err := inflate(source)
	if err != nil {
		return ErrNotArchive
	}
	defer done()
	_, isPlain := plain.(*bufio.Reader)
	plain = limited{plain, &w.stream}
	for members := tar.NewReader(plain); ; {
		header, err := members.Next()
		switch w.members++; {
		case err != nil && w.members == 1 && (!isCut(err) || isPlain):
			return ErrNotArchive
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, plain) // the compressor's checksum comes last
			return err
		case err != nil:
			return err
		case w.members > maxMembers:
			return fmt.Errorf("it has more than %d members", maxMembers)
		}
		if err := w.take(header, members, outermost); err != nil {
			return err
		}
	}
}

func isCut(err error) bool { return errors.Is(err, io.ErrUnexpectedEOF) }

func (w *walker) take(header *tar.Header, content io.Reader, outermost bool) error {
	name := filepath.Clean(header.Name)
	if w.held -= max(header.Size, 0); w.held < 0 {
		return errTooLarge
	}
	switch entry, part, isPart := locate.ParseEntryPath(name); {
	case !filepath.IsLocal(name):
		return fmt.Errorf("its member %.200q would lie outside the cache", header.Name)
	case len(name) > maxNameLength:
		return fmt.Errorf("it has a member whose name is longer than %d bytes", maxNameLength)
	case header.Typeflag == tar.TypeLink || !header.FileInfo().Mode().IsRegular():
	case isPart:
		return w.part(entry, part, header.Size, content)
	case !outermost:
	case name == innerName:
		return w.walk(content, false)
	case name == recordingName:
		return w.recording(header, content)
	}
	return nil
}

// explain names the archive in an error, and tells damage from trouble on this machine.
func explain(name string, err error) error {
	_, isLocal := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil:
		return nil
	case isLocal || errors.Is(err, ErrNotArchive) || errors.Is(err, locate.ErrNoCache):
		return fmt.Errorf("%s: %w", name, err)
	case isCut(err):
		err = errors.New("it is cut short")
	}
	return fmt.Errorf("cannot use the archive %s: %w; copy it again, or make it again with 'perfx archive'", name, err)
}
