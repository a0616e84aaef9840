package gopcln

import (
	"sync/atomic"

	"github.com/perfx/perfx/internal/cursor"
)

const (
	maxNameLength = 1 << 16
	recentStrings = 1021 // a prime, so that any offsets spread
)

// stringTable is NUL-terminated strings. Neighbouring addresses ask for the same few, and so share their copies.
type stringTable struct {
	text   cursor.Cursor
	recent [recentStrings]atomic.Pointer[copiedString]
}

type copiedString struct {
	offset uint32
	text   string
}

func (t *stringTable) bytesAt(offset uint32) []byte {
	return t.text.StringAt(uint64(offset), maxNameLength)
}

func (t *stringTable) at(offset uint32) string {
	slot := &t.recent[offset%recentStrings]
	copied := slot.Load()
	if copied == nil || copied.offset != offset {
		copied = &copiedString{offset, string(t.bytesAt(offset))}
		slot.Store(copied)
	}
	return copied.text
}
