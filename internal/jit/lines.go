package jit

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/perfx/perfx/internal/cursor"
)

const (
	recordPadding = 8
	// freedBytes is how much of a freed buffer malloc overwrites.
	freedBytes = 16
)

// linesOf decodes the record of lines that came before a load. It returns them only if all of the record is sound.
func (d *dumpReader) linesOf(load *Load, record cursor.Cursor) []sourceLine {
	lines := d.readLines(load, record, d.readFileName)
	if lines == nil && d.lineBias != 0 {
		lines = d.readLines(load, record, freedFileName(load.Name))
	}
	return lines
}

func (d *dumpReader) readLines(load *Load, c cursor.Cursor, readName func(c *cursor.Cursor, previous string) string) []sourceLine {
	var (
		lines []sourceLine
		file  string
	)
	for count := c.U64(); count > 0 && !c.Failed(); count-- {
		offset, line := c.U64()-load.Start-d.lineBias, c.U32()
		c.Skip(4) // discriminator
		if file = readName(&c, file); offset > min(load.Size, math.MaxUint32) {
			c.Fail()
		}
		lines = append(lines, sourceLine{uint32(offset), line, file})
	}
	if c.Failed() || c.Len() > recordPadding {
		return nil
	}
	slices.SortStableFunc(lines, func(a, b sourceLine) int { return cmp.Compare(a.offset, b.offset) })
	return lines
}

func (d *dumpReader) readFileName(c *cursor.Cursor, previous string) string {
	name := c.CString()
	if string(name) == "\xff" || string(name) == previous { // the same file again
		return previous
	}
	if len(name) == 0 || !utf8.Valid(name) {
		c.Fail()
	}
	file, known := d.files[string(name)]
	if !known {
		file = string(name)
		d.files[file] = file
	}
	return file
}

// freedFileName reads the names that Node 20 often writes: of the right length, but with stray bytes at the start.
// Such a name is taken for the function's own script, which V8 gives in "NAME SCRIPT:LINE:COLUMN", if the rest agrees.
func freedFileName(function string) func(*cursor.Cursor, string) string {
	for range 2 {
		function = function[:max(strings.LastIndexByte(function, ':'), 0)]
	}
	script := function[strings.LastIndexByte(function, ' ')+1:]
	intact := min(len(script), freedBytes)
	return func(c *cursor.Cursor, _ string) string {
		if name := c.Bytes(uint64(len(script))); c.U8() != 0 || c.Failed() || string(name[intact:]) != script[intact:] {
			c.Fail()
		}
		return script
	}
}
