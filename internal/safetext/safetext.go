// Package safetext makes names from recordings and binaries safe to print, and suggests names for typing mistakes.
package safetext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean returns s with every character that a terminal could act on written as a Go escape, such as \x1b:
// controls, marks that reorder text, line separators, and bytes that are not UTF-8.
func Clean(s string) string {
	plain := plainLength(s)
	if plain == len(s) {
		return s
	}
	cleaned := []byte(s[:plain])
	for s = s[plain:]; s != ""; {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			quoted := strconv.QuoteToASCII(s[:size])
			cleaned = append(cleaned, quoted[1:len(quoted)-1]...)
		} else {
			cleaned = append(cleaned, s[:size]...)
		}
		s = s[size:]
	}
	return string(cleaned)
}

func plainLength[T string | []byte](s T) (n int) {
	for n < len(s) && s[n]-' ' < 0x7f-' ' {
		n++
	}
	return n
}

// Append appends text as Clean gives it. It does not allocate for printable ASCII.
func Append(dst, text []byte) []byte {
	if plainLength(text) == len(text) {
		return append(dst, text...)
	}
	return append(dst, Clean(string(text))...)
}

// Lines cleans text of several lines, keeping its line breaks.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Clean(line)
	}
	return strings.Join(lines, "\n")
}

// Field cleans s and replaces the separator's first character in it, so that it stays one field of a line.
// The stand-in is a dot, as in perf, or an underscore where the separator has a dot.
func Field(s, separator string) string {
	if s = Clean(s); separator == "" || !strings.Contains(s, separator[:1]) {
		return s
	}
	standIn := '.'
	if strings.Contains(separator, ".") {
		standIn = '_'
	}
	first, _ := utf8.DecodeRuneInString(separator)
	return strings.ReplaceAll(s, string(first), string(standIn))
}

// Cell is Field for a file that a spreadsheet may open. An apostrophe goes before a start that would make it
// a formula, or a quotation that runs over the next separators.
func Cell(s, separator string) string {
	if strings.IndexAny(s, `=+-@"`) == 0 && s != "-" {
		s = "'" + s
	}
	return Field(s, separator)
}
