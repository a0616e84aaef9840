package locate

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/safefile"
)

const (
	cacheName = ".debug"
	linkDir   = ".build-id"
	// draftPrefix starts the name of a file that is still being written.
	draftPrefix = ".partial-"
)

// ErrNoCache reports a write to a Cache with no Dir.
var ErrNoCache = errors.New("there is no build-id cache: set HOME, or name one with --buildid-dir")

// Cache is a build-id cache in perf's layout: the parts of an object lie in DIR/PATH/ID/, and DIR/.build-id/xx/rest
// links to that directory. Any number of processes may use it at once. With no Dir it holds nothing.
type Cache struct{ Dir string }

// Part is the name of a file in an object's directory.
type Part string

// The parts. The last three are perfx's own, and perf ignores them.
const (
	PartELF      Part = "elf"
	PartDebug    Part = "debug"
	PartVDSO     Part = "vdso"
	PartKallsyms Part = "kallsyms"
	PartPerfMap  Part = "perf.map"
	PartJITDump  Part = "jit.dump"
	PartPackage  Part = "dwp"
)

// DefaultCacheDir returns $PERF_BUILDID_DIR, or ~/.debug, or "" for a user with no home.
func DefaultCacheDir() string {
	if dir := os.Getenv("PERF_BUILDID_DIR"); dir != "" {
		return dir
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, cacheName)
	}
	return ""
}

// linkNames returns the paths under which an id may be filed. Old recordings pad the shorter kinds of id with zeros.
func linkNames(id string) (names []string) {
	for _, size := range []int{len(id), idSize, 16, 8} {
		if size >= 2 && size <= len(id) && SameID(id[:size], id) {
			digits := hex.EncodeToString([]byte(id[:size]))
			names = append(names, linkDir+"/"+digits[:2]+"/"+digits[2:])
		}
	}
	return slices.Compact(names)
}

// Lookup returns the path of one part of an object, if the cache has it.
func (c Cache) Lookup(id string, part Part) (string, bool) {
	if c.Dir == "" {
		return "", false
	}
	for _, name := range linkNames(id) {
		path := filepath.Join(c.Dir, name, string(part))
		err := unix.Stat(path, new(unix.Stat_t))
		if err == nil {
			return path, true
		}
		// Before 4.8, perf linked straight to the one file.
		if errors.Is(err, unix.ENOTDIR) && part != PartDebug && part != PartPackage {
			return filepath.Dir(path), true
		}
	}
	return "", false
}

// EntryPaths returns an object's directory and the link to it, relative to a cache, and the link's target.
func EntryPaths(path, id string) (dir, link, target string) {
	name := hex.EncodeToString([]byte(id))
	dir = filepath.Join(filepath.Join("/", strings.TrimSuffix(path, " (deleted)")), name)[1:]
	return dir, filepath.Join(linkDir, name[:2], name[2:]), filepath.Join("../..", dir)
}

// OpenPart opens a part for reading and writing, and creates it if need be. It is for one that grows during a recording.
func (c Cache) OpenPart(path, id string, part Part) (file *os.File, err error) {
	err = c.inEntry(path, id, func(dir string) error {
		file, err = os.OpenFile(filepath.Join(dir, string(part)), os.O_RDWR|os.O_CREATE, 0o600)
		return err
	})
	return file, err
}

func (c Cache) store(path, id string, part Part, write func(*os.File) error) error {
	return c.inEntry(path, id, func(dir string) error {
		return safefile.WriteWhole(filepath.Join(dir, string(part)), draftPrefix, write)
	})
}

