package capture

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
)

// ring is the buffer into which the kernel writes the records of one CPU.
type ring struct {
	mapping []byte
	control *unix.PerfEventMmapPage
	data    []byte
	writers []int  // the descriptors that write to it and have not hung up; any of them can be polled
	end     uint64 // the head at the last look
	joined  []byte // holds a record that wraps around
}

// mapRings gives each CPU of a set one ring, into which all its descriptors write, unless an event needs its own.
func mapRings(set *Set, pages int) (rings []*ring, err error) {
	shared := map[int]*ring{}
	for i := range set.Events {
		byCPU := shared
		if set.Events[i].needsOwnRings() {
			byCPU = map[int]*ring{}
		}
		for _, d := range set.Events[i].Descriptors {
			r := byCPU[d.CPU]
			if r == nil {
				if r, err = mapRing(d.FD, pages); err != nil {
					return rings, err
				}
				byCPU[d.CPU], rings = r, append(rings, r)
			} else if err := unix.IoctlSetInt(d.FD, unix.PERF_EVENT_IOC_SET_OUTPUT, r.writers[0]); err != nil {
				return rings, fmt.Errorf("cannot record %s together with the other events (%w); record it by itself", set.Events[i].Name, err)
			}
			r.writers = append(r.writers, d.FD)
		}
	}
	return rings, nil
}

// ringError is the kernel's refusal to give a ring that much locked memory.
type ringError struct{ error }

func mapRing(fd, pages int) (*ring, error) {
	pageSize := os.Getpagesize()
	mapping, err := unix.Mmap(fd, 0, (1+pages)*pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, ringError{fmt.Errorf("cannot lock %d KB for each CPU's buffer (%w); use a smaller -m, stop your other recorders, "+
			"or raise 'ulimit -l' or kernel.perf_event_mlock_kb\n%s", pages*pageSize>>10, err, seeDoctor)}
	}
	// The first page is a struct perf_event_mmap_page.
	return &ring{mapping: mapping, control: (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapping[0])), data: mapping[pageSize:]}, nil
}

// look notes how far the kernel has written, and reports whether that has changed.
func (r *ring) look() bool {
	previous := r.end
	r.end = atomic.LoadUint64(&r.control.Data_head)
	return r.end != previous
}

func (r *ring) unread() int {
	return int(atomic.LoadUint64(&r.control.Data_head) - r.control.Data_tail)
}

// isFull reports whether, at the last look, a sample with a stack dump of that size might not have fitted.
func (r *ring) isFull(dump int) bool {
	const restOfSample = 2048
	return int(r.end-r.control.Data_tail)+dump+restOfSample > len(r.data)
}

// drain visits the records up to the last look, and frees their space. A record is valid only during its visit.
func (r *ring) drain(visit func(header abi.Header, record []byte)) {
	for tail := r.control.Data_tail; tail < r.end; {
		// Records are aligned to 8 bytes, so a header never wraps.
		rest := r.data[tail&uint64(len(r.data)-1):]
		header := abi.DecodeHeader(abi.Native, rest)
		size := max(int(header.Size), abi.HeaderSize)
		if size > len(rest) {
			r.joined = append(append(slices.Grow(r.joined[:0], size), rest...), r.data[:size-len(rest)]...)
			rest = r.joined
		}
		visit(header, rest[:size])
		tail += uint64(size)
		atomic.StoreUint64(&r.control.Data_tail, tail)
	}
}

// Sizes of rings, in bytes.
const (
	sidebandRing       = 512 << 10
	smallestDefault    = 512 << 10
	LargestDefaultRing = 32 << 20
	allDefaultRings    = 512 << 20
	smallestFallback   = 16 << 10
)

// LockedPerCPU is the memory that a stream with rings of that size locks for each CPU.
func LockedPerCPU(ringSize int) int { return ringSize + sidebandRing + 2*os.Getpagesize() }

// defaultRingSize is enough to go unread for an eighth of a second.
func defaultRingSize(attrs []*abi.Attr, cpus int) int {
	const (
		unknownRate = 100_000 // samples a second, for an event with a period
		plainSample = 64
		chainSample = 512
	)
	perSecond := 0
	for _, attr := range attrs {
		rate, size := unknownRate, plainSample
		if attr.Has(abi.AttrFreq) {
			rate = int(attr.SamplePeriod)
		}
		if attr.SampleType.Has(abi.SampleCallchain | abi.SampleBranchStack | abi.SampleRaw) {
			size = chainSample
		}
		perSecond += rate * (size + int(attr.SampleStackUser))
	}
	size := smallestDefault
	for size < perSecond/8 && size < LargestDefaultRing && size*2*cpus <= allDefaultRings {
		size *= 2
	}
	return size
}

// pollable returns -1, which poll skips, once every writer has hung up.
func (r *ring) pollable() int32 {
	if len(r.writers) == 0 {
		return -1
	}
	return int32(r.writers[0])
}
