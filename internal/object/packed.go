package object

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

// maxUnpackedSize bounds a whole compressed ELF file: a kernel module or MiniDebugInfo.
const maxUnpackedSize = 512 << 20

const (
	maxXZDictionary   = 64 << 20 // that of xz -9
	maxXZDictionaries = 2 << 30  // over all blocks
)

// MiniDebugInfo returns the small ELF file of function symbols that is kept in .gnu_debugdata, or nil.
func (f *File) MiniDebugInfo() (*File, error) {
	packed, err := f.Section(".gnu_debugdata").Bytes()
	if len(packed) == 0 {
		return nil, err
	}
	return unpack(packed)
}

// unpack parses an ELF file that is compressed as a whole, or returns ErrNotELF.
func unpack(packed []byte) (*File, error) {
	var (
		reader io.Reader
		err    error
	)
	switch source := bytes.NewReader(packed); {
	case bytes.HasPrefix(packed, []byte("\xfd7zXZ\x00")):
		if err = checkXZDictionaries(packed); err == nil {
			reader, err = xz.ReaderConfig{DictCap: lzma.MinDictCap}.NewReader(source)
		}
	case bytes.HasPrefix(packed, []byte("\x1f\x8b")):
		reader, err = gzip.NewReader(source)
	case bytes.HasPrefix(packed, []byte("\x28\xb5\x2f\xfd")):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxUnpackedSize)); err == nil {
			defer decoder.Close()
		}
		reader = decoder
	default:
		return nil, ErrNotELF
	}
	if err != nil {
		return nil, err
	}
	limit := min(maxUnpackedSize, inflationLimit(packed))
	data, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if uint64(len(data)) > limit {
		return nil, fmt.Errorf("it inflates to more than the limit of %d bytes", limit)
	}
	return Parse(data)
}

// checkXZDictionaries bounds what the xz library allocates, which is whatever each block's header asks for.
// Headers lie at multiples of four bytes, and end with the dictionary's size, zeros and a CRC.
func checkXZDictionaries(packed []byte) error {
	var total int64
	for ; len(packed) >= 4; packed = packed[4:] {
		size := 4 * int(packed[0])
		if size == 0 || size+4 > len(packed) || packed[1]&0x3f != 0 || crc32.ChecksumIEEE(packed[:size]) != binary.LittleEndian.Uint32(packed[size:]) {
			continue
		}
		fields := bytes.TrimRight(packed[:size], "\x00")
		dictionary, _ := lzma.DecodeDictCap(fields[len(fields)-1])
		if total += dictionary; dictionary > maxXZDictionary || total > maxXZDictionaries {
			return errors.New("its xz dictionary is larger than the limit")
		}
	}
	return nil
}