// inEntry makes an object's directory, and keeps it from being removed while work runs.
func (c Cache) inEntry(path, id string, work func(dir string) error) error {
	if c.Dir == "" {
		return ErrNoCache
	}
	if len(id) < 2 {
		return fmt.Errorf("its build id, %x, is too short to file it under", id)
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	unlock, err := c.lock(unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	dir, link, target := EntryPaths(path, id)
	dir, link = filepath.Join(c.Dir, dir), filepath.Join(c.Dir, link)
	// The first writer of an id chooses its directory, and all its parts go there.
	if info, err := os.Stat(link); err != nil || !info.IsDir() {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.MkdirAll(filepath.Dir(link), 0o700)); err != nil {
			return err
		}
		if err := linkDirectory(target, link); err != nil {
			return err
		}
	}
	return work(link)
}

// linkDirectory makes a link, unless one to a directory is there. It replaces one that leads nowhere.
func linkDirectory(target, link string) error {
	err := os.Symlink(target, link)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := os.Stat(link); err == nil && info.IsDir() {
		return nil
	}
	temporary := link + "." + rand.Text()
	if err := os.Symlink(target, temporary); err != nil {
		return err
	}
	return os.Rename(temporary, link)
}

// lock keeps removals apart from additions, which would lose their directories.
func (c Cache) lock(how int) (unlock func(), err error) {
	dir, err := os.Open(c.Dir)
	if err != nil {
		return nil, err
	}
	// A file system without locks still gets whole files.
	for errors.Is(unix.Flock(int(dir.Fd()), how), unix.EINTR) {
	}
	return func() { dir.Close() }, nil
}

// Entry is one object in a cache.
type Entry struct {
	ID   string // raw bytes
	Path string // where the object was when it was added
}

// List returns the cache's objects by path and id.
func (c Cache) List() ([]Entry, error) {
	links, err := fs.Glob(os.DirFS(c.Dir), linkDir+"/??/*")
	var entries []Entry
	for _, link := range links {
		id, idErr := hex.DecodeString(strings.ReplaceAll(link[len(linkDir):], "/", ""))
		target, linkErr := os.Readlink(filepath.Join(c.Dir, link))
		if _, err := os.Stat(filepath.Join(c.Dir, link)); idErr != nil || linkErr != nil || err != nil {
			continue
		}
		path := filepath.Dir(filepath.Join("/", target))
		if strings.HasPrefix(path, "/[") {
			path = path[1:]
		}
		entries = append(entries, Entry{string(id), path})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.ID, b.ID)) })
	return entries, err
}

// Remove deletes the objects that match, and returns them. It deletes nothing outside the cache, whatever its links say.
func (c Cache) Remove(match func(Entry) bool) ([]Entry, error) {
	unlock, err := c.lock(unix.LOCK_EX)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer unlock()
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	entries, err := c.List()
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return !match(e) })
	for _, entry := range entries {
		dir, link, _ := EntryPaths(entry.Path, entry.ID)
		for _, path := range []string{link, dir} {
			err = errors.Join(err, root.RemoveAll(path))
			// Only empty directories can be removed, so this stops at the first that is in use.
			for path = filepath.Dir(path); path != "." && root.Remove(path) == nil; {
				path = filepath.Dir(path)
			}
		}
	}
	return entries, err
}

// ParseEntryPath is the reverse of EntryPaths for the path of a part, and says whether it is one.
func ParseEntryPath(name string) (entry Entry, part Part, ok bool) {
	dir, last := filepath.Dir(name), filepath.Base(name)
	switch part = Part(last); part {
	case PartELF, PartDebug, PartVDSO, PartKallsyms, PartPerfMap, PartJITDump, PartPackage:
		dir, last = filepath.Dir(dir), filepath.Base(dir)
	default:
		// Before 4.8, perf named the one file by its id.
		part = cmp.Or(map[string]Part{KernelName: PartKallsyms, VDSOName: PartVDSO}[dir], PartELF)
	}
	const shortestID = 4
	id, err := hex.DecodeString(last)
	return Entry{string(id), dir}, part, err == nil && len(id) >= shortestID && len(id) <= abi.MaxLongBuildID && !strings.HasPrefix(dir+"/", linkDir+"/")
}
