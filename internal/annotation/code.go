package annotation

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/symbol"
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
