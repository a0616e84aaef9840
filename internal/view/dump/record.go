package dump

import (
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/header"
)

const (
	kernelTypeNames = "UNKNOWN MMAP LOST COMM EXIT THROTTLE UNTHROTTLE FORK READ SAMPLE MMAP2 AUX ITRACE_START LOST_SAMPLES " +
		"SWITCH SWITCH_CPU_WIDE NAMESPACES KSYMBOL BPF_EVENT CGROUP TEXT_POKE AUX_OUTPUT_HW_ID CALLCHAIN_DEFERRED"
	fileTypeNames = "ATTR EVENT_TYPE TRACING_DATA BUILD_ID FINISHED_ROUND ID_INDEX AUXTRACE_INFO AUXTRACE AUXTRACE_ERROR " +
		"THREAD_MAP CPU_MAP STAT_CONFIG STAT STAT_ROUND EVENT_UPDATE TIME_CONV FEATURE COMPRESSED FINISHED_INIT COMPRESSED2 " +
		"BPF_METADATA SCHEDSTAT_CPU SCHEDSTAT_DOMAIN"
)

func typeName(kind abi.RecordType) string {
	if kind >= abi.RecordHeaderAttr {
		return header.Word(fileTypeNames, int(kind-abi.RecordHeaderAttr), "UNKNOWN")
	}
	return header.Word(kernelTypeNames, int(kind), "UNKNOWN")
}

// fields reads a record's body by offset. Past its end there are zeros.
type fields struct {
	order abi.Order
	body  []byte
}

func bodyOf(order abi.Order, record []byte) fields { return fields{order, record[abi.HeaderSize:]} }

func (f fields) from(at int) []byte { return f.body[min(at, len(f.body)):] }

func (f fields) padded(at int) []byte {
	var b [8]byte
	copy(b[:], f.from(at))
	return b[:]
}

func (f fields) u16(at int) uint16  { return f.order.Uint16(f.padded(at)) }
func (f fields) i32(at int) int32   { return int32(f.order.Uint32(f.padded(at))) }
func (f fields) u64(at int) uint64  { return f.order.Uint64(f.padded(at)) }
func (f fields) text(at int) string { return safetext.Clean(abi.CString(f.from(at))) }

// count limits a number of items to those that fit in the body from at on.
func (f fields) count(claimed uint64, at, size int) int {
	return int(min(claimed, uint64(len(f.from(at))/size)))
}

// AppendRecord appends the text that script's --show-*-events options print for a record other than a sample.
// It starts with PERF_RECORD_ and ends with a newline.
func AppendRecord(dst []byte, layout *abi.Layout, record []byte) []byte {
	kind := abi.DecodeHeader(layout.Order, record).Type
	dst = append(append(dst, "PERF_RECORD_"...), typeName(kind)...)
	return append(appendDetails(dst, layout, kind, record), '\n')
}

