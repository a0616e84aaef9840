package locate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/perfx/perfx/internal/kallsyms"
)

// KernelName is the path under which recordings and the cache know a kernel.
const KernelName = "[kernel.kallsyms]"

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
	ref, ok := addressesIn(source.File)(f.refSymbol())
	if !ok {
		f.Reject(source.Path, f.errNoRef())
		return Source{}, false
	}
	source.Slide = f.RefAddress - ref
	return source, true
}

var errUnplaced = errors.New("the recording does not say where the kernel was loaded")

func (f *Found) errNoRef() error {
	return fmt.Errorf("it lacks the symbol %s, which shows where the kernel was loaded", f.refSymbol())
}

// kernelList reads a kallsyms file, which may be from another boot of the same kernel if the recording can place it.
func (f *Found) kernelList(path string, proven bool) (Source, bool) {
	list := f.openList(path)
	if list == nil {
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

// VmlinuxSlide returns what to add to the addresses in a kernel's ELF files to get those of the recording.
func (f *Found) VmlinuxSlide() (uint64, bool) {
	source, ok := f.vmlinux(f.richest())
	return source.Slide, ok
}
