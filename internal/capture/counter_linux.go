package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
)

// The read formats that Set.Counts takes: of a lone event, and of every event of a group that is read as one.
const (
	CountFormat      = abi.ReadTimeEnabled | abi.ReadTimeRunning
	GroupCountFormat = CountFormat | abi.ReadID | abi.ReadGroup
)

// groupReadSize is the most that the kernel gives in one read. MaxGroupRead events fit in it.
const (
	groupReadSize = 16 << 10
	MaxGroupRead  = (groupReadSize - 24) / 16
)

const groupReadTries = 200

// Count is a descriptor's total, with the nanoseconds for which it was enabled and really on a counter.
type Count struct {
	Value, Enabled, Running uint64
	Lost                    bool // a pinned event lost its counter, and its total with it
}

// Counts returns the totals so far, by event and descriptor.
func (s *Set) Counts() ([][]Count, error) {
	counts, buffer := make([][]Count, len(s.Events)), make([]byte, groupReadSize)
	grouped := map[uint64]Count{} // by id
	for i := range s.Events {
		e := &s.Events[i]
		counts[i] = make([]Count, len(e.Descriptors))
		for j, d := range e.Descriptors {
			var err error
			if e.Attr.ReadFormat == GroupCountFormat {
				counts[i][j], err = d.readGrouped(!e.Member, buffer, grouped)
			} else {
				counts[i][j], err = d.readAlone(buffer)
			}
			if err != nil {
				return nil, fmt.Errorf("cannot read the count of %s: %w", e.Name, err)
			}
		}
	}
	return counts, nil
}

func word(b []byte, i int) uint64 { return binary.NativeEndian.Uint64(b[8*i:]) }

func (d Descriptor) readAlone(b []byte) (Count, error) {
	n, err := unix.Read(d.FD, b)
	return Count{word(b, 0), word(b, 1), word(b, 2), n == 0}, err
}

// readGrouped reads all of a group through its leader, which comes first, so that the counts are of one moment.
func (d Descriptor) readGrouped(leads bool, b []byte, grouped map[uint64]Count) (Count, error) {
	if leads {
		n, err := unix.Read(d.FD, b)
		// The kernel refuses while a new or ending thread has only a part of the group.
		for tries := 0; errors.Is(err, unix.ECHILD) && tries < groupReadTries; tries++ {
			time.Sleep(time.Millisecond)
			n, err = unix.Read(d.FD, b)
		}
		if err != nil {
			return Count{}, err
		}
		for at := 3; 8*(at+2) <= n; at += 2 {
			grouped[word(b, at+1)] = Count{Value: word(b, at), Enabled: word(b, 1), Running: word(b, 2)}
		}
	}
	count, found := grouped[d.id()]
	count.Lost = !found
	return count, nil
}
