package dwarf

import (
	"debug/elf"
	"sort"
	"sync"

	"github.com/perfx/perfx/internal/cursor"
	"github.com/perfx/perfx/internal/object"
)

// section returns a cursor at the start of a section, which is empty if the section is missing.
type section func() cursor.Cursor

// file is one set of DWARF sections: the program's, its alternate file's, or those of one split unit.
type file struct {
	data *Data

	info, abbrev, line                  section
	strings, lineStrings, stringOffsets section
	addresses, ranges, rangeLists       section
	infoIsCompressed                    bool

	skeleton *unit          // in the program, if this is a split unit's file
	units    func() []*unit // in order of offset
}

func (d *Data) newFile(source *object.File, suffix string) *file {
	named := func(name string) section { return d.section(source, source.Section(name+suffix)) }
	f := &file{
		data: d, info: named(".debug_info"), abbrev: named(".debug_abbrev"), line: named(".debug_line"),
		strings: named(".debug_str"), lineStrings: named(".debug_line_str"), stringOffsets: named(".debug_str_offsets"),
		addresses: named(".debug_addr"), ranges: named(".debug_ranges"), rangeLists: named(".debug_rnglists"),
	}
	if info := source.Section(".debug_info"); info != nil {
		f.infoIsCompressed = info.Flags&elf.SHF_COMPRESSED != 0
	}
	f.units = sync.OnceValue(f.listUnits)
	return f
}

func (d *Data) section(source *object.File, s *object.Section) section {
	return sync.OnceValue(func() cursor.Cursor {
		content, err := s.Bytes()
		if err == nil && len(content) > 0 && d.layout != nil && source.Type == elf.ET_REL {
			content, err = d.relocated(source, s, content)
		}
		if err != nil {
			d.fail(err)
			content = nil
		}
		d.budget.Add(budgetPerByte * int64(len(content)))
		return cursor.New(content, source.Order)
	})
}

func (f *file) listUnits() []*unit {
	var units []*unit
	tables := map[abbrevKey]*abbrevTable{}
	for c := f.info(); c.Len() > 0; {
		start := c.Offset()
		body, offsetSize := c.Unit()
		if !body.Failed() && body.Len() == 0 {
			continue // padding
		}
		u, key := f.readUnitHeader(start, body, offsetSize)
		if u == nil {
			f.data.fail(errDamaged)
			break
		}
		if tables[key] == nil {
			tables[key] = &abbrevTable{abbrevKey: key, file: f}
		}
		u.abbrevs = tables[key]
		units = append(units, u)
	}
	return units
}

// unitAt returns the loaded unit that holds an offset of .debug_info, or nil.
func (f *file) unitAt(offset uint64) *unit {
	units := f.units()
	i := sort.Search(len(units), func(i int) bool { return units[i].start > offset })
	if i == 0 || !units[i-1].load() {
		return nil
	}
	return units[i-1]
}
