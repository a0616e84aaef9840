package analyze

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/perfx/perfx/internal/cursor"
	"github.com/perfx/perfx/internal/tracefmt"
)

// ExitKind says what a summary of KVM's exits has a row for.
type ExitKind string

// The kinds, as perf names them.
const (
	ExitReasons ExitKind = "vmexit"
	ExitMMIO    ExitKind = "mmio"
	ExitPorts   ExitKind = "ioport"
)

// The tracepoints that exits are read from.
const (
	KVMEntry = "kvm_entry"
	KVMExit  = "kvm_exit"
	KVMMMIO  = "kvm_mmio"
	KVMPort  = "kvm_pio"
)

// AnyVCPU is the ExitQuery.VCPU that keeps them all.
const AnyVCPU = -1

// ExitQuery says which exits to sum.
type ExitQuery struct {
	Kind       ExitKind
	VCPU       int
	Pids, Tids []int32 // empty keeps all
	// InGuest times the guest's run up to each exit, in place of the host's work after it.
	InGuest bool
}

// ExitRow sums the times, in nanoseconds, of the exits with one cause.
type ExitRow struct {
	Name                   string
	Count, Total, Min, Max uint64

	mean, squares float64 // Welford's
}

func (r *ExitRow) add(time uint64) {
	r.Count, r.Total, r.Min, r.Max = r.Count+1, r.Total+time, min(r.Min, time), max(r.Max, time)
	offset := float64(time) - r.mean
	r.mean += offset / float64(r.Count)
	r.squares += offset * (float64(time) - r.mean)
}

// Mean is the mean time.
func (r *ExitRow) Mean() float64 { return r.mean }

// Noise is the standard error of the mean, as a share of it.
func (r *ExitRow) Noise() float64 {
	if r.Count < 2 || r.mean == 0 {
		return 0
	}
	return math.Sqrt(r.squares/float64(r.Count-1)/float64(r.Count)) / r.mean
}

// Exits reads the whole source, and pairs each exit from a guest with its thread's next entry. The rows are by name.
func (s *Session) Exits(query ExitQuery) ([]*ExitRow, error) {
	readers, err := s.exitReaders(query)
	if err != nil {
		return nil, err
	}
	pairs := &exitPairs{vcpu: query.VCPU, threads: map[int32]*openExit{}, byName: map[string]*ExitRow{}}
	err = s.Stream(pairs, nil, func(w *Worker) Formatter { return &exitEncoder{w, &query, readers} })
	slices.SortFunc(pairs.rows, func(a, b *ExitRow) int { return cmp.Compare(a.Name, b.Name) })
	return pairs.rows, err
}

// exitStep is what one sample says: whether a timed stretch starts or ends there. One of its two ends names it.
type exitStep struct {
	starts, ends bool
	vcpu         int32
}

// exitReader decodes the worker's current sample, and appends the name that it gives, if any.
type exitReader func(dst []byte, w *Worker) ([]byte, exitStep)

func (s *Session) exitReaders(query ExitQuery) ([]exitReader, error) {
	needed := map[ExitKind][]string{
		ExitReasons: {KVMEntry, KVMExit}, ExitMMIO: {KVMEntry, KVMExit, KVMMMIO}, ExitPorts: {KVMEntry, KVMPort},
	}[query.Kind]
	readers, found := make([]exitReader, len(s.Header.Events)), map[string]bool{}
	for i, event := range s.Header.Events {
		format := s.Formats.Of(event)
		if format == nil || format.System != "kvm" || !slices.Contains(needed, format.Name) || found[format.Name] {
			continue
		}
		var err error
		if readers[i], err = newExitReader(format, query); err != nil {
			return nil, err
		}
		found[format.Name] = true
	}
	for _, name := range needed {
		if !found[name] {
			return nil, cmp.Or(s.Formats.Damage, fmt.Errorf("this recording lacks the tracepoint kvm:%s; make one with 'perfx kvm stat record'", name))
		}
	}
	return readers, nil
}

