// Package annotate spells a function's listing: as rows for any view, and as the text of perf annotate.
package annotate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/annotation"
	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/view/pad"
)

// Measure is what the columns of numbers show.
type Measure uint8

// The measures.
const (
	Percent Measure = iota
	Samples
	Period
)

// The values of Style.OffsetLevel: which instructions show where they are.
const (
	AtJumpTargets = 1
	AtCalls       = 2 // and jump targets
	AtAll         = 3
)

// Style is every choice about the looks of a listing.
type Style struct {
	Measure     Measure
	PercentType annotation.PercentType
	Source      bool // interleave it
	LineNumbers bool
	Offsets     bool // count from the function's start, and give targets by label or name alone
	OffsetLevel int
	Arrows      bool
	JumpCounts  bool
	RawBytes    bool
	HotLines    bool // give the FILE:LINE of instructions that stand out
	FullPaths   bool
}

// PlainStyle is that of --stdio, which reads like objdump.
func PlainStyle() Style { return Style{Source: true, LineNumbers: true, OffsetLevel: AtAll} }

// BrowserStyle is that of --stdio2 and the interactive views.
func BrowserStyle() Style {
	return Style{Source: true, Offsets: true, OffsetLevel: AtJumpTargets, Arrows: true}
}

// Row is one line of a listing. Its text is safe to print.
type Row struct {
	Index    int // of the instruction that it is, or stands above
	IsSource bool
	Heat     float64 // the highest share in any column
	Measures string  // of the same width in every row
	Text     string
}

// speller holds what is the same in all rows of a listing.
type speller struct {
	*Style
	*annotation.Listing
	blankZeros                     bool
	cell, place, jumps, raw, digit int // widths
	lastHotLine                    string
}

func (s *Style) speller(l *annotation.Listing, blankZeros bool) *speller {
	p := &speller{Style: s, Listing: l, blankZeros: blankZeros, cell: 8}
	if s.Measure == Period {
		p.cell = 12
	}
	for column := range l.Local {
		p.cell = max(p.cell, 1+len(p.appendMeasure(nil, l.Local[column], column)))
	}
	var mostJumps, lastLine int
	for i := range l.Instructions {
		in := &l.Instructions[i]
		mostJumps, lastLine, p.raw = max(mostJumps, in.Jumps), max(lastLine, in.Line.Line), max(p.raw, 3*len(in.Bytes))
	}
	p.place = len(p.appendPlace(nil, l.Instructions[len(l.Instructions)-1].Address))
	p.jumps, p.digit = len(strconv.Itoa(mostJumps)), len(strconv.Itoa(lastLine))
	return p
}

// Rows spells a listing for an interactive view. Instructions with no samples have blank measures.
func (s *Style) Rows(l *annotation.Listing) []Row {
	rows := make([]Row, 0, len(l.Instructions))
	s.speller(l, true).each(func(row Row, measures, text []byte) {
		row.Measures, row.Text = string(measures), string(text)
		rows = append(rows, row)
	})
	return rows
}

// Title names the measures.
func (s *Style) Title() string { return [...]string{"Percent", "Samples", "Period"}[s.Measure] }

// Titles names all the columns of a listing's measures.
func (s *Style) Titles(l *annotation.Listing) string {
	if !l.Timed {
		return s.Title()
	}
	return fmt.Sprintf("%-*s%*s%*s", s.speller(l, true).cell*len(l.Events)-1, s.Title(), timingWidth, "IPC", timingWidth, "Cycle")
}

// each visits the rows, with their strings in buffers that it reuses.
func (p *speller) each(visit func(row Row, measures, text []byte)) {
	var measures, text []byte
	blank := p.appendMeasures(nil, nil)
	for i := range p.Instructions {
		in := &p.Instructions[i]
		if p.Source {
			for _, line := range in.Source {
				text = p.appendSource(text[:0], line)
				visit(Row{Index: i, IsSource: true}, blank, text)
			}
		}
		heat := p.heat(in.Weights)
		measures, text = p.appendMeasures(measures[:0], in), p.appendInstruction(text[:0], i)
		if p.HotLines && heat > pad.Warm {
			if where := p.where(in); where != p.lastHotLine {
				text, p.lastHotLine = append(append(text, " // "...), where...), where
			}
		}
		visit(Row{Index: i, Heat: heat}, measures, text)
	}
}

func (p *speller) heat(weights []profile.Weight) (highest float64) {
	for column, weight := range weights {
		highest = max(highest, p.Percent(weight, column, p.PercentType))
	}
	return highest
}

// where is an instruction's line or, as in perf, its object and address.
func (p *speller) where(in *annotation.Instruction) string {
	if in.Line.File == "" {
		return fmt.Sprintf("%s[%x]", safetext.Clean(p.Object.ShortName), in.Address)
	}
	return safetext.Clean(profile.FormatLine(in.Line, p.FullPaths))
}

