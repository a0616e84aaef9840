package locate

import (
	"debug/elf"
	"errors"

	"github.com/perfx/perfx/internal/object"
)

// VDSOName is the path under which recordings and the cache know the vDSO.
const VDSOName = "[vdso]"

var errOtherWordSize = errors.New("it is the 64-bit vDSO, and the process was a 32-bit one")

// fitsProcess catches the vDSO of the wrong word size: recordings give both the same name.
func (f *Found) fitsProcess(file *object.File) error {
	if f.Narrow && file.Class == elf.ELFCLASS64 {
		return errOtherWordSize
	}
	return nil
}

// findVDSO looks for a vDSO that the cache does not have under its recorded id.
func (f *Found) findVDSO() Source {
	if f.Guest {
		return Source{}
	}
	if source := f.runningVDSO(); source.File != nil || f.recordedID() != "" {
		return source
	}
	return f.vdsoOfRelease()
}

func (f *Found) runningVDSO() Source {
	const name = "the running kernel's vDSO"
	file, err := RunningVDSO()
	if err == nil {
		err = f.fitsProcess(file)
	}
	proven := true
	switch id := f.recordedID(); {
	case err != nil:
	case id != "":
		err = checkID(Identify(file), id)
	case f.KernelID != "" && SameID(f.KernelID, RunningKernelID()): // a kernel's id covers its vDSO
	case f.KernelID == "" && f.finder.origin.isThisBoot() && (f.finder.origin.Hostname != "" || f.hasRunningKernelsExtent()):
		proven = false
	default:
		err = errOtherBoot
	}
	if err != nil {
		f.Reject(name, err)
		return Source{}
	}
	return Source{Place: InObject, Path: name, File: file, Unverified: !proven}
}

// hasRunningKernelsExtent is the evidence for a recording that lost its header.
func (f *Found) hasRunningKernelsExtent() bool {
	if f.Start == 0 {
		return false
	}
	list, err := f.finder.kallsyms(runningKallsyms)
	return err == nil && f.endsAsListed(list.Kernel)
}

// vdsoOfRelease serves the recordings in which perf gives an id for everything but the vDSO. It takes the cache's
// only vDSO that names the origin's release, if the cache also has the very kernel that ran.
func (f *Found) vdsoOfRelease() (only Source) {
	cache, release := f.finder.cache, f.finder.origin.OSRelease
	if _, ok := cache.Lookup(f.KernelID, PartKallsyms); !ok || release == "" {
		return Source{}
	}
	entries, _ := cache.List()
	for _, entry := range entries {
		path, ok := cache.Lookup(entry.ID, PartVDSO)
		if !ok {
			continue
		}
		if file, err := f.finder.open(path); err == nil && file.KernelRelease() == release && f.Narrow == (file.Class == elf.ELFCLASS32) {
			if only.File != nil {
				return Source{}
			}
			only = Source{Place: InCache, Path: path, File: file, Unverified: true}
		}
	}
	return only
}
