package dwarf

import "sync/atomic"

const (
	maxEntryDepth = 1 << 10
	maxNameHops   = 16
)

// Call is a function that is active at an address. Its slices refer to the file.
type Call struct {
	Name        []byte // as in the source
	LinkageName []byte // mangled; nil if the compiler gave none
	Start       int    // the line on which the function is declared; zero if unknown

	unit       *unit
	file, line uint32
}

// functions indexes the out-of-line functions of one unit.
type functions struct {
	unit    *unit // the split unit, if there is one
	spans   spans
	offsets []uint64
	bodies  []atomic.Pointer[body]
}

// body is the tree of calls inlined into one function, which is its first scope.
type body struct {
	scopes []scope
	spans  spans
}

type scope struct {
	offset     uint64
	parent     uint32
	file, line uint32 // of the call
}

// Inlines returns the calls inlined at an address, innermost first, and then the out-of-line function.
// It returns nil if the address is in no function, or if an inlined one has no name.
func (d *Data) Inlines(address uint64) []Call {
	u := d.unitOf(address)
	if u == nil {
		return nil
	}
	u.functionsOnce.Do(func() { u.functions = u.contents().listFunctions() })
	if u.functions == nil {
		return nil
	}
	b := u.functions.bodyAt(address)
	if b == nil {
		return nil
	}
	var calls []Call
	for i, _ := b.spans.last(address); ; i = b.scopes[i].parent {
		s := &b.scopes[i]
		call := Call{unit: u, file: s.file, line: s.line}
		call.Name, call.LinkageName, call.Start = u.functions.unit.names(s.offset)
		if calls = append(calls, call); i == 0 {
			return calls
		}
		if call.Name == nil && call.LinkageName == nil {
			return nil
		}
	}
}

// Site returns the place from which an inlined function was called.
func (c *Call) Site() Position {
	if table := c.unit.lineTable(); table != nil {
		return table.position(c.file, c.line, c.unit)
	}
	return Position{}
}

func (d *Data) unitOf(address uint64) *unit {
	if i, ok := d.unitSpans().first(address); ok {
		return d.main.units()[i]
	}
	return nil
}

// listFunctions passes over every entry, since a function may be nested in a namespace, a class or another function.
func (u *unit) listFunctions() *functions {
	list := &functions{unit: u}
	abbrevs, c := u.abbrevs.all(), u.entries
	var e entry
	for c.Len() > 0 {
		offset := c.Offset()
		switch a := abbrevs.next(&c); {
		case a == nil:
		case a.tag == tagSubprogram && a.hasCode:
			u.readEntry(&c, a, &e)
			list.spans = u.appendRanges(list.spans, &e, uint32(len(list.offsets)))
			list.offsets = append(list.offsets, offset)
		default:
			u.skipEntry(&c, a)
		}
	}
	if c.Failed() {
		u.file.data.fail(errDamaged)
		return nil
	}
	list.spans, list.bodies = list.spans.sorted(), make([]atomic.Pointer[body], len(list.offsets))
	return list
}

func (list *functions) bodyAt(address uint64) *body {
	i, ok := list.spans.last(address)
	if !ok {
		return nil
	}
	// Two workers may both decode a function: that costs less than making one of them wait.
	b := list.bodies[i].Load()
	if b == nil {
		b = list.unit.readBody(list.offsets[i])
		list.bodies[i].Store(b)
	}
	if b.scopes == nil {
		return nil
	}
	return b
}

// readBody returns a body without scopes if the function is damaged.
func (u *unit) readBody(function uint64) *body {
	const nestedFunction = ^uint32(0) // what is inlined there is not part of this function
	b := &body{scopes: []scope{{offset: function}}}
	abbrevs, c := u.abbrevs.all(), u.entries.At(function)
	var (
		e       entry
		parents []uint32 // for each entry whose children are being read, the scope that they are in
	)
	for {
		offset, inner := c.Offset(), uint32(0)
		a := abbrevs.next(&c)
		if len(parents) > 0 {
			inner = parents[len(parents)-1]
		}
		switch {
		case a == nil:
			parents = parents[:max(len(parents)-1, 0)]
		case a.tag == tagInlinedSubroutine && inner != nestedFunction:
			u.readEntry(&c, a, &e)
			b.scopes = append(b.scopes, scope{offset, inner, uint32(e[atCallFile].number), uint32(e[atCallLine].number)})
			inner = uint32(len(b.scopes) - 1)
			b.spans = u.appendRanges(b.spans, &e, inner)
		default:
			if u.skipEntry(&c, a); a.tag == tagSubprogram && offset != function {
				inner = nestedFunction
			}
		}
		if a != nil && a.hasChildren {
			parents = append(parents, inner)
		}
		if c.Failed() || len(parents) > maxEntryDepth {
			u.file.data.fail(errDamaged)
			return &body{}
		}
		if u.file.data.budget.Load() < 0 {
			return &body{}
		}
		if len(parents) == 0 {
			b.spans = b.spans.sorted()
			return b
		}
	}
}

// names follows an entry to the abstract instance and the declaration that it stands for, which hold the names and the first line.
func (u *unit) names(offset uint64) (name, linkageName []byte, start int) {
	var e entry
	for hops := 0; u != nil && hops < maxNameHops && (name == nil || linkageName == nil); hops++ {
		c := u.entries.At(offset)
		a := u.abbrevs.all().next(&c)
		if a == nil {
			break
		}
		if u.readEntry(&c, a, &e); c.Failed() {
			break
		}
		if name == nil {
			name = u.text(e[atName])
		}
		if linkageName == nil {
			linkageName = u.text(e[atLinkageName])
		}
		if start == 0 {
			start = int(uint32(e[atDeclLine].number))
		}
		if e[atOrigin].present() {
			u, offset = u.follow(e[atOrigin])
		} else {
			u, offset = u.follow(e[atSpecification])
		}
	}
	return name, linkageName, start
}
