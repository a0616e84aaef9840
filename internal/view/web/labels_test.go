package web

import (
	"slices"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestLabelsKeepTheTellingPart(t *testing.T) {
	for name, want := range map[string][]string{
		"main": nil,
		"cmd/compile/ssa.(*state).alloc (inlined)": {"cmd/compile/ssa.(*state).alloc", "ssa.(*state).alloc", "alloc"},
		"net/http.serve.func3.1":                   {"http.serve.func3.1", "serve.func3.1"},
		"std::vector<std::pair<a, b> >::push(int)": {"std::vector::push", "push"},
		"parse.constprop.0":                        nil,
		"operator<(a, b)":                          nil,
		"[truncated]":                              nil,
	} {
		if got := labels(name); got[0] != name || !slices.Equal(got[1:], want) {
			t.Errorf("%s: got %q, want %q after itself", name, got, want)
		}
	}
}

func TestLabelsFitTheirBoxes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, room := rapid.StringOf(rapid.RuneFrom([]rune("aé0./:(<[]>) "))).Draw(t, "name"), rapid.IntRange(-1, 12).Draw(t, "room")
		f := function{Name: name, Labels: labels(name)}
		if text := f.labelFor(room); utf8.RuneCountInString(text) > max(room, 0) || !utf8.ValidString(text) {
			t.Fatalf("%q in %d letters is %q", name, room, text)
		}
	})
}
