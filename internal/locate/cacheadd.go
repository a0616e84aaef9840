package locate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/safefile"
)

// AddFile copies an ELF file that was mapped at path, and returns its id, also if only the copy failed.
// It never makes a hard link, which an overwrite in place would change.
func (c Cache) AddFile(path string, file *os.File) (id string, err error) {
	image, err := object.Map(file)
	if err != nil {
		return "", err
	}
	defer image.Close()
	err = parallel.Guard(func() error {
		id = Identify(image)
		part := PartELF
		if !image.HasCode() {
			if part = PartDebug; image.BuildID == nil {
				return fmt.Errorf("%s is a debug file with no build id; add the program that links to it", path)
			}
		}
		// Of two files with one id, the smaller is the stripped one.
		held, isHeld, isTaken := c.holder(id, part)
		if isHeld {
			if info, err := os.Stat(held); err == nil && stat(info).Nlink == 1 && info.Size() >= image.Info.Size() &&
				(image.BuildID == nil || verifyCopy(held, id) == nil) {
				return nil
			}
		}
		name := ShortID(id) // where perf looks, and where we do for its recordings
		if isTaken {
			name = id
		}
		return c.store(path, name, part, func(temporary *os.File) error {
			if _, err := file.Seek(0, io.SeekStart); err != nil {
				return err
			}
			if _, err := io.Copy(temporary, file); err != nil {
				return err
			}
			return verifyCopy(temporary.Name(), id)
		})
	})
	return id, err
}

// holder is Lookup for a writer. IsTaken says that the short form of a long id leads to another file.
func (c Cache) holder(id string, part Part) (path string, isHeld, isTaken bool) {
	path, isHeld = c.Lookup(id, part)
	if short, ok := c.Lookup(ShortID(id), part); ok && len(id) > idSize && (part == PartELF || part == PartDebug) {
		isTaken = verifyCopy(short, id) != nil
		isHeld = !isTaken || path != short
	}
	return path, isHeld, isTaken
}

// AddWithDebug copies the ELF file at an absolute path, and whichever of its debug, .dwp and dwz files this machine has.
// It returns what it added.
func (c Cache) AddWithDebug(path string) ([]Entry, error) {
	file, err := safefile.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	id, err := c.AddFile(path, file)
	if err != nil {
		return nil, err
	}
	added := []Entry{{id, path}}
	found := NewFinder(Options{}, Origin{}).Find(Identity{Path: path, BuildID: id})
	for _, p := range found.debugParts() {
		if p.Part == PartDebug && p.ID == id && found.Code == nil {
			continue // that is the file itself
		}
		if err = errors.Join(err, c.Add(p.Path, p.ID, p.Part, bytes.NewReader(p.Data))); !SameID(p.ID, id) {
			added = append(added, p.Entry)
		}
	}
	return added, err
}

func verifyCopy(path, id string) error {
	copied, err := object.Open(path)
	if err != nil {
		return err
	}
	defer copied.Close()
	if !SameID(Identify(copied), id) {
		return errors.New("it changed while it was being copied")
	}
	return nil
}

// AddVDSO keeps the running kernel's vDSO, and returns its id.
func (c Cache) AddVDSO() (id string, err error) {
	file, err := RunningVDSO()
	if err != nil {
		return "", err
	}
	id = Identify(file)
	if _, ok := c.Lookup(id, PartVDSO); ok {
		return id, nil
	}
	return id, c.Add(VDSOName, id, PartVDSO, bytes.NewReader(file.Data))
}

// Add stores one part of an object as it is given.
func (c Cache) Add(path, id string, part Part, content io.Reader) error {
	return c.store(path, id, part, func(temporary *os.File) error {
		_, err := io.Copy(temporary, content)
		return err
	})
}

// Import stores a part that comes from an archive, and reports whether it did. It writes nothing outside the cache,
// whatever links are in it. A part that the cache has is replaced only by a larger ELF file with the same id.
func (c Cache) Import(entry Entry, part Part, size int64, content io.Reader) (added bool, err error) {
	if c.Dir == "" {
		return false, ErrNoCache
	}
	if err := c.confine(entry); err != nil {
		return false, fmt.Errorf("%w; if that is a link that leads out of the cache, remove it or use another --buildid-dir", err)
	}
	held, isHeld, _ := c.holder(entry.ID, part)
	if info, err := os.Stat(held); isHeld && (err != nil || info.Size() >= size || part != PartELF && part != PartDebug) {
		return false, nil
	}
	errKeep := errors.New("the cache's copy stays")
	err = c.store(entry.Path, entry.ID, part, func(temporary *os.File) error {
		if _, err := io.Copy(temporary, content); err != nil || !isHeld || verifyCopy(temporary.Name(), entry.ID) == nil {
			return err
		}
		return errKeep
	})
	if errors.Is(err, errKeep) {
		return false, nil
	}
	return err == nil, err
}

// confine checks that an entry's directory and link lie inside the cache.
func (c Cache) confine(entry Entry) error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	dir, link, _ := EntryPaths(entry.Path, entry.ID)
	// A link's target is relative, so it leads where it should only from a real directory.
	for _, parent := range []string{linkDir, filepath.Dir(link)} {
		if info, err := root.Lstat(parent); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is not a directory", filepath.Join(c.Dir, parent))
		}
	}
	for _, path := range []string{dir, link} {
		if _, err := root.Stat(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
