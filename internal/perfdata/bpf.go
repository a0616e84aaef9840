package perfdata

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/cursor"
)

// BPFCode is a loaded BPF program with its compiled functions.
type BPFCode struct {
	ID        uint32
	Tag       string // in hex; the kernel names the first function by it, and perf by a tag of that function alone
	Functions []BPFFunction
	Lines     []BPFLine // by address; none without BTF
}

// BPFFunction is named as in kallsyms.
type BPFFunction struct {
	Name    string
	Address uint64
	Size    uint32
	Code    []byte // nil if the recorder might not read it
}

// BPFLine is the line of source that the code from an address on was compiled from. Its strings lie in the BTF.
type BPFLine struct {
	Address    uint64
	File, Text []byte
	Number     int
}

const (
	maxBPFName = 128
	maxBPFText = 1024
)

// BPFCode decodes the BPF programs.
func (h *Header) BPFCode() []BPFCode {
	typeNames, texts := map[uint32][]string{}, map[uint32][]byte{}
	for _, btf := range h.BTFs {
		types, text := btfSections(h.Order, btf.Data)
		typeNames[btf.ID], texts[btf.ID] = btfTypeNames(h.Order, types, text), text
	}
	var programs []BPFCode
	for _, p := range h.BPFPrograms {
		if len(p.Info) >= abi.BPFInfoSize {
			id, btf := h.Order.Uint32(p.Info[abi.BPFInfoID:]), h.Order.Uint32(p.Info[abi.BPFInfoBTF:])
			programs = append(programs, BPFCode{id, hex.EncodeToString(p.Info[abi.BPFInfoTag:][:8]), p.functions(h.Order, typeNames[btf]), p.lines(h.Order, texts[btf])})
		}
	}
	return programs
}

func (p *BPFProgram) functions(order abi.Order, typeNames []string) (functions []BPFFunction) {
	u32 := func(at int) uint64 { return uint64(order.Uint32(p.Info[at:])) }
	array := func(at int, stride uint64) ([]byte, bool) {
		return section{order.Uint64(p.Info[at:]), stride * u32(abi.BPFInfoFunctionCount)}.in(p.Data)
	}
	addresses, hasAddresses := array(abi.BPFInfoAddresses, 8)
	sizes, hasSizes := array(abi.BPFInfoSizes, 4)
	tags, hasTags := array(abi.BPFInfoTags, 8)
	types, hasTypes := array(abi.BPFInfoTypes, u32(abi.BPFInfoTypeStride))
	if !hasAddresses || !hasSizes || !hasTags {
		return nil
	}
	hasTypes = hasTypes && u32(abi.BPFInfoTypeStride) >= 8 && u32(abi.BPFInfoTypeCount) == u32(abi.BPFInfoFunctionCount)
	code, _ := section{order.Uint64(p.Info[abi.BPFInfoCode:]), u32(abi.BPFInfoCodeSize)}.in(p.Data)
	for i := range u32(abi.BPFInfoFunctionCount) {
		name := abi.CString(p.Info[abi.BPFInfoName : abi.BPFInfoName+16])
		if u32(abi.BPFInfoFunctionCount) > 1 {
			name = "F"
		}
		if hasTypes {
			if id := int(order.Uint32(types[i*u32(abi.BPFInfoTypeStride)+4:])); id < len(typeNames) {
				name = typeNames[id]
			}
		}
		if name != "" {
			name = "_" + name
		}
		name = "bpf_prog_" + hex.EncodeToString(tags[8*i:][:8]) + name
		function := BPFFunction{Name: name, Address: order.Uint64(addresses[8*i:]), Size: order.Uint32(sizes[4*i:])}
		function.Code, _ = section{0, uint64(function.Size)}.in(code)
		functions, code = append(functions, function), code[min(uint64(function.Size), uint64(len(code))):]
	}
	return functions
}

// lines joins each struct bpf_line_info to the address that the JIT gave it.
func (p *BPFProgram) lines(order abi.Order, text []byte) (lines []BPFLine) {
	const lineSize, columnBits = 16, 10
	u32 := func(at int) uint64 { return uint64(order.Uint32(p.Info[at:])) }
	count, stride, addressStride := min(u32(abi.BPFInfoLineCount), u32(abi.BPFInfoLineAddressCount)), u32(abi.BPFInfoLineStride), u32(abi.BPFInfoLineAddressStride)
	entries, hasEntries := section{order.Uint64(p.Info[abi.BPFInfoLines:]), count * stride}.in(p.Data)
	addresses, hasAddresses := section{order.Uint64(p.Info[abi.BPFInfoLineAddresses:]), count * addressStride}.in(p.Data)
	if !hasEntries || !hasAddresses || stride < lineSize || addressStride < 8 || text == nil {
		return nil
	}
	for i := range count {
		var instruction, file, source, place uint32
		decoder(order, entries[i*stride:]).u32(&instruction, &file, &source, &place)
		lines = append(lines, BPFLine{order.Uint64(addresses[i*addressStride:]), cursor.CutString(text, file, maxBPFText), cursor.CutString(text, source, maxBPFText), int(place >> columnBits)})
	}
	slices.SortStableFunc(lines, func(a, b BPFLine) int { return cmp.Compare(a.Address, b.Address) })
	return lines
}

// btfSections follows the layout in the kernel's Documentation/bpf/btf.rst.
func btfSections(order abi.Order, btf []byte) (types, text []byte) {
	var magicAndVersion, headerSize, typesAt, typesSize, stringsAt, stringsSize uint32
	decoder(order, btf).u32(&magicAndVersion, &headerSize, &typesAt, &typesSize, &stringsAt, &stringsSize)
	types, _ = section{uint64(headerSize) + uint64(typesAt), uint64(typesSize)}.in(btf)
	text, _ = section{uint64(headerSize) + uint64(stringsAt), uint64(stringsSize)}.in(btf)
	return types, text
}

// btfTypeNames returns the name of each type, by id.
func btfTypeNames(order abi.Order, types, text []byte) []string {
	// What follows a type of each kind: bytes once, and bytes for each member.
	tails := [32]struct{ once, each uint64 }{
		1: {4, 0}, 3: {12, 0}, 4: {0, 12}, 5: {0, 12}, 6: {0, 8}, 13: {0, 8}, 14: {4, 0}, 15: {0, 12}, 17: {4, 0}, 19: {0, 12},
	}
	names := []string{""}
	for c := decoder(order, types); len(c.bytes) > 0 && len(names) < maxListLength; {
		var nameAt, info, size uint32
		c.u32(&nameAt, &info, &size)
		tail := tails[info>>24&31]
		c.take(tail.once + tail.each*uint64(uint16(info)))
		names = append(names, string(cursor.CutString(text, nameAt, maxBPFName)))
	}
	return names
}
