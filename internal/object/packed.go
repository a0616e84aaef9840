package object

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// maxUnpackedSize bounds a whole compressed ELF file: a kernel module or MiniDebugInfo.
const maxUnpackedSize = 512 << 20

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
		reader, err = xz.NewReader(source)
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
