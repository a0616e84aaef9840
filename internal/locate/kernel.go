package locate

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/object"
)

const (
	runningKallsyms = "/proc/kallsyms"
	// KernelName is the path under which recordings and the cache know a kernel.
	KernelName = "[kernel.kallsyms]"
	// maxModuleHeader is how far into a module's mapping its first symbol may be: stubs come first on some machines.
	maxModuleHeader = 4096
)

// PrefetchKernel reads the list that is most likely to name the kernel's code. The running kernel takes longer to
// print its list than a small report takes otherwise.
func (f *Finder) PrefetchKernel() {
	f.awaitsKernel.Store(true)
	go func() {
		defer f.awaitsKernel.Store(false)
		if path := f.likelyKallsyms(); path != "" {
			if list := f.startKallsyms(path).value; list != nil {
				_ = list.Complete(io.Discard) // whoever needs the list hears why it failed
			}
		}
	}()
}

// AwaitsKernel reports whether PrefetchKernel is still at work.
func (f *Finder) AwaitsKernel() bool { return f.awaitsKernel.Load() }

func (f *Finder) likelyKallsyms() string {
	path := f.options.Kallsyms
	if path == "" && f.options.Vmlinux == "" && f.origin.isThisKernel() {
		cached, _ := f.cache.Lookup(RunningKernelID(), PartKallsyms)
		path = cmp.Or(cached, runningKallsyms)
	}
	return path
}

// KeepKernel copies the running kernel's symbols to the cache, unless it has them or the kernel hides their addresses.
// The finder parses the list on the way, and then need not read the copy. Pace is called before each read, and may wait.
func (f *Finder) KeepKernel(pace func()) error {
	id := RunningKernelID()
	if held, ok := f.cache.Lookup(id, PartKallsyms); id == "" || ok && showsAddresses(held) || !showsAddresses(runningKallsyms) {
		return nil
	}
	list, err := followKallsyms(pace)
	if err != nil {
		return err
	}
	defer func() { _ = list.Complete(io.Discard) }() // if the cache has no place for it
	_, link, _ := EntryPaths(KernelName, id)
	for _, path := range []string{runningKallsyms, filepath.Join(f.cache.Dir, link, string(PartKallsyms))} {
		f.lists.Get(path, func() opened[*kallsyms.List] { return opened[*kallsyms.List]{value: list} })
	}
	return f.cache.store(KernelName, id, PartKallsyms, func(temporary *os.File) error { return list.Complete(temporary) })
}

func (f *Finder) startKallsyms(path string) opened[*kallsyms.List] {
	return f.lists.Get(path, func() (result opened[*kallsyms.List]) {
		if path == runningKallsyms {
			if result.value, result.err = followKallsyms(func() {}); result.err == nil {
				go func() { _ = result.value.Complete(io.Discard) }() // the list keeps its error
			}
			return result
		}
		var file *os.File
		if file, result.err = object.OpenRegular(path); result.err == nil {
			defer file.Close()
			result.value, result.err = kallsyms.Read(file)
		}
		return result
	})
}

func (f *Finder) kallsyms(path string) (*kallsyms.List, error) {
	result := f.startKallsyms(path)
	if result.err != nil {
		return nil, result.err
	}
	return result.value, result.value.Err()
}

// readText reads a regular file of at most limit bytes.
func readText(path string, limit int64) ([]byte, error) {
	file, err := object.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size := info.Size()
	if size == 0 && filepath.Base(path) == "kallsyms" {
		size = 16 << 20 // /proc gives no size, and pages that are not touched cost nothing
	}
	if size <= limit {
		text := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		if size, err = text.ReadFrom(io.LimitReader(file, limit+1)); size <= limit {
			return text.Bytes(), err
		}
	}
	return nil, fmt.Errorf("it is larger than the limit of %d bytes", limit)
}

// namedKernel returns the kallsyms and vmlinux that the user gave for this object's machine.
func (f *Found) namedKernel() (list, vmlinux string) {
	o := &f.finder.options
	switch {
	case f.Guest && f.hasOwnList():
		return "", ""
	case f.Guest:
		return o.GuestKallsyms, o.GuestVmlinux
	}
	return o.Kallsyms, o.Vmlinux
}

// either picks the host's or the guest's variant of a place.
func (f *Found) either(host, guest Place) Place {
	if f.Guest {
		return guest
	}
	return host
}

func (f *Found) vmlinuxPaths() (candidates []candidate) {
	place := f.either(InVmlinux, InGuestVmlinux)
	if _, path := f.namedKernel(); path != "" {
		candidates = append(candidates, candidate{place, path, true})
	}
	if f.recordedID() == "" {
		return candidates
	}
	paths := []string{"/vmlinux", "/boot/vmlinux"}
	if release := f.finder.origin.OSRelease; release != "" && !f.Guest {
		paths = append(paths, "/boot/vmlinux-"+release, debugDir+"/boot/vmlinux-"+release, debugDir+"/boot/vmlinux-"+release+".debug",
			"/lib/modules/"+release+"/build/vmlinux", debugDir+"/lib/modules/"+release+"/vmlinux")
	}
	for _, path := range paths {
		candidates = append(candidates, f.rooted(place, path))
	}
	return append(candidates, candidate{place: place, path: "vmlinux"})
}

