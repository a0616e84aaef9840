package tracefmt

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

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
		return append(append(dst[:start], bytes.ToValidUTF8(dst[start:start+maxText], nil)...), markCut...)
	}
	return dst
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
		f.steps, f.Problem = nil, p.err
		f.text = sequence(append([]step{{before: markUnparsed}}, f.rawSteps()...))
		return
	}
	f.text, f.direct = sequence(f.steps), map[*Field]Text{}
	for _, s := range slices.Backward(f.steps[:len(f.steps)-1]) {
		if f.direct[s.argument.field] = s.convert; strings.HasSuffix(s.before, "0x") {
			f.direct[s.argument.field] = sequence([]step{{before: "0x", convert: s.convert}})
		}
	}
}

// Text spells a sample as the print fmt says.
func (f *Format) Text() Text { return f.text }

// RawText spells each field as " NAME=VALUE".
func (f *Format) RawText() Text { return sequence(f.rawSteps()) }

func (f *Format) rawSteps() (steps []step) {
	for _, field := range f.Fields {
		steps = append(steps, step{before: " " + safetext.Clean(field.Name) + "=", convert: f.RawFieldText(field)})
	}
	return steps
}

// FieldText spells a field as the word after "NAME=" in the print fmt, and if there is none as RawFieldText does.
func (f *Format) FieldText(field *Field) Text {
	label := " " + field.Name + "="
	for i, s := range f.steps {
		if s.before = " " + s.before; s.convert == nil {
			break
		}
		_, lead, found := strings.Cut(s.before[min(i, 1):], label)
		if !found || strings.Contains(lead, " ") {
			continue
		}
		word := []step{{before: lead, convert: s.convert}}
		for _, s := range f.steps[i+1:] {
			if tail, _, ends := strings.Cut(s.before, " "); ends || s.convert == nil {
				return sequence(append(word, step{before: tail}))
			}
			word = append(word, s)
		}
	}
	return f.RawFieldText(field)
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

// RawFieldText spells a field with no table: by its conversion if it has one to itself, and otherwise by its type.
func (f *Format) RawFieldText(field *Field) Text {
	v := f.operand(field)
	switch {
	case f.direct[field] != nil:
		return f.direct[field]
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
