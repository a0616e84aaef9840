package perfdata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/perfx/perfx/internal/abi"
)

// ErrForeign reports input that does not start as a recording does.
var ErrForeign = errors.New("not a recording")

// identify finds the format and the byte order from the first bytes.
func (h *Header) identify(name string, start []byte) error {
	switch found := string(start[:min(len(start), len(magic))]); {
	case len(start) == 0 && name == standardInput:
		return errors.New("standard input is empty; if a recorder feeds it, look at its messages, and if not, name a file with -i perf.data")
	case len(start) == 0:
		return fmt.Errorf("%s is empty; the recorder did not start, so look at its messages and record again", name)
	case found != magic && found != magicSwapped && found != magicOld:
		return fmt.Errorf("%s is %w: %s", name, ErrForeign, foreignAdvice(start))
	case len(start) < pipeHeaderSize:
		return fmt.Errorf("%s ends after %d bytes, in the middle of its header; copy it again, or record again", name, len(start))
	case found == magicOld:
		h.Version = 0
		h.Order = abi.Order(abi.LittleEndian.Uint32(start[len(magic):]) == 0)
	default:
		h.Order = abi.Order(found == magicSwapped)
	}
	h.Pipe = h.Order.Uint64(start[len(magic):]) == pipeHeaderSize
	return nil
}

const zstdMagic = "\x28\xb5\x2f\xfd"

func foreignAdvice(start []byte) string {
	for _, packer := range []struct{ magic, name string }{{"\x1f\x8b", "gzip"}, {"\xfd7zXZ", "xz"}, {"BZh", "bzip2"}, {zstdMagic, "zstd"}} {
		if bytes.HasPrefix(start, []byte(packer.magic)) {
			return fmt.Sprintf("it is compressed with %s; unpack it first, or pipe '%[1]s -dc FILE' into '-i -'", packer.name)
		}
	}
	return fmt.Sprintf("it starts with %q, not %q; name a file written by 'perfx record' or 'perf record'", start[:min(len(start), len(magic))], magic)
}

// IsRecording reports whether a path is a regular file that starts as a recording does, or a directory that perf
// recorded into. It returns the error of a file that cannot be read.
func IsRecording(path string) (bool, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		path = filepath.Join(path, directoryIndex)
		if info, err = os.Stat(path); err != nil {
			return false, nil
		}
	}
	if err != nil || !info.Mode().IsRegular() {
		return false, err
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(magic))))
	return slices.Contains([]string{magic, magicSwapped, magicOld}, string(start)), err
}
