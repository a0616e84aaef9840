package safetext

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestFieldHasNoControlAndNoSeparator(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		separator := rapid.SampledFrom([]string{",", ";", ".", "x", `\`, "→", " | "}).Draw(t, "separator")
		if field := Field(name, separator); !utf8.ValidString(field) || strings.ContainsFunc(field, unicode.IsControl) || strings.Contains(field, separator) {
			t.Fatalf("got %q", field)
		}
	})
}

func TestOrdinaryNamesAreLeftAlone(t *testing.T) {
	for _, name := range []string{"", "std::vector<int>::at", `a\b`, "größe·日本"} {
		if got := Clean(name); got != name {
			t.Errorf("%q became %q", name, got)
		}
	}
}
