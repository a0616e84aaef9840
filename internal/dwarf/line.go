package dwarf

import (
	"cmp"
	"slices"
	"sync"

	"github.com/perfx/perfx/internal/cursor"
	"github.com/perfx/perfx/internal/parallel"
)

// Position is a place in the source. Line is zero for code that the compiler attributes to no line.
type Position struct {
	File string // as full a path as the DWARF gives
	Line int
	MD5  []byte // of the file's content; nil unless the compiler recorded it
}

// lineTables is every table of .debug_line, in order of offset.
type lineTables struct {
	list      []*lineTable
	everySpan func() spans // to indexes of list
}

// lineTable is the line number program of one unit.
type lineTable struct {
	file  *file
	start uint64
	format

	instructionSize, lineRange, opcodeBase uint8
	lineBase                               int8
	operandCounts                          []byte
	fileList, program                      cursor.Cursor

	indexOnce   sync.Once
	sequences   spans // unsorted
	spans       spans // to indexes of checkpoints
	checkpoints []row

	sourcesOnce sync.Once
	sources     []source
	compileDir  value // from DWARF 5 on
}

// Line returns the source line of the instruction at an address.
func (d *Data) Line(address uint64) (Position, bool) {
	var (
		table *lineTable
		owner *unit
	)
	// Running every line program takes a fraction of the time that inflating .debug_info does.
	if d.main.infoIsCompressed {
		tables := d.lineTables()
		if i, ok := tables.everySpan().first(address); ok {
			table = tables.list[i]
		}
	} else if owner = d.unitOf(address); owner != nil {
		table = owner.lineTable()
	}
	if table == nil {
		return Position{}, false
	}
	found, ok := table.rowAt(address)
	if !ok {
		return Position{}, false
	}
	if owner == nil && table.version < 5 {
		owner = d.unitOf(address)
	}
	position := table.position(found.file, found.line, owner)
	return position, position.File != ""
}

func (u *unit) lineTable() *lineTable {
	at, tables := u.root[atLineTable], u.file.data.lineTables().list
	i, found := slices.BinarySearchFunc(tables, at.number, func(t *lineTable, start uint64) int { return cmp.Compare(t.start, start) })
	if !found || !at.present() {
		return nil
	}
	return tables[i]
}

func (d *Data) listLineTables() *lineTables {
	d.inflate(d.main.line, d.main.lineStrings)
	tables := &lineTables{}
	for c := d.main.line(); c.Len() > 0; {
		start := c.Offset()
		body, offsetSize := c.Unit()
		if !body.Failed() && body.Len() == 0 {
			continue // padding
		}
		t := &lineTable{file: d.main, start: start, format: format{offsetSize: offsetSize}}
		if t.readHeader(body) {
			tables.list = append(tables.list, t)
		} else {
			d.fail(errDamaged)
		}
	}
	tables.everySpan = sync.OnceValue(func() spans { return d.indexLineTables(tables.list) })
	return tables
}

func (d *Data) indexLineTables(tables []*lineTable) spans {
	d.fail(parallel.Each(len(tables), func(_, i int) error {
		tables[i].index()
		return nil
	}))
	var all spans
	for i, t := range tables {
		all = t.appendSequences(all, uint32(i))
	}
	return all.sorted()
}

// appendSequences adds the addresses that a table, which may be nil, covers, as spans that lead to target.
func (t *lineTable) appendSequences(list spans, target uint32) spans {
	if t == nil {
		return list
	}
	if t.index(); t.file.data.spend(uint64(len(t.sequences))) {
		for _, sequence := range t.sequences {
			list = append(list, span{low: sequence.low, high: sequence.high, target: target})
		}
	}
	return list
}

func (t *lineTable) readHeader(c cursor.Cursor) bool {
	if t.version = c.U16(); t.version >= 5 {
		t.addressSize = c.U8()
		c.Skip(1) // segment selector size
	}
	header := c.Sub(c.Uint(int(t.offsetSize)))
	t.instructionSize = header.U8()
	if t.version >= 4 {
		header.Skip(1) // operations per instruction: more than one only on VLIW machines
	}
	header.Skip(1) // default_is_stmt
	t.lineBase, t.lineRange, t.opcodeBase = int8(header.U8()), header.U8(), header.U8()
	t.operandCounts = header.Bytes(uint64(t.opcodeBase) - 1)
	t.fileList, t.program = header, c
	return !header.Failed() && t.version >= 2 && t.version <= 5 && t.lineRange != 0
}
