// Package config reads and edits perf's configuration files. It knows their syntax, and nothing of what a key means.
package config

import (
	"errors"
	"fmt"
	"strings"
)

const (
	maxFileSize = 1 << 20
	maxNameSize = 256 // of a section, which every key in it repeats

	byteOrderMark = "\ufeff"
	blanks        = " \t\r"
)

// Entry is one setting.
type Entry struct {
	Key, Value string // the key is SECTION.NAME
	Path       string
	Line       int

	nameEnd, valueStart, valueEnd int // in the text; all equal for a name that stands alone
}

// Where returns FILE:LINE.
func (e *Entry) Where() string { return fmt.Sprintf("%s:%d", e.Path, e.Line) }

// document is a file's text with the places of its parts.
type document struct {
	text        string
	entries     []Entry
	sectionEnds map[string]int // just past the last line that belongs to each section
}

type parser struct {
	document
	at, line int
	section  string
}

func parse(path, text string) (*document, error) {
	switch {
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB; is it a configuration file?", path, maxFileSize>>20)
	case strings.Contains(text, "\x00"):
		return nil, fmt.Errorf("%s has NUL bytes, as UTF-16 does; save it as UTF-8", path)
	case strings.Contains(strings.TrimRight(text, "\r"), "\r") && !strings.Contains(text, "\n"):
		return nil, fmt.Errorf("%s ends its lines with CR alone; save it with LF or CRLF", path)
	}
	p := &parser{document: document{text: text, sectionEnds: map[string]int{}}, line: 1}
	p.at = len(text) - len(strings.TrimPrefix(text, byteOrderMark))
	for p.at < len(text) {
		if err := p.readLine(path); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, p.line, err)
		}
	}
	return &p.document, nil
}

// peek returns a newline at the end of the text.
func (p *parser) peek() byte {
	if p.at < len(p.text) {
		return p.text[p.at]
	}
	return '\n'
}

func (p *parser) take(wanted func(byte) bool) string {
	start := p.at
	for p.peek() != '\n' && wanted(p.peek()) {
		p.at++
	}
	return p.text[start:p.at]
}

func isBlank(c byte) bool  { return strings.IndexByte(blanks, c) >= 0 }
func endsLine(c byte) bool { return c == '\n' || c == '#' || c == ';' }

func isNameByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || c == '-' || c == '_'
}

func (p *parser) readLine(path string) error {
	p.take(isBlank)
	empty := endsLine(p.peek())
	if p.peek() == '[' {
		if err := p.readSection(); err != nil {
			return err
		}
		p.take(isBlank)
	}
	if !endsLine(p.peek()) {
		if err := p.readEntry(path); err != nil {
			return err
		}
	}
	p.take(func(byte) bool { return true })
	if p.at, p.line = min(p.at+1, len(p.text)), p.line+1; !empty {
		p.sectionEnds[p.section] = p.at
	}
	return nil
}

// readSection reads [name], or [name "more"], which is the section name.more.
func (p *parser) readSection() error {
	p.at++
	p.take(isBlank)
	p.section = strings.ToLower(p.take(func(c byte) bool { return isNameByte(c) || c == '.' }))
	if p.take(isBlank); p.peek() == '"' {
		escaped := true // for the opening quote
		more := p.take(func(c byte) bool {
			inside := escaped || c != '"'
			escaped = !escaped && c == '\\'
			return inside
		})
		if p.peek() == '"' {
			p.at++
		}
		p.section += "." + strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(more[1:])
	}
	if p.peek() != ']' || p.section == "" || len(p.section) > maxNameSize {
		return fmt.Errorf("a section is a name of up to %d letters, digits, - and _ in brackets, such as [annotate]", maxNameSize)
	}
	p.at++
	return nil
}