func appendDetails(dst []byte, layout *abi.Layout, kind abi.RecordType, record []byte) []byte {
	f := bodyOf(layout.Order, record)
	switch kind {
	case abi.RecordMmap, abi.RecordMmap2:
		m, _ := layout.BorrowMmap(record)
		return appendMmap(dst, kind, &m)
	case abi.RecordComm:
		comm, _ := layout.Comm(record)
		return fmt.Appendf(dst, "%s: %s:%d/%d", choose(comm.Misc&abi.MiscCommExec != 0, " exec", ""), safetext.Clean(comm.Name), comm.Pid, comm.Tid)
	case abi.RecordFork, abi.RecordExit:
		task, _ := layout.Task(record)
		return fmt.Appendf(dst, "(%d:%d):(%d:%d)", task.Pid, task.Tid, task.ParentPid, task.ParentTid)
	case abi.RecordLost, abi.RecordLostSamples:
		lost, _ := layout.Lost(record)
		return fmt.Appendf(dst, " lost %d", lost.Count)
	case abi.RecordSwitch, abi.RecordSwitchCPUWide:
		s, _ := layout.Switch(record)
		dst = fmt.Appendf(dst, " %-11s", choose(s.Out, choose(s.Preempted, "OUT preempt", "OUT"), "IN"))
		if kind == abi.RecordSwitchCPUWide {
			dst = fmt.Appendf(dst, "  %s pid/tid: %5d/%-5d", choose(s.Out, "next", "prev"), s.OtherPid, s.OtherTid)
		}
	case abi.RecordKsymbol:
		k, _ := layout.Ksymbol(record)
		return fmt.Appendf(dst, " addr %x len %d type %d flags %#x name %s", k.Addr, k.Len, k.Type, k.Flags, safetext.Clean(k.Name))
	case abi.RecordCgroup:
		cgroup, _ := layout.Cgroup(record)
		return fmt.Appendf(dst, " cgroup: %d %s", cgroup.ID, safetext.Clean(cgroup.Path))
	case abi.RecordNamespaces:
		return appendNamespaces(dst, f)
	case abi.RecordBPFEvent:
		return fmt.Appendf(dst, " type %d, flags %d, id %d", f.u16(0), f.u16(2), uint32(f.i32(4)))
	case abi.RecordTextPoke:
		return appendTextPoke(dst, f)
	case abi.RecordAux:
		flags := f.u64(16)
		letters := choose(flags&1 != 0, "T", "") + choose(flags&2 != 0, "O", "") + choose(flags&4 != 0, "P", "") + choose(flags&8 != 0, "C", "")
		return fmt.Appendf(dst, " offset: %s size: %s flags: %s [%s]", header.Hex(f.u64(0)), header.Hex(f.u64(8)), header.Hex(flags), letters)
	case abi.RecordItraceStart:
		return fmt.Appendf(dst, " pid: %d tid: %d", f.i32(0), f.i32(4))
	case abi.RecordAuxOutputHardwareID:
		return fmt.Appendf(dst, " hw_id: %s", header.Hex(f.u64(0)))
	}
	return dst
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// appendMmap does without fmt, since a build maps hundreds of thousands of files.
func appendMmap(dst []byte, kind abi.RecordType, m *abi.Mmap) []byte {
	dst = strconv.AppendInt(append(dst, ' '), int64(m.Pid), 10)
	dst = strconv.AppendInt(append(dst, '/'), int64(m.Tid), 10)
	dst = header.AppendHex(append(dst, ": ["...), m.Start)
	dst = header.AppendHex(append(dst, '('), m.Len)
	dst = header.AppendHex(append(dst, ") @ "...), m.PgOff)
	if kind == abi.RecordMmap2 {
		dst = appendRights(append(appendFileID(dst, m), "]: "...), m.Prot, m.Flags&abi.MapShared != 0)
	} else {
		dst = append(append(dst, "]: "...), choose(m.Prot&abi.ProtExec != 0, "x", "r")...)
	}
	return append(append(dst, ' '), safetext.Clean(m.Path)...)
}

// appendRights spells a mapping's protection as /proc/PID/maps does.
func appendRights(dst []byte, prot uint32, shared bool) []byte {
	for i, bit := range [...]uint32{abi.ProtRead, abi.ProtWrite, abi.ProtExec} {
		dst = append(dst, choose(prot&bit != 0, "rwx"[i:i+1], "-")...)
	}
	return append(dst, choose(shared, "s", "p")...)
}

func appendFileID(dst []byte, m *abi.Mmap) []byte {
	if m.Misc&abi.MiscMmapBuildID != 0 {
		return append(hex.AppendEncode(append(dst, " <"...), m.BuildID), '>')
	}
	dst = strconv.AppendUint(append(dst, choose(m.Major < 16, " 0", " ")...), uint64(m.Major), 16)
	dst = strconv.AppendUint(append(dst, choose(m.Minor < 16, ":0", ":")...), uint64(m.Minor), 16)
	dst = strconv.AppendUint(append(dst, ' '), m.Inode, 10)
	return strconv.AppendUint(append(dst, ' '), m.Generation, 10)
}

func appendNamespaces(dst []byte, f fields) []byte {
	count := f.count(f.u64(8), 16, 16)
	dst = fmt.Appendf(dst, " %d/%d - nr_namespaces: %d\n\t\t[", f.i32(0), f.i32(4), count)
	for i := range count {
		if i > 0 {
			dst = append(dst, choose(i%4 == 0, ", \n\t\t ", ", ")...)
		}
		dst = fmt.Appendf(dst, "%d/%s: %d/%s", i, header.Word("net uts ipc pid user mnt cgroup", i, "UNKNOWN"), f.u64(16+16*i), header.Hex(f.u64(24+16*i)))
	}
	return append(dst, ']')
}

func appendTextPoke(dst []byte, f fields) []byte {
	oldSize, newSize := int(f.u16(8)), int(f.u16(10))
	dst = fmt.Appendf(dst, " %x old len %d new len %d", f.u64(0), oldSize, newSize)
	for _, part := range []struct {
		name     string
		at, size int
	}{{"Old", 12, oldSize}, {"New", 12 + oldSize, newSize}} {
		for code := f.from(part.at)[:f.count(uint64(part.size), part.at, 1)]; len(code) > 0; code = code[min(len(code), 16):] {
			dst = fmt.Appendf(dst, "\n            %s bytes: % x", part.name, code[:min(len(code), 16)])
		}
	}
	return dst
}
