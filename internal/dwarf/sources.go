package dwarf

import (
	"path"

	"github.com/perfx/perfx/internal/cursor"
)

// DW_LNCT constants.
const (
	contentPath      = 1
	contentDirectory = 2
	contentMD5       = 5

	maxSourceFiles = 1 << 20
)

// source is an entry of a line table's list of files or directories.
type source struct {
	name           value
	directoryIndex uint64
	directory      value
	md5            []byte
}

// position names a file by its number. Before DWARF 5 only the table's unit, which may be nil, knows the directory
// in which the compiler ran.
func (t *lineTable) position(file, line uint32, owner *unit) Position {
	t.sourcesOnce.Do(t.readSources)
	if uint64(file) >= uint64(len(t.sources)) {
		return Position{}
	}
	s := &t.sources[file]
	name := string(t.file.text(s.name, t.fileList))
	if name == "" {
		return Position{}
	}
	prefix := func(directory []byte) {
		if !path.IsAbs(name) {
			name = path.Join(string(directory), name)
		}
	}
	prefix(t.file.text(s.directory, t.fileList))
	switch {
	case s.directoryIndex != 0 && t.version >= 5:
		prefix(t.file.text(t.compileDir, t.fileList))
	case owner != nil && t.version < 5:
		prefix(owner.text(owner.root[atCompileDir]))
	}
	return Position{File: name, Line: int(line), MD5: s.md5}
}

func (t *lineTable) readSources() {
	c := t.fileList
	var directories, files []source
	if t.version >= 5 {
		directories, files = t.readDescribedList(&c), t.readDescribedList(&c)
	} else {
		directories, files = readFixedList(&c, false), readFixedList(&c, true)
	}
	if c.Failed() {
		t.file.data.fail(errDamaged)
		return
	}
	for i := range files {
		if index := files[i].directoryIndex; index < uint64(len(directories)) {
			files[i].directory = directories[index].name
		}
	}
	if t.sources = files; len(directories) > 0 {
		t.compileDir = directories[0].name
	}
}

// readFixedList reads a list of DWARF 2 to 4, whose entries are numbered from 1.
func readFixedList(c *cursor.Cursor, isFiles bool) []source {
	list := []source{{}}
	for {
		s := source{name: value{c.Offset(), formString}}
		if len(c.CString()) == 0 {
			return list
		}
		if isFiles {
			s.directoryIndex = c.ULEB()
			c.ULEB() // time
			c.ULEB() // size
		}
		if list = append(list, s); len(list) > maxSourceFiles {
			c.Fail()
		}
	}
}

// readDescribedList reads a list of DWARF 5, which starts with the layout of its entries.
func (t *lineTable) readDescribedList(c *cursor.Cursor) []source {
	type column struct {
		content uint64
		form    form
	}
	columns := make([]column, c.U8())
	for i := range columns {
		columns[i] = column{c.ULEB(), form(c.ULEB())}
	}
	count := c.ULEB()
	if count > uint64(min(c.Len(), maxSourceFiles)) {
		c.Fail()
		return nil
	}
	list := make([]source, count)
	for i := range list {
		for _, column := range columns {
			switch v := t.read(c, column.form); {
			case column.content == contentPath:
				list[i].name = v
			case column.content == contentDirectory:
				list[i].directoryIndex = v.number
			case column.content == contentMD5 && v.form == formData16:
				digest := c.At(v.number)
				list[i].md5 = digest.Bytes(16)
			}
		}
	}
	return list
}
