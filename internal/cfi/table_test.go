package cfi

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const (
	testStart = 0x1000
	testSize  = 0x100
)

// section builds an .eh_frame with one x86-64 function.
func section(program ...byte) []byte {
	le := binary.LittleEndian
	sized := func(body []byte) []byte { return append(le.AppendUint32(nil, uint32(len(body))), body...) }
	shared := sized([]byte{0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, unsigned4, opCFA, 7, 8, opOffset | 16, 1})
	function := le.AppendUint32(le.AppendUint32(le.AppendUint32(nil, uint32(len(shared)+4)), testStart), testSize)
	return append(shared, sized(slices.Concat(function, []byte{0}, program))...)
}

func tableOf(data []byte) *Table {
	return (&Table{order: binary.LittleEndian, addressSize: 8}).over(data)
}

// sums is a frame whose register n holds 0x100*n, and whose memory holds each address plus one.
type sums struct{}

func (sums) Register(number uint8) (uint64, bool)      { return 0x100 * uint64(number), number < Columns }
func (sums) Load(address uint64, _ int) (uint64, bool) { return address + 1, address != 0 }

func evaluate(code ...byte) (uint64, bool) {
	program := append(binary.AppendUvarint([]byte{opCFAExpression}, uint64(len(code))), code...)
	table := tableOf(section(program...))
	return table.Evaluate(new(Interpreter).Row(table, testStart).CFA, sums{})
}

func TestExpressions(t *testing.T) {
	const lit = opLit0
	minus := func(n uint64) uint64 { return -n }
	for name, c := range map[string]struct {
		code []byte
		want uint64
	}{
		"plt stub":       {[]byte{opBreg0 + 7, 8, opBreg0 + 16, 11, lit + 15, opAnd, lit + 11, opGe, lit + 3, opShl, opPlus}, 0x710},
		"realigned":      {[]byte{opBreg0 + 6, 0x78, opDeref}, 0x5f9},
		"numbered":       {[]byte{opBregX, 3, 1, opPlusConst, 2}, 0x303},
		"signed":         {[]byte{opConst1u + 1, 0xf8, lit + 2, opDiv}, minus(4)},
		"unsigned":       {[]byte{opConst1u + 2, 0xf8, 0xff, lit + 7, opMod}, 0xfff8 % 7},
		"shifts":         {[]byte{opConstS, 0x70, lit + 2, opShra, opAbs, lit + 1, opShr}, 2},
		"rotate":         {[]byte{lit + 1, lit + 2, lit + 5, opRotate, opMinus, opMul}, minus(5)},
		"pick and swap":  {[]byte{lit + 9, lit + 4, opOver, opPick, 1, opSwap, opMinus, opNeg}, 5},
		"counting loop":  {[]byte{lit + 3, lit + 1, opMinus, opDup, opBranch, 0xfa, 0xff, opNot}, minus(1)},
		"skip":           {[]byte{lit + 1, opSkip, 1, 0, lit + 2}, 1},
		"signed compare": {[]byte{opConstS, 0x7f, lit, opLt}, 1},
	} {
		if got, ok := evaluate(c.code...); !ok || got != c.want {
			t.Errorf("%s: got %#x, %v; want %#x", name, got, ok, c.want)
		}
	}
}

func TestFaultyExpressionsFail(t *testing.T) {
	for name, code := range map[string][]byte{
		"empty":            {},
		"endless":          {opSkip, 0xfd, 0xff},
		"too deep":         bytes.Repeat([]byte{opLit0}, MaxExpressionDepth+1),
		"underflow":        {opLit0, opPlus},
		"division by zero": {opLit0 + 1, opLit0, opDiv},
		"unread memory":    {opLit0, opDeref},
		"unknown register": {opBregX, 46, 0},
		"unknown operator": {opLit0, opLit0, 0xe0},
		"jump outside":     {opLit0, opSkip, 0x00, 0x80},
	} {
		if got, ok := evaluate(code...); ok {
			t.Errorf("%s: got %#x", name, got)
		}
	}
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		name   string
		op     byte
		repeat int
		ok     bool
	}{
		{"most states", opRememberState, MaxRememberedStates, true},
		{"too many states", opRememberState, MaxRememberedStates + 1, false},
		{"no state to restore", opRestoreState, 1, false},
		{"long entry", opNop, MaxEntrySize - 16, true},
		{"too long an entry", opNop, MaxEntrySize, false},
	} {
		table := tableOf(section(bytes.Repeat([]byte{c.op}, c.repeat)...))
		if row := new(Interpreter).Row(table, testStart); (row != nil) != c.ok {
			t.Errorf("%s: got row %v", c.name, row)
		}
	}
}

func TestEachAddressGetsTheLastOffsetBeforeIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var program []byte
		want, offset := []int32{}, int32(8)
		for _, advance := range rapid.SliceOfN(rapid.IntRange(0, 15), 0, 16).Draw(t, "advances") {
			want = append(want, slices.Repeat([]int32{offset}, advance)...)
			offset = rapid.Int32Min(0).Draw(t, "offset")
			program = binary.AppendUvarint(append(program, opAdvance|byte(advance), opCFAOffset), uint64(offset))
		}
		want = append(want, slices.Repeat([]int32{offset}, testSize-len(want))...)
		table, interpreter := tableOf(section(program...)), new(Interpreter)
		for i, offset := range want {
			if got := interpreter.Row(table, testStart+uint64(i)).CFA; got != (Rule{InRegister, 7, offset}) {
				t.Fatalf("at +%d got %v, want offset %d", i, got, offset)
			}
		}
		if table.Covers(testStart-1) || table.Covers(testStart+testSize) {
			t.Fatal("the table covers an address outside its function")
		}
	})
}

func FuzzTable(f *testing.F) {
	header := []byte{1, unsigned4, unsigned4, dataRelative | signed4, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0x10, 0, 0, 22, 0, 0, 0}
	f.Add(section(opAdvance|1, opCFAOffset, 16, opOffset|6, 2, opRememberState, opCFARegister, 6, opRestoreState), header, uint64(testStart+4), uint8(0))
	f.Add(section(opCFAExpression, 3, opBreg0+6, 0x78, opDeref, opExpression, 6, 2, opBreg0+6, 0), []byte{}, uint64(testStart), uint8(0))
	f.Add([]byte("\x09\x00\x00\x00\xff\xff\xff\xff\x01\x00\x01\x7c\x08\x0f\x00\x00\x00\x00\x00\x00\x00\x00\x10\x00\x00\x10\x00\x00\x00\x0c\x04\x04"), []byte{}, uint64(testStart), uint8(3))
	f.Fuzz(func(t *testing.T, data, header []byte, pc uint64, form uint8) {
		table := &Table{order: binary.LittleEndian, addressSize: 8 >> (form & 1), debug: form&2 != 0}
		if form&4 != 0 {
			table.order = binary.BigEndian
		}
		table.readHeader(header, 0)
		table = table.over(data)
		row := new(Interpreter).Row(table, pc)
		if row == nil {
			return
		}
		if row.Function > pc || row.Return.Kind == Same || row.CFA.Kind != InRegister && row.CFA.Kind != IsExpression {
			t.Fatalf("at %#x got %+v", pc, row)
		}
		for _, rule := range append(row.Registers[:], row.CFA, row.Return) {
			if rule.Kind >= AtExpression {
				table.Evaluate(rule, sums{}, pc)
			}
		}
	})
}
