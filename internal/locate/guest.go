package locate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/safefile"
)

const (
	// AnyGuest is the pid of the guest whose files were named one by one. It stands for every guest that has none of its own.
	AnyGuest = 0

	maxModuleList  = 4 << 20
	maxKernelNotes = 64 << 10
)

// GuestMappings describes the kernels and modules of the guests that the options name, as a recording would.
// A guest's kernel follows its modules. What cannot be read is left out, with a warning.
func (f *Finder) GuestMappings() (maps []abi.Mmap) {
	o := &f.options
	if o.GuestKallsyms != "" || o.GuestVmlinux != "" {
		maps = f.guestMappings(AnyGuest, o.GuestKallsyms, o.GuestModules)
	} else if o.GuestModules != "" {
		f.Warn("--guestmodules only places a guest's modules; name their code with --guestkallsyms")
	}
	if o.GuestMount == "" {
		return maps
	}
	entries, err := os.ReadDir(o.GuestMount)
	guests := 0
	for _, entry := range entries {
		if pid, err := strconv.ParseUint(entry.Name(), 10, 31); err == nil && pid != AnyGuest && entry.Name()[0] != '0' {
			proc := filepath.Join(o.GuestMount, entry.Name(), "proc")
			maps = append(maps, f.guestMappings(int32(pid), filepath.Join(proc, "kallsyms"), filepath.Join(proc, "modules"))...)
			guests++
		}
	}
	if err != nil {
		f.Warn("--guestmount: %v", err)
	} else if guests == 0 {
		f.Warn("%s holds no guest; mount each guest's root directory in it, under the pid of its host process", o.GuestMount)
	}
	return maps
}

func (f *Finder) guestMappings(pid int32, symbols, modules string) (maps []abi.Mmap) {
	who, name := "the guest", "[guest.kernel.kallsyms]"
	kernel := abi.Mmap{}
	if pid != AnyGuest {
		who, name = fmt.Sprint("guest ", pid), fmt.Sprintf("[guest.kernel.kallsyms.%d]", pid)
		notes, _ := safefile.Read(filepath.Join(f.options.guestRoot(pid), "sys/kernel/notes"), maxKernelNotes)
		kernel.BuildID = object.NoteBuildID(notes, binary.NativeEndian)
	}
	if modules != "" {
		var err error
		if maps, err = moduleMappings(modules); err != nil {
			f.Warn("the code in the modules of %s will have no names: %v", who, describePath(modules, err))
		}
	}
	if ref, start, end, err := f.guestText(symbols); err != nil {
		f.Warn("the kernel of %s cannot be placed: %v", who, err)
	} else {
		kernel.Path, kernel.Start, kernel.Len, kernel.PgOff = name+ref, start, end-start, start
		maps = append(maps, kernel)
	}
	for i := range maps {
		maps[i].Misc, maps[i].Pid, maps[i].Prot = abi.Misc(abi.ModeGuestKernel), pid, abi.ProtRead|abi.ProtExec
	}
	return maps
}

// describePath puts the path in front of an error that lacks it.
func describePath(path string, err error) error {
	if strings.Contains(err.Error(), path) {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

func moduleMappings(path string) (maps []abi.Mmap, err error) {
	text, err := safefile.Read(path, maxModuleList)
	if err != nil {
		return nil, err
	}
	modules, err := kallsyms.ParseModules(text)
	placed := kallsyms.PlacedModules(modules)
	if len(placed) == 0 && len(modules) > 0 {
		err = kallsyms.ErrHidden
	}
	for _, module := range placed {
		maps = append(maps, abi.Mmap{Start: module.Start, Len: module.Size, Path: "[" + module.Name + "]"})
	}
	return maps, err
}

// guestText returns the extent of a guest's kernel, and the symbol at its start. With no list, it takes the
// addresses in --guestvmlinux, which hold only for a guest that does not randomize them.
func (f *Finder) guestText(list string) (ref string, start, end uint64, err error) {
	var address func(name string) (uint64, bool)
	path := list
	if list != "" {
		symbols, err := f.kallsyms(list)
		if err != nil {
			return "", 0, 0, describePath(list, err)
		}
		address = symbols.Kernel.Address
	} else {
		path = f.options.GuestVmlinux
		file, err := f.open(path)
		if err != nil {
			return "", 0, 0, err
		}
		address = addressesIn(file)
	}
	ref, start = kallsyms.TextStart(address)
	for _, name := range []string{"_etext", "_einittext", "_edata"} {
		at, _ := address(name)
		end = max(end, at)
	}
	if start == 0 || end <= start {
		err = describePath(path, errors.New("it lacks _text or _etext; copy the whole of the guest's /proc/kallsyms, as root"))
	}
	return ref, start, end, err
}

// guestRoot is where a guest's root directory is mounted, or "".
func (o *Options) guestRoot(pid int32) string {
	if o.GuestMount == "" {
		return ""
	}
	return filepath.Join(o.GuestMount, strconv.Itoa(int(pid)))
}

// hasOwnList reports whether a guest's kallsyms is mounted. That outranks the files named for any guest.
func (f *Found) hasOwnList() bool {
	list := f.rooted(InGuestKallsyms, runningKallsyms)
	_, err := os.Stat(list.path)
	return list.named && err == nil
}
