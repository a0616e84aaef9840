package object

import "debug/elf"

// maxSegments keeps the translation of one address cheap.
const maxSegments = 1 << 10

// Address converts a file offset to the virtual address at which the file's headers load it.
// Where segments overlap in the file, the executable one counts.
func (f *File) Address(offset uint64) (address uint64, ok bool) {
	for i := range f.Segments {
		if p := &f.Segments[i]; offset-p.Off < p.Filesz {
			address, ok = offset-p.Off+p.Vaddr, true
			if p.Flags&elf.PF_X != 0 {
				break
			}
		} else if !ok && offset-p.Off < p.Memsz {
			address, ok = offset-p.Off+p.Vaddr, true // .bss starts in the last page that is mapped from the file
		}
	}
	return address, ok
}

// At returns the bytes from a virtual address to the end of its segment, or nil if the file has none there.
func (f *File) At(address uint64) []byte {
	for i := range f.Segments {
		if p := &f.Segments[i]; address-p.Vaddr < p.Filesz {
			if data, ok := f.Range(p.Off, p.Filesz); ok {
				return data[address-p.Vaddr:]
			}
		}
	}
	return nil
}

// Program returns the first program header of a type, or nil.
func (f *File) Program(kind elf.ProgType) *elf.ProgHeader {
	for i := range f.Programs {
		if f.Programs[i].Type == kind {
			return &f.Programs[i]
		}
	}
	return nil
}

// HasCode tells a program from its separate debug file, whose code sections are empty.
func (f *File) HasCode() bool {
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 && s.Size > 0 {
			return s.Type != elf.SHT_NOBITS
		}
	}
	return true
}

// WithCodeOffsets returns a stand-in for the program that a separate debug file was split from, good only for
// Address. Splitting erases the segments' places in the file, but linkers pack the read-only ones from offset 0,
// each at the first offset that agrees with its address.
func (f *File) WithCodeOffsets() *File {
	layout := &File{}
	var end uint64
	for _, p := range f.Segments {
		align := max(p.Align, 1)
		p.Off, p.Filesz = end+(p.Vaddr-end)%align, p.Memsz
		if p.Flags&elf.PF_W != 0 || end == 0 && p.Off != 0 {
			break
		}
		layout.Segments, end = append(layout.Segments, p), p.Off+p.Filesz
	}
	return layout
}