func (p *parser) readEntry(path string) error {
	name := strings.ToLower(p.take(isNameByte))
	entry := Entry{Key: p.section + "." + name, Value: "true", Path: path, Line: p.line, nameEnd: p.at, valueStart: p.at, valueEnd: p.at}
	switch p.take(isBlank); {
	case name == "" || p.peek() != '=' && !endsLine(p.peek()):
		return errors.New("write 'name = value' under a [section], or start a comment with #")
	case p.section == "":
		return fmt.Errorf("%s needs a section above it, such as [annotate]", name)
	case p.peek() == '=':
		p.at++
		p.take(func(c byte) bool { return c == ' ' || c == '\t' })
		if err := p.readValue(&entry); err != nil {
			return err
		}
	}
	p.entries = append(p.entries, entry)
	return nil
}

// readValue drops the blanks around a value, and makes one space of those inside it, except between quotes.
func (p *parser) readValue(entry *Entry) error {
	var (
		value          []byte
		quoted, spaced bool
	)
	entry.valueStart, entry.valueEnd = p.at, p.at
	for c := p.peek(); c != '\n' && (quoted || !endsLine(c)); c = p.peek() {
		if p.at++; isBlank(c) && !quoted {
			spaced = len(value) > 0
			continue
		}
		if spaced {
			value, spaced = append(value, ' '), false
		}
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			p.take(func(c byte) bool { return c == '\r' })
			escape := strings.IndexByte("\nntb\\\"", p.peek())
			if escape < 0 || p.at == len(p.text) {
				return errors.New(`only n, t, b, ", \ or a new line may follow a backslash; write \\ for one`)
			}
			if p.at++; escape == 0 && p.at == len(p.text) {
				return errors.New("the file ends after a backslash that continues the line; remove it")
			} else if escape == 0 {
				p.line++
			} else {
				value = append(value, "\n\t\b\\\""[escape-1])
			}
		default:
			value = append(value, c)
		}
		entry.valueEnd = p.at
	}
	if quoted {
		return errors.New("a quote is not closed")
	}
	entry.Value = string(value)
	return nil
}

// with returns the text with one key set, and all else as it was.
func (d *document) with(key, value string) string {
	if strings.ContainsAny(value, "#;") || strings.Contains(value, "  ") || value != strings.TrimSpace(value) || value == "" {
		value = `"` + escape(value) + `"`
	} else {
		value = escape(value)
	}
	for i := len(d.entries) - 1; i >= 0; i-- {
		if e := &d.entries[i]; e.Key == key {
			if e.valueStart == e.nameEnd {
				value = " = " + value
			}
			return d.text[:e.valueStart] + value + d.text[e.valueEnd:]
		}
	}
	newline := "\n"
	if strings.Contains(d.text, "\r\n") {
		newline = "\r\n"
	}
	dot := strings.LastIndexByte(key, '.')
	added := "\t" + key[dot+1:] + " = " + value + newline
	at, known := d.sectionEnds[key[:dot]]
	if !known {
		at, added = len(d.text), "["+key[:dot]+"]"+newline+added
	}
	if before := strings.TrimPrefix(d.text[:at], byteOrderMark); before != "" && !strings.HasSuffix(before, "\n") {
		added = newline + added
	}
	return d.text[:at] + added + d.text[at:]
}

func escape(value string) string {
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`, "\b", `\b`).Replace(value)
}

// IsKey reports whether a key can be written to a file and read back the same.
func IsKey(key string) bool {
	dot := strings.LastIndexByte(key, '.')
	return dot > 0 && dot <= maxNameSize && dot < len(key)-1 && key == strings.ToLower(key) &&
		!strings.ContainsFunc(key, func(r rune) bool { return r > 'z' || r != '.' && !isNameByte(byte(r)) })
}

// IsValue is IsKey for a value. The syntax has no escape for these two characters.
func IsValue(value string) bool { return !strings.ContainsAny(value, "\x00\r") }

// Bool reads a value as perf does.
func Bool(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0", "":
		return false, nil
	}
	return false, errors.New("it must be true or false")
}
