package symbol

import (
	"debug/elf"
	"strings"

	"github.com/perfx/perfx/internal/object"
)

// moduleLayout returns the distance of a module's code sections from the start of its mapping, by section index.
// The kernel places them in the order of the file, each aligned, and puts the init code elsewhere.
func moduleLayout(file *object.File) map[int]uint64 {
	const code = elf.SHF_ALLOC | elf.SHF_EXECINSTR
	layout := map[int]uint64{}
	var next uint64
	for i, s := range file.Sections {
		if s.Flags&code != code || strings.HasPrefix(s.Name, ".init") {
			continue
		}
		// The kernel sizes these as it loads the module, so what follows them cannot be placed.
		if (s.IsPLT() || s.Name == ".text.ftrace_trampoline") && next > 0 {
			break
		}
		if s.Align > 1 {
			next = (next + s.Align - 1) / s.Align * s.Align
		}
		layout[i] = next
		next += s.Size
	}
	return layout
}

// moduleCode returns the bytes from a distance into a module's mapping to the end of their section.
func moduleCode(file *object.File, distance uint64) []byte {
	layout := moduleLayout(file)
	for i, s := range file.Sections {
		if start, ok := layout[i]; ok && distance-start < s.Size {
			code, _ := s.Bytes()
			return code[min(distance-start, uint64(len(code))):]
		}
	}
	return nil
}
