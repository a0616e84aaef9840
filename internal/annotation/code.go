package annotation

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"sort"
	"strings"
	"time"

	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

// maxFunctionSize is 20 times the size of a large interpreter loop, and keeps a listing of any bytes under 1 GB.
const maxFunctionSize = 2 << 20

// code is a function's machine code, and the ways to learn more about it.
type code struct {
	machine elf.Machine
	bytes   []byte
	address uint64
	path    string    // of the ELF file that holds it, if one does
	built   time.Time // no earlier than its sources, or zero
	noLines string    // what to say if it turns out to have none

	name     func(address uint64) (symbol string, distance uint64)
	line     func(distance uint64) symbol.Line
	texts    map[position]string // lines of source that the recording itself holds
	unlinked map[uint64]string   // see symbol.Table.Unlinked
}

func (a *Annotator) code(f Function) (*code, error) {
	if f.End-f.Start > maxFunctionSize {
		return nil, fmt.Errorf("its symbol covers more than the limit of %d MiB; if it is assembly, give it a .size", maxFunctionSize>>20)
	}
	if f.Object.Kind == locate.KindKsymbol {
		return a.bpfCode(f)
	}
	table := a.resolver.Table(f.Object)
	c := &code{
		address: table.Address(f.Start), name: table.Targets(f.Version), unlinked: table.Unlinked(f.Symbol),
		line: func(distance uint64) symbol.Line { return table.SourceLine(f.Start+distance, f.Version) },
	}
	if f.Object.Kind == locate.KindJIT {
		c.machine, c.bytes = a.recordedMachine(), table.GeneratedCode(f.Symbol, f.Version, maxFunctionSize)
		c.built, c.noLines = a.header.ModTime, "the jitdump gives no source lines for some of the code"
	} else if file := table.Found.Code; file != nil {
		c.machine, c.bytes, c.path, c.built = file.Machine, table.Code(f.Symbol), file.Path, builtAt(table.Found)
		c.noLines = f.Object.Name + " has code with no line table, so there is no source; build it with -g, or install its debug package"
	}
	if len(c.bytes) == 0 {
		return nil, whyNoCode(table)
	}
	return c, nil
}

// builtAt takes the oldest of an object's files, since a copy is only as old as the copying.
func builtAt(found *locate.Found) (oldest time.Time) {
	for _, source := range found.Files() {
		if file := source.File; file != nil && file.Info != nil && (oldest.IsZero() || file.Info.ModTime().Before(oldest)) {
			oldest = file.Info.ModTime()
		}
	}
	// Reproducible builds and images date every file to the first moments of 1970 or 1980.
	if oldest.Year() <= 1980 {
		return time.Time{}
	}
	return oldest
}

func whyNoCode(table *symbol.Table) error {
	object, rejected := table.Object, ""
	if all := table.Found.Rejected(); len(all) > 0 {
		rejected = fmt.Sprintf(" (%s: %s)", all[0].Path, all[0].Reason)
	}
	switch {
	case object.Kind == locate.KindJIT:
		return errors.New("a perf map names generated code but does not hold it; have the runtime write a jitdump, as node --perf-prof does")
	case table.Found.Code != nil:
		return fmt.Errorf("%s has no code at that place; 'perfx symbols' shows which files are in use", table.Found.Code.Path)
	case object.Kind == locate.KindKernel:
		return fmt.Errorf("no vmlinux was found for this kernel%s; install the kernel's debug package, or pass it with --vmlinux", rejected)
	case object.Kind == locate.KindModule:
		return fmt.Errorf("the file of the module %s was not found%s; pass a directory that holds it with --modules", object.ShortName, rejected)
	}
	return fmt.Errorf("the binary %s was not found%s; run 'perfx buildid-cache --add' on the file that ran, or pass its directory with --symfs", object.Name, rejected)
}

// recordedMachine is that of code which came with no ELF header.
func (a *Annotator) recordedMachine() elf.Machine {
	return map[string]elf.Machine{
		"x86_64": elf.EM_X86_64, "i386": elf.EM_386, "i686": elf.EM_386, "aarch64": elf.EM_AARCH64, "arm64": elf.EM_AARCH64, "s390x": elf.EM_S390,
	}[a.header.Arch]
}

