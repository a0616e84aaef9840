// Package kallsyms parses the text of /proc/kallsyms and /proc/modules, also as people save copies of them.
package kallsyms

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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

// List is the code and data symbols of a kernel and its modules. It keeps none of their text, and is safe for concurrent use.
type List struct {
	Kernel *Group

	arriving  *arrivals // nil unless the list is from Follow
	completed sync.Once

	mutex   sync.Mutex
	grown   sync.Cond
	modules map[string]*Group
	partial []byte // a line whose end has not come
	size    int    // of the text so far
	lines   int
	listed  bool // there was a symbol of any type
	shown   bool // one of them had an address
	ended   bool
	failure error
}

// Group is the symbols of the kernel itself or of one module.
type Group struct {
	list    *List
	symbols packed            // by address, then in the order of the text
	marks   map[string]uint64 // the lowest address of each name for which isMark holds
}

// isMark holds for names such as _text and _edata, by which a list is placed and checked. Searching for those would
// take as long as parsing the list.
func isMark[Name string | []byte](name Name) bool {
	return len(name) > 1 && len(name) <= len("_stext") && name[0] == '_'
}

func (g *Group) add(address uint64, name []byte) {
	if g.symbols.add(address, name); !isMark(name) {
		return
	}
	if g.marks == nil {
		g.marks = map[string]uint64{}
	}
	if lowest, seen := g.marks[string(name)]; !seen || address < lowest {
		g.marks[string(name)] = address
	}
}

func newList() *List {
	const usualSymbols, usualBytes = 1 << 17, 3 << 19 // room that is not used is not touched
	list := &List{modules: map[string]*Group{}}
	list.grown.L = &list.mutex
	list.Kernel = &Group{list: list, symbols: packed{data: make([]byte, 0, usualBytes), blocks: make([]block, 0, usualSymbols/blockSymbols)}}
	return list
}

// Read parses lines of the form "ADDRESS TYPE NAME [MODULE]", in any order.
func Read(source io.Reader) (*List, error) {
	list, buffer := newList(), make([]byte, pieceSize)
	for !list.ended {
		list.take(readPiece(source, buffer))
	}
	if list.failure != nil {
		return nil, list.failure
	}
	return list, nil
}

// Parse is Read for text in memory.
func Parse(text []byte) (*List, error) { return Read(bytes.NewReader(text)) }

// take parses the lines that a piece completes.
func (l *List) take(p piece) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	defer l.grown.Broadcast()
	text := p.text
	if l.size == 0 {
		text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	}
	if l.size, l.failure = l.size+len(p.text), p.err; l.size > MaxSize {
		l.failure = errTooLarge
	}
	for l.failure == nil {
		end := bytes.IndexByte(text, '\n')
		if end < 0 {
			break
		}
		line := text[:end]
		if text = text[end+1:]; len(l.partial) > 0 {
			line = append(l.partial, line...)
			l.partial = line[:0]
		}
		l.add(line)
	}
	if l.partial = append(l.partial, text...); p.last && l.failure == nil {
		l.add(l.partial)
	}
	if p.last || l.failure != nil {
		l.finish()
	}
}

func (l *List) add(line []byte) {
	l.lines++
	var symbol Line
	if !symbol.Parse(line) {
		if len(bytes.TrimSpace(line)) > 0 {
			l.failure = fmt.Errorf("line %d is not ADDRESS TYPE NAME, as in /proc/kallsyms: %.60q", l.lines, line)
		}
		return
	}
	if l.listed = true; symbol.namesCodeOrData() {
		l.shown = l.shown || symbol.Address != 0
		l.group(symbol.Module).add(symbol.Address, symbol.Name)
	}
}

func (l *List) finish() {
	l.ended, l.partial = true, nil
	switch {
	case l.failure != nil:
		// The last symbol read would cover those that were not.
		l.Kernel.symbols, l.Kernel.marks, l.modules = packed{}, nil, nil
	case !l.listed:
		l.failure = errors.New("it is empty")
	case !l.shown:
		l.failure = ErrHidden
	}
	l.Kernel.symbols.sort()
	for _, group := range l.modules {
		group.symbols.sort()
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

// Address returns the lowest address of a name.
func (g *Group) Address(name string) (address uint64, ok bool) {
	if isMark(name) {
		defer g.list.await(func() bool { return g.marks[name] != 0 }).Unlock()
		address, ok = g.marks[name]
		return address, ok
	}
	searched := 0 // whole blocks
	defer g.list.await(func() bool {
		address, ok = g.symbols.find(name, searched)
		searched = g.symbols.count / blockSymbols
		return ok
	}).Unlock()
	if ok {
		return address, true
	}
	return g.symbols.find(name, 0)
}

// around waits for a symbol above an address, or for the end of the list.
func (g *Group) around(address uint64) neighbours {
	defer g.list.await(func() bool { return g.symbols.lastAddress > address }).Unlock()
	return g.symbols.around(address)
}

// Next returns the first address of a symbol at or after an address.
func (g *Group) Next(address uint64) (uint64, bool) {
	n := g.around(address)
	if n.name != "" && n.start == address {
		return address, true
	}
	return n.end, n.end != 0
}

// Lookup returns the symbol that covers an address. A symbol ends where the next begins, and the last one with the
// page after its own. Of several at one address the last listed counts, as in perf.
func (g *Group) Lookup(address uint64) (name string, start, end uint64, ok bool) {
	n := g.around(address)
	if n.name == "" {
		return "", 0, 0, false
	}
	if n.end == 0 {
		n.end = (n.start+pageSize-1)&^(pageSize-1) + pageSize
	}
	return n.name, n.start, n.end, address < n.end
}

// TextStart returns the symbol that marks where a kernel starts, and its address, or zero. On arm64 only a kernel
// built with CONFIG_KALLSYMS_ALL lists the first choice.
func TextStart(address func(name string) (uint64, bool)) (name string, start uint64) {
	if start, ok := address("_text"); ok {
		return "_text", start
	}
	start, _ = address("_stext")
	return "_stext", start
}
