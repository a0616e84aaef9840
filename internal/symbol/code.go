package symbol

import (
	"bytes"
	"debug/elf"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/perfx/perfx/internal/cursor"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/safefile"
)

// Targets returns a function that names what the object's code refers to by an address: the symbol that covers it and
// the distance from its start, or the import that the dynamic linker stores there. The name is empty if there is none.
func (t *Table) Targets(version uint32) func(address uint64) (name string, distance uint64) {
	var imports func() map[uint64]object.Stub
	if file := t.Found.Code; file != nil {
		imports = sync.OnceValue(file.SlotTargets)
	}
	return func(address uint64) (string, uint64) {
		if t.index == nil {
			return "", 0
		}
		symbol, named := t.index.lookup(address, version)
		if (!named || symbol.Sizeless) && imports != nil && inGOT(t.Found.Code, address) {
			if name := imports()[address].Name; len(name) > 0 {
				return t.resolver.Names.Demangle(string(name)) + "@got", 0
			}
			return "", 0
		}
		if !named {
			return "", 0
		}
		return symbol.Name, address - symbol.Start
	}
}

func inGOT(file *object.File, address uint64) bool {
	return slices.ContainsFunc([]string{".got", ".got.plt"}, func(name string) bool {
		section := file.Section(name)
		return section != nil && address-section.Addr < section.Size
	})
}

// Unlinked returns the places in a module's function that the kernel fills in as it loads the module, by distance from
// the function's start, each with the name of what it will refer to. That is empty for what has no name of its own.
func (t *Table) Unlinked(function Symbol) map[uint64]string {
	file := t.Found.Code
	if file == nil || file.Type != elf.ET_REL || file.Class != elf.ELFCLASS64 {
		return nil
	}
	places, layout, symbols := map[uint64]string{}, moduleLayout(file), file.Symbols(elf.SHT_SYMTAB)
	for _, section := range file.Sections {
		base, isCode := layout[int(section.Info)]
		if section.Type != elf.SHT_RELA || !isCode {
			continue
		}
		relocations, _ := section.Bytes()
		for c := cursor.New(relocations, file.Order); c.Len() > 0 && !c.Failed(); c.Skip(8) {
			distance, index := t.Object.Start+base+c.U64()-function.Start, int(elf.R_SYM64(c.U64()))
			if distance < function.End-function.Start && index < symbols.Len() {
				places[distance] = t.resolver.Names.Demangle(string(symbols.Name(symbols.At(index).NameAt)))
			}
		}
	}
	return places
}

// GeneratedCode returns the machine code that a jitdump holds for a function, or nil. It reads at most limit bytes.
func (t *Table) GeneratedCode(function Symbol, version uint32, limit uint64) []byte {
	x, ok := t.index.(*jitIndex)
	if !ok || version == 0 {
		return nil
	}
	load := x.load(function.Start, version)
	file, err := safefile.OpenRegular(t.Source.Path)
	if err != nil {
		return nil
	}
	defer file.Close()
	code, _ := io.ReadAll(io.NewSectionReader(file, load.CodeAt, int64(min(load.Size, limit))))
	if load.CodeAt == 0 || uint64(len(code)) != load.Size {
		return nil
	}
	return code
}

// Defines reports whether the object has a symbol of a name. It is slow: use it to explain a failure.
func (t *Table) Defines(name string) bool {
	if t.Source.Kallsyms != nil {
		_, ok := t.Source.Kallsyms.Address(name)
		return ok
	}
	x, ok := t.index.(*elfIndex)
	if !ok {
		return false
	}
	// Demangle only the names that hold the last word of this one.
	word := []byte(name[strings.LastIndexAny(name, ":<>(), ")+1:])
	return slices.ContainsFunc(x.entries, func(e elfEntry) bool {
		linked := x.tables[e.table()].Name(x.symbol(e).NameAt)
		return bytes.Contains(linked, word) && x.names.Demangle(string(linked)) == name
	})
}
