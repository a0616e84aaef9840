package capture

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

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

// read returns no counters for an event in an error state, as a pinned one is after it has lost its counter.
func (d Descriptor) read(format abi.ReadFormat, buffer []byte) (abi.Counters, error) {
	n, err := unix.Read(d.FD, buffer)
	counters, _ := abi.DecodeCounters(abi.Native, format, buffer[:max(n, 0)])
	return counters, err
}

func (d Descriptor) readAlone(buffer []byte) (Count, error) {
	read, err := d.read(CountFormat, buffer)
	if read.Len() == 0 {
		return Count{Lost: true}, err
	}
	return Count{Value: read.At(0).Value, Enabled: read.TimeEnabled, Running: read.TimeRunning}, nil
}

// readGrouped reads all of a group through its leader, which comes first, so that the counts are of one moment.
func (d Descriptor) readGrouped(leads bool, buffer []byte, grouped map[uint64]Count) (Count, error) {
	if leads {
		read, err := d.read(GroupCountFormat, buffer)
		// The kernel refuses while a new or ending thread has only a part of the group.
		for tries := 0; errors.Is(err, unix.ECHILD) && tries < groupReadTries; tries++ {
			time.Sleep(time.Millisecond)
			read, err = d.read(GroupCountFormat, buffer)
		}
		if err != nil {
			return Count{}, err
		}
		for i := range read.Len() {
			counter := read.At(i)
			grouped[counter.ID] = Count{Value: counter.Value, Enabled: read.TimeEnabled, Running: read.TimeRunning}
		}
	}
	count, found := grouped[d.id()]
	count.Lost = !found
	return count, nil
}

func (d Descriptor) id() (id uint64) {
	// The ioctl stores a u64, for which package unix has no wrapper. It cannot fail on an open event.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(d.FD), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id)))
	return id
}

func (d Descriptor) lost(format abi.ReadFormat, groupSize int) uint64 {
	counters, _ := d.read(format, make([]byte, 8*(3+3*groupSize))) // one that cannot be read has nothing to tell
	for i, id := 0, d.id(); i < counters.Len(); i++ {
		if counter := counters.At(i); counter.ID == id {
			return counter.Lost
		}
	}
	return 0
}
