package parallel

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// limitedText fails every write past a size.
type limitedText struct {
	strings.Builder
	limit int
}

var errFull = errors.New("full")

func (l *limitedText) Write(text []byte) (int, error) {
	if l.Len() >= l.limit {
		return 0, errFull
	}
	runtime.Gosched()
	return l.Builder.Write(text)
}

func TestPiecesAreWrittenInOrderUntilAnError(t *testing.T) {
	const pieces, width = 2000, 5
	format := func(dst []byte, _, index int) []byte {
		for range index * 7 % 11 {
			runtime.Gosched()
		}
		return fmt.Appendf(dst, "%*d", width, index)
	}
	out := new(limitedText)
	printer := NewPrinter(out)
	for _, fits := range []int{pieces, 0, 777, pieces} {
		out.Reset()
		out.limit = fits * width
		var want []byte
		for i := range fits {
			want = format(want, 0, i)
		}
		if err := printer.Print(pieces, format); out.String() != string(want) || errors.Is(err, errFull) != (fits < pieces) {
			t.Errorf("with room for %d pieces, got %d bytes and %v", fits, out.Len(), err)
		}
	}
}

func TestLongPiecesAreSpiltInOrder(t *testing.T) {
	const pieces, lines, width = 5, 100, mostHeld / 32
	line := func(piece, number int) string { return strings.Repeat(fmt.Sprintf("%d:%-6d", piece, number), width/8) }
	var out, want strings.Builder
	printer := NewPrinter(&out)
	err := printer.Print(pieces, func(dst []byte, _, piece int) []byte {
		for number := range lines {
			if dst = printer.Spill(append(dst, line(piece, number)...), piece); len(dst) >= mostHeld {
				t.Errorf("piece %d holds %d bytes", piece, len(dst))
			}
		}
		return dst
	})
	for i := range pieces * lines {
		want.WriteString(line(i/lines, i%lines))
	}
	if err != nil || out.String() != want.String() {
		t.Errorf("got %d of %d bytes, or in another order, and %v", out.Len(), want.Len(), err)
	}
}
