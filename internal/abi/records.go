package abi

import (
	"bytes"
	"strings"
	"unsafe"
)

// The decoders in this file take a whole record and report whether it was long enough.

// Mmap is PERF_RECORD_MMAP or PERF_RECORD_MMAP2. The latter has either a BuildID, or the device and inode.
type Mmap struct {
	Misc              Misc
	Pid, Tid          int32
	Start, Len, PgOff uint64
	Major, Minor      uint32
	Inode, Generation uint64
	BuildID           []byte
	Prot, Flags       uint32
	Path              string

	// ContentID is perfx's hash of a file that has no build id, or its key to the copies of a process's JIT files.
	// It lies between the path and the sample id, after contentMagic, where perf does not look: in place of a build id
	// it would make perf reject the file.
	ContentID []byte
}

// What perfx adds after a mapping's path.
const (
	contentMagic = "PXh1"
	longIDMagic  = "PXb1" // then a u32 size, and the whole of a build id that is longer than MaxBuildID
)

// Bits of Mmap.Prot and Mmap.Flags, as on Linux.
const (
	ProtRead   = 1
	ProtWrite  = 2
	ProtExec   = 4
	MapShared  = 1
	MapPrivate = 2
)

const (
	// MaxBuildID is as much of a build id as the kernel's and perf's records hold.
	MaxBuildID = 20
	// MaxLongBuildID is as much as perfx keeps. In hex, it still fits a file's name.
	MaxLongBuildID = 120
)

// Comm is PERF_RECORD_COMM.
type Comm struct {
	Misc     Misc
	Pid, Tid int32
	Name     string
}

// Task is PERF_RECORD_FORK or PERF_RECORD_EXIT.
type Task struct {
	Misc                           Misc
	Pid, ParentPid, Tid, ParentTid int32
	Time                           uint64
}

// Lost is PERF_RECORD_LOST, or PERF_RECORD_LOST_SAMPLES, which has no ID.
type Lost struct{ ID, Count uint64 }

// Switch is PERF_RECORD_SWITCH, or PERF_RECORD_SWITCH_CPU_WIDE, which also names the other task.
type Switch struct {
	Out, Preempted     bool
	OtherPid, OtherTid int32
}

// Ksymbol is PERF_RECORD_KSYMBOL: code that the kernel made at run time.
type Ksymbol struct {
	Addr        uint64
	Len         uint32
	Type, Flags uint16
	Name        string
}

// Values of Ksymbol.Type and Ksymbol.Flags.
const (
	KsymbolBPF        = 1
	KsymbolOutOfLine  = 2
	KsymbolUnregister = 1
)

// Cgroup is PERF_RECORD_CGROUP.
type Cgroup struct {
	ID   uint64
	Path string
}

// DeferredCallchain is PERF_RECORD_CALLCHAIN_DEFERRED: the user part of the chains that end in its cookie.
type DeferredCallchain struct {
	Cookie    uint64
	Callchain Words
}

func (l *Layout) body(record []byte) (Header, cursor) {
	if len(record) < HeaderSize {
		return Header{}, cursor{short: true}
	}
	return DecodeHeader(l.Order, record), cursor{rest: record[HeaderSize:], order: l.Order}
}

// CString returns the text before the first zero byte.
func CString(b []byte) string {
	text, _, _ := bytes.Cut(b, []byte{0})
	return string(text)
}

// Mmap decodes either kind of mapping record. Prot is derived from Misc for the older kind.
func (l *Layout) Mmap(record []byte) (Mmap, bool) {
	m, ok := l.BorrowMmap(record)
	m.Path = strings.Clone(m.Path)
	return m, ok
}

