// Package object reads ELF files in place: segments, sections, build ids and symbol tables, of any class and
// byte order. Unlike debug/elf it copies nothing, and it bounds every count and size that a file states.
package object

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"github.com/perfx/perfx/internal/cursor"
)

const (
	maxSections     = 1 << 20
	maxSectionName  = 1 << 10
	maxSectionNames = 64 << 20
)

// ErrNotELF reports bytes that do not start with an ELF header.
var ErrNotELF = errors.New("not an ELF file")

// File is a parsed ELF file. It is safe for concurrent use.
type File struct {
	Path    string      // where it was opened; empty after Parse
	Info    fs.FileInfo // nil after Parse
	Data    []byte      // the whole file
	Class   elf.Class
	Order   binary.ByteOrder
	Machine elf.Machine
	Type    elf.Type
	Entry   uint64
	BuildID []byte // nil if there is none

	Programs []elf.ProgHeader // every program header
	Segments []elf.ProgHeader // the PT_LOAD ones
	Sections []*Section       // by section index

	mapped bool // Data is a mapping of the file
}

// Parse reads the headers of an ELF image. The result refers to data.
func Parse(data []byte) (*File, error) {
	if len(data) < elf.EI_NIDENT || string(data[:len(elf.ELFMAG)]) != elf.ELFMAG {
		return nil, ErrNotELF
	}
	f := &File{Data: data, Class: elf.Class(data[elf.EI_CLASS])}
	switch elf.Data(data[elf.EI_DATA]) {
	case elf.ELFDATA2LSB:
		f.Order = binary.LittleEndian
	case elf.ELFDATA2MSB:
		f.Order = binary.BigEndian
	}
	if f.Order == nil || f.Class != elf.ELFCLASS32 && f.Class != elf.ELFCLASS64 {
		return nil, ErrNotELF
	}
	if len(data) < 40+3*f.AddressSize() {
		return nil, errors.New("its ELF header is cut short")
	}
	header := fields{f, data[elf.EI_NIDENT:]}
	f.Type, f.Machine = elf.Type(header.half()), elf.Machine(header.half())
	header.word()
	f.Entry = header.address()
	programsAt, sectionsAt := header.address(), header.address()
	header.word()
	header.half()
	programSize, programCount := header.half(), header.half()
	sectionSize, sectionCount, names := header.half(), header.half(), header.half()
	if err := f.readPrograms(programsAt, programSize, programCount); err != nil {
		return nil, err
	}
	if err := f.readSections(sectionsAt, sectionSize, sectionCount, names); err != nil {
		return nil, err
	}
	f.BuildID = f.note("GNU", noteGNUBuildID)
	return f, nil
}

// AddressSize is 4 or 8.
func (f *File) AddressSize() int {
	if f.Class == elf.ELFCLASS32 {
		return 4
	}
	return 8
}

// fields reads consecutive header fields. The caller has checked that they are all there.
type fields struct {
	file *File
	rest []byte
}

func (r *fields) half() uint64 {
	value := r.file.Order.Uint16(r.rest)
	r.rest = r.rest[2:]
	return uint64(value)
}

func (r *fields) word() uint32 {
	value := r.file.Order.Uint32(r.rest)
	r.rest = r.rest[4:]
	return value
}

func (r *fields) address() uint64 {
	if r.file.Class == elf.ELFCLASS32 {
		return uint64(r.word())
	}
	value := r.file.Order.Uint64(r.rest)
	r.rest = r.rest[8:]
	return value
}

// Range returns size bytes of the file from offset, or false if the file ends before them.
func (f *File) Range(offset, size uint64) ([]byte, bool) {
	if length := uint64(len(f.Data)); offset > length || size > length-offset {
		return nil, false
	}
	return f.Data[offset : offset+size : offset+size], true
}

func (f *File) readPrograms(offset, size, count uint64) error {
	if count == 0 {
		return nil
	}
	table, ok := f.Range(offset, size*count)
	if !ok || size < uint64(8+6*f.AddressSize()) {
		return errors.New("its program headers are cut short")
	}
	f.Programs = make([]elf.ProgHeader, count)
	for i := range f.Programs {
		p, r := &f.Programs[i], fields{f, table[uint64(i)*size:]}
		p.Type = elf.ProgType(r.word())
		if f.Class == elf.ELFCLASS64 {
			p.Flags = elf.ProgFlag(r.word())
		}
		p.Off, p.Vaddr, p.Paddr, p.Filesz, p.Memsz = r.address(), r.address(), r.address(), r.address(), r.address()
		if f.Class == elf.ELFCLASS32 {
			p.Flags = elf.ProgFlag(r.word())
		}
		p.Align = r.address()
		if p.Type == elf.PT_LOAD {
			f.Segments = append(f.Segments, *p)
		}
	}
	if len(f.Segments) > maxSegments {
		return fmt.Errorf("it has %d load segments; the limit is %d", len(f.Segments), maxSegments)
	}
	return nil
}

func (f *File) readSections(offset, size, count, names uint64) error {
	if offset == 0 {
		return nil
	}
	errShort := errors.New("its section headers are cut short")
	table, ok := f.Range(offset, size)
	if !ok || size < uint64(16+6*f.AddressSize()) {
		return errShort
	}
	// Values too large for the ELF header are kept in section 0.
	first := f.readSection(table)
	if count == 0 {
		count = first.Size
	}
	if names == uint64(elf.SHN_XINDEX) {
		names = uint64(first.Link)
	}
	if count > maxSections {
		return fmt.Errorf("it has %d sections; the limit is %d", count, maxSections)
	}
	if table, ok = f.Range(offset, size*count); !ok {
		return errShort
	}
	f.Sections = make([]*Section, count)
	for i := range f.Sections {
		f.Sections[i] = f.readSection(table[uint64(i)*size:])
	}
	if names < count {
		text, _ := f.Range(f.Sections[names].Offset, f.Sections[names].Size)
		copied := string(text[:min(len(text), maxSectionNames)])
		for _, s := range f.Sections {
			if name := cursor.CutString(text[:len(copied)], s.nameAt, maxSectionName); len(name) > 0 {
				s.setName(copied[s.nameAt:][:len(name)])
			}
		}
	}
	return nil
}

func (f *File) readSection(header []byte) *Section {
	s, r := &Section{file: f}, fields{f, header}
	s.nameAt, s.Type, s.Flags = r.word(), elf.SectionType(r.word()), elf.SectionFlag(r.address())
	s.Addr, s.Offset, s.Size = r.address(), r.address(), r.address()
	s.Link, s.Info, s.Align = r.word(), r.word(), r.address()
	return s
}
