package locate

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
)

// maxModuleHeader is how far into a module's mapping its first symbol may be: stubs come first on some machines.
const maxModuleHeader = 4096

// ModuleName turns "/lib/modules/…/snd-hda.ko.xz" into "snd_hda", and "[snd_hda]" too.
func ModuleName(path string) string {
	name := filepath.Base(path)
	if stem, _, found := strings.Cut(name, ".ko"); found && !strings.HasPrefix(name, "[") {
		return strings.ReplaceAll(stem, "-", "_")
	}
	return strings.Trim(name, "[]")
}

func uncompressedName(module string) string {
	if end := strings.LastIndex(module, ".ko."); end >= 0 {
		return module[:end+len(".ko")]
	}
	return module
}

func (f *Found) modulePaths() (candidates []candidate) {
	place := func(path string) Place {
		if uncompressedName(path) != path {
			return f.either(InPackedModule, InGuestModule)
		}
		return f.either(InModule, InGuestModule)
	}
	if dir := f.finder.options.Modules; dir != "" {
		if path, ok := f.finder.modules.Get(dir, func() map[string]string { return moduleFiles(dir) })[ModuleName(f.Path)]; ok {
			candidates = append(candidates, candidate{place(path), path, true})
		}
	}
	if filepath.IsAbs(f.Path) {
		candidates = append(candidates, f.rooted(place(f.Path), f.Path))
		if f.root() != "" {
			candidates = append(candidates, f.rooted(place(f.Path), filepath.Base(f.Path)))
		}
	}
	return candidates
}

// moduleFiles returns the path of each module in a tree, by its ModuleName.
func moduleFiles(dir string) map[string]string {
	paths := map[string]string{}
	_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(uncompressedName(path), ".ko") {
			paths[ModuleName(path)] = path
		}
		return nil
	})
	return paths
}

func (f *Found) moduleSymbols() Source {
	named, _ := f.namedKernel()
	file := f.richest()
	if file.File != nil && !file.Unverified && named == "" {
		return file
	}
	if source, ok := f.moduleList(named, false); ok {
		return source
	}
	if file.File != nil {
		return file
	}
	if c := f.rooted(InKallsyms, runningKallsyms); c.named {
		if source, ok := f.moduleList(c.path, false); ok {
			return source
		}
	}
	if source, ok := f.runningModule(); ok {
		return source
	}
	// The kernel's id does not vouch for a module, but a list that has the module at the same address is good evidence.
	for _, c := range f.cached(InKallsyms, f.KernelID, PartKallsyms) {
		if source, ok := f.moduleList(c.path, false); ok {
			return source
		}
	}
	return f.download(f.recordedID(), "debuginfo")
}

func (f *Found) runningModule() (Source, bool) {
	if f.Guest || !f.finder.origin.isThisKernel() {
		return Source{}, false
	}
	id := f.recordedID()
	err := errOtherBoot
	if id != "" {
		err = checkID(RunningModuleID(ModuleName(f.Path)), id)
	} else if f.finder.origin.isThisBoot() {
		err = nil
	}
	if err != nil {
		f.Reject(runningKallsyms, err)
		return Source{}, false
	}
	return f.moduleList(runningKallsyms, id != "")
}

// moduleList takes a module's symbols from a kallsyms file that has the module where the recording has it.
func (f *Found) moduleList(path string, proven bool) (Source, bool) {
	list := f.openList(path)
	if list == nil {
		return Source{}, false
	}
	group := list.Module(ModuleName(f.Path))
	if group == nil {
		f.Reject(path, errors.New("it does not list this module"))
		return Source{}, false
	}
	// Data and discarded init code lie in other regions, but never in the page before the module's code.
	if first, ok := group.Next(f.Start - min(f.Start, maxModuleHeader)); !ok || first-f.Start >= maxModuleHeader {
		f.Reject(path, errors.New("it has this module at another address, so it is from another boot or load"))
		return Source{}, false
	}
	return Source{Place: f.either(InKallsyms, InGuestKallsyms), Path: path, Kallsyms: group, Unverified: !proven}, true
}
