package locate

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/perfx/perfx/internal/jit"
	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/object"
)

// Packed is one file of a cache, on its way to another machine.
type Packed struct {
	Entry
	Part Part
	Data []byte // may be mapped
}

// BundleKey is the key of Options.Bundle.
func BundleKey(id string, part Part) string {
	return fmt.Sprintf("%x/%s", strings.TrimRight(id[:min(len(id), idSize)], "\x00"), part)
}

// filedUnder returns an id, or else the one that stands in for it in archives: a hash of what ran, in which recording.
// docs/travel.md gives its recipe, which must not change.
func (f *Found) filedUnder(id string) string {
	if recording := f.finder.origin.Fingerprint; id == "" && recording != "" {
		return ContentID(fmt.Appendf(nil, "%s\n%s\n%d %d %d %d %d", recording, f.Path, f.Pid, f.Born, f.Start, f.Inode, f.Generation))
	}
	return id
}

// Parts returns every file that was found for the object, as a cache would hold them. The jitdump may be nil.
func (f *Found) Parts(jitdump *Identity) (parts []Packed, err error) {
	addText := func(path, id string, part Part, source Source, limit int64) {
		if source.Place != Nowhere {
			text, failure := readText(source.Path, limit)
			parts, err = append(parts, Packed{Entry{f.filedUnder(id), path}, part, text}), errors.Join(err, failure)
		}
	}
	switch {
	case !f.Kind.HasFiles():
		return nil, nil
	case f.Kind == KindJIT:
		_, source := f.PerfMap()
		if addText(JITName, f.BuildID, PartPerfMap, source, jit.MaxFileSize); jitdump != nil {
			_, source = f.JITDump(jitdump)
			addText(JITName, f.BuildID, PartJITDump, source, jit.MaxFileSize)
		}
		return parts, err
	}
	switch source := f.Symbols(); {
	case source.Kallsyms != nil && f.Kind == KindModule:
		addText(KernelName, f.KernelID, PartKallsyms, source, kallsyms.MaxSize)
	case source.Kallsyms != nil:
		addText(f.Path, f.recordedID(), PartKallsyms, source, kallsyms.MaxSize)
	}
	if f.Code != nil {
		parts = append(parts, Packed{Entry{f.filedUnder(f.recordedID()), f.Path}, f.codePart(), f.Code.Data})
	}
	return append(parts, f.debugParts()...), err
}

// debugParts returns the object's separate debug file, and its .dwp and dwz files.
func (f *Found) debugParts() (parts []Packed) {
	own := Entry{f.filedUnder(f.debugID()), f.Path}
	for _, file := range []*object.File{f.richest().File, f.Debug()} {
		if file != nil && file != f.Code {
			parts = append(parts, Packed{own, PartDebug, file.Data})
			break
		}
	}
	if packages := f.Packages(); len(packages) > 0 {
		parts = append(parts, Packed{own, PartPackage, packages[0].Data})
	}
	if shared := f.Alternate(); shared != nil {
		parts = append(parts, Packed{Entry{Identify(shared), dwzName}, PartDebug, shared.Data})
	}
	return parts
}

// dwzName is the path under which a cache files what dwz took out of several debug files.
const dwzName = "[dwz]"

// debugID is the id under which a cache has the object's debug files.
func (f *Found) debugID() string { return cmp.Or(f.buildID(), f.recordedID()) }

func (f *Found) codePart() Part {
	if f.Kind == KindVDSO {
		return PartVDSO
	}
	return PartELF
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
	return Entry{string(id), dir}, part, err == nil && len(id) >= shortestID && len(id) <= 2*idSize && !strings.HasPrefix(dir+"/", linkDir+"/")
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
	held, isHeld := c.Lookup(entry.ID, part)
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