func (a *Annotator) disassemble(c *code) ([]disasm.Instruction, error) {
	if a.options.Objdump != "" && c.path != "" && c.unlinked == nil {
		return disasm.Objdump(a.options.Objdump, c.path, c.machine, a.options.Syntax, c.bytes, c.address)
	}
	instructions, err := disasm.Decode(c.machine, a.options.Syntax, c.bytes, c.address)
	if err != nil {
		name := strings.ToLower(strings.TrimPrefix(c.machine.String(), "EM_"))
		if c.machine == elf.EM_NONE {
			name = cmp.Or(a.header.Arch, "unknown")
		}
		return nil, fmt.Errorf("%w %s: perfx decodes x86, arm64 and s390x; for another, name its objdump with --objdump", err, name)
	}
	return instructions, nil
}

// relocate reports whether the kernel completes an instruction as it loads a module. The target in the file is then a stand-in.
func (c *code) relocate(in *Instruction) bool {
	if len(c.unlinked) == 0 {
		return false
	}
	for i := range uint64(len(in.Bytes)) {
		if name, ok := c.unlinked[in.Address-c.address+i]; ok {
			in.TargetName, in.Unlinked = name, true
			return true
		}
	}
	return false
}

// bpfFunction is one compiled function, with the lines of its whole program.
type bpfFunction struct {
	perfdata.BPFFunction
	lines []perfdata.BPFLine
}

// bpfKey has the name too, because the kernel reuses addresses. Its first part is a hash of the program.
type bpfKey struct {
	address uint64
	tag     string
}

const bpfPrefix = "bpf_prog_"

func keyOfBPF(address uint64, name string) bpfKey {
	tag, _, _ := strings.Cut(strings.TrimPrefix(name, bpfPrefix), "_")
	return bpfKey{address, tag}
}

func (a *Annotator) bpfCode(f Function) (*code, error) {
	if !strings.HasPrefix(f.Name, bpfPrefix) {
		return nil, errors.New("it is code that the kernel generated, but not a BPF program, and no recording holds such code; annotate the functions that it calls")
	}
	if a.bpf == nil {
		a.bpf = map[bpfKey]bpfFunction{}
		for _, program := range a.header.BPFCode() {
			for _, function := range program.Functions {
				a.bpf[bpfKey{function.Address, program.Tag}] = bpfFunction{function, program.Lines}
				a.bpf[keyOfBPF(function.Address, function.Name)] = bpfFunction{function, program.Lines}
			}
		}
	}
	function := a.bpf[keyOfBPF(f.Start, f.Name)]
	if len(function.Code) == 0 {
		return nil, errors.New("the recording does not hold this BPF program's code; record as root, to a file and to the end, and keep the program loaded for at least 0.2 s")
	}
	c := &code{machine: a.recordedMachine(), bytes: function.Code, address: f.Start, name: a.kernelName, texts: map[position]string{}}
	lines := function.lines[sort.Search(len(function.lines), func(i int) bool { return function.lines[i].Address >= f.Start }):]
	lines = lines[:sort.Search(len(lines), func(i int) bool { return lines[i].Address >= f.End })]
	for _, line := range lines {
		c.texts[position{string(line.File), line.Number}] = string(line.Text)
	}
	c.noLines = f.Name + " has no BTF lines, so there is no source; compile it with clang -g, and load it with its BTF"
	c.line = func(distance uint64) (line symbol.Line) {
		if i := sort.Search(len(lines), func(i int) bool { return lines[i].Address > f.Start+distance }); i > 0 {
			line.File, line.Line = string(lines[i-1].File), lines[i-1].Number
		}
		return line
	}
	return c, nil
}

// kernelName names what a BPF program calls, if only one thing was ever at that address.
func (a *Annotator) kernelName(address uint64) (name string, distance uint64) {
	var covering *timeline.Object
	for _, object := range a.profile.Timeline.Objects() {
		if object.Guest || address-object.Start >= object.Size {
			continue
		}
		switch {
		case covering == nil || covering.Kind == locate.KindKernel: // whose range may be all of the kernel's half
			covering = object
		case object.Kind != locate.KindKernel && object.Path != covering.Path:
			return "", 0
		}
	}
	if covering == nil {
		return "", 0
	}
	found, ok := a.resolver.Table(covering).Lookup(address, 0)
	if !ok {
		return "", 0
	}
	return found.Name, address - found.Start
}
