package script

import (
	"fmt"
	"math/bits"
	"strconv"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/annotation"
	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/timeline"
	"github.com/perfx/perfx/internal/view/dump"
	"github.com/perfx/perfx/internal/view/pad"
)

// formatter makes lines for one worker.
type formatter struct {
	*Options
	worker      *analyze.Worker
	plans       []plan
	caches      []placeCache
	onlyObjects bool

	// The text of what seldom changes from one line to the next.
	threads [64]cachedThread
	second  cachedNumber
	period  cachedNumber

	timeAt       int // where the last heading's time starts in its text
	peeker       *annotation.Annotator
	instructions map[profile.FrameID]*disasm.Instruction
	sources      map[profile.FrameID]sourceLine

	registers   [64]string  // their labels
	branchEnds  []branchEnd // by FrameID
	dataSources [1 << dataSourceBits]cachedNumber
}

const dataSourceBits = 8

type threadKey struct {
	shape         spelling // events that spell a thread alike share its text
	pid, tid, cpu int32
	comm          timeline.CommID
}

type cachedThread struct {
	threadKey
	text           []byte
	known, dropped bool
}

type cachedNumber struct {
	value uint64
	text  []byte
}

func (n *cachedNumber) append(dst []byte, value uint64, width int) []byte {
	if n.value != value || n.text == nil {
		n.value, n.text = value, appendDecimal(n.text[:0], value, width)
	}
	return append(dst, n.text...)
}

func (f *formatter) thread(p *plan, origin *abi.Origin, comm timeline.CommID) *cachedThread {
	key := threadKey{spelling{p.fields & (fieldComm | fieldPid | fieldTid | fieldCPU), p.stacks}, origin.Pid, origin.Tid, origin.CPU, comm}
	t := &f.threads[uint32(origin.Tid+origin.CPU)%uint32(len(f.threads))]
	if t.threadKey == key && t.known {
		return t
	}
	name, text := f.worker.Timeline.Comm(comm, origin.Tid), t.text[:0]
	if p.has(fieldComm) {
		width := 16
		if p.stacks {
			width = 0
		}
		text = append(pad.Right(text, safetext.Clean(name), width), ' ')
	}
	switch p.fields & (fieldPid | fieldTid) {
	case fieldPid | fieldTid:
		text = fmt.Appendf(text, "%7d/%-7d ", origin.Pid, origin.Tid)
	case fieldPid:
		text = fmt.Appendf(text, "%7d ", origin.Pid)
	case fieldTid:
		text = fmt.Appendf(text, "%7d ", origin.Tid)
	}
	if p.has(fieldCPU) {
		text = fmt.Appendf(text, "[%03d] ", origin.CPU)
	}
	*t = cachedThread{key, text, true, !f.Filter.KeepsThread(name, origin.Pid, origin.Tid)}
	return t
}

func (f *formatter) appendHeading(dst []byte, p *plan, thread *cachedThread, kind abi.RecordType, misc abi.Misc, time uint64) []byte {
	if dst = append(dst, thread.text...); p.has(fieldMisc) {
		dst = fmt.Appendf(dst, "%-6s", miscLetters(kind, misc))
	}
	if p.has(fieldTimeOfDay) {
		dst = f.appendTimeOfDay(dst, f.worker.Header.Clock.Wall(time))
	}
	if !p.has(fieldTime) {
		return dst
	}
	f.timeAt = len(dst)
	return append(appendSubsecond(f.second.append(dst, time/1e9, 5), time, f.Style.Nanoseconds), ':', ' ')
}

func (f *formatter) appendTimeOfDay(dst []byte, wall uint64) []byte {
	return append(appendSubsecond(time.Unix(0, int64(wall)).AppendFormat(dst, time.DateTime), wall, f.Style.Nanoseconds), ' ')
}

func appendSubsecond(dst []byte, time uint64, nanoseconds bool) []byte {
	if dst = append(dst, '.'); nanoseconds {
		return appendFraction(dst, uint32(time%1e9), 9)
	}
	return appendFraction(dst, uint32(time%1e9/1e3), 6)
}

func miscLetters(kind abi.RecordType, misc abi.Misc) string {
	letters := [8]string{"", "K", "U", "H", "G", "g"}[misc.Mode()]
	switch {
	case misc&abi.MiscSwitchOut == 0: // the bit that each kind below uses
	case kind == abi.RecordMmap, kind == abi.RecordMmap2:
		letters += "M"
	case kind == abi.RecordComm:
		letters += "E"
	case kind == abi.RecordSwitch, kind == abi.RecordSwitchCPUWide:
		if letters += "S"; misc&abi.MiscSwitchPreempt != 0 {
			letters += "p"
		}
	}
	return letters
}

// AppendRecord is part of analyze.Formatter.
func (f *formatter) AppendRecord(dst []byte, r *analyze.Record) []byte {
	if r.Type < abi.RecordHeaderAttr {
		p := &f.plans[r.Event.Index]
		thread := f.thread(p, &r.Origin, r.Comm)
		if thread.dropped {
			return dst
		}
		dst = f.appendHeading(dst, p, thread, r.Type, abi.DecodeHeader(r.Event.Layout.Order, r.Bytes).Misc, r.Time)
	}
	return dump.AppendRecord(dst, r.Event.Layout, r.Bytes)
}

