package recorder

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"sort"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
)

// kernelHalf is below the kernel on every architecture that we record on, and above all user code.
const kernelHalf = 0xff00000000000000

// describeKernel makes up the records for the kernel's text, its modules and the BPF programs that are already loaded.
func (k *keeper) describeKernel() (records []byte) {
	if !k.stream.SamplesKernel() {
		return nil
	}
	ref, start := locate.RunningKernelStart()
	text := abi.Mmap{Path: locate.KernelName + ref, Start: start, BuildID: []byte(locate.RunningKernelID())}
	if start == 0 {
		k.kernelHidden = true
		text.Path, text.Start, text.Len = locate.KernelName+"_text", kernelHalf, ^uint64(kernelHalf)
		return k.appendKernelMaps(nil, text)
	}
	text.Len, text.PgOff = kernelSize(text.Start), text.Start
	records = k.appendKernelMaps(nil, append([]abi.Mmap{text}, k.modules()...)...)
	for _, symbol := range nameBPFCode(k.bpf.earlier()) {
		records = k.layout.AppendKsymbol(records, symbol, k.stream.Origin(-1, -1))
	}
	return records
}

func (k *keeper) appendKernelMaps(dst []byte, maps ...abi.Mmap) []byte {
	for _, m := range maps {
		m.Misc, m.Pid, m.Prot = abi.Misc(abi.ModeKernel), perfdata.HostPid, abi.ProtRead|abi.ProtExec
		dst = k.layout.AppendMmap(dst, m, k.stream.Origin(m.Pid, 0))
		if len(m.BuildID) > 0 {
			name := m.Path
			if strings.HasPrefix(name, locate.KernelName) {
				name = locate.KernelName
			}
			k.kernelIDs = append(k.kernelIDs, perfdata.BuildID{Mode: abi.ModeKernel, Pid: m.Pid, ID: m.BuildID, Path: name})
		}
	}
	return dst
}

// appendGuestMaps leaves build ids to the table, as readers do not trust those in a guest's mappings.
func (k *keeper) appendGuestMaps(dst []byte, maps []abi.Mmap) []byte {
	for _, m := range maps {
		if name, _, _ := strings.Cut(m.Path, "]"); len(m.BuildID) > 0 {
			k.kernelIDs = append(k.kernelIDs, perfdata.BuildID{Mode: abi.ModeGuestKernel, Pid: m.Pid, ID: m.BuildID, Path: name + "]"})
		}
		m.BuildID = nil
		dst = k.layout.AppendMmap(dst, m, k.stream.Origin(m.Pid, 0))
	}
	return dst
}

// kernelSize reaches past the last function. That includes the boot code, which is at the root of the idle task's stacks.
func kernelSize(start uint64) uint64 {
	// Root finds the extent of the image among the ranges of physical memory, which saves reading all of kallsyms.
	ranges, _ := os.ReadFile("/proc/iomem")
	var first, last uint64
	for line := range strings.Lines(string(ranges)) {
		var (
			from, to uint64
			part     string
		)
		if _, err := fmt.Sscanf(line, "%x-%x : Kernel %s", &from, &to, &part); err == nil && part == "code" {
			first = from
		} else if err == nil {
			last = max(last, to)
		}
	}
	if first != 0 && last > first {
		return last + 1 - first
	}
	for symbol := range locate.RunningSymbols() {
		if (symbol.Type == 't' || symbol.Type == 'T') && len(symbol.Module) == 0 {
			last = max(last, symbol.Address)
		}
	}
	page := uint64(os.Getpagesize())
	return (last+2*page)&^(page-1) - start // readers take an end inside a page for the address of a symbol
}

// loadedModules returns the modules' mappings in order of address, named by their files where modules.dep lists them.
func (k *keeper) loadedModules() (maps []abi.Mmap) {
	list, _ := os.ReadFile("/proc/modules")
	if len(list) == 0 || !k.stream.SamplesKernel() {
		return nil
	}
	tree, files := path.Join("/lib/modules", k.release), map[string]string{}
	index, _ := os.ReadFile(path.Join(tree, "modules.dep"))
	for line := range strings.Lines(string(index)) {
		file, _, _ := strings.Cut(line, ":")
		files[locate.ModuleName(file)] = path.Join(tree, file)
	}
	modules, _ := kallsyms.ParseModules(list) // the kernel wrote it
	for _, module := range kallsyms.PlacedModules(modules) {
		name := cmp.Or(files[module.Name], "["+module.Name+"]")
		maps = append(maps, abi.Mmap{Start: module.Start, Len: module.Size, Path: name, BuildID: []byte(locate.RunningModuleID(module.Name))})
	}
	return maps
}

// copyModuleAt keeps the file of the module that has an address. The next upgrade of the kernel may remove it.
func (k *keeper) copyModuleAt(address uint64) {
	modules := k.modules()
	i := sort.Search(len(modules), func(i int) bool { return modules[i].Start+modules[i].Len > address })
	if i == len(modules) || modules[i].Start > address || len(modules[i].BuildID) == 0 || k.kept[string(modules[i].BuildID)] {
		return
	}
	if found, err := k.reach(&modules[i]); err == nil {
		k.copy(&modules[i], found)
	}
	k.kept[string(modules[i].BuildID)] = true // without its file, kallsyms names it for as long as it is loaded
}
