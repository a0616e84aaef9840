package locate

import (
	"cmp"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/object"
)

const debugDir = "/usr/lib/debug"

// candidate is a path to try.
type candidate struct {
	place Place
	path  string
	named bool // the user pointed at it, so it needs no proof where none can be had
}

// root is the directory that stands in for "/" of the machine that ran the code, or "" for this machine's own.
func (f *Found) root() string {
	if !f.Guest {
		return f.finder.options.Symfs
	}
	return f.finder.options.guestRoot(f.Pid)
}

// rooted makes a candidate of a path on the machine that ran the code. No ".." leads out of the root.
func (f *Found) rooted(place Place, elem ...string) candidate {
	root, path := f.root(), strings.Join(elem, "/")
	if !filepath.IsAbs(path) {
		path = "/" + path
	}
	if path = filepath.Clean(path); root != "" {
		path = filepath.Join(root, path)
	}
	return candidate{place, path, root != ""}
}

// filePath is where the object was when it was mapped.
func (f *Found) filePath() string { return strings.TrimSuffix(f.Path, " (deleted)") }

// recordedID is the build id that the recording gives for the object.
func (f *Found) recordedID() string {
	// For a guest that has no pid, perf writes the ids of the host's kernel and modules.
	if f.Guest && f.Pid <= 0 || strings.Trim(f.BuildID, "\x00") == "" {
		return ""
	}
	return f.BuildID
}

// buildID is the id under which debug files are filed.
func (f *Found) buildID() string {
	if f.Code != nil {
		return string(f.Code.BuildID)
	}
	return f.recordedID()
}

func (f *Found) cached(place Place, id string, part Part) (candidates []candidate) {
	// Whoever made an archive vouched for what it holds of an object with no id.
	id, named := f.filedUnder(id), id == ""
	if bundle := f.finder.options.Bundle; bundle != nil {
		if path := cmp.Or(bundle[BundleKey(id, part)], bundle[BundleKey(ShortID(id), part)]); path != "" {
			candidates = append(candidates, candidate{place, path, named})
		}
	}
	caches := []Cache{f.finder.cache}
	if root := f.root(); root != "" {
		caches = append(caches, Cache{filepath.Join(root, cacheName)})
	}
	for _, cache := range caches {
		if path, ok := cache.Lookup(id, part); ok {
			candidates = append(candidates, candidate{place, path, named})
		}
	}
	return candidates
}

// ownPaths lists where the object itself may be.
func (f *Found) ownPaths() []candidate {
	switch f.Kind {
	case KindKernel:
		return f.vmlinuxPaths()
	case KindModule:
		return f.modulePaths()
	}
	var candidates []candidate
	if filepath.IsAbs(f.Path) {
		candidates = append(candidates, f.rooted(InObject, f.filePath()))
	}
	if f.root() != "" {
		candidates = append(candidates, f.rooted(InObject, filepath.Base(f.filePath())))
	}
	return slices.Compact(candidates)
}

func (f *Found) isELF() bool {
	return f.Kind.HasFiles() && f.Kind != KindJIT && !IsJITDump(f.Path)
}

func (f *Found) findCode() {
	if !f.isELF() {
		return
	}
	if file := f.finder.mapped(&f.Identity); file != nil {
		f.Code, f.code = file, Source{Place: InObject, Path: f.Path, File: file}
		return
	}
	f.dropSuccessorID()
	candidates := f.cached(InCache, f.recordedID(), f.codePart())
	if f.Kind == KindKernel {
		candidates = append(f.ownPaths(), candidates...)
	} else {
		candidates = append(candidates, f.ownPaths()...)
	}
	for _, c := range candidates {
		if source, ok := f.try(c, f.verifyCode); ok && source.File.HasCode() {
			f.Code, f.code = source.File, source
			return
		}
	}
	switch f.Kind {
	case KindVDSO:
		f.code = f.findVDSO()
	case KindFile:
		f.code = f.download(f.recordedID(), "executable")
	}
	f.Code = f.code.File
}

// try opens a candidate and keeps it if verify does. Verify reports whether it had proof.
func (f *Found) try(c candidate, verify func(candidate, *object.File) (proven bool, err error)) (Source, bool) {
	file, err := f.finder.open(c.path)
	var proven bool
	if err == nil {
		proven, err = verify(c, file)
	}
	if err != nil {
		f.Reject(c.path, err)
		return Source{}, false
	}
	return Source{Place: c.place, Path: c.path, File: file, Unverified: !proven}, true
}

