package event

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/perfx/perfx/internal/safetext"
)

// Error is a mistake in an event string.
type Error struct {
	Text       string
	Start, End int // the bytes of Text that are wrong
	Problem    string
}

// Error gives the problem, then the text with the wrong part underlined.
func (e *Error) Error() string {
	const context = 60
	width := func(s string) int { return utf8.RuneCountInString(safetext.Clean(s)) }
	before, part := e.Text[max(0, e.Start-context):e.Start], e.Text[e.Start:e.End]
	after := e.Text[e.End:min(len(e.Text), e.End+context)]
	return fmt.Sprintf("bad event: %s\n  %s\n  %s%s", e.Problem, safetext.Clean(before+part+after),
		strings.Repeat(" ", width(before)), strings.Repeat("^", max(1, width(part))))
}

// token is a piece of an event string, and where it starts.
type token struct {
	text string
	at   int
}

func (t token) errorf(format string, args ...any) error {
	return &Error{Start: t.at, End: t.at + len(t.text), Problem: fmt.Sprintf(format, args...)}
}

// number reads decimal, or hexadecimal after 0x. A leading zero does not mean octal.
func (t token) number() (uint64, error) {
	digits, hex := strings.CutPrefix(strings.ToLower(t.text), "0x")
	base := 10
	if hex {
		base = 16
	}
	value, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		return 0, t.errorf("expected a number of at most 64 bits, such as 4096 or 0x1000")
	}
	return value, nil
}

// rawConfig reads rNNN or r0xNNN.
func rawConfig(name string) (uint64, bool) {
	digits, raw := strings.CutPrefix(name, "r")
	config, err := strconv.ParseUint(strings.TrimPrefix(digits, "0x"), 16, 64)
	return config, raw && err == nil
}

// term is KEY or KEY=VALUE.
type term struct {
	key, value token
	hasValue   bool
}

// number returns the term's value. A bare key means 1.
func (t term) number() (uint64, error) {
	if !t.hasValue {
		return 1, nil
	}
	return t.value.number()
}

type scanner struct {
	text string
	at   int
}

func (s *scanner) atEnd() bool { return s.at == len(s.text) }

func (s *scanner) accept(prefix string) bool {
	found := strings.HasPrefix(s.text[s.at:], prefix)
	if found {
		s.at += len(prefix)
	}
	return found
}

func (s *scanner) skipSpace() {
	s.at = len(s.text) - len(strings.TrimLeft(s.text[s.at:], " \t\r\n"))
}

// until takes the text before the next of the stop characters.
func (s *scanner) until(stops string) token {
	length := strings.IndexAny(s.text[s.at:], stops)
	if length < 0 {
		length = len(s.text) - s.at
	}
	s.at += length
	return s.since(s.at - length)
}

func (s *scanner) word() token { return s.until(",:/{}= \t\r\n") }

func (s *scanner) since(start int) token { return token{s.text[start:s.at], start} }

func (s *scanner) expected(what string) error {
	_, size := utf8.DecodeRuneInString(s.text[s.at:])
	return token{s.text[s.at : s.at+size], s.at}.errorf("expected %s", what)
}

// terms reads a list of terms, up to a slash or the end.
func (s *scanner) terms() (terms []term, err error) {
	for s.skipSpace(); !s.atEnd() && s.text[s.at] != '/'; s.skipSpace() {
		if len(terms) > 0 && !s.accept(",") {
			return nil, s.expected("a comma, or the / that ends the terms")
		}
		s.skipSpace()
		t := term{key: s.word()}
		if t.key.text == "" {
			return nil, s.expected("a term, such as event=0x3c")
		}
		if t.hasValue = s.accept("="); t.hasValue {
			if t.value, err = s.value(); err != nil {
				return nil, err
			}
		}
		terms = append(terms, t)
	}
	return terms, nil
}

func (s *scanner) value() (token, error) {
	for _, quote := range []string{`'`, `"`} {
		if s.accept(quote) {
			value := s.until(quote)
			if !s.accept(quote) {
				return value, s.expected("the closing " + quote)
			}
			return value, nil
		}
	}
	return s.until(",/ \t\r\n"), nil
}

// slashedTerms reads /TERMS/, if that comes next.
func (s *scanner) slashedTerms() (terms []term, found bool, err error) {
	if !s.accept("/") {
		return nil, false, nil
	}
	if terms, err = s.terms(); err == nil && !s.accept("/") {
		err = s.expected("the / that ends the terms")
	}
	return terms, true, err
}

// modifiers reads the letters that end an event or a group. The colon is optional after terms.
func (s *scanner) modifiers(afterTerms bool) (token, error) {
	if !s.accept(":") && !afterTerms {
		return token{at: s.at}, nil
	}
	letters := s.word()
	return letters, checkModifiers(letters)
}
