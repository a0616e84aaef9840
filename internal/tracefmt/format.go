package tracefmt

import (
	"slices"
	"strconv"
	"strings"
)

// Format describes the raw data of one tracepoint's samples.
type Format struct {
	System, Name string
	ID           uint64
	Fields       []*Field // its own, without those that every tracepoint has
	// Problem says why the print fmt cannot be followed. Text then gives the raw fields.
	Problem error

	section       *Section
	byName        map[string]*Field
	printFmt      string
	steps         []step
	text, rawText Text
}

// Field is one member of the raw data.
type Field struct {
	Name string

	offset                               int
	number                                   // of the whole field, or of an array's elements
	length                               int // in bytes; zero for an array that runs to the end of the data
	isArray, isString, isPointer, isLong bool
	// A dynamic array's field holds its length and its offset, which may count from the field's end.
	isDynamic, isRelative bool

	word, raw Text
}

// parseFormat reads a file events/SYSTEM/NAME/format. It returns nil if that has no id, or fields that make no sense.
func (s *Section) parseFormat(system, text string) *Format {
	f := &Format{System: system, section: s, byName: map[string]*Field{}}
	text, f.printFmt, _ = strings.Cut(text, "\nprint fmt:")
	hasID := false
	for line := range strings.Lines(text) {
		switch key, rest, _ := strings.Cut(strings.TrimSpace(line), ":"); key {
		case "name":
			f.Name = strings.TrimSpace(rest)
		case "ID":
			id, err := strconv.ParseUint(strings.TrimSpace(rest), 10, 64)
			f.ID, hasID = id, err == nil
		case "field", "field special":
			field := s.parseField(rest)
			if field == nil || f.byName[field.Name] != nil || len(f.byName) == maxFields {
				return nil
			}
			if f.byName[field.Name] = field; !strings.HasPrefix(field.Name, "common_") {
				f.Fields = append(f.Fields, field)
			}
		}
	}
	if !hasID {
		return nil
	}
	return f
}

// parseField reads "char comm[16]; offset:8; size:16; signed:0;".
func (s *Section) parseField(line string) *Field {
	declaration, rest, _ := strings.Cut(line, ";")
	numbers := map[string]int{}
	for part := range strings.FieldsSeq(strings.ReplaceAll(rest, ";", " ")) {
		key, digits, _ := strings.Cut(part, ":")
		value, err := strconv.ParseUint(digits, 10, 16) // a record has at most 64 KB
		if numbers[key] = int(value); err != nil {
			return nil
		}
	}
	count := ""
	if declaration = strings.TrimSpace(declaration); strings.HasSuffix(declaration, "]") {
		declaration, count, _ = strings.Cut(declaration, "[")
	}
	words := strings.Fields(strings.NewReplacer("*", " * ", "[]", " ").Replace(declaration))
	if _, found := numbers["offset"]; !found || len(words) < 2 {
		return nil
	}
	f := &Field{Name: words[len(words)-1], offset: numbers["offset"], length: numbers["size"]}
	words = words[:len(words)-1]
	f.isRelative = words[0] == "__rel_loc"
	f.isDynamic = f.isRelative || words[0] == "__data_loc"
	f.isPointer, f.isLong = slices.Contains(words, "*"), slices.Contains(words, "long")
	f.number = number{f.length, numbers["signed"] != 0}
	if f.isArray = f.isDynamic || count != "" || !isIntegerSize(f.length); !f.isArray {
		return f
	}
	f.size = 1
	if n, err := strconv.Atoi(strings.TrimSuffix(count, "]")); err == nil && n > 0 && isIntegerSize(f.length/n) {
		f.size = f.length / n
	} else if element, known := s.typeNamed(words); known {
		f.size = element.size
	}
	f.isString = f.size == 1 && slices.ContainsFunc(words, func(word string) bool {
		return word == "char" || strings.HasSuffix(word, "u8") || strings.HasSuffix(word, "s8")
	})
	return f
}

// Field returns the field with a name, common or not, or nil.
func (f *Format) Field(name string) *Field { return f.byName[name] }

// Uint reads an integer field from a sample's raw data. It reports whether the data has it.
func (f *Format) Uint(field *Field, raw []byte) (uint64, bool) {
	if field == nil || field.isArray || field.offset+field.size > len(raw) {
		return 0, false
	}
	return f.section.load(raw[field.offset:], field.size), true
}

func (s *Section) load(b []byte, size int) uint64 {
	switch size {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(s.order.Uint16(b))
	case 4:
		return uint64(s.order.Uint32(b))
	}
	return s.order.Uint64(b)
}

// operand returns what REC->NAME stands for.
func (f *Format) operand(field *Field) *value {
	v := &value{number: field.number, field: field}
	if !field.isArray {
		v.integer = func(p *Printer) uint64 {
			n, ok := f.Uint(field, p.raw)
			p.short = p.short || !ok
			return field.fit(n)
		}
		return v
	}
	v.bytes = func(p *Printer) []byte {
		start, length := field.offset, field.length
		if length == 0 {
			length = max(len(p.raw)-start, 0)
		}
		if field.isDynamic && start+4 <= len(p.raw) {
			place := int(f.section.order.Uint32(p.raw[start:]))
			if start, length = place&0xffff, place>>16; field.isRelative {
				start += field.offset + field.length
			}
		}
		if start+length > len(p.raw) {
			p.short = true
			return nil
		}
		return p.raw[start : start+length]
	}
	return v
}
