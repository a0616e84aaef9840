package perfdata

import (
	"encoding/hex"

	"github.com/perfx/perfx/internal/abi"
)

// BPFCode is a loaded BPF program with its compiled functions.
type BPFCode struct {
	ID        uint32
	Functions []BPFFunction
}

// BPFFunction is named as in kallsyms.
type BPFFunction struct {
	Name    string
	Address uint64
	Size    uint32
}

// Offsets in struct bpf_prog_info.
const (
	infoID            = 4
	infoName          = 64
	infoFunctionCount = 104
	infoAddresses     = 112
	infoSizes         = 120
	infoBTF           = 128
	infoTypeStride    = 132
	infoTypes         = 136
	infoTypeCount     = 144
	infoTags          = 184
	infoSize          = 192

	maxBPFName = 128
)

// BPFCode decodes the BPF programs.
func (h *Header) BPFCode() []BPFCode {
	typeNames := map[uint32][]string{}
	for _, btf := range h.BTFs {
		typeNames[btf.ID] = btfTypeNames(h.Order, btf.Data)
	}
	var programs []BPFCode
	for _, p := range h.BPFPrograms {
		if len(p.Info) >= infoSize {
			functions := p.functions(h.Order, typeNames[h.Order.Uint32(p.Info[infoBTF:])])
			programs = append(programs, BPFCode{h.Order.Uint32(p.Info[infoID:]), functions})
		}
	}
	return programs
}

func (p *BPFProgram) functions(order abi.Order, typeNames []string) (functions []BPFFunction) {
	u32 := func(at int) uint64 { return uint64(order.Uint32(p.Info[at:])) }
	array := func(at int, stride uint64) ([]byte, bool) {
		return section{order.Uint64(p.Info[at:]), stride * u32(infoFunctionCount)}.in(p.Data)
	}
	addresses, hasAddresses := array(infoAddresses, 8)
	sizes, hasSizes := array(infoSizes, 4)
	tags, hasTags := array(infoTags, 8)
	types, hasTypes := array(infoTypes, u32(infoTypeStride))
	if !hasAddresses || !hasSizes || !hasTags {
		return nil
	}
	hasTypes = hasTypes && u32(infoTypeStride) >= 8 && u32(infoTypeCount) == u32(infoFunctionCount)
	for i := range u32(infoFunctionCount) {
		name := abi.CString(p.Info[infoName : infoName+16])
		if u32(infoFunctionCount) > 1 {
			name = "F"
		}
		if hasTypes {
			if id := int(order.Uint32(types[i*u32(infoTypeStride)+4:])); id < len(typeNames) {
				name = typeNames[id]
			}
		}
		if name != "" {
			name = "_" + name
		}
		name = "bpf_prog_" + hex.EncodeToString(tags[8*i:][:8]) + name
		functions = append(functions, BPFFunction{name, order.Uint64(addresses[8*i:]), order.Uint32(sizes[4*i:])})
	}
	return functions
}

// btfTypeNames returns the name of each type, by id. The layout is in the kernel's Documentation/bpf/btf.rst.
func btfTypeNames(order abi.Order, btf []byte) []string {
	var magicAndVersion, headerSize, typesAt, typesSize, stringsAt, stringsSize uint32
	decoder(order, btf).u32(&magicAndVersion, &headerSize, &typesAt, &typesSize, &stringsAt, &stringsSize)
	types, _ := section{uint64(headerSize) + uint64(typesAt), uint64(typesSize)}.in(btf)
	text, _ := section{uint64(headerSize) + uint64(stringsAt), uint64(stringsSize)}.in(btf)
	// What follows a type of each kind: bytes once, and bytes for each member.
	tails := [32]struct{ once, each uint64 }{
		1: {4, 0}, 3: {12, 0}, 4: {0, 12}, 5: {0, 12}, 6: {0, 8}, 13: {0, 8}, 14: {4, 0}, 15: {0, 12}, 17: {4, 0}, 19: {0, 12},
	}
	names := []string{""}
	for c := decoder(order, types); len(c.bytes) > 0 && len(names) < maxListLength; {
		var nameAt, info, size uint32
		c.u32(&nameAt, &info, &size)
		tail, name := tails[info>>24&31], text[min(int(nameAt), len(text)):]
		c.take(tail.once + tail.each*uint64(uint16(info)))
		names = append(names, abi.CString(name[:min(len(name), maxBPFName)]))
	}
	return names
}