// AppendSample is part of analyze.Formatter.
func (f *formatter) AppendSample(dst []byte, s *analyze.Sample) []byte {
	p := &f.plans[s.Event.Index]
	thread := f.thread(p, &s.Origin, s.Comm)
	if p.fields == 0 || thread.dropped || f.Filter.PicksPlaces() && f.place(p, s.Stack[0]).dropped {
		return dst
	}
	if dst = f.appendHeading(dst, p, thread, abi.RecordSample, s.Misc, s.Time); p.has(fieldPeriod) {
		dst = append(f.period.append(dst, s.Period, 10), ' ')
	}
	if p.has(fieldEvent) {
		dst = append(dst, p.name...)
	}
	if p.trace != nil {
		dst = f.worker.AppendTrace(dst, p.trace)
	}
	if p.has(memoryFields | fieldCgroup) {
		dst = f.appendAccess(dst, p, s)
	}
	if p.stacks {
		if dst = append(dst, '\n'); len(f.StopAt) > 0 {
			s.Stack = s.Stack[:f.stackEnd(p, s.Stack)]
		}
		for i := 1; i < len(s.Stack); i++ {
			if id, address := s.Stack[i], s.Addresses[i]; f.worker.MustWait(id) {
				dst = f.worker.Later(dst, func(dst []byte) []byte { return f.appendFrame(dst, p, '\t', id, address) })
			} else {
				dst = f.appendFrame(dst, p, '\t', id, address)
			}
		}
	} else if p.has(fieldIP) {
		dst = f.appendFrame(dst, p, ' ', s.Stack[0], s.IP)
	}
	if p.has(fieldIntrRegs | fieldUserRegs | memoryFields | branchFields | codeFields) {
		dst = f.appendMachineState(dst, p, s)
	}
	return append(dst, '\n')
}

// appendAccess appends what goes before the code's address.
func (f *formatter) appendAccess(dst []byte, p *plan, s *analyze.Sample) []byte {
	if p.has(fieldAddr) {
		dst = appendAddress(dst, s.Addr)
		attr := &s.Event.Attr
		if attr.IsSoftware(abi.SoftwarePageFaults) || attr.IsSoftware(abi.SoftwareMinorFaults) || attr.IsSoftware(abi.SoftwareMajorFaults) {
			id := f.worker.Locate(s.Addr)
			place := f.worker.Describe(id, profile.Detail{})
			dst = f.appendSite(dst, p.fields&^fieldLine, profile.Site{Frame: f.worker.Frame(id), Place: &place})
		}
	}
	if p.has(fieldDataSource) {
		dst = f.appendDataSource(dst, abi.DataSource(s.DataSrc))
	}
	if p.has(fieldWeight) {
		dst = appendDecimal(dst, s.Weight, 16)
	}
	if p.has(fieldInstructionLatency) {
		dst = appendDecimal(dst, uint64(s.Weight2), 16)
	}
	if p.has(fieldRetireLatency) {
		dst = appendDecimal(dst, uint64(s.Weight3), 16)
	}
	if p.has(fieldCgroup) {
		dst = append(append(dst, ' '), safetext.Clean(f.worker.Cgroup(s))...)
	}
	return dst
}

// appendMachineState appends what goes after the code's address.
func (f *formatter) appendMachineState(dst []byte, p *plan, s *analyze.Sample) []byte {
	if p.has(fieldIntrRegs) {
		dst = f.appendRegisters(dst, &s.IntrRegs)
	}
	if p.has(fieldUserRegs) {
		dst = f.appendRegisters(dst, &s.UserRegs)
	}
	if p.has(branchFields) {
		dst = f.appendBranches(dst, p, s)
	}
	if p.has(codeFields) {
		dst = f.appendInstruction(dst, p, s)
	}
	if p.has(fieldPhysAddr) {
		dst = appendAddress(dst, s.PhysAddr)
	}
	if p.has(fieldDataPageSize) {
		dst = append(append(dst, ' '), abi.PageSize(s.DataPageSize)...)
	}
	if p.has(fieldCodePageSize) {
		dst = append(append(dst, ' '), abi.PageSize(s.CodePageSize)...)
	}
	return dst
}

func (f *formatter) appendRegisters(dst []byte, registers *abi.Registers) []byte {
	if registers.ABI == abi.RegsNone {
		return dst
	}
	dst = fmt.Appendf(dst, " ABI:%d ", registers.ABI)
	for mask := registers.Mask; mask != 0; mask &= mask - 1 {
		number := bits.TrailingZeros64(mask)
		value, _ := registers.Get(number)
		if f.registers[number] == "" {
			f.registers[number] = fmt.Sprintf("%5s:0x", dump.RegisterName(f.worker.Header.Arch, number))
		}
		dst = append(strconv.AppendUint(append(dst, f.registers[number]...), value, 16), ' ')
	}
	return dst
}
