package dwarf

import (
	"fmt"
	"sync"

	"github.com/perfx/perfx/internal/cursor"
	"github.com/perfx/perfx/internal/object"
)

// DW_SECT constants: the columns of a package's index.
const (
	columnInfo          = 1
	columnAbbrev        = 3
	columnStringOffsets = 6
	columnRangeLists    = 8 // macros before DWARF 5, when nothing reads this section

	maxColumns = 16
)

// contents returns the unit that holds a unit's functions: the split one whose id matches, or else the unit itself.
func (u *unit) contents() *unit {
	if !u.root[atSplitName].present() {
		return u
	}
	d := u.file.data
	for _, p := range d.packages() {
		if split := u.findIn(p.contribution(u.splitID)); split != nil {
			return split
		}
	}
	name := string(u.text(u.root[atSplitName]))
	for _, source := range d.companions.Splits(string(u.text(u.root[atCompileDir])), name) {
		if split := u.findInObject(source); split != nil {
			return split
		}
	}
	d.fail(fmt.Errorf("its split DWARF file %s is missing or from another build; put it, or a .dwp file, beside the program", name))
	return u
}

// findInObject tries every .debug_info.dwo, because gcc gives each type unit a section of that name.
func (u *unit) findInObject(source *object.File) *unit {
	d := u.file.data
	shared := d.newFile(source, ".dwo")
	for _, s := range source.Sections {
		if s.Name == ".debug_info.dwo" {
			f := *shared
			f.info = d.section(source, s)
			if split := u.findIn(&f); split != nil {
				return split
			}
		}
	}
	return nil
}

// findIn takes over f, which may be nil, and returns its unit that belongs to the skeleton u.
func (u *unit) findIn(f *file) *unit {
	if f == nil {
		return nil
	}
	f.skeleton, f.units = u, sync.OnceValue(f.listUnits)
	for _, split := range f.units() {
		if split.load() && split.splitID == u.splitID {
			return split
		}
	}
	return nil
}

// splitPackage is a .dwp file: the sections of many .dwo files joined, with an index to their parts.
type splitPackage struct {
	whole                   *file
	rows                    map[uint64]uint32 // by unit id, from 1
	columnCount             uint64
	columns, offsets, sizes cursor.Cursor
}

func (d *Data) openPackages() []*splitPackage {
	var packages []*splitPackage
	for _, source := range d.companions.Packages() {
		c := d.section(source, source.Section(".debug_cu_index"))()
		c.Skip(4) // version
		columns, units, slots := uint64(c.U32()), uint64(c.U32()), uint64(c.U32())
		ids, rows := c.Sub(8*slots), c.Sub(4*slots)
		p := &splitPackage{whole: d.newFile(source, ".dwo"), rows: map[uint64]uint32{}, columnCount: columns}
		p.columns, p.offsets, p.sizes = c.Sub(4*columns), c.Sub(4*columns*units), c.Sub(4*columns*units)
		if c.Failed() || columns > maxColumns {
			continue
		}
		for range slots {
			if id, row := ids.U64(), rows.U32(); row != 0 {
				p.rows[id] = row
			}
		}
		packages = append(packages, p)
	}
	return packages
}

// contribution returns the parts of the package's sections that came from one .dwo file, or nil.
func (p *splitPackage) contribution(id uint64) *file {
	row, ok := p.rows[id]
	if !ok {
		return nil
	}
	f := *p.whole
	parts := map[uint32]*section{
		columnInfo: &f.info, columnAbbrev: &f.abbrev, columnStringOffsets: &f.stringOffsets, columnRangeLists: &f.rangeLists,
	}
	columns, offsets, sizes := p.columns, p.offsets, p.sizes
	offsets.Skip(4 * p.columnCount * uint64(row-1))
	sizes.Skip(4 * p.columnCount * uint64(row-1))
	for range p.columnCount {
		part, offset, size := parts[columns.U32()], offsets.U32(), sizes.U32()
		if part != nil {
			rest := (*part)().From(uint64(offset))
			c := rest.Sub(uint64(size))
			*part = func() cursor.Cursor { return c }
		}
	}
	if sizes.Failed() {
		return nil
	}
	return &f
}
