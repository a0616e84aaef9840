package symbol

import (
	"fmt"
	"sort"
	"sync"

	"github.com/perfx/perfx/internal/object"
)

// maxLinkageTables is one for each name that such a section can have.
const maxLinkageTables = 4

// linkageTable is a PLT section, which is decoded when an address first falls in it.
type linkageTable struct {
	section *object.Section
	stubs   func() []object.Stub
}

func linkageTables(code *object.File) (tables []linkageTable) {
	for _, section := range code.Sections {
		if section.IsPLT() && len(tables) < maxLinkageTables {
			tables = append(tables, linkageTable{section, sync.OnceValue(section.Stubs)})
		}
	}
	return tables
}

// lookup names a stub after its target, and the code between stubs after the section.
func (p *linkageTable) lookup(address uint64, symbols *elfIndex) Symbol {
	stubs := p.stubs()
	next := sort.Search(len(stubs), func(i int) bool { return stubs[i].End > address })
	if next == len(stubs) || address < stubs[next].Start {
		gap := Symbol{p.section.Name, p.section.Addr, p.section.Addr + p.section.Size, false}
		if next > 0 {
			gap.Start = stubs[next-1].End
		}
		if next < len(stubs) {
			gap.End = stubs[next].Start
		}
		return gap
	}
	stub := stubs[next]
	name := symbols.names.Demangle(string(stub.Name))
	if name == "" {
		name = fmt.Sprintf("*ABS*+%#x", stub.Resolver) // as objdump calls it
		if resolver, ok := symbols.covering(stub.Resolver); ok && resolver.Start == stub.Resolver {
			name = resolver.Name
		}
	}
	return Symbol{name + "@plt", stub.Start, stub.End, false}
}
