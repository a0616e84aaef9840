// Package archive carries a recording's files to another machine, as a tar file in the layout of a build-id cache.
package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/zstd"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/timeline"
)

// recordingName is the member that holds a bundle's recording, as in perf's.
const recordingName = "perf.data"

// CheckName refuses a file name that does not say how to compress an archive.
func CheckName(name string) error {
	if !strings.HasSuffix(name, ".tar.bz2") && !strings.HasSuffix(name, ".tar.zst") {
		return errors.New("the name must end in .tar.bz2, or in .tar.zst for speed")
	}
	return nil
}

// Writer adds members to an archive.
type Writer struct {
	tar   *tar.Writer
	now   time.Time
	dirs  map[string]string // of the entries so far, by id
	added map[string]bool   // by member name
}

// Write writes the archive that fill fills, compressed as its name says. The name must pass CheckName.
func Write(out io.Writer, name string, fill func(*Writer) error) (err error) {
	var compressor io.WriteCloser
	if !strings.HasSuffix(name, ".zst") {
		compressor = newBzip2Writer(out)
	} else if compressor, err = zstd.NewWriter(out); err != nil {
		return err
	}
	w := &Writer{tar.NewWriter(compressor), time.Now().Truncate(time.Second), map[string]string{}, map[string]bool{}}
	if err := parallel.Guard(func() error { return fill(w) }); err != nil {
		_ = compressor.Close() // the output is dropped
		return err
	}
	return cmp.Or(w.tar.Close(), compressor.Close())
}

// AddRecording makes the archive a bundle.
func (w *Writer) AddRecording(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Readers compare this time with those of other files, so it keeps its fraction.
	header := &tar.Header{Name: recordingName, Mode: 0o600, Size: info.Size(), ModTime: info.ModTime(), Format: tar.FormatPAX}
	if err := w.tar.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(w.tar, file, info.Size()); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was read", name)
	}
	return err
}

// AddObject adds the files that are found for an object, and counts those that the archive did not have yet.
func (w *Writer) AddObject(finder *locate.Finder, o *timeline.Object) (found bool, added int, err error) {
	var jitdump *locate.Identity
	if o.Runtime != nil {
		jitdump = o.Runtime.Dump
	}
	parts, err := finder.Find(o.Identity).Parts(jitdump)
	for i := 0; i < len(parts) && err == nil; i++ {
		var isNew bool
		if isNew, err = w.addPart(parts[i]); isNew {
			added++
		}
	}
	return len(parts) > 0 || !o.Kind.HasFiles(), added, err
}

func (w *Writer) addPart(part locate.Packed) (added bool, err error) {
	dir, link, target := locate.EntryPaths(part.Path, part.ID)
	if first, seen := w.dirs[part.ID]; seen {
		dir = first
	} else {
		w.dirs[part.ID] = dir
		if err := w.add(&tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: target, Mode: 0o700}); err != nil {
			return false, err
		}
	}
	name := path.Join(dir, string(part.Part))
	if w.added[name] {
		return false, nil
	}
	if err := w.add(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(part.Data))}); err != nil {
		return false, err
	}
	// A buffer of our own keeps a file that shrinks from faulting in a compressor's goroutine.
	_, err = io.Copy(w.tar, struct{ io.Reader }{bytes.NewReader(part.Data)})
	return true, err
}

// add lists a member after its directories, so that tar makes them owner-only too.
func (w *Writer) add(header *tar.Header) error {
	if dir := path.Dir(header.Name); dir != "." && !w.added[dir] {
		if err := w.add(&tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o700}); err != nil {
			return err
		}
	}
	w.added[header.Name], header.ModTime = true, w.now
	return w.tar.WriteHeader(header)
}

// bzip2Block is the most that bzip2 sorts at once, so cutting there costs no compression.
const bzip2Block = 900_000

// bzip2Writer compresses on every core, as a series of streams. Every bzip2 reader takes that as one.
type bzip2Writer struct{ *bufio.Writer }

func newBzip2Writer(out io.Writer) bzip2Writer {
	const blocksAtOnce = 4 // for each worker
	streams := &bzip2Streams{parallel.NewPrinter(out), make([]*bzip2.Writer, parallel.Workers())}
	return bzip2Writer{bufio.NewWriterSize(streams, blocksAtOnce*bzip2Block*parallel.Workers())}
}

func (w bzip2Writer) Close() error { return w.Flush() }

type bzip2Streams struct {
	printer     *parallel.Printer
	compressors []*bzip2.Writer // by worker
}

func (s *bzip2Streams) Write(data []byte) (int, error) {
	return len(data), s.printer.Print((len(data)+bzip2Block-1)/bzip2Block, func(dst []byte, worker, index int) []byte {
		// None of this can fail: the level is valid, and the output is memory.
		out := bytes.NewBuffer(dst)
		if s.compressors[worker] == nil {
			s.compressors[worker], _ = bzip2.NewWriter(out, &bzip2.WriterConfig{Level: bzip2.BestCompression})
		}
		compressor := s.compressors[worker]
		_ = compressor.Reset(out)
		_, _ = compressor.Write(data[index*bzip2Block : min(len(data), (index+1)*bzip2Block)])
		_ = compressor.Close()
		return out.Bytes()
	})
}
