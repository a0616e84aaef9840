package otlp

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/perfx/perfx/internal/safefile"
)

// DefaultSpoolSize is the most bytes that wait on disk for one endpoint.
const DefaultSpoolSize = 256 << 20

// A request waits in a file named HASH-SAMPLES.v1.pb.gz: an ExportProfilesServiceRequest, compressed with gzip.
// The same request has the same name, so exporting again after a failure does not send it twice.
const (
	entryName     = "%16x-%d.v1.pb.gz"
	refusedSuffix = ".refused"
	draftPrefix   = ".perfx-draft-"
	staleDraft    = time.Hour
)

// spool is the folder of one endpoint's requests. Several processes may share it.
type spool struct {
	dir   string
	limit int64
}

type entry struct {
	path    string
	samples uint64
	size    int64
	written time.Time
	refused bool
}

// newSpool keeps each URL and tenant apart, so that nothing reaches an endpoint that it was not meant for.
// A token that has been renewed is still the same tenant.
func newSpool(root string, limit int64, s *Settings) spool {
	headers := s.Headers.Clone()
	headers.Del("Authorization")
	hash := sha256.New()
	fmt.Fprintln(hash, s.Place(), s.URL.RawQuery, s.URL.User.Username(), headers)
	return spool{filepath.Join(root, fmt.Sprintf("%x", hash.Sum(nil)[:8])), limit}
}

// add stores a request so that it outlives a crash.
func (s spool) add(compressed []byte, samples uint64) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	hash := sha256.Sum256(compressed)
	path := filepath.Join(s.dir, fmt.Sprintf(entryName, hash[:8], samples))
	err := safefile.WriteWhole(path, draftPrefix, func(draft *os.File) error {
		_, err := draft.Write(compressed)
		return errors.Join(err, draft.Sync())
	})
	if err == nil {
		_ = os.Remove(path + refusedSuffix)
	}
	return err
}

// entries lists our own files, the oldest first.
func (s spool) entries() (entries []entry, size int64) {
	files, _ := os.ReadDir(s.dir) // there is none until something is added
	for _, file := range files {
		info, err := file.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		e := entry{path: filepath.Join(s.dir, file.Name()), size: info.Size(), written: info.ModTime()}
		name, refused := strings.CutSuffix(file.Name(), refusedSuffix)
		var hash []byte
		if _, err := fmt.Sscanf(name, entryName, &hash, &e.samples); err == nil && name == fmt.Sprintf(entryName, hash, e.samples) {
			e.refused = refused
			entries, size = append(entries, e), size+e.size
		} else if strings.HasPrefix(name, draftPrefix) && time.Since(e.written) > staleDraft {
			_ = os.Remove(e.path) // its writer was killed
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(a.written.Compare(b.written), cmp.Compare(a.path, b.path)) })
	return entries, size
}

// trim deletes the oldest requests until the rest fit, and returns how many samples they had.
func (s spool) trim() (dropped uint64) {
	entries, size := s.entries()
	for i := 0; i < len(entries) && size > s.limit; i++ {
		if size -= entries[i].size; os.Remove(entries[i].path) == nil {
			dropped += entries[i].samples
		}
	}
	return dropped
}