func (f *Found) kernelSymbols() Source {
	list, vmlinux := f.namedKernel()
	if list != "" && vmlinux == "" {
		if source, ok := f.kernelList(list, false); ok {
			return source
		}
	}
	if source, ok := f.vmlinux(f.richest()); ok {
		return source
	}
	if source, ok := f.kernelList(list, false); ok {
		return source
	}
	for _, c := range f.cached(InKallsyms, f.recordedID(), PartKallsyms) {
		if source, ok := f.kernelList(c.path, !c.named); ok {
			return source
		}
	}
	if source, ok := f.runningKernel(); ok {
		return source
	}
	if c := f.rooted(InKallsyms, runningKallsyms); c.named {
		if source, ok := f.kernelList(c.path, false); ok {
			return source
		}
	}
	source, _ := f.vmlinux(f.download(f.recordedID(), "debuginfo"))
	return source
}

// refSymbol is the symbol whose recorded address shows where the kernel was loaded.
func (f *Found) refSymbol() string { return cmp.Or(f.RefSymbol, "_text") }

func (f *Found) vmlinux(source Source) (Source, bool) {
	if source.File == nil {
		return Source{}, false
	}
	if f.RefAddress == 0 {
		f.Reject(source.Path, errUnplaced)
		return Source{}, false
	}
	table := source.File.Symbols(elf.SHT_SYMTAB)
	ref, ok := table.Find(f.refSymbol())
	if !ok {
		f.Reject(source.Path, f.errNoRef())
		return Source{}, false
	}
	source.Slide = f.RefAddress - ref.Value
	return source, true
}

var errUnplaced = errors.New("the recording does not say where the kernel was loaded")

func (f *Found) errNoRef() error {
	return fmt.Errorf("it lacks the symbol %s, which shows where the kernel was loaded", f.refSymbol())
}

// kernelList reads a kallsyms file, which may be from another boot of the same kernel if the recording can place it.
func (f *Found) kernelList(path string, proven bool) (Source, bool) {
	if path == "" {
		return Source{}, false
	}
	list, err := f.finder.kallsyms(path)
	if err != nil {
		f.Reject(path, err)
		return Source{}, false
	}
	if !proven && path != runningKallsyms {
		if err := f.contradict(list.Kernel); err != nil {
			f.Reject(path, err)
			return Source{}, false
		}
	}
	source := Source{Place: f.either(InKallsyms, InGuestKallsyms), Path: path, Kallsyms: list.Kernel, Unverified: !proven}
	switch ref, ok := list.Kernel.Address(f.refSymbol()); {
	case ok && f.RefAddress != 0:
		source.Slide = f.RefAddress - ref
	case proven && f.RefAddress == 0:
		f.Reject(path, errUnplaced)
		return Source{}, false
	case proven:
		f.Reject(path, f.errNoRef())
		return Source{}, false
	}
	return source, true
}

func (f *Found) runningKernel() (Source, bool) {
	if f.Guest {
		return Source{}, false
	}
	id, running := f.recordedID(), RunningKernelID()
	proven := id != "" && running != ""
	if proven {
		if err := checkID(running, id); err != nil {
			f.Reject(runningKallsyms, err)
			return Source{}, false
		}
		if f.RefAddress != 0 {
			return f.kernelList(runningKallsyms, true)
		}
	}
	if f.finder.origin.isThisBoot() {
		if source, ok := f.kernelList(runningKallsyms, false); !ok || source.Slide == 0 && (f.finder.origin.Hostname != "" || f.endsAsListed(source.Kallsyms)) {
			source.Unverified = !proven
			return source, ok
		}
	}
	f.Reject(runningKallsyms, errOtherBoot)
	return Source{}, false
}

// endsAsListed is the evidence for a recording that lost its header: perf ends the kernel's mapping at one of two symbols.
func (f *Found) endsAsListed(list *kallsyms.Group) bool {
	return slices.ContainsFunc([]string{"_etext", "_edata"}, func(name string) bool {
		address, ok := list.Address(name)
		return ok && address == f.Start+f.Size
	})
}

var errOtherBoot = errors.New("the recording has no id for it, and does not show that it was made during this boot of this machine")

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
	if path == "" {
		return Source{}, false
	}
	list, err := f.finder.kallsyms(path)
	if err != nil {
		f.Reject(path, err)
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

// VmlinuxSlide returns what to add to the addresses in a kernel's ELF files to get those of the recording.
func (f *Found) VmlinuxSlide() (uint64, bool) {
	source, ok := f.vmlinux(f.richest())
	return source.Slide, ok
}
