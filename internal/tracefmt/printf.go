package tracefmt

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/safetext"
)

// step is some literal text, and then the conversion that follows it, if any.
type step struct {
	before   string
	convert  Text
	argument *value
}

// conversion is one % of a format string.
type conversion struct {
	left, zeros, alternate bool
	sign                   string                // before a number that is not negative
	width, precision       func(*Printer) uint64 // nil if not given
}

// cleanLiteral makes the format's own text safe to print, and keeps it on one line.
func cleanLiteral(text string) string {
	return safetext.Clean(strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' {
			return ' '
		}
		return r
	}, text))
}

func literal(text string) Text {
	text = cleanLiteral(text)
	return func(dst []byte, _ *Printer) []byte { return append(dst, text...) }
}

// printf compiles the whole print fmt: a format string and its arguments.
func (p *parser) printf() (steps []step) {
	if p.next(); !strings.HasPrefix(p.token, `"`) {
		p.fail("it has no format string")
	}
	var before []byte
	for rest := p.quoted(); p.err == nil; {
		text, after, found := strings.Cut(rest, "%")
		if before = append(before, text...); !found {
			break
		}
		if rest, found = strings.CutPrefix(after, "%"); found {
			before = append(before, '%')
			continue
		}
		s := p.conversion(&rest)
		s.before, before = cleanLiteral(string(before)), nil
		if steps = append(steps, s); len(steps) > maxFields {
			p.fail("it has over %d conversions", maxFields)
		}
	}
	for p.accept(",") { // C ignores arguments that are left over
		p.expression()
	}
	p.expect("")
	return append(steps, step{before: cleanLiteral(strings.TrimSuffix(string(before), "\n"))})
}

// take removes some leading characters from a string, and returns them.
func take(rest *string, characters string) string {
	whole := *rest
	*rest = strings.TrimLeft(whole, characters)
	return whole[:len(whole)-len(*rest)]
}

// amount reads a width or a precision.
func (p *parser) amount(rest *string) func(*Printer) uint64 {
	if take(rest, "*") != "" {
		return converted(cInt(), p.argument()).integer
	}
	if n, err := strconv.ParseInt(take(rest, "0123456789"), 10, 32); err == nil {
		return constant(cInt(), uint64(n)).integer
	}
	return nil
}

// conversion compiles what follows a %, and its arguments.
func (p *parser) conversion(rest *string) step {
	flags := take(rest, "-+ #0")
	c := &conversion{left: strings.Contains(flags, "-"), zeros: strings.Contains(flags, "0"), alternate: strings.Contains(flags, "#")}
	for _, sign := range []string{" ", "+"} {
		if strings.Contains(flags, sign) {
			c.sign = sign
		}
	}
	if c.width = p.amount(rest); take(rest, ".") != "" {
		if c.precision = p.amount(rest); c.precision == nil {
			c.precision = constant(cInt(), 0).integer
		}
	}
	t := number{size: 4}
	switch take(rest, "hlLzZtj") {
	case "hh":
		t.size = 1
	case "h":
		t.size = 2
	case "l", "z", "Z", "t":
		t.size = p.section.longSize
	case "ll", "L", "j":
		t.size = 8
	}
	verb := (*rest)[:min(1, len(*rest))]
	*rest = (*rest)[len(verb):]
	p.expect(",")
	v := p.expression()
	s := step{argument: v}
	switch verb {
	case "d", "i", "u", "x", "X", "o":
		t.signed = verb == "d" || verb == "i"
		s.convert = c.number(verb[0], t, p.asInteger(v).integer)
	case "s":
		s.convert = c.padded(p.section.string(v, c.precision))
	case "c":
		s.convert = c.padded(p.character(v))
	case "p":
		s.convert = p.pointer(c, v, rest)
	default:
		p.fail("it has the conversion %%%s", verb)
	}
	return s
}

func (p *parser) character(v *value) Text {
	if v.integer == nil {
		return p.section.asText(v)
	}
	return func(dst []byte, p *Printer) []byte { return appendString(dst, []byte{byte(v.integer(p))}) }
}

// appendString appends a C string from a sample.
func appendString(dst, data []byte) []byte {
	if end := bytes.IndexByte(data, 0); end >= 0 {
		data = data[:end]
	}
	return safetext.Append(dst, data)
}

func (s *Section) asText(v *value) Text { return s.string(v, nil) }

