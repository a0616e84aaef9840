package locate

import (
	"fmt"
	"os"
)

// Check reports the first option that names a path which cannot be used.
func (o *Options) Check() error {
	for _, option := range []struct {
		name, path string
		isDir      bool
	}{
		{"symfs", o.Symfs, true}, {"modules", o.Modules, true}, {"guestmount", o.GuestMount, true},
		{"kallsyms", o.Kallsyms, false}, {"vmlinux", o.Vmlinux, false},
		{"guestkallsyms", o.GuestKallsyms, false}, {"guestvmlinux", o.GuestVmlinux, false},
	} {
		if option.path == "" {
			continue
		}
		switch info, err := os.Stat(option.path); {
		case err != nil:
			return fmt.Errorf("--%s: %w", option.name, err)
		case option.isDir && !info.IsDir():
			return fmt.Errorf("--%s takes a directory, and %s is not one", option.name, option.path)
		case !option.isDir && !info.Mode().IsRegular():
			return fmt.Errorf("--%s takes a regular file, and %s is not one", option.name, option.path)
		}
	}
	return nil
}

// Stripped reports whether the source is an ELF file that names at most what it exports. Go keeps its own table.
func (s Source) Stripped() bool {
	return s.File != nil && symbolCount(s.File) == 0 && s.File.Section(".gopclntab") == nil
}

// Fix says what would give names to the object's code that has none.
func (f *Found) Fix() string {
	const archive = "run 'perfx archive' where it was recorded, and 'perfx archive --unpack' here"
	source := f.Symbols()
	switch {
	case f.Kind == KindMemory || f.Kind == KindKsymbol:
		return "none: no file holds this code"
	case f.Kind == KindJIT:
		return "the runtime did not list this code; have it write its map or jitdump from the start, and at its exit"
	case f.Guest && f.Kind != KindFile:
		return "pass a copy of the guest's /proc/kallsyms with --guestkallsyms, or its root directory with --guestmount"
	case f.Guest:
		return "mount the guest's root directory at DIR/PID and pass --guestmount DIR"
	case source.Stripped() && f.Kind == KindVDSO:
		return "the vDSO names only its entry points; install the kernel's debug package for the rest"
	case source.Stripped() && f.buildID() == "":
		return "build it without stripping, or link its debug file with 'objcopy --add-gnu-debuglink', and record again"
	case source.Stripped() && f.finder.options.Debuginfod == nil:
		return "install its debug package, set DEBUGINFOD_URLS, or run 'perfx buildid-cache --add' on an unstripped copy"
	case source.Stripped():
		return "install its debug package, or run 'perfx buildid-cache --add' on an unstripped copy"
	case source.Place != Nowhere:
		return "these addresses lie outside every symbol; build without 'strip -x', and give assembly functions a .size"
	case f.Kind == KindKernel && f.RefAddress == 0:
		return "the kernel hid its addresses from the recorder; record as root, or with the sysctl kernel.kptr_restrict at 0"
	case f.Kind == KindKernel:
		return "pass that kernel's /proc/kallsyms, copied as root, with --kallsyms, or its image with --vmlinux"
	case f.Kind == KindModule:
		return "pass /proc/kallsyms from that boot with --kallsyms, or a directory that holds the module with --modules"
	case f.Kind == KindVDSO && f.Narrow:
		return "none: a recording holds no copy of the 32-bit vDSO"
	case f.Kind == KindVDSO && f.recordedID() == "":
		return "record with perfx, which keeps the vDSO and its id"
	case f.recordedID() == "":
		return "if you have the file that ran, put it in a directory and pass that with --symfs"
	case f.Kind == KindVDSO:
		return archive
	}
	return "run 'perfx buildid-cache --add' on the file that ran, or pass its directory with --symfs, or " + archive
}
