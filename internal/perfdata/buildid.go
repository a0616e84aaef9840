package perfdata

import (
	"bytes"

	"github.com/perfx/perfx/internal/abi"
)

// The layout of struct perf_record_header_build_id.
const (
	buildIDAt       = 12
	buildIDSizeAt   = buildIDAt + abi.MaxBuildID
	buildIDPathAt   = buildIDAt + 24
	miscBuildIDSize = abi.Misc(1 << 15)
)

// DecodeBuildID decodes a RecordHeaderBuildID. An id from before Linux 5.11 is padded with zeros to 20 bytes.
func DecodeBuildID(order abi.Order, record []byte) (BuildID, bool) {
	if len(record) < buildIDPathAt {
		return BuildID{}, false
	}
	misc, size := abi.DecodeHeader(order, record).Misc, byte(abi.MaxBuildID)
	if misc&miscBuildIDSize != 0 {
		size = min(size, record[buildIDSizeAt])
	}
	return BuildID{
		Mode: misc.Mode(), Pid: int32(order.Uint32(record[abi.HeaderSize:])),
		ID: bytes.Clone(record[buildIDAt : buildIDAt+size]), Path: abi.CString(record[buildIDPathAt:]),
	}, true
}

func (b BuildID) append(dst []byte, order abi.Order) []byte {
	var id [buildIDPathAt - buildIDAt]byte
	id[abi.MaxBuildID] = byte(copy(id[:abi.MaxBuildID], b.ID))
	path := padded(b.Path+"\x00\x00\x00\x00", 8)
	path = path[:len(path)-4] // the fixed part ends in the middle of a word
	header := abi.Header{Type: abi.RecordHeaderBuildID, Misc: abi.Misc(b.Mode) | miscBuildIDSize, Size: uint16(buildIDPathAt + len(path))}
	dst = order.Binary().AppendUint32(header.Append(dst, order), uint32(b.Pid))
	return append(append(dst, id[:]...), path...)
}

func (h *Header) moveBuildIDs(c *codec) {
	if c.encoding {
		for _, id := range h.BuildIDs {
			c.bytes = id.append(c.bytes, h.Order)
		}
		return
	}
	for len(c.bytes) >= abi.HeaderSize && !c.failed {
		size := abi.DecodeHeader(h.Order, c.bytes).Size
		if size == 0 {
			c.take(4) // perf 6.12 wrote stray zeros after each entry
			continue
		}
		id, ok := DecodeBuildID(h.Order, c.take(uint64(size)))
		if c.failed = !ok || len(h.BuildIDs) == maxListLength; !c.failed {
			h.BuildIDs = append(h.BuildIDs, id)
		}
	}
}
