// Package kallsyms parses the text of /proc/kallsyms and /proc/modules, also as people save copies of them.
package kallsyms

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
)

const (
	// MaxSize bounds the text. A large kernel with all its modules has 30 MB.
	MaxSize = 256 << 20
	// maxName is twice the kernel's KSYM_NAME_LEN.
	maxName  = 1024
	pageSize = 4096
)

// ErrHidden reports text in which the kernel replaced every address by zero.
var ErrHidden = errors.New("its addresses are hidden: they are all zero")

// List is the code and data symbols of a kernel and its modules. It is safe for concurrent use.
type List struct {
	Kernel  *Group
	modules map[string]*Group
}

// Group is the symbols of the kernel itself or of one module.
type Group struct {
	text    []byte
	entries []entry // by address, then in the order of the text
}

type entry struct {
	address        uint64
	nameAt, length uint32
}

// Parse reads lines of the form "ADDRESS TYPE NAME [MODULE]", in any order. The result refers to text.
func Parse(text []byte) (*List, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", MaxSize)
	}
	const usualLine = 40
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	list := &List{Kernel: &Group{text, make([]entry, 0, len(text)/usualLine)}, modules: map[string]*Group{}}
	var listed, addresses uint64
	for at, number := 0, 1; at < len(text); number++ {
		line := text[at:]
		if end := bytes.IndexByte(line, '\n'); end >= 0 {
			line = line[:end]
		}
		start := at
		at += len(line) + 1
		symbol, ok := ParseLine(line)
		if !ok {
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			return nil, fmt.Errorf("line %d is not ADDRESS TYPE NAME, as in /proc/kallsyms: %.60q", number, line)
		}
		listed++
		if symbol.namesCodeOrData() {
			addresses |= symbol.Address
			group := list.group(symbol.Module)
			nameAt := start + cap(line) - cap(symbol.Name)
			group.entries = append(group.entries, entry{symbol.Address, uint32(nameAt), uint32(len(symbol.Name))})
		}
	}
	if listed == 0 {
		return nil, errors.New("it is empty")
	}
	if addresses == 0 {
		return nil, ErrHidden
	}
	list.Kernel.sort()
	for _, group := range list.modules {
		group.sort()
	}
	return list, nil
}

func (l *List) group(module []byte) *Group {
	if len(module) == 0 {
		return l.Kernel
	}
	group := l.modules[string(module)]
	if group == nil {
		group = &Group{text: l.Kernel.text}
		l.modules[string(module)] = group
	}
	return group
}

// Module returns the symbols of a module, named without brackets, or nil.
func (l *List) Module(name string) *Group { return l.modules[name] }

func (g *Group) sort() {
	order := func(a, b entry) int {
		if a.address != b.address {
			return cmp.Compare(a.address, b.address)
		}
		return cmp.Compare(a.nameAt, b.nameAt)
	}
	if !slices.IsSortedFunc(g.entries, order) {
		slices.SortFunc(g.entries, order)
	}
}

func (g *Group) name(e entry) []byte { return g.text[e.nameAt:][:e.length] }

// Address returns the lowest address of a name.
func (g *Group) Address(name string) (uint64, bool) {
	for _, e := range g.entries {
		if int(e.length) == len(name) && string(g.name(e)) == name {
			return e.address, true
		}
	}
	return 0, false
}

// Next returns the first address of a symbol at or after an address.
func (g *Group) Next(address uint64) (uint64, bool) {
	i := sort.Search(len(g.entries), func(i int) bool { return g.entries[i].address >= address })
	if i == len(g.entries) {
		return 0, false
	}
	return g.entries[i].address, true
}

// Lookup returns the symbol that covers an address. A symbol ends where the next begins, and the last one with the
// page after its own. Of several at one address the last listed counts, as in perf.
func (g *Group) Lookup(address uint64) (name []byte, start, end uint64, ok bool) {
	next := sort.Search(len(g.entries), func(i int) bool { return g.entries[i].address > address })
	if next == 0 {
		return nil, 0, 0, false
	}
	e := g.entries[next-1]
	end = (e.address+pageSize-1)&^(pageSize-1) + pageSize
	if next < len(g.entries) {
		end = g.entries[next].address
	}
	return g.name(e), e.address, end, address < end
}