// string is %s. An integer is the address of a string, which the recording has only if it is a constant.
func (s *Section) string(v *value, precision func(*Printer) uint64) Text {
	cut := func(data []byte, p *Printer) []byte {
		if precision == nil {
			return data
		}
		return data[:min(precision(p), uint64(len(data)))]
	}
	switch {
	case v.bytes != nil:
		return func(dst []byte, p *Printer) []byte { return appendString(dst, cut(v.bytes(p), p)) }
	case v.integer != nil:
		return func(dst []byte, p *Printer) []byte {
			address := v.integer(p)
			if text, found := s.strings[address]; found {
				return appendString(dst, cut(text, p))
			}
			return strconv.AppendUint(dst, address, 16)
		}
	case precision == nil:
		return v.text
	}
	return func(dst []byte, p *Printer) []byte {
		start := len(dst)
		dst = v.text(dst, p)
		return cutText(dst, start+len(cut(dst[start:], p)))
	}
}

// pointer is %p, with the letters after it that the kernel takes as part of it.
func (p *parser) pointer(c *conversion, v *value, rest *string) Text {
	letters := take(rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")
	if v.bytes != nil && strings.HasPrefix(letters, "h") {
		separator, special := map[string]string{"hC": ":", "hD": "-", "hN": ""}[letters]
		if !special {
			separator = " "
		}
		if c.width == nil {
			c.width = constant(cInt(), 1).integer
		}
		return hexBytes(v.bytes, c.width, separator)
	}
	if v.bytes != nil {
		if text := p.section.pointee(v.bytes, letters); text != nil {
			return text
		}
	}
	integer := converted(number{size: p.section.longSize}, p.asInteger(v)).integer
	named, withOffset := strings.IndexAny(letters, "sfSFB") == 0, strings.IndexAny(letters, "SFB") == 0
	return c.padded(func(dst []byte, p *Printer) []byte {
		address := integer(p)
		if address == 0 && !named {
			return append(dst, "(nil)"...)
		}
		if !named || p.Symbol == nil {
			return appendHex(dst, address)
		}
		name, offset := p.Symbol(address)
		if name == "" {
			return appendHex(dst, address)
		}
		if dst = append(dst, name...); withOffset {
			dst = appendHex(append(dst, '+'), offset)
		}
		return dst
	})
}

// insertRun inserts count copies of a byte, if that is above zero.
func insertRun(dst []byte, at, count int, b byte) []byte {
	if count <= 0 {
		return dst
	}
	dst = slices.Grow(dst, count)[:len(dst)+count]
	copy(dst[at+count:], dst[at:])
	for i := range count {
		dst[at+i] = b
	}
	return dst
}

func (c *conversion) padded(text Text) Text {
	if c.width == nil {
		return text
	}
	return func(dst []byte, p *Printer) []byte {
		start, width := len(dst), int(c.width(p))
		dst = text(dst, p)
		at := start
		if c.left || width < 0 {
			at = len(dst)
		}
		return insertRun(dst, at, min(max(width, -width), maxWidth)-(len(dst)-start), ' ')
	}
}

// number spells an integer as the C library's printf does.
func (c *conversion) number(verb byte, t number, integer func(*Printer) uint64) Text {
	base, prefix := 10, ""
	switch verb {
	case 'x', 'X':
		base, prefix = 16, "0x"
	case 'o':
		base, prefix = 8, "0"
	}
	if !c.alternate {
		prefix = ""
	}
	return c.padded(func(dst []byte, p *Printer) []byte {
		start, n := len(dst), t.fit(integer(p))
		switch {
		case t.signed && int64(n) < 0:
			dst, n = append(dst, '-'), -n
		case t.signed:
			dst = append(dst, c.sign...)
		case n != 0:
			dst = append(dst, prefix...)
		}
		digits := len(dst)
		if dst = strconv.AppendUint(dst, n, base); verb == 'X' {
			toUpper(dst[start:])
		}
		if c.precision != nil {
			if n == 0 { // which a precision of zero shows as nothing
				dst = dst[:digits]
			}
			return insertRun(dst, digits, min(int(c.precision(p)), maxWidth)-(len(dst)-digits), '0')
		}
		if c.zeros && !c.left && c.width != nil {
			return insertRun(dst, digits, min(int(c.width(p)), maxWidth)-(len(dst)-start), '0')
		}
		return dst
	})
}
