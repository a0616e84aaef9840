package gopcln

import (
	"encoding/binary"
	"testing"

	"github.com/perfx/perfx/internal/cursor"
)

// tinyTable has one function of 16 bytes, "outer", with "inner" inlined from offset 4 on. It ends with the inline tree.
func tinyTable(magic uint32) (table []byte) {
	function := []uint32{0, 0, 0, 0, 1, 1, 1, 3, 0, 0, 4 << 24, 0, 0, 4, absent, absent, absent, 0}
	if magic == magicGo118 {
		function = append(function[:9], function[10:]...)
	}
	for _, part := range []any{
		magic, []byte{0, 0, 1, 4}, []uint32{1, 1, 0, 40, 52, 56, 60, 72},
		[]byte("outer\x00inner\x00"), uint32(0), []byte("a.g\x00"), []byte{0, 2, 16, 0, 0, 4, 2, 12, 0, 0, 0, 0},
		[]uint32{0, 12, 16}, function, []uint32{0, 6, 0, 6, 0},
	} {
		table, _ = binary.Append(table, binary.LittleEndian, part)
	}
	return table
}

func parseTiny(data []byte) *Table {
	c := cursor.New(data, binary.LittleEndian)
	table := parseHeader(c)
	if table != nil {
		table.funcData = c.From(uint64(len(data) - 20))
	}
	return table
}

func TestFuzzSeedsReachInlineTrees(t *testing.T) {
	for _, magic := range []uint32{magicGo118, magicGo120} {
		f, _ := parseTiny(tinyTable(magic)).Func(8)
		if frames := f.AppendFrames(nil, 8, true); len(frames) != 2 || frames[0].Function != "inner" || frames[1].File != "a.g" {
			t.Errorf("%#x: got %v", magic, frames)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add(tinyTable(magicGo118))
	f.Add(tinyTable(magicGo120))
	f.Fuzz(func(t *testing.T, data []byte) {
		table := parseTiny(data)
		if table == nil {
			return
		}
		for listed := range table.all() {
			pc := listed.Entry + (listed.End-listed.Entry)/2
			if found, ok := table.Func(pc); ok && (pc < found.Entry || pc >= found.End) {
				t.Errorf("%#x is not in %#x-%#x", pc, found.Entry, found.End)
			}
			if listed.SPDelta(pc); len(listed.AppendFrames(nil, pc, true)) > maxInlineDepth+1 {
				t.Error("the chain is too deep")
			}
		}
	})
}
