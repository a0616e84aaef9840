package perfdata

import (
	"encoding/binary"
	"testing"

	"github.com/perfx/perfx/internal/abi"
)

// oneLineProgram has one function of two bytes at 0x1000, which is all line 7 of f.c.
func oneLineProgram() (info, data, btf []byte) {
	info = make([]byte, abi.BPFInfoSize)
	for at, value := range map[int]uint32{
		abi.BPFInfoFunctionCount: 1, abi.BPFInfoAddresses: 0, abi.BPFInfoSizes: 8, abi.BPFInfoCode: 12, abi.BPFInfoCodeSize: 2,
		abi.BPFInfoLines: 16, abi.BPFInfoLineCount: 1, abi.BPFInfoLineStride: 16, abi.BPFInfoLineAddressCount: 1, abi.BPFInfoLineAddressStride: 8,
	} {
		binary.NativeEndian.PutUint32(info[at:], value)
	}
	data, _ = binary.Append(nil, binary.NativeEndian, []uint32{0x1000, 0, 2, 0xc390, 0, 1, 5, 7 << 10})
	btf, _ = binary.Append(nil, binary.NativeEndian, []uint32{0x1eb9f, 24, 0, 0, 0, 13})
	return info, data, append(btf, "\x00f.c\x00return;\x00"...)
}

func decodeProgram(info, data, btf []byte) []BPFCode {
	h := Header{Order: abi.Native}
	h.BPFPrograms, h.BTFs = []BPFProgram{{Info: info, Data: data}}, []BTF{{Data: btf}}
	return h.BPFCode()
}

func TestBPFCodeAndLines(t *testing.T) {
	program := decodeProgram(oneLineProgram())[0]
	function, line := program.Functions[0], program.Lines[0]
	if string(function.Code) != "\x90\xc3" || line.Address != 0x1000 || string(line.File) != "f.c" || string(line.Text) != "return;" || line.Number != 7 {
		t.Errorf("got %+v", program)
	}
}

func FuzzBPFCode(f *testing.F) {
	info, data, btf := oneLineProgram()
	f.Add(info, data, btf)
	f.Fuzz(func(t *testing.T, info, data, btf []byte) {
		for _, program := range decodeProgram(info, data, btf) {
			if len(program.Functions)+len(program.Lines) > len(data) {
				t.Errorf("%d bytes gave %d functions and %d lines", len(data), len(program.Functions), len(program.Lines))
			}
		}
	})
}
