package object

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

	"github.com/perfx/perfx/internal/cursor"
)

const (
	noteGNUBuildID     = 3
	noteLinuxBuildSalt = 0x100
	noteHeaderSize     = 12
	// maxNoteBytes bounds the search over all of a file's notes, which may overlap.
	maxNoteBytes = 16 << 20
	maxLinkName  = 4096
)

// KernelRelease returns the CONFIG_BUILD_SALT of a vDSO or module, which distributions set to the kernel's release.
func (f *File) KernelRelease() string {
	return string(bytes.TrimRight(f.note("Linux", noteLinuxBuildSalt), "\x00"))
}

func (f *File) note(owner string, kind uint32) []byte {
	budget := uint64(maxNoteBytes)
	search := func(offset, size, align uint64) []byte {
		notes, _ := f.Range(offset, min(size, budget))
		budget -= uint64(len(notes))
		return findNote(notes, f.Order, align, owner, kind)
	}
	for _, s := range f.Sections {
		if s.Type == elf.SHT_NOTE || s.Name == ".notes" && s.Type == elf.SHT_PROGBITS { // as a kernel's linker script can leave it
			if content := search(s.Offset, s.Size, s.Align); content != nil {
				return content
			}
		}
	}
	for _, p := range f.Programs {
		if p.Type == elf.PT_NOTE {
			if content := search(p.Off, p.Filesz, p.Align); content != nil {
				return content
			}
		}
	}
	if isTarget, _, checksum := f.supplement(); isTarget && len(checksum) > 0 {
		return checksum
	}
	return nil
}

// NoteBuildID returns a copy of the GNU build id in a run of ELF notes, such as /sys/kernel/notes, or nil.
func NoteBuildID(notes []byte, order binary.ByteOrder) []byte {
	return findNote(notes, order, 4, "GNU", noteGNUBuildID)
}

// findNote returns a copy of a note's content. Notes are aligned to 4 bytes unless align is 8.
func findNote(notes []byte, order binary.ByteOrder, align uint64, owner string, kind uint32) []byte {
	if align != 8 {
		align = 4
	}
	pad := func(n uint64) uint64 { return (n + align - 1) &^ (align - 1) }
	for len(notes) >= noteHeaderSize {
		nameEnd := noteHeaderSize + uint64(order.Uint32(notes))
		start := pad(nameEnd)
		end := start + uint64(order.Uint32(notes[4:]))
		if end > uint64(len(notes)) {
			break
		}
		if order.Uint32(notes[8:]) == kind && string(notes[noteHeaderSize:nameEnd]) == owner+"\x00" && end > start {
			return bytes.Clone(notes[start:end])
		}
		notes = notes[min(pad(end), uint64(len(notes))):]
	}
	return nil
}

// DebugLink returns the name and CRC-32 of the separate debug file, from .gnu_debuglink.
func (f *File) DebugLink() (name string, crc uint32, ok bool) {
	link, _ := f.Section(".gnu_debuglink").Bytes()
	name = string(cursor.CutString(link, 0, maxLinkName))
	at := (len(name) + 4) &^ 3
	if name == "" || len(link) < at+4 {
		return "", 0, false
	}
	return name, f.Order.Uint32(link[at:]), true
}

// AltLink returns the path and build id of the file into which dwz moved shared DWARF.
func (f *File) AltLink() (path string, buildID []byte, ok bool) {
	if isTarget, path, checksum := f.supplement(); !isTarget && path != "" && len(checksum) > 0 {
		return path, checksum, true
	}
	link, _ := f.Section(".gnu_debugaltlink").Bytes()
	path = string(cursor.CutString(link, 0, maxLinkName))
	if path == "" || len(link) <= len(path)+1 {
		return "", nil, false
	}
	return path, link[len(path)+1:], true
}

// supplement reads .debug_sup, DWARF 5's form of .gnu_debugaltlink. The file linked to has one too, and its checksum
// serves as that file's build id.
func (f *File) supplement() (isTarget bool, path string, checksum []byte) {
	content, _ := f.Section(".debug_sup").Bytes()
	c := cursor.New(content[:min(len(content), maxLinkName)], f.Order)
	c.Skip(2) // version
	return c.U8() != 0, string(c.CString()), bytes.Clone(c.Bytes(c.ULEB()))
}