// Borrow returns bytes as text without copying them. The text is valid only as long as the bytes are.
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// BorrowMmap is Mmap whose Path, like its ids, refers to the record.
func (l *Layout) BorrowMmap(record []byte) (Mmap, bool) {
	h, c := l.body(record)
	m := Mmap{Misc: h.Misc, Pid: c.i32(), Tid: c.i32(), Start: c.u64(), Len: c.u64(), PgOff: c.u64()}
	if h.Type == RecordMmap {
		if m.Prot = ProtRead; h.Misc&MiscMmapData == 0 {
			m.Prot |= ProtExec
		}
	} else {
		// While a system-wide recorder asks for build ids, the kernel (6.18, at least) leaves their flag on other
		// recorders' records too. A device's number then lies where the id's size and three zeros should be.
		if b := c.rest; len(b) >= 4 && (b[0] > MaxBuildID || b[1]|b[2]|b[3] != 0) {
			m.Misc &^= MiscMmapBuildID
		}
		if m.Misc&MiscMmapBuildID == 0 {
			m.Major, m.Minor, m.Inode, m.Generation = c.u32(), c.u32(), c.u64(), c.u64()
		} else if id := c.take(4+MaxBuildID, 1); id != nil {
			m.BuildID = id[4 : 4+id[0]]
		}
		m.Prot, m.Flags = c.u32(), c.u32()
	}
	path, _, _ := bytes.Cut(c.rest, []byte{0})
	m.Path = Borrow(path)
	if start, end := len(m.Path)&^7+8, len(c.rest)-l.TrailerSize(); start < end {
		m.decodeAdded(l.Order, c.rest[start:end])
	}
	return m, !c.short
}

// decodeAdded reads what lies between the path and the sample id. Other recorders leave only padding there.
func (m *Mmap) decodeAdded(order Order, added []byte) {
	if id, found := bytes.CutPrefix(added, []byte(contentMagic)); found && len(id) == MaxBuildID {
		m.ContentID = id
	} else if rest, found := bytes.CutPrefix(added, []byte(longIDMagic)); found && len(m.BuildID) == MaxBuildID {
		c := cursor{rest: rest, order: order}
		if id := c.take(uint64(c.u32()), 1); len(id) <= MaxLongBuildID && bytes.HasPrefix(id, m.BuildID) {
			m.BuildID = id
		}
	}
}

// Comm decodes a thread's new name.
func (l *Layout) Comm(record []byte) (Comm, bool) {
	h, c := l.body(record)
	comm := Comm{Misc: h.Misc, Pid: c.i32(), Tid: c.i32()}
	comm.Name = CString(c.rest)
	return comm, !c.short
}

// Task decodes a fork or an exit.
func (l *Layout) Task(record []byte) (Task, bool) {
	h, c := l.body(record)
	task := Task{Misc: h.Misc, Pid: c.i32(), ParentPid: c.i32(), Tid: c.i32(), ParentTid: c.i32(), Time: c.u64()}
	return task, !c.short
}

// Lost decodes either kind of loss record.
func (l *Layout) Lost(record []byte) (lost Lost, ok bool) {
	h, c := l.body(record)
	if h.Type == RecordLost {
		lost.ID = c.u64()
	}
	lost.Count = c.u64()
	return lost, !c.short
}

// Switch decodes either kind of context switch.
func (l *Layout) Switch(record []byte) (Switch, bool) {
	h, c := l.body(record)
	s := Switch{Out: h.Misc&MiscSwitchOut != 0, Preempted: h.Misc&MiscSwitchPreempt != 0}
	if h.Type == RecordSwitchCPUWide {
		s.OtherPid, s.OtherTid = c.i32(), c.i32()
	}
	return s, !c.short
}

// Ksymbol decodes the coming or going of a kernel symbol.
func (l *Layout) Ksymbol(record []byte) (Ksymbol, bool) {
	_, c := l.body(record)
	k := Ksymbol{Addr: c.u64(), Len: c.u32(), Type: c.u16(), Flags: c.u16()}
	k.Name = CString(c.rest)
	return k, !c.short
}

// Cgroup decodes the name of a cgroup id.
func (l *Layout) Cgroup(record []byte) (Cgroup, bool) {
	_, c := l.body(record)
	cgroup := Cgroup{ID: c.u64()}
	cgroup.Path = CString(c.rest)
	return cgroup, !c.short
}

// DeferredCallchain decodes a late user callchain. The result points into the record.
func (l *Layout) DeferredCallchain(record []byte) (DeferredCallchain, bool) {
	_, c := l.body(record)
	deferred := DeferredCallchain{Cookie: c.u64(), Callchain: c.words(c.u64())}
	return deferred, !c.short
}
