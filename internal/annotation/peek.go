package annotation

import (
	"debug/elf"

	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/symbol"
)

// NewPeeker returns an annotator with no samples, for InstructionAt and SourceText.
func NewPeeker(resolver *symbol.Resolver, header *perfdata.Header, options Options) *Annotator {
	return &Annotator{resolver: resolver, header: header, options: options, sources: sources{moved: options.Moved}}
}

// InstructionAt decodes the instruction at a frame, as if it lay at address zero. It has no bytes if the code was not found.
func (a *Annotator) InstructionAt(frame *profile.Frame, place *profile.Place) (instruction disasm.Instruction) {
	const longest = 15
	if place.Object == nil {
		return instruction
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	var (
		machine elf.Machine
		bytes   []byte
	)
	function, named := FunctionAt(frame, place)
	if !named {
		function.Start, function.End = frame.Offset, frame.Offset+longest
	}
	if kind, table := place.Object.Kind, a.resolver.Table(place.Object); named && (kind == locate.KindJIT || kind == locate.KindKsymbol) {
		if c, err := a.code(function); err == nil {
			machine, bytes = c.machine, c.bytes
		}
	} else if table.Found != nil && table.Found.Code != nil {
		machine, bytes = table.Found.Code.Machine, table.Code(function.Symbol)
	}
	bytes = bytes[min(frame.Offset-function.Start, uint64(len(bytes))):]
	if decoded, _ := disasm.Decode(machine, a.options.Syntax, bytes[:min(len(bytes), longest)], 0); len(decoded) > 0 && decoded[0].Mnemonic != disasm.Undefined {
		return decoded[0]
	}
	return instruction
}
