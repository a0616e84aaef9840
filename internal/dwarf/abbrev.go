package dwarf

import (
	"cmp"
	"slices"
	"sync"

	"github.com/perfx/perfx/internal/cursor"
)

const (
	tagInlinedSubroutine = 0x1d
	tagSubprogram        = 0x2e

	maxAttributes = 256
)

// attribute is one of the few DW_AT constants that matter here, renumbered to index an entry.
type attribute uint8

const (
	atOther attribute = iota
	atName
	atLinkageName
	atLowPC
	atHighPC
	atRanges
	atOrigin
	atSpecification
	atCallFile
	atCallLine
	atDeclLine
	atLineTable
	atCompileDir
	atStringOffsetsBase
	atAddressBase
	atRangeListsBase
	atSplitRangesBase
	atSplitName
	atSplitID
	attributeCount
)

func attributeOf(code uint64) attribute {
	switch code {
	case 0x03:
		return atName
	case 0x6e, 0x2007: // and DW_AT_MIPS_linkage_name
		return atLinkageName
	case 0x11:
		return atLowPC
	case 0x12:
		return atHighPC
	case 0x55:
		return atRanges
	case 0x31:
		return atOrigin
	case 0x47:
		return atSpecification
	case 0x58:
		return atCallFile
	case 0x59:
		return atCallLine
	case 0x3b:
		return atDeclLine
	case 0x10:
		return atLineTable
	case 0x1b:
		return atCompileDir
	case 0x72:
		return atStringOffsetsBase
	case 0x73, 0x2133: // and DW_AT_GNU_addr_base
		return atAddressBase
	case 0x74:
		return atRangeListsBase
	case 0x2132: // DW_AT_GNU_ranges_base
		return atSplitRangesBase
	case 0x76, 0x2130: // and DW_AT_GNU_dwo_name
		return atSplitName
	case 0x2131: // DW_AT_GNU_dwo_id
		return atSplitID
	}
	return atOther
}

// entry holds the attributes of one debugging information entry.
type entry [attributeCount]value

type field struct {
	constant  uint64 // the value, for formImplicitConst
	form      form
	attribute attribute
}

// step skips a run of fields of known size, and then one whose size is in the data.
type step struct {
	fixed uint16
	then  form
}

// abbrev is the layout that many entries share. Most entries are only skipped, which takes its steps and its tail.
type abbrev struct {
	code        uint64
	fields      []field
	steps       []step
	tail        uint16
	tag         uint16
	hasChildren bool
	hasCode     bool
}

type abbrevKey struct {
	offset uint64
	format
}

// abbrevTable may serve many units.
type abbrevTable struct {
	abbrevKey
	file *file

	once   sync.Once
	sorted []abbrev

	rootsMutex sync.Mutex
	roots      map[uint64]*abbrev
}

// parse reads the next abbreviation into a, appending to its slices, and reports whether there was one.
func (t *abbrevTable) parse(c *cursor.Cursor, a *abbrev) bool {
	if a.code = c.ULEB(); a.code == 0 {
		return false
	}
	a.tag, a.hasChildren = uint16(c.ULEB()), c.U8() != 0
	for range maxAttributes {
		name, kind := c.ULEB(), form(c.ULEB())
		if name == 0 && kind == 0 {
			return !c.Failed()
		}
		f := field{form: kind, attribute: attributeOf(name)}
		if kind == formImplicitConst {
			f.constant = uint64(c.SLEB())
		}
		a.fields = append(a.fields, f)
		a.hasCode = a.hasCode || f.attribute == atLowPC || f.attribute == atRanges
		if size := t.size(kind); size != variableSize {
			a.tail += uint16(size)
		} else {
			a.steps, a.tail = append(a.steps, step{a.tail, kind}), 0
		}
	}
	return false
}

// root returns the abbreviation of a unit's first entry and keeps no other, since most units are never looked into.
func (t *abbrevTable) root(code uint64) *abbrev {
	t.rootsMutex.Lock()
	defer t.rootsMutex.Unlock()
	if a, ok := t.roots[code]; ok || !t.file.data.spend(1) {
		return a
	}
	c := t.file.abbrev().At(t.offset)
	a := &abbrev{fields: make([]field, 0, 16)}
	for a.code != code {
		if *a = (abbrev{fields: a.fields[:0], steps: a.steps[:0]}); !t.parse(&c, a) {
			a = nil
			break
		}
	}
	t.file.data.spend(c.Offset() - min(t.offset, c.Offset()))
	if t.roots == nil {
		t.roots = map[uint64]*abbrev{}
	}
	t.roots[code] = a
	return a
}

func (t *abbrevTable) all() abbrevs {
	t.once.Do(func() {
		var last abbrev
		for c := t.file.abbrev().At(t.offset); ; {
			start := c.Offset()
			// Each abbreviation's slices start in the spare room of the one before.
			last = abbrev{fields: spare(last.fields), steps: spare(last.steps)}
			if !t.parse(&c, &last) || !t.file.data.spend(c.Offset()-start) {
				break
			}
			t.sorted = append(t.sorted, last)
		}
		slices.SortStableFunc(t.sorted, func(a, b abbrev) int { return cmp.Compare(a.code, b.code) })
	})
	return t.sorted
}

func spare[T any](used []T) []T {
	if rest := used[len(used):]; cap(rest) > 0 {
		return rest
	}
	return make([]T, 0, 128)
}

// abbrevs is sorted by code.
type abbrevs []abbrev

// next reads the code that starts an entry. It returns nil at the end of a list of children, and on failure.
func (list abbrevs) next(c *cursor.Cursor) *abbrev {
	code := c.ULEB()
	if code == 0 {
		return nil
	}
	if code <= uint64(len(list)) && list[code-1].code == code {
		return &list[code-1]
	}
	i, found := slices.BinarySearchFunc(list, code, func(a abbrev, code uint64) int { return cmp.Compare(a.code, code) })
	if !found {
		c.Fail()
		return nil
	}
	return &list[i]
}

func (f format) skipEntry(c *cursor.Cursor, a *abbrev) {
	for _, s := range a.steps {
		c.Skip(uint64(s.fixed))
		f.read(c, s.then)
	}
	c.Skip(uint64(a.tail))
}

func (f format) readEntry(c *cursor.Cursor, a *abbrev, e *entry) {
	*e = entry{}
	for _, field := range a.fields {
		if field.form == formImplicitConst {
			e[field.attribute] = value{field.constant, field.form}
		} else {
			e[field.attribute] = f.read(c, field.form)
		}
	}
}
