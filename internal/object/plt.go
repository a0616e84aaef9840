package object

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
)

// Stub is an entry of a procedure linkage table. Its target is read from its own instructions, because the order and
// size of entries depend on the linker and its flags.
type Stub struct {
	Start, End uint64 // virtual addresses
	Name       []byte // of the function that it jumps to; empty for an IFUNC of the same file
	Resolver   uint64 // the address of that IFUNC's resolver
}

// IsPLT reports whether the section holds linkage stubs.
func (s *Section) IsPLT() bool {
	return s.Name == ".plt" || s.Name == ".plt.sec" || s.Name == ".plt.got" || s.Name == ".iplt"
}

// Stubs returns the entries of a PLT section whose targets are known, in order of address.
func (s *Section) Stubs() []Stub {
	code, _ := s.Bytes()
	targets := s.file.SlotTargets()
	var stubs []Stub
	add := func(start, end int, slot uint64) {
		if stub, ok := targets[slot]; ok {
			stub.Start, stub.End = s.Addr+uint64(start), s.Addr+uint64(end)
			stubs = append(stubs, stub)
		}
	}
	switch s.file.Machine {
	case elf.EM_X86_64, elf.EM_386:
		s.x86Stubs(code, add)
	case elf.EM_AARCH64:
		s.arm64Stubs(code, add)
	case elf.EM_S390:
		const size = 32 // starts with larl %r1, slot
		for at := 0; at+size <= len(code); at += size {
			if code[at] == 0xc0 && code[at+1] == 0x10 {
				add(at, at+size, s.Addr+uint64(at)+2*uint64(int32(binary.BigEndian.Uint32(code[at+2:]))))
			}
		}
	}
	return stubs
}

func (s *Section) x86Stubs(code []byte, add func(start, end int, slot uint64)) {
	size := 16
	// Without a landing pad or a lazy path, an entry is one jump and a two-byte nop.
	if len(code) >= 8 && code[0] == 0xff && code[6] == 0x66 && code[7] == 0x90 {
		size = 8
	}
	var table uint64 // what %ebx holds in 32-bit position-independent code
	for _, name := range []string{".got", ".got.plt"} {
		if got := s.file.Section(name); got != nil {
			table = got.Addr
		}
	}
	for at := 0; at+size <= len(code); at += size {
		jump := bytes.TrimPrefix(code[at:at+size], []byte{0xf3, 0x0f, 0x1e, 0xfa}) // endbr64
		jump = bytes.TrimPrefix(jump, []byte{0xf3, 0x0f, 0x1e, 0xfb})              // endbr32
		if len(jump) >= 12 && jump[0] == 0x41 && jump[1] == 0xbb {                 // mold's mov $index, %r11d
			jump = jump[6:]
		}
		jump = bytes.TrimPrefix(jump, []byte{0xf2}) // bnd
		if len(jump) < 6 || jump[0] != 0xff {
			continue
		}
		operand := binary.LittleEndian.Uint32(jump[2:])
		switch {
		case jump[1] == 0x25 && s.file.Machine == elf.EM_X86_64:
			add(at, at+size, s.Addr+uint64(at+size-len(jump)+6)+uint64(int32(operand)))
		case jump[1] == 0x25:
			add(at, at+size, uint64(operand))
		case jump[1] == 0xa3:
			add(at, at+size, uint64(uint32(table)+operand))
		}
	}
}

// arm64Stubs finds each "[bti c;] adrp x16, page; ldr x17, [x16, #offset]; ...; br x17".
func (s *Section) arm64Stubs(code []byte, add func(start, end int, slot uint64)) {
	const btiC, brX17 = 0xd503245f, 0xd61f0220
	start, slot := 0, uint64(0)
	word := func(at int) uint32 { return binary.LittleEndian.Uint32(code[at:]) }
	for at := 0; at+4 <= len(code); at += 4 {
		switch op := word(at); {
		case op&0x9f00001f == 0x90000010:
			pages := int64(int32(op>>5<<13|op>>29&3<<11)) >> 11
			start, slot = at, (s.Addr+uint64(at))&^0xfff+uint64(pages<<12)
			if at > 0 && word(at-4) == btiC {
				start -= 4
			}
		case op&0xffc003ff == 0xf9400211:
			slot += uint64(op>>10&0xfff) * 8
		case op == brX17:
			add(start, at+4, slot)
			slot = 0
		}
	}
}

// SlotTargets says, for each address that the dynamic linker fills with a function's address, which function.
func (f *File) SlotTargets() map[uint64]Stub {
	targets := map[uint64]Stub{}
	symbols := f.Symbols(elf.SHT_DYNSYM)
	for _, name := range []string{".rela.dyn", ".rela.plt", ".rela.iplt", ".rel.dyn", ".rel.plt"} {
		section := f.Section(name)
		entries, _ := section.Bytes()
		if len(entries) == 0 {
			continue
		}
		size := 2 * f.AddressSize()
		if section.Type == elf.SHT_RELA {
			size += f.AddressSize()
		}
		for ; len(entries) >= size; entries = entries[size:] {
			r := fields{f, entries}
			slot, info := r.address(), r.address()
			index, kind := info>>32, uint32(info)
			if f.Class == elf.ELFCLASS32 {
				index, kind = info>>8, kind&0xff
			}
			switch {
			case index != 0 && index < uint64(symbols.Len()):
				targets[slot] = Stub{Name: symbols.Name(symbols.At(int(index)).NameAt)}
			case section.Type == elf.SHT_RELA && f.isIndirect(kind):
				targets[slot] = Stub{Resolver: r.address()}
			}
		}
	}
	return targets
}

func (f *File) isIndirect(relocation uint32) bool {
	const s390IRelative = 61
	return f.Machine == elf.EM_X86_64 && relocation == uint32(elf.R_X86_64_IRELATIVE) ||
		f.Machine == elf.EM_AARCH64 && relocation == uint32(elf.R_AARCH64_IRELATIVE) ||
		f.Machine == elf.EM_S390 && relocation == s390IRelative
}
