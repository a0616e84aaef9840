package locate

import (
	"path/filepath"
	"slices"

	"github.com/perfx/perfx/internal/object"
)

// Alternate returns the file into which dwz moved part of the DWARF of Debug, or nil.
func (f *Found) Alternate() *object.File {
	debug := f.Debug()
	if debug == nil {
		return nil
	}
	path, link, ok := debug.AltLink()
	if !ok {
		return nil
	}
	id := string(link)
	candidates := append(f.cached(InCacheDebug, id, PartDebug), f.cached(InCache, id, PartELF)...)
	if filepath.IsAbs(path) {
		candidates = append(candidates, f.rooted(ByDebugLink, path))
	} else {
		// A debug file found by build id is often a link, and the path starts from its target.
		target, _ := filepath.EvalSymlinks(debug.Path)
		candidates = append(candidates,
			candidate{path: filepath.Join(filepath.Dir(target), path)}, f.rooted(ByDebugLink, filepath.Dir(f.filePath()), path))
	}
	for _, c := range append(candidates, f.buildIDPaths(id)...) {
		if source, ok := f.try(c, hasID(id)); ok {
			return source.File
		}
	}
	return f.download(id, "debuginfo").File
}

// Packages returns the .dwp files that may hold the object's split DWARF. The caller must check each unit's id.
func (f *Found) Packages() []*object.File {
	path := f.filePath() + ".dwp"
	candidates := append(f.cached(InCacheDebug, f.debugID(), PartPackage), f.rooted(InObject, path), f.rooted(InObject, debugDir, path))
	for _, source := range f.Files() {
		candidates = append(candidates, candidate{path: source.Path + ".dwp"})
	}
	return f.openAll(candidates)
}

// Splits returns the .dwo files that may be the one that a skeleton unit names. The caller must check the unit's id.
func (f *Found) Splits(compilationDir, name string) []*object.File {
	if filepath.IsAbs(name) {
		compilationDir = "/"
	}
	dir := filepath.Dir(f.filePath())
	if !filepath.IsAbs(compilationDir) {
		compilationDir = filepath.Join(dir, compilationDir)
	}
	candidates := []candidate{f.rooted(InObject, compilationDir, name), f.rooted(InObject, dir, name), f.rooted(InObject, dir, filepath.Base(name))}
	if f.root() != "" {
		candidates = append(candidates, f.rooted(InObject, filepath.Base(name)))
	}
	return f.openAll(candidates)
}

func (f *Found) openAll(candidates []candidate) (files []*object.File) {
	for _, c := range candidates {
		if file, err := f.finder.open(c.path); err != nil {
			f.Reject(c.path, err)
		} else if !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files
}
