package perfdata

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/parallel"
)

// batchSize is the size past which a batch takes no more records.
const batchSize = 256 << 10

// Batch is a run of whole records that does not span the end of a round. Data may be mapped from the file.
type Batch struct {
	Data       []byte
	Offset     int64 // of Data in the file, or of the compressed record that completed it
	Compressed bool
	Samples    []Entry
	Others     []Entry // every other record of a known type, perf's own included
	EndsRound  bool
	MaxTime    uint64

	order  abi.Order
	buffer []byte
	lease  *lease
	pool   *sync.Pool
}

// Entry locates a record, whose size has been checked against the fixed part of its type.
type Entry struct {
	Time   uint64 // 0 if the record has none
	Offset uint32 // into Data
	Event  uint16 // into Header.Events
	Type   uint16
}

// Record returns the bytes of an entry's record.
func (b *Batch) Record(e Entry) []byte { return FirstRecord(b.order, b.Data[e.Offset:]) }

// FirstRecord returns the record that an entry points to. Call it under parallel.Guard: the size was sound when it was
// scanned, but a mapped file can change.
func FirstRecord(order abi.Order, rest []byte) []byte {
	size := int(order.Uint16(rest[6:]))
	if size < abi.HeaderSize || size > len(rest) {
		panic(parallel.ErrOverwritten)
	}
	return rest[:size]
}

// Release gives up the batch and all that points into it. Any goroutine may call it, once.
func (b *Batch) Release() {
	b.lease.release()
	pool := b.pool
	*b = Batch{Samples: b.Samples[:0], Others: b.Others[:0], buffer: b.buffer[:0], order: b.order, pool: pool}
	if pool != nil {
		pool.Put(b)
	}
}

const (
	leaseSize = 4 << 20
	// leaseAlignment is the most that the kernel maps around one fault.
	leaseAlignment = 2 << 20
)

// lease counts the users of a stretch of the mapped file, and drops its pages after the last, so that memory does not
// follow file size. A late reader of a dropped page just faults it back in.
type lease struct {
	file       *mapping
	start, end int64
	users      atomic.Int32
}

func (l *lease) release() {
	if l != nil && l.users.Add(-1) == 0 {
		l.file.drop(l.start&^(leaseAlignment-1), l.end&^(leaseAlignment-1))
	}
}

// mapping is a file in memory.
type mapping struct {
	mutex   sync.Mutex // keeps a late drop away from an address that has been reused
	bytes   []byte
	current *lease
}

// lend returns a lease on the bytes from offset on. Offsets must rise.
func (m *mapping) lend(offset int64) *lease {
	if old := m.current; old == nil || offset-old.start >= leaseSize {
		m.endLease(offset)
		m.current = &lease{file: m, start: offset}
		m.current.users.Add(1)
	}
	m.current.users.Add(1)
	return m.current
}

// endLease lets the current lease go once its batches have.
func (m *mapping) endLease(offset int64) {
	if old := m.current; old != nil {
		old.end, m.current = offset, nil
		old.release()
	}
}

func (m *mapping) drop(start, end int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.bytes != nil {
		_ = unix.Madvise(m.bytes[start:end], unix.MADV_DONTNEED) // only advice
	}
}

func (m *mapping) close() error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	mapped := m.bytes
	m.bytes = nil
	return unix.Munmap(mapped)
}
