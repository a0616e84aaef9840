package web

import (
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/profile"
)

func TestLabelsFitTheirBoxes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, room := rapid.StringOf(rapid.RuneFrom([]rune("aé0./:(<[]>) "))).Draw(t, "name"), rapid.IntRange(-1, 12).Draw(t, "room")
		f := function{Name: name, Labels: profile.ShorterNames(name)}
		if text := f.labelFor(room); utf8.RuneCountInString(text) > max(room, 0) || !utf8.ValidString(text) {
			t.Fatalf("%q in %d letters is %q", name, room, text)
		}
	})
}
