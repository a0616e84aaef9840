package locate

import (
	"debug/elf"
	"errors"
	"fmt"

	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/object"
)

// contradict returns any evidence that a list of symbols, which holds no build id, is from another kernel than the one
// that ran. KASLR moves a kernel as a whole, so distances from the reference symbol are the same in every boot.
func (f *Found) contradict(list *kallsyms.Group) error {
	ref, ok := list.Address(f.refSymbol())
	if !ok || ref == 0 {
		return nil
	}
	if proven := f.provenAddresses(); proven != nil {
		provenRef, _ := proven(f.refSymbol())
		for _, name := range []string{"schedule", "vfs_read", "kfree", "_etext", "_sinittext", "_einittext"} {
			here, listed := list.Address(name)
			if there, known := proven(name); listed && known && provenRef != 0 && here-ref != there-provenRef {
				return fmt.Errorf("it is from another kernel: the one that ran has %s at another place", name)
			}
		}
		return nil
	}
	if f.RefAddress != 0 && !f.mayEndAsListed(list, f.RefAddress-ref) {
		return errors.New("it is from another kernel: the one that ran has another size")
	}
	return nil
}

// provenAddresses returns what places the symbols of the kernel with the recorded build id, if this machine has them.
func (f *Found) provenAddresses() func(name string) (uint64, bool) {
	id := f.recordedID()
	path, ok := f.finder.cache.Lookup(id, PartKallsyms)
	if !ok && id != "" && !f.Guest && SameID(id, RunningKernelID()) {
		path, ok = runningKallsyms, true
	}
	if ok {
		if list, err := f.finder.kallsyms(path); err == nil {
			return list.Kernel.Address
		}
	}
	if vmlinux := f.richest(); vmlinux.File != nil && !vmlinux.Unverified {
		return addressesIn(vmlinux.File)
	}
	return nil
}

// addressesIn is kallsyms.Group.Address for an ELF file.
func addressesIn(file *object.File) func(name string) (uint64, bool) {
	table := file.Symbols(elf.SHT_SYMTAB)
	return func(name string) (uint64, bool) {
		symbol, ok := table.Find(name)
		return symbol.Value, ok
	}
}

// mayEndAsListed checks the end of the kernel's mapping. Every recorder's covers the text. One that is not at the edge
// of a page was taken from _etext or _edata, and only some kernels list _edata.
func (f *Found) mayEndAsListed(list *kallsyms.Group, slide uint64) bool {
	const page = 4096
	end := f.Start + f.Size
	text, hasText := list.Address("_etext")
	data, hasData := list.Address("_edata")
	switch {
	case !hasText || end <= f.RefAddress || end == text+slide:
		return true
	case end < text+slide:
		return false
	}
	return !hasData || end == data+slide || end%page == 0 || end%page == page-1
}
