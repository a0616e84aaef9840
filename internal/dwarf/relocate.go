package dwarf

import (
	"bytes"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/perfx/perfx/internal/cursor"
	"github.com/perfx/perfx/internal/object"
)

// ModuleBase is the address at which OpenModule puts a module's code, well clear of the addresses of discarded code.
const ModuleBase = 1 << 30

// OpenModule prepares to read the DWARF of a kernel module, which is not yet linked.
// Layout gives each loaded code section's distance from ModuleBase, by section index.
func OpenModule(source *object.File, companions Companions, layout map[int]uint64) *Data {
	d := Open(source, companions)
	d.layout, d.codeStart, d.codeEnd = layout, ModuleBase, 2*ModuleBase
	return d
}

// absoluteSizes gives the width of the relocations that debug sections use, or nil for a machine that we do not know.
func absoluteSizes(machine elf.Machine) map[uint32]uint64 {
	switch machine {
	case elf.EM_X86_64:
		return map[uint32]uint64{uint32(elf.R_X86_64_64): 8, uint32(elf.R_X86_64_32): 4}
	case elf.EM_AARCH64:
		return map[uint32]uint64{uint32(elf.R_AARCH64_ABS64): 8, uint32(elf.R_AARCH64_ABS32): 4}
	case elf.EM_S390:
		return map[uint32]uint64{uint32(elf.R_390_64): 8, uint32(elf.R_390_32): 4}
	case elf.EM_PPC64:
		return map[uint32]uint64{uint32(elf.R_PPC64_ADDR64): 8, uint32(elf.R_PPC64_ADDR32): 4}
	}
	return nil
}

// relocated returns a section's content as a linker would have left it.
func (d *Data) relocated(source *object.File, target *object.Section, content []byte) ([]byte, error) {
	sizes := absoluteSizes(source.Machine)
	if sizes == nil || source.Class != elf.ELFCLASS64 {
		return nil, fmt.Errorf("perfx does not read the DWARF of modules for %v", source.Machine)
	}
	at := slices.IndexFunc(source.Sections, func(s *object.Section) bool {
		return s.Type == elf.SHT_RELA && uint64(s.Info) < uint64(len(source.Sections)) && source.Sections[s.Info] == target
	})
	if at < 0 {
		return content, nil
	}
	relocations, err := source.Sections[at].Bytes()
	if err != nil {
		return nil, err
	}
	content, symbols := bytes.Clone(content), source.Symbols(elf.SHT_SYMTAB)
	for c := cursor.New(relocations, source.Order); c.Len() > 0; {
		place, info, addend := c.U64(), c.U64(), c.U64()
		size, index := sizes[elf.R_TYPE64(info)], int(elf.R_SYM64(info))
		if size == 0 {
			continue
		}
		if c.Failed() || index >= symbols.Len() || place > uint64(len(content)) || size > uint64(len(content))-place {
			return nil, errDamaged
		}
		symbol := symbols.At(index)
		value := symbol.Value + addend
		if distance, loaded := d.layout[int(symbol.Section)]; loaded {
			value += ModuleBase + distance
		}
		if size == 8 {
			source.Order.PutUint64(content[place:], value)
		} else {
			source.Order.PutUint32(content[place:], uint32(value))
		}
	}
	return content, nil
}
