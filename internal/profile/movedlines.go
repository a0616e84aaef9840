package profile

import (
	"path"
	"slices"

	"github.com/perfx/perfx/internal/symbol"
)

// formerLine is what the baseline calls a line of a rebuilt object.
type formerLine struct {
	text  string
	doubt int // of several answers, the one with the least wins
}

const (
	bySameCode  = iota // the function has kept its size, so the same instruction was asked
	byFirstLine        // it has changed, so the line is taken to have moved with the function's first
	byNumber           // its first line is in another file, so the line is taken to have stayed
	notSampled         // the baseline has no samples in the function, so a line with that number is another's
)

// landmark is the lines of one instruction in two builds, from the outermost function in.
type landmark struct {
	before, now []symbol.Line
	doubt       int
}

// MatchLines lets the source lines of rebuilt objects follow their code, since an edit renumbers every line below it.
func (a *Alignment) MatchLines(baseline, other *Profile, style Style) {
	olds := map[function]*Place{}
	for id := range baseline.Places {
		place := &baseline.Places[id]
		name := function{place.ObjectName(style.ObjectPaths), place.Symbol.Name}
		if first := olds[name]; name.name != "" && place.Object != nil && (first == nil || place.Symbol.Start < first.Symbol.Start) {
			olds[name] = place
		}
	}
	a.lines = map[string]formerLine{}
	for id := range other.Places {
		place, frame := &other.Places[id], &other.Frames[id]
		object := place.ObjectName(style.ObjectPaths)
		if !a.rebuilt[object] || place.Line(0).File == "" || place.Symbol.Name == "" {
			continue
		}
		mark := landmark{doubt: notSampled}
		switch old := olds[function{a.object(object), a.function(&Value{Scope: object, Text: place.Symbol.Name})}]; {
		case old == nil:
		case old.size() == place.size():
			offset := frame.Offset - place.Symbol.Start
			if frame.Return {
				offset = max(offset, 1) - 1
			}
			mark = landmark{baseline.linesIn(old, offset), other.linesIn(place, offset), bySameCode}
		default:
			mark = landmark{baseline.firstLine(old), other.firstLine(place), byFirstLine}
		}
		for _, line := range place.Calls {
			text, former := FormatLine(line, style.SourcePaths), mark.former(line, style)
			if best, seen := a.lines[text]; !seen || former.doubt < best.doubt || former.doubt == best.doubt && former.text < best.text {
				a.lines[text] = former
			}
		}
	}
}

// linesIn returns the lines at an offset from the start of a place's function, the outermost first.
func (p *Profile) linesIn(place *Place, offset uint64) []symbol.Line {
	lines := p.Resolver.Table(place.Object).Lines(place.Symbol.Start+offset, 0)
	slices.Reverse(lines)
	return lines
}

func (p *Place) size() uint64 { return p.Symbol.End - p.Symbol.Start }

// firstLine returns the line on which a place's function starts, or nothing. Its first instruction may be of a later one.
func (p *Profile) firstLine(place *Place) []symbol.Line {
	if lines := p.linesIn(place, 0); len(lines) > 0 && lines[0].Start > 0 {
		return []symbol.Line{{File: lines[0].File, Line: lines[0].Start}}
	}
	return nil
}

// former moves a line by as much as the landmark has moved in the line's file.
func (m *landmark) former(line symbol.Line, style Style) formerLine {
	former := formerLine{FormatLine(line, style.SourcePaths), byNumber}
	if m.doubt == notSampled {
		return formerLine{former.text + "\x00new", notSampled}
	}
	for i := range min(len(m.before), len(m.now)) {
		before, now := m.before[i], m.now[i]
		if now.File == line.File && path.Base(before.File) == path.Base(line.File) && (former.doubt == byNumber || now.Line == line.Line) {
			before.Line += line.Line - now.Line
			former = formerLine{FormatLine(before, style.SourcePaths), m.doubt}
		}
	}
	return former
}

// showMovedLines adds to the baseline's name for a line the one that it has in the last table.
func (d *Difference) showMovedLines(last *Table) {
	key := slices.IndexFunc(d.Keys, func(k *Key) bool { return k.Name == KeyLine })
	for i := 0; key >= 0 && i < len(d.Rows); i++ {
		m := &d.Rows[i]
		if row := m.Rows[len(m.Rows)-1]; row != nil && last.Value(row, key).Text != m.Values[key].Text {
			m.Values[key].Text += " -> " + last.Value(row, key).Text
		}
	}
}
