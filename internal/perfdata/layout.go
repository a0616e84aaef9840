package perfdata

import (
	"hash/crc32"

	"github.com/perfx/perfx/internal/abi"
)

const (
	magic        = "PERFILE2"
	magicSwapped = "2ELIFREP"
	magicOld     = "PERFFILE" // the same in either byte order

	pipeHeaderSize    = 16
	oldFileHeaderSize = 72 // without the feature bitmap
	fileHeaderSize    = 104
	sectionSize       = 16
	maxRecordSize     = 1<<16 - 1
)

// section mirrors struct perf_file_section.
type section struct{ offset, size uint64 }

func (s *section) move(c *codec) { c.u64(&s.offset, &s.size) }

func (s section) end() uint64 { return s.offset + s.size }

// in returns the section's bytes, if the file has them all.
func (s section) in(file []byte) ([]byte, bool) {
	if s.offset > uint64(len(file)) || s.size > uint64(len(file))-s.offset {
		return nil, false
	}
	return file[s.offset:s.end()], true
}

// fileHeader mirrors struct perf_file_header, after its magic.
type fileHeader struct {
	size, attrStride        uint64
	attrs, data, eventTypes section
	features                featureSet
}

func (h *fileHeader) move(c *codec) {
	c.u64(&h.size, &h.attrStride)
	h.attrs.move(c)
	h.data.move(c)
	h.eventTypes.move(c)
	for i := 0; i < len(h.features) && h.size >= fileHeaderSize; i++ {
		c.u64(&h.features[i])
	}
}

// The rest of this file is what perfx adds in places that perf does not read. Each magic ends in its version.
const (
	preambleMagic = "PERFXHD1"
	preambleSize  = 48
	sealMagic     = "PERFXCK1"
	sealSize      = 80 // perf 7.3 complains of a smaller record of this type
)

func checksum(b []byte) uint32 { return crc32.ChecksumIEEE(b) }

// preamble follows the file header. It leads to a directory of the features, so that they can be found and
// checked in a file that has lost its end.
type preamble struct {
	data, directory section
	directorySum    uint32
}

func (p *preamble) move(c *codec) {
	p.data.move(c)
	p.directory.move(c)
	c.u32(&p.directorySum)
}

// directoryEntry says where a feature is.
type directoryEntry struct {
	feature Feature
	sum     uint32
	section
}

const directoryEntrySize = 24

func (e *directoryEntry) move(c *codec) {
	c.u32((*uint32)(&e.feature), &e.sum)
	e.section.move(c)
}

// seal is a record that holds the checksum of the records after it, up to the next seal.
// Its type is RecordHeaderEventType, which is obsolete: perf skips it, and drops it when it rewrites a recording.
type seal struct {
	sequence, size, sum uint32
	flags               uint32
	headerSum           uint32 // of all that comes before a pipe's first seal
}

const (
	sealLast = 1 // the recorder finished
)

func (s *seal) move(c *codec) {
	var reserved uint64
	c.u32(&s.sequence, &s.size, &s.sum, &s.flags, &s.headerSum)
	c.u64(&reserved, &reserved, &reserved, &reserved, &reserved)
}

func sealPrefix(order abi.Order) string {
	return string(abi.Header{Type: abi.RecordHeaderEventType, Size: sealSize}.Append(nil, order)) + sealMagic
}

// appendChecked appends a prefix, some fields, and the checksum of both.
func appendChecked(dst []byte, order abi.Order, prefix string, fields func(*codec)) []byte {
	c := &codec{bytes: append(dst, prefix...), order: order, encoding: true}
	fields(c)
	return order.Binary().AppendUint32(c.bytes, checksum(c.bytes[len(dst):]))
}

// decodeChecked is the reverse of appendChecked. It reports whether b starts with a sound copy.
func decodeChecked(b []byte, order abi.Order, prefix string, fields func(*codec)) bool {
	c := decoder(order, b)
	if string(c.take(uint64(len(prefix)))) != prefix {
		return false
	}
	fields(c)
	var (
		want = checksum(b[:len(b)-len(c.bytes)])
		sum  uint32
	)
	c.u32(&sum)
	return !c.failed && sum == want
}
