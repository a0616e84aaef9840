package script

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestNumbersAreSpeltAsByFmt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value, width := rapid.Uint64().Draw(t, "value"), rapid.IntRange(0, 70).Draw(t, "width")
		got := appendFraction(appendDecimal(appendAddress(nil, value), value, width), uint32(value%1e9), 9)
		if want := fmt.Sprintf("%16x%*d%09d", value, width, value, value%1e9); string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
