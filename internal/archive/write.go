// Package archive carries a recording's files to another machine, as a tar file in the layout of a build-id cache.
package archive

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/safefile"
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
	whole map[string]string // the first id with each short form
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
	w := &Writer{tar.NewWriter(compressor), time.Now().Truncate(time.Second), map[string]string{}, map[string]string{}, map[string]bool{}}
	if err := parallel.Guard(func() error { return fill(w) }); err != nil {
		_ = compressor.Close() // the output is dropped
		return err
	}
	return cmp.Or(w.tar.Close(), compressor.Close())
}

// AddRecording makes the archive a bundle.
func (w *Writer) AddRecording(name string) error {
	return safefile.Use(name, func(file *os.File, info fs.FileInfo) error {
		// Readers compare this time with those of other files, so it keeps its fraction.
		header := &tar.Header{Name: recordingName, Mode: 0o600, Size: info.Size(), ModTime: info.ModTime(), Format: tar.FormatPAX}
		if err := w.tar.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.CopyN(w.tar, file, info.Size())
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%s shrank while it was read", name)
		}
		return err
	})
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
	// perf looks under the short form of an id, so that is left only if it stands for another file.
	short := locate.ShortID(part.ID)
	if w.whole[short] = cmp.Or(w.whole[short], part.ID); locate.SameID(w.whole[short], part.ID) {
		part.ID = short
	}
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
