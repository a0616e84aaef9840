package archive

import (
	"archive/tar"
	"io"
	"io/fs"
	"os"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/safefile"
)

// Unpacked counts what an archive held.
type Unpacked struct {
	Added, Known int // files that are new to the cache, and those that it had
	IsBundle     bool
}

func walkFile(name string, w *walker) error {
	return safefile.Use(name, func(file *os.File, info fs.FileInfo) error { return explain(name, w.run(file, info.Size())) })
}

// Unpack adds an archive's files to a cache, and writes nowhere else. Each file appears whole or not at all.
func Unpack(name string, cache locate.Cache) (result Unpacked, err error) {
	err = walkFile(name, &walker{
		part: func(entry locate.Entry, part locate.Part, size int64, content io.Reader) error {
			added, err := cache.Import(entry, part, size, content)
			if added {
				result.Added++
			} else {
				result.Known++
			}
			return err
		},
		recording: func(*tar.Header, io.Reader) error {
			result.IsBundle = true
			return nil
		},
	})
	return result, err
}