// debugPaths lists where a separate debug file may be.
func (f *Found) debugPaths() []candidate {
	id, path := f.buildID(), f.filePath()
	candidates := f.cached(InCacheDebug, f.debugID(), PartDebug)
	if f.Code != nil {
		if name, _, ok := f.Code.DebugLink(); ok {
			dir, name := filepath.Dir(path), filepath.Base(name)
			candidates = append(candidates,
				f.rooted(ByDebugLink, dir, name), f.rooted(ByDebugLink, dir, ".debug", name), f.rooted(ByDebugLink, debugDir, dir, name),
				candidate{place: ByDebugLink, path: filepath.Join(filepath.Dir(f.code.Path), name)})
		}
	}
	if filepath.IsAbs(path) {
		if f.Kind == KindModule {
			path = uncompressedName(path)
		}
		candidates = append(candidates, f.rooted(AtFedoraPath, debugDir, path+".debug"), f.rooted(AtUbuntuPath, debugDir, path))
		if rest, ok := strings.CutPrefix(path, "/usr/lib/"); ok {
			candidates = append(candidates, f.rooted(AtMergedUsrPath, debugDir, "lib", rest))
		}
	}
	candidates = append(candidates, f.buildIDPaths(id)...)
	if filepath.IsAbs(path) {
		candidates = append(candidates, f.rooted(AtOpenEmbeddedPath, filepath.Dir(path), ".debug", filepath.Base(path)))
	}
	return candidates
}

func (f *Found) buildIDPaths(id string) (candidates []candidate) {
	for _, name := range linkNames(id) {
		candidates = append(candidates, f.rooted(ByBuildID, debugDir, name+".debug"))
	}
	return candidates
}

func (f *Found) findFiles() {
	if !f.isELF() {
		return
	}
	if f.Code != nil && (f.code.Place == InCache || f.Kind == KindKernel) {
		f.files = append(f.files, f.code)
	}
	search := func(candidates []candidate, verify func(candidate, *object.File) (bool, error)) {
		for _, c := range candidates {
			// Nothing is richer than symbols and DWARF together.
			if slices.ContainsFunc(f.files, func(s Source) bool { return hasDWARF(s.File) && symbolCount(s.File) > 0 }) {
				return
			}
			if source, ok := f.try(c, verify); ok && !f.has(source.File) {
				f.files = append(f.files, source)
			}
		}
	}
	search(f.debugPaths(), f.verifyDebug)
	if f.Code != nil && !f.has(f.Code) {
		f.files = append(f.files, f.code)
	}
	// The cached copy may have been stripped, and the file at the path not.
	if f.recordedID() != "" || f.Code == nil {
		search(f.ownPaths(), f.verifyCode)
	}
}

func (f *Found) has(file *object.File) bool {
	return slices.ContainsFunc(f.files, func(s Source) bool { return s.File == file || os.SameFile(s.File.Info, file.Info) })
}

func hasDWARF(file *object.File) bool { return file.Section(".debug_info") != nil }

func symbolCount(file *object.File) int {
	table := file.Symbols(elf.SHT_SYMTAB)
	return table.Len()
}

// richest returns the first of the files with the most symbols, if any has a full symbol table.
func (f *Found) richest() (best Source) {
	for _, source := range f.Files() {
		if symbolCount(source.File) > symbolCount(best.File) {
			best = source
		}
	}
	return best
}

func (f *Found) findSymbols() {
	switch f.Kind {
	case KindKsymbol:
		f.symbols = Source{Place: InKallsyms, Path: "the recording"}
	case KindKernel:
		f.symbols = f.kernelSymbols()
	case KindModule:
		f.symbols = f.moduleSymbols()
	case KindFile, KindVDSO:
		f.symbols = f.fileSymbols()
	}
}

func (f *Found) fileSymbols() Source {
	if source := f.richest(); source.File != nil {
		return source
	}
	if f.Code != nil {
		mini, err := f.Code.MiniDebugInfo()
		if err != nil {
			f.Reject(f.code.Path+" (.gnu_debugdata)", err)
		} else if symbolCount(mini) > 0 {
			return Source{Place: InMiniDebugInfo, Path: f.code.Path, File: mini, Unverified: f.code.Unverified}
		}
	}
	if source := f.download(f.buildID(), "debuginfo"); symbolCount(source.File) > 0 {
		return source
	}
	return f.code
}

func (f *Found) findDebug() {
	for _, name := range []string{".debug_info", ".debug_line", ".debug_frame"} {
		for _, source := range f.Files() {
			if source.File.Section(name) != nil {
				f.debug = source.File
				return
			}
		}
		// A kernel's debug file is hundreds of megabytes: it is fetched only when nothing else has its names.
		if name == ".debug_info" && (f.Kind == KindFile || f.Symbols().Place == InCacheDebug) {
			if f.debug = f.download(f.buildID(), "debuginfo").File; f.debug != nil {
				return
			}
		}
	}
}