// appendMeasures gives blanks for a nil instruction.
func (p *speller) appendMeasures(dst []byte, in *annotation.Instruction) []byte {
	var cell [24]byte
	for column := range p.Events {
		text := cell[:0]
		if in != nil && (!p.blankZeros || p.heat(in.Weights) > 0) {
			text = p.appendMeasure(text, in.Weights[column], column)
		}
		dst = pad.Right(dst, text, p.cell)
	}
	if p.Timed {
		dst = appendTiming(dst, in)
	}
	return dst
}

const timingWidth = 6

func appendTiming(dst []byte, in *annotation.Instruction) []byte {
	var ipc, cycles []byte
	if in != nil && in.IPC > 0 {
		ipc = strconv.AppendFloat(nil, in.IPC, 'f', 2, 64)
	}
	if in != nil && in.Cycles > 0 {
		cycles = strconv.AppendUint(nil, in.Cycles, 10)
	}
	return pad.Right(pad.Right(dst, ipc, timingWidth), cycles, timingWidth)
}

func (p *speller) appendMeasure(dst []byte, weight profile.Weight, column int) []byte {
	switch {
	case p.Measure == Samples:
		return strconv.AppendUint(dst, weight.Count, 10)
	case p.Measure == Period:
		return strconv.AppendUint(dst, weight.Period, 10)
	case weight.Count == 0:
		return append(dst, "0.00"...)
	}
	return strconv.AppendFloat(dst, p.Percent(weight, column, p.PercentType), 'f', 2, 64)
}

func (p *speller) appendSource(dst []byte, line annotation.SourceLine) []byte {
	if line.Missing {
		return append(dst, safetext.Clean(profile.FormatLine(symbol.Line{File: line.File, Line: line.Number}, p.FullPaths))...)
	}
	if p.LineNumbers {
		start := len(dst)
		dst = strconv.AppendInt(dst, int64(line.Number), 10)
		dst = pad.Spaces(dst, max(p.digit, 4)+1-(len(dst)-start))
	}
	return append(dst, safetext.Clean(strings.ReplaceAll(line.Text, "\t", "    "))...)
}

func (p *speller) appendPlace(dst []byte, address uint64) []byte {
	if p.Offsets {
		address -= p.Address
	}
	return strconv.AppendUint(dst, address, 16)
}

func (p *speller) appendInstruction(dst []byte, index int) []byte {
	const mnemonicWidth = 6
	var cell [24]byte
	in := &p.Instructions[index]
	if p.JumpCounts {
		text := cell[:0]
		if in.Jumps > 0 {
			text = strconv.AppendInt(text, int64(in.Jumps), 10)
		}
		dst = append(pad.Right(dst, text, p.jumps), ' ')
	}
	label := cell[:0]
	if in.Jumps > 0 || p.OffsetLevel >= AtAll || p.OffsetLevel == AtCalls && in.Flow == disasm.Call {
		label = append(p.appendPlace(label, in.Address), ':')
	}
	dst = append(pad.Right(dst, label, p.place+1), ' ')
	if p.RawBytes {
		dst = pad.Spaces(fmt.Appendf(dst, "% x", in.Bytes), p.raw+1-3*len(in.Bytes))
	}
	dst = append(append(append(dst, p.arrow(index)...), ' '), safetext.Clean(in.Mnemonic)...)
	if in.Operands == "" && in.Reference == disasm.NoTarget {
		return dst
	}
	return p.appendOperands(append(pad.Spaces(dst, mnemonicWidth-len(in.Mnemonic)), ' '), in)
}

func (p *speller) arrow(index int) string {
	switch in := &p.Instructions[index]; {
	case !p.Arrows || in.Flow == disasm.Straight:
		return " "
	case in.Flow == disasm.Return:
		return "←"
	case in.TargetIndex == annotation.NoIndex:
		return "→"
	case in.TargetIndex > index:
		return "↓"
	}
	return "↑"
}

func (p *speller) appendOperands(dst []byte, in *annotation.Instruction) []byte {
	dst = append(dst, safetext.Clean(in.Operands)...)
	if in.Reference == disasm.NoTarget && in.TargetName == "" {
		return dst
	}
	if in.Reference != disasm.LastOperand {
		dst = append(dst, "        # "...)
	}
	switch {
	case in.Unlinked && in.TargetName == "":
		return append(dst, "(set on loading)"...)
	case in.TargetIndex != annotation.NoIndex && p.Offsets:
		return p.appendPlace(dst, in.Target)
	case in.TargetName == "":
		return strconv.AppendUint(append(dst, "0x"...), in.Target, 16)
	case p.Offsets || in.Unlinked:
		return appendTargetName(dst, in)
	}
	return append(appendTargetName(append(strconv.AppendUint(dst, in.Target, 16), " <"...), in), '>')
}

func appendTargetName(dst []byte, in *annotation.Instruction) []byte {
	if dst = append(dst, safetext.Clean(in.TargetName)...); in.TargetOffset != 0 {
		dst = strconv.AppendUint(append(dst, "+0x"...), in.TargetOffset, 16)
	}
	return dst
}
