package analyze

import (
	"strings"
	"testing"
)

func TestHeldTextComesOutInOrderWithItsHolesFilled(t *testing.T) {
	var out strings.Builder
	w := &Worker{Session: &Session{held: heldText{out: &out, open: true}}}
	hole := func(dst []byte, text string) []byte {
		return w.Later(dst, func(dst []byte) []byte { return append(dst, text...) })
	}
	long := strings.Repeat("k", 2*sliceBytes)
	second := append(hole(hole(nil, "c"), long), 'd') // workers do not finish in order
	first := hole([]byte("a"), "b")
	for _, piece := range [][]byte{first, second} {
		_, _ = w.held.Write(piece)
		clear(piece) // the printer reuses it
	}
	if out.Len() > 0 {
		t.Fatalf("%q came before its holes were filled", out.String())
	}
	if err := w.held.release(); err != nil {
		t.Fatal(err)
	}
	if _, _ = w.held.Write([]byte("e")); out.String() != "abc"+long+"de" {
		t.Errorf("got %.20q, of %d bytes", out.String(), out.Len())
	}
}
