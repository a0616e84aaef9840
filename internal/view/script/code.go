package script

import (
	"fmt"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// once returns what find gave for a frame when it was first asked.
func once[T any](cache *map[profile.FrameID]T, id profile.FrameID, find func() T) T {
	found, known := (*cache)[id]
	if !known {
		if *cache == nil {
			*cache = map[profile.FrameID]T{}
		}
		found = find()
		(*cache)[id] = found
	}
	return found
}

func (f *formatter) appendInstruction(dst []byte, p *plan, s *analyze.Sample) []byte {
	id := s.Stack[0]
	in := once(&f.instructions, id, func() *disasm.Instruction {
		place := f.worker.Describe(id, profile.Detail{})
		return new(f.peeker.InstructionAt(f.worker.Frame(id), &place))
	})
	if p.has(fieldInstructionLength) {
		dst = appendDecimal(append(dst, " ilen: "...), uint64(len(in.Bytes)), 0)
	}
	if len(in.Bytes) == 0 {
		return dst
	}
	if p.has(fieldInstruction) {
		dst = fmt.Appendf(dst, " insn: % x", in.Bytes)
	}
	if p.has(fieldDisassembly) {
		if dst = fmt.Appendf(dst, "\t\t%s %s", in.Mnemonic, in.Operands); in.Reference == disasm.LastOperand && in.PageOnly {
			const page = 1 << 12
			dst = fmt.Appendf(dst, "%#x", s.IP&^(page-1)+in.Target)
		} else if in.Reference == disasm.LastOperand {
			dst = fmt.Appendf(dst, "%#x", s.IP+in.Target)
		}
	}
	return dst
}

// sourceLine is the line that shows the source of a frame, with what the reader must know about its file.
type sourceLine struct{ text, note string }

func (f *formatter) sourceOf(id profile.FrameID) sourceLine {
	return once(&f.sources, id, func() (source sourceLine) {
		place := f.worker.Describe(id, profile.Detail{Lines: true})
		if line := place.Line(0); line.File != "" {
			if source.text, source.note = f.peeker.SourceText(place.Object, line); source.text != "" {
				source.text = fmt.Sprintf("|%-8d %s\n", line.Line, safetext.Clean(source.text))
			} else if source.note != "" {
				source.note = "some sources were not found, so their lines are left out; if they have moved, run in their tree"
			}
		}
		return source
	})
}
