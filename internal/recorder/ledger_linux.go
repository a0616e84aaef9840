package recorder

import (
	"maps"
	"slices"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
)

// settling is how long a sample may come after sideband that is later than it. A thread is sampled while it dies, too.
const settling = uint64(500 * time.Millisecond)

// ledger remembers the sideband that still holds, so that a new file can stand alone. /proc could not tell it:
// it lacks the identities of files, and the processes that end meanwhile.
type ledger struct {
	stream    *capture.Stream
	kernel    []byte // mappings, which never change
	symbols   map[uint64]abi.Ksymbol
	processes map[int32]*ledgerProcess
	recent    []byte // records that have not settled, and are not yet in the above
}

type ledgerProcess struct {
	parent   int32
	threads  map[int32]string // the names of those that live
	mappings []abi.Mmap       // oldest first; shared with forks, so never changed in place
}

func newLedger(stream *capture.Stream) *ledger {
	return &ledger{stream: stream, symbols: map[uint64]abi.Ksymbol{}, processes: map[int32]*ledgerProcess{}}
}

// add takes in the sideband that has been written up to a time.
func (l *ledger) add(sideband []byte, now uint64) {
	for header, record := range capture.Records(sideband) {
		if header.Type != abi.RecordLost { // it would count twice
			l.recent = append(l.recent, record...)
		}
	}
	settled := 0
	for header, record := range capture.Records(l.recent) {
		if origin, _ := l.stream.Layout().Trailer(record); origin.Time > 0 && origin.Time+settling > now {
			break
		}
		l.apply(header, record)
		settled += len(record)
	}
	l.recent = slices.Delete(l.recent, 0, settled)
}

func (l *ledger) process(pid int32) *ledgerProcess {
	if l.processes[pid] == nil {
		l.processes[pid] = &ledgerProcess{threads: map[int32]string{}}
	}
	return l.processes[pid]
}

func (l *ledger) apply(header abi.Header, record []byte) {
	layout := l.stream.Layout()
	switch header.Type {
	case abi.RecordMmap2:
		if header.Misc.Mode().IsKernel() {
			l.kernel = append(l.kernel, record...)
			return
		}
		m, _ := layout.Mmap(slices.Clone(record))
		l.process(m.Pid).addMapping(m)
	case abi.RecordKsymbol:
		symbol, _ := layout.Ksymbol(record)
		if l.symbols[symbol.Addr] = symbol; symbol.Flags&abi.KsymbolUnregister != 0 {
			delete(l.symbols, symbol.Addr)
		}
	case abi.RecordComm:
		comm, _ := layout.Comm(record)
		p := l.process(comm.Pid)
		if header.Misc&abi.MiscCommExec != 0 {
			p.mappings, p.threads = nil, map[int32]string{}
		}
		p.threads[comm.Tid] = comm.Name
	case abi.RecordFork:
		task, _ := layout.Task(record)
		l.fork(task)
	case abi.RecordExit:
		task, _ := layout.Task(record)
		p := l.process(task.Pid)
		if delete(p.threads, task.Tid); len(p.threads) == 0 {
			delete(l.processes, task.Pid)
		}
	}
}

func (l *ledger) fork(task abi.Task) {
	var parent ledgerProcess
	if known := l.processes[task.ParentPid]; known != nil {
		parent = *known
	}
	if task.Pid == task.Tid && task.Pid != task.ParentPid {
		delete(l.processes, task.Pid)
		child := l.process(task.Pid)
		if child.parent = task.ParentPid; task.Misc&abi.MiscForkExec == 0 {
			child.mappings = slices.Clip(parent.mappings)
		}
	}
	l.process(task.Pid).threads[task.Tid] = parent.threads[task.ParentTid]
}

// addMapping drops those that the new one hides, which keeps a process that maps for ever from growing.
func (p *ledgerProcess) addMapping(m abi.Mmap) {
	hidden := func(old abi.Mmap) bool { return m.Start <= old.Start && old.Start+old.Len <= m.Start+m.Len }
	if slices.ContainsFunc(p.mappings, hidden) {
		p.mappings = slices.DeleteFunc(slices.Clone(p.mappings), hidden)
	}
	p.mappings = append(p.mappings, m)
}

// opening returns the records that a new file starts with.
func (l *ledger) opening() []byte {
	layout, records := l.stream.Layout(), slices.Concat(l.kernel, l.stream.AppendCgroups(nil))
	for _, address := range slices.Sorted(maps.Keys(l.symbols)) {
		records = layout.AppendKsymbol(records, l.symbols[address], l.stream.Origin(-1, -1))
	}
	for _, pid := range slices.Sorted(maps.Keys(l.processes)) {
		p := l.processes[pid]
		records = l.stream.AppendThread(records, pid, pid, p.parent, p.threads[pid])
		for _, tid := range slices.Sorted(maps.Keys(p.threads)) {
			if tid != pid {
				records = l.stream.AppendThread(records, pid, tid, pid, p.threads[tid])
			}
		}
		for _, m := range p.mappings {
			m.Pid, m.Tid = pid, pid
			records = layout.AppendMmap(records, m, l.stream.Origin(pid, pid))
		}
	}
	return append(records, l.recent...)
}
