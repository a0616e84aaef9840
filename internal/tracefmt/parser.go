package tracefmt

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// parser compiles the C expressions of a print fmt. After a failure it is at the end, and gives zeros.
type parser struct {
	*Format
	token, rest string // the token is empty at the end
	depth       int
	err         error
}

func isWordByte(b byte) bool { return b == '_' || b-'0' < 10 || b|0x20-'a' < 26 }

func isName(token string) bool { return token != "" && isWordByte(token[0]) && token[0]-'0' >= 10 }

// next moves on, and returns the token that it leaves.
func (p *parser) next() string {
	left, text := p.token, strings.TrimLeft(p.rest, " \t\r\n")
	end := min(1, len(text))
	switch {
	case text == "":
	case isWordByte(text[0]):
		for end < len(text) && isWordByte(text[end]) {
			end++
		}
	case text[0] == '"' || text[0] == '\'':
		for ; end < len(text) && text[end] != text[0]; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		if end++; end > len(text) {
			p.fail("a quotation does not end")
			return left
		}
	case len(text) > 1 && (text[:2] == "->" || precedence(text[:2]) > 0):
		end = 2
	}
	p.token, p.rest = text[:end], text[end:]
	return left
}

func (p *parser) fail(format string, args ...any) *value {
	if p.token, p.rest = "", ""; p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	return constant(cInt(), 0)
}

func (p *parser) accept(token string) bool {
	found := p.token == token
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail("it has %.40q in place of %q", p.token, token)
	}
}

func (p *parser) asInteger(v *value) *value {
	if v.integer == nil {
		return p.fail("it uses a string or an array as a number")
	}
	return v
}

func (p *parser) asArray(v *value) *value {
	if v.bytes == nil {
		p.fail("it reads memory that is not in the sample")
		return p.operand(&Field{isArray: true, number: number{size: 1}})
	}
	return v
}

// descend counts one more level, which the caller takes back.
func (p *parser) descend() {
	if p.depth++; p.depth > maxDepth {
		p.fail("it nests more than %d deep", maxDepth)
	}
}

func (p *parser) expression() *value {
	p.descend()
	v := p.operators(1)
	if p.accept("?") {
		yes := p.expression()
		p.expect(":")
		v = p.section.choice(p.asInteger(v), yes, p.expression())
	}
	p.depth--
	return v
}

// operators reads operands joined by operators that bind at least as tightly as a level.
func (p *parser) operators(level int) *value {
	v := p.prefixed()
	for at := precedence(p.token); at >= level; at = precedence(p.token) {
		operator := p.next()
		v = infix(operator, p.asInteger(v), p.asInteger(p.operators(at+1)))
	}
	return v
}

func (p *parser) prefixed() *value {
	p.descend()
	defer func() { p.depth-- }()
	switch p.token {
	case "!", "~", "-", "+":
		operator := p.next()
		return unary(operator, p.asInteger(p.prefixed()))
	case "&": // of an array, which is the array
		p.next()
		return p.asArray(p.prefixed())
	}
	if words := p.cast(); words != nil {
		v := p.prefixed()
		if t, known := p.section.typeNamed(words); known && v.integer != nil {
			return converted(t, v)
		}
		return v
	}
	v := p.primary()
	for p.accept("[") {
		v = p.section.element(p.asArray(v), p.asInteger(p.expression()))
		p.expect("]")
	}
	return v
}

// typeName reads a type in brackets, and returns its words. If there is none, it returns nil and does not move.
func (p *parser) typeName() (words []string) {
	ahead := *p
	if !ahead.accept("(") {
		return nil
	}
	for isName(ahead.token) && (ahead.token == "const" || !slices.Contains(words, "*")) || ahead.token == "*" && words != nil {
		if words = append(words, ahead.next()); len(words) > maxDepth {
			return nil
		}
	}
	if words == nil || !ahead.accept(")") {
		return nil
	}
	*p = ahead
	return words
}

// cast is typeName, except that one unknown word is a type only if an operand follows.
func (p *parser) cast() []string {
	ahead := *p
	words := ahead.typeName()
	_, known := p.section.typeNamed(words)
	if known || len(words) > 1 || words != nil && ahead.token != "" && (isWordByte(ahead.token[0]) || strings.Contains(`("'~`, ahead.token[:1])) {
		*p = ahead
		return words
	}
	return nil
}

func (p *parser) primary() *value {
	if strings.HasPrefix(p.token, `"`) {
		text := p.quoted()
		return &value{literal: &text, text: literal(text)}
	}
	switch token := p.next(); {
	case token == "(" && p.token == "REC" && strings.HasPrefix(p.rest, ")"): // as macros leave it
		p.next()
		p.next()
		p.expect("->")
		return p.namedField()
	case token == "(":
		v := p.expression()
		p.expect(")")
		return v
	case token == "REC":
		p.expect("->")
		return p.namedField()
	case token == "sizeof":
		if t, known := p.section.typeNamed(p.typeName()); known {
			return constant(number{p.section.longSize, false}, uint64(t.size))
		}
		return p.fail("it needs the size of one of the kernel's types")
	case isName(token) && p.accept("("):
		v := p.call(token)
		p.expect(")")
		return v
	case token == "true" || token == "false":
		return constant(cInt(), truth(token == "true"))
	case isName(token):
		v := constant(number{8, false}, 0)
		v.isGuess = true
		return v
	case len(token) > 2 && token[0] == '\'':
		return constant(cInt(), uint64(unquote(token)[0]))
	default:
		return p.numeral(token)
	}
}

func (p *parser) namedField() *value {
	name := p.next()
	if field := p.byName[name]; field != nil {
		return p.operand(field)
	}
	return p.fail("there is no field %.40q", name)
}

func (p *parser) numeral(token string) *value {
	digits := strings.TrimRight(token, "uUlL")
	n, err := strconv.ParseUint(digits, 0, 64)
	if err != nil {
		return p.fail("it has %.40q in place of a value", token)
	}
	suffix := strings.ToLower(token[len(digits):])
	t := number{4, !strings.Contains(suffix, "u")}
	if strings.Contains(suffix, "l") {
		t.size = p.section.longSize
	}
	if strings.Contains(suffix, "ll") || n > math.MaxUint32 || n > math.MaxInt32 && t.signed && digits[0] != '0' {
		t.size = 8
	}
	t.signed = t.signed && n>>(8*t.size-1) == 0
	return constant(t, n)
}

// quoted reads adjacent string literals.
func (p *parser) quoted() string {
	var text []byte
	for strings.HasPrefix(p.token, `"`) {
		text = append(text, unquote(p.next())...)
	}
	return string(text)
}

func unquote(token string) (text []byte) {
	for rest := token[1 : len(token)-1]; rest != ""; rest = rest[1:] {
		b := rest[0]
		if b == '\\' && len(rest) > 1 {
			rest = rest[1:]
			if b = rest[0]; strings.IndexByte("ntr0", b) >= 0 {
				b = "\n\t\r\x00"[strings.IndexByte("ntr0", b)]
			}
		}
		text = append(text, b)
	}
	return text
}
