package cursor

import (
	"encoding/binary"
	"testing"

	"pgregory.net/rapid"
)

func TestIntegersReadBackInEitherOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		short, word, long := rapid.Int16().Draw(t, "16"), rapid.Uint32().Draw(t, "32"), rapid.Uint64().Draw(t, "64")
		for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
			data := order.AppendUint16(order.AppendUint32(order.AppendUint64(nil, long), word), uint16(short))
			c := New(binary.AppendUvarint(data, long), order.(binary.ByteOrder))
			if c.U64() != long || c.U32() != word || c.Int(2) != int64(short) || c.ULEB() != long || c.Failed() || c.Len() != 0 {
				t.Fatalf("misread %x in %v", data, order)
			}
		}
	})
}

func TestSignedLEB(t *testing.T) {
	for text, want := range map[string]int64{
		"\x02": 2, "\x7e": -2, "\xff\x00": 127, "\x81\x7f": -127, "\x80\x7f": -128,
		"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f": -1 << 63,
	} {
		if c := New([]byte(text), binary.LittleEndian); c.SLEB() != want {
			t.Errorf("%x is not read as %d", text, want)
		}
	}
}

func TestFailureSticks(t *testing.T) {
	whole := New([]byte("abcdef"), binary.LittleEndian)
	part := whole.Sub(2)
	if part.U32() != 0 || !part.Failed() || whole.Failed() || whole.U8() != 'c' {
		t.Error("a read past the end of a part must fail that part only")
	}
	if part.MoveTo(0); part.U8() != 0 || part.Len() != 0 {
		t.Error("a failed cursor must stay empty")
	}
	if whole.CString() != nil || !whole.Failed() {
		t.Error("a string with no NUL must fail")
	}
}
