package profile

import (
	"fmt"
	"path"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

// Names for what has none.
const (
	UnknownName   = "[unknown]"
	TruncatedName = "[truncated]"
)

// Detail says what a view needs to know about frames, if that is more or less than their functions.
type Detail struct {
	Inlines, Lines bool // either one opens DWARF
	OnlyObjects    bool // no symbols are read, and all of an object's code may be one frame
}

// Place is what is known about the code at a frame. Its names are as found: clean them before printing.
type Place struct {
	Object *timeline.Object // nil if nothing was mapped there
	Symbol symbol.Symbol    // Name is empty if no function is known
	// Calls holds the functions inlined at the frame, innermost first, and then Symbol's own function.
	// It is empty where none are known, or none were asked for.
	Calls []symbol.Line

	merged bool // with other recordings, in which the function may lie elsewhere
}

// Describe names the code at a frame.
func Describe(frame Frame, objects []*timeline.Object, resolver *symbol.Resolver, detail Detail) (place Place) {
	if frame.Object < 0 {
		if frame.Object == Truncated {
			place.Symbol.Name = TruncatedName
		}
		return place
	}
	if place.Object = objects[frame.Object]; detail.OnlyObjects {
		return place
	}
	table := resolver.Table(place.Object)
	instruction, named := frame.Offset, false
	if frame.Return {
		place.Symbol, named = table.Caller(frame.Offset, frame.Version)
		instruction = max(instruction-1, place.Symbol.Start)
	} else {
		place.Symbol, named = table.Lookup(frame.Offset, frame.Version)
	}
	switch {
	case detail.Inlines && detail.Lines && named:
		place.Calls = table.Lines(instruction, frame.Version)
	case detail.Inlines && named:
		if names := table.Inlines(instruction, frame.Version); len(names) > 1 {
			place.Calls = make([]symbol.Line, len(names))
			for i, name := range names {
				place.Calls[i].Function = name
			}
		}
	case detail.Lines:
		if line := table.SourceLine(instruction, frame.Version); line.File != "" {
			place.Calls = []symbol.Line{line}
		}
	}
	return place
}

// Inlined is the number of functions inlined at the place.
func (p *Place) Inlined() int { return max(len(p.Calls)-1, 0) }

// Function returns the name of the function at a depth, counted from the innermost.
func (p *Place) Function(depth int) string {
	if depth < p.Inlined() {
		return p.Calls[depth].Function
	}
	return p.Symbol.Name
}

// Line returns the source line at a depth. Its File is empty if it is not known.
func (p *Place) Line(depth int) symbol.Line {
	if depth < len(p.Calls) {
		return p.Calls[depth]
	}
	return symbol.Line{}
}

// FormatLine returns FILE:LINE, or nothing for a line that is not known.
func FormatLine(line symbol.Line, fullPath bool) string {
	if line.File == "" {
		return ""
	}
	if !fullPath {
		line.File = path.Base(line.File)
	}
	return fmt.Sprintf("%s:%d", line.File, line.Line)
}

// ObjectName returns the object's path, or its short name.
func (p *Place) ObjectName(long bool) string {
	switch {
	case p.Object == nil:
		return UnknownName
	case long:
		return p.Object.Name
	}
	return p.Object.ShortName
}

// Relative returns a frame's offset as users see it, which for a module is from the module's start.
func (p *Place) Relative(offset uint64) uint64 {
	if p.Object != nil && p.Object.Kind == locate.KindModule {
		return offset - p.Object.Start
	}
	return offset
}
