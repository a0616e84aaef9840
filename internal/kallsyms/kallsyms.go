// Package kallsyms parses the text of /proc/kallsyms and /proc/modules, also as people save copies of them.
package kallsyms

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"
)

const (
	// MaxSize bounds the text. A large kernel with all its modules has 30 MB.
	MaxSize = 128 << 20
	// maxName is twice the kernel's KSYM_NAME_LEN.
	maxName  = 1024
	pageSize = 4096
)

// ErrHidden reports text in which the kernel replaced every address by zero.
var ErrHidden = errors.New("its addresses are hidden: they are all zero")

var errTooLarge = errors.New("it is larger than the limit of 128 MB")

// List is the code and data symbols of a kernel and its modules. It is safe for concurrent use.
type List struct {
	Kernel *Group

	reading sync.WaitGroup

	mutex   sync.Mutex
	modules map[string]*Group
	text    []byte        // as much as has arrived
	arrived <-chan update // nil once all has
	parsed  int           // bytes of text
	lines   int
	listed  bool // there was a symbol of any type
	shown   bool // one of them had an address
	failure error
}

// Group is the symbols of the kernel itself or of one module.
type Group struct {
	list    *List
	entries []entry // by address, then in the order of the text
}

type entry struct {
	address        uint64
	nameAt, length uint32
}

func newList(symbols int) *List {
	list := &List{modules: map[string]*Group{}}
	list.Kernel = &Group{list, make([]entry, 0, symbols)}
	return list
}

// Parse reads lines of the form "ADDRESS TYPE NAME [MODULE]", in any order. The result refers to text.
func Parse(text []byte) (*List, error) {
	const usualLine = 40
	if len(text) > MaxSize {
		return nil, errTooLarge
	}
	list := newList(len(text) / usualLine)
	list.take(update{text: bytes.TrimPrefix(text, []byte(byteOrderMark)), last: true})
	if list.failure != nil {
		return nil, list.failure
	}
	return list, nil
}

// take parses the lines that an update completes.
func (l *List) take(u update) {
	l.text, l.failure = u.text, u.err
	for l.parsed < len(l.text) && l.failure == nil {
		line := l.text[l.parsed:]
		if end := bytes.IndexByte(line, '\n'); end >= 0 {
			line = line[:end]
		} else if !u.last {
			break
		}
		l.add(line)
		l.parsed += len(line) + 1
	}
	if u.last || l.failure != nil {
		l.finish()
	}
}

func (l *List) add(line []byte) {
	l.lines++
	symbol, ok := ParseLine(line)
	if !ok {
		if len(bytes.TrimSpace(line)) > 0 {
			l.failure = fmt.Errorf("line %d is not ADDRESS TYPE NAME, as in /proc/kallsyms: %.60q", l.lines, line)
		}
		return
	}
	if l.listed = true; symbol.namesCodeOrData() {
		l.shown = l.shown || symbol.Address != 0
		group, nameAt := l.group(symbol.Module), l.parsed+cap(line)-cap(symbol.Name)
		group.entries = append(group.entries, entry{symbol.Address, uint32(nameAt), uint32(len(symbol.Name))})
	}
}

func (l *List) finish() {
	l.arrived = nil
	switch {
	case l.failure != nil:
		// The last symbol read would cover those that were not.
		l.Kernel.entries, l.modules = nil, nil
	case !l.listed:
		l.failure = errors.New("it is empty")
	case !l.shown:
		l.failure = ErrHidden
	}
	l.Kernel.sort()
	for _, group := range l.modules {
		group.sort()
	}
}

func (l *List) group(module []byte) *Group {
	if len(module) == 0 {
		return l.Kernel
	}
	group := l.modules[string(module)]
	if group == nil {
		group = &Group{list: l}
		l.modules[string(module)] = group
	}
	return group
}

// Module returns the symbols of a module, named without brackets, or nil.
func (l *List) Module(name string) *Group {
	defer l.await(func() bool { return false }).Unlock()
	return l.modules[name]
}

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

func (g *Group) name(e entry) []byte { return g.list.text[e.nameAt:][:e.length] }

// Address returns the lowest address of a name.
func (g *Group) Address(name string) (uint64, bool) {
	find := func() int {
		return slices.IndexFunc(g.entries, func(e entry) bool { return int(e.length) == len(name) && string(g.name(e)) == name })
	}
	defer g.list.await(func() bool { return find() >= 0 }).Unlock()
	if i := find(); i >= 0 {
		return g.entries[i].address, true
	}
	return 0, false
}

// awaitPast waits for a symbol above an address, or for the end of the list.
func (g *Group) awaitPast(address uint64) *sync.Mutex {
	return g.list.await(func() bool { return len(g.entries) > 0 && g.entries[len(g.entries)-1].address > address })
}

// Next returns the first address of a symbol at or after an address.
func (g *Group) Next(address uint64) (uint64, bool) {
	defer g.awaitPast(address).Unlock()
	i := sort.Search(len(g.entries), func(i int) bool { return g.entries[i].address >= address })
	if i == len(g.entries) {
		return 0, false
	}
	return g.entries[i].address, true
}

// Lookup returns the symbol that covers an address. A symbol ends where the next begins, and the last one with the
// page after its own. Of several at one address the last listed counts, as in perf.
func (g *Group) Lookup(address uint64) (name []byte, start, end uint64, ok bool) {
	defer g.awaitPast(address).Unlock()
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
