package capture

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
)

// CountingFormat is the read_format that Descriptor.Count needs.
const CountingFormat = abi.ReadTimeEnabled | abi.ReadTimeRunning

// Count returns the event's total so far, with the nanoseconds for which it was enabled and really on a counter.
// A pinned event that lost its counter has no total: ok is false.
func (d Descriptor) Count() (value, enabled, running uint64, ok bool, err error) {
	var b [24]byte
	n, err := unix.Read(d.FD, b[:])
	if err != nil {
		return 0, 0, 0, false, fmt.Errorf("cannot read a counter: %w", err)
	}
	word := binary.NativeEndian.Uint64
	return word(b[:]), word(b[8:]), word(b[16:]), n == len(b), nil
}
