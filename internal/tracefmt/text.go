package tracefmt

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/perfx/perfx/internal/safetext"
)

// Text spells all or part of a sample. A Printer runs it. The result is one line that is safe to print.
type Text func(dst []byte, p *Printer) []byte

// Printer is what one goroutine needs to spell samples.
type Printer struct {
	// Symbol names an address in the kernel, safely for printing, or returns no name. It may be nil.
	Symbol func(address uint64) (name string, offset uint64)

	raw   []byte
	short bool // a field lay beyond the raw data
}

// The marks for what cannot be shown. Scripts know the first from perf.
const (
	markUnparsed = "[FAILED TO PARSE]"
	markShort    = "[SAMPLE TOO SHORT]"
	markCut      = "..."
)

// Append appends the text of a sample's raw data.
func (p *Printer) Append(dst []byte, text Text, raw []byte) []byte {
	start := len(dst)
	p.raw, p.short = raw, false
	switch dst = text(dst, p); {
	case p.short:
		return append(dst[:start], markShort...)
	case len(dst)-start > maxText:
		return append(cutText(dst, start+maxText), markCut...)
	}
	return dst
}

// cutText shortens text to at most a length, between characters.
func cutText(text []byte, length int) []byte {
	for length < len(text) && !utf8.RuneStart(text[length]) {
		length--
	}
	return text[:length]
}

func sequence(steps []step) Text {
	return func(dst []byte, p *Printer) []byte {
		limit := len(dst) + maxText
		for i := 0; i < len(steps) && len(dst) <= limit; i++ {
			if dst = append(dst, steps[i].before...); steps[i].convert != nil {
				dst = steps[i].convert(dst, p)
			}
		}
		return dst
	}
}

func (f *Format) compile() {
	p := &parser{Format: f, rest: f.printFmt}
	if f.steps = p.printf(); p.err != nil {
		f.steps = nil
	}
	f.compileFields()
	var raw []step
	for _, field := range f.Fields {
		raw = append(raw, step{before: " " + safetext.Clean(field.Name) + "=", convert: field.raw})
	}
	if f.text, f.rawText = sequence(f.steps), sequence(raw); p.err != nil {
		f.text, f.Problem = sequence([]step{{before: markUnparsed, convert: f.rawText}}), p.err
	}
}

// compileFields gives each field its texts. Where the print fmt shows one twice, the first counts.
func (f *Format) compileFields() {
	for i, s := range f.steps {
		if s.convert == nil {
			break
		}
		if field := s.argument.field; field != nil && field.raw == nil {
			if field.raw = s.convert; strings.HasSuffix(s.before, "0x") {
				field.raw = sequence([]step{{before: "0x", convert: s.convert}})
			}
		}
		space := strings.LastIndexByte(s.before, ' ')
		name, lead, found := strings.Cut(s.before[space+1:], "=")
		if field := f.byName[name]; found && field != nil && field.word == nil && (space >= 0 || i == 0) {
			field.word = restOfWord(step{before: lead, convert: s.convert}, f.steps[i+1:])
		}
	}
	for _, field := range f.byName {
		if field.raw == nil {
			field.raw = f.plainText(field)
		}
	}
}

func restOfWord(first step, rest []step) Text {
	word := []step{first}
	for _, s := range rest {
		if tail, _, ends := strings.Cut(s.before, " "); ends {
			return sequence(append(word, step{before: tail}))
		}
		word = append(word, s)
	}
	return sequence(word)
}

// Text spells a sample as the print fmt says, or if raw, each field as " NAME=VALUE".
func (f *Format) Text(raw bool) Text {
	if raw {
		return f.rawText
	}
	return f.text
}

// Text spells a field as the word after "NAME=" in the print fmt. If raw, or there is no such word, it uses the
// field's own conversion, or failing that its type.
func (field *Field) Text(raw bool) Text {
	if raw || field.word == nil {
		return field.raw
	}
	return field.word
}

// NameText spells the name that the print fmt's table gives to a field's value. It is nil if there is no table.
func (f *Format) NameText(field *Field) Text {
	for _, s := range f.steps {
		if field != nil && s.argument != nil && s.argument.names == field {
			return s.convert
		}
	}
	return nil
}

func (f *Format) plainText(field *Field) Text {
	v := f.operand(field)
	switch {
	case field.isArray:
		return func(dst []byte, p *Printer) []byte {
			data := v.bytes(p)
			if field.isString && isText(data) {
				return appendString(dst, data)
			}
			return append(appendHexBytes(append(dst, "ARRAY["...), data, ", "), ']')
		}
	case field.isPointer || field.isLong && (!field.signed || field.size == 4):
		integer := converted(number{size: field.size}, v).integer
		return func(dst []byte, p *Printer) []byte { return appendHex(dst, integer(p)) }
	case field.signed:
		return func(dst []byte, p *Printer) []byte { return strconv.AppendInt(dst, int64(v.integer(p)), 10) }
	}
	return func(dst []byte, p *Printer) []byte { return strconv.AppendUint(dst, v.integer(p), 10) }
}

// isText reports whether an array has only printable ASCII and white space before its first zero.
func isText(data []byte) bool {
	at := slices.IndexFunc(data, func(b byte) bool { return b-' ' >= 0x7f-' ' && b-'\t' > '\r'-'\t' })
	return at < 0 || data[at] == 0
}