func newExitReader(f *tracefmt.Format, query ExitQuery) (exitReader, error) {
	read := func(w *Worker, name string) uint64 {
		n, _ := f.Uint(f.Field(name), w.sample.Raw)
		return n
	}
	address := func(dst []byte, n uint64, access string) []byte {
		return append(strconv.AppendUint(append(dst, "0x"...), n, 16), access...)
	}
	switch {
	case f.Name == KVMEntry && query.VCPU != AnyVCPU && f.Field("vcpu_id") == nil:
		return nil, errors.New("this recording's kernel does not number virtual CPUs; pick one by its thread, with --tid")
	case f.Name == KVMEntry:
		return func(dst []byte, w *Worker) ([]byte, exitStep) {
			return dst, exitStep{starts: query.InGuest, ends: !query.InGuest, vcpu: int32(read(w, "vcpu_id"))}
		}, nil
	case f.Name == KVMPort:
		return func(dst []byte, w *Worker) ([]byte, exitStep) {
			return address(dst, read(w, "port"), [...]string{":PIN", ":POUT"}[min(read(w, "rw"), 1)]), exitStep{starts: true, vcpu: AnyVCPU}
		}, nil
	case f.Name == KVMMMIO:
		// The kernel traces a write before the host handles it, and a read once the host has the value.
		const loaded, stored = 1, 2
		return func(dst []byte, w *Worker) ([]byte, exitStep) {
			switch read(w, "type") {
			case loaded:
				return address(dst, read(w, "gpa"), ":R"), exitStep{ends: true, vcpu: AnyVCPU}
			case stored:
				return address(dst, read(w, "gpa"), ":W"), exitStep{starts: true, vcpu: AnyVCPU}
			}
			return dst, exitStep{vcpu: AnyVCPU}
		}, nil
	case query.Kind == ExitMMIO:
		return func(dst []byte, _ *Worker) ([]byte, exitStep) { return dst, exitStep{starts: true, vcpu: AnyVCPU} }, nil
	}
	return newReasonReader(f, exitStep{starts: !query.InGuest, ends: query.InGuest, vcpu: AnyVCPU})
}

// newReasonReader takes the names of reasons from the format's own tables, so they fit the kernel that recorded.
// On x86 the format chooses between VMX's and SVM's. On arm64 a trap goes by its exception class.
func newReasonReader(f *tracefmt.Format, step exitStep) (exitReader, error) {
	const trap = 2
	reason, class := f.NameText(cmp.Or(f.Field("exit_reason"), f.Field("ret"))), f.NameText(f.Field("esr_ec"))
	if reason == nil {
		return nil, errors.New("this recording's kvm:kvm_exit names no reasons; those of x86 and arm64 do")
	}
	kind := f.Field("ret")
	return func(dst []byte, w *Worker) ([]byte, exitStep) {
		name := reason
		if n, _ := f.Uint(kind, w.sample.Raw); n == trap && class != nil {
			name = class
		}
		return w.AppendTrace(dst, name), step
	}, nil
}

// exitEncoder passes steps to exitPairs through Stream, which decodes in parallel and delivers in time order.
// Each is its name, a zero, and then the time, the thread, the virtual CPU and two switches.
type exitEncoder struct {
	worker  *Worker
	query   *ExitQuery
	readers []exitReader
}

func (*exitEncoder) AppendRecord(dst []byte, _ *Record) []byte { return dst }

func (e *exitEncoder) AppendSample(dst []byte, s *Sample) []byte {
	keeps := func(ids []int32, id int32) bool { return len(ids) == 0 || slices.Contains(ids, id) }
	read := e.readers[s.Event.Index]
	if read == nil || !keeps(e.query.Pids, s.Pid) || !keeps(e.query.Tids, s.Tid) {
		return dst
	}
	dst, step := read(dst, e.worker)
	dst = binary.LittleEndian.AppendUint64(append(dst, 0), s.Time)
	dst = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, uint32(s.Tid)), uint32(step.vcpu))
	for _, holds := range [...]bool{step.starts, step.ends} {
		if dst = append(dst, 0); holds {
			dst[len(dst)-1] = 1
		}
	}
	return dst
}

// openExit is the stretch that a thread is in.
type openExit struct {
	isOpen bool
	since  uint64
	name   []byte
	vcpu   int32
}

type exitPairs struct {
	vcpu    int
	threads map[int32]*openExit
	byName  map[string]*ExitRow
	rows    []*ExitRow
}

// Write takes whole steps.
func (p *exitPairs) Write(steps []byte) (int, error) {
	for c := cursor.New(steps, binary.LittleEndian); c.Len() > 0; {
		name, time, tid, vcpu, starts, ends := c.CString(), c.U64(), int32(c.U32()), int32(c.U32()), c.U8() != 0, c.U8() != 0
		open := p.threads[tid]
		if open == nil {
			open = &openExit{vcpu: AnyVCPU}
			p.threads[tid] = open
		}
		if vcpu != AnyVCPU {
			open.vcpu = vcpu
		}
		switch {
		case starts:
			open.isOpen, open.since, open.name = true, time, append(open.name[:0], name...)
		case ends && open.isOpen:
			if open.isOpen = false; len(name) == 0 {
				name = open.name
			} else if len(open.name) > 0 {
				continue // the host emulated a write and then a read, and nothing says when the one ended
			}
			if len(name) > 0 && time >= open.since && (p.vcpu == AnyVCPU || p.vcpu == int(open.vcpu)) {
				p.row(name).add(time - open.since)
			}
		}
	}
	return len(steps), nil
}

func (p *exitPairs) row(name []byte) *ExitRow {
	row := p.byName[string(name)]
	if row == nil {
		row = &ExitRow{Name: string(name), Min: math.MaxUint64}
		p.byName[row.Name], p.rows = row, append(p.rows, row)
	}
	return row
}
