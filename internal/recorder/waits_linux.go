package recorder

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/perfdata"
)

const (
	// waitPiece is how often open waits are written, so that a killed recorder loses little of a long one.
	waitPiece = uint64(time.Second)

	// The two leaves are announced as kernel symbols, which perf names too. No kernel has code this low.
	blockedAddress   = 0xfe00000000000000
	preemptedAddress = blockedAddress + leafSize
	leafSize         = 16
)

// WaitTotals sums the time that threads spent off their CPUs.
type WaitTotals struct {
	Blocked, Preempted time.Duration
	Stackless          time.Duration // the part of both whose stack was lost or refused
	Earlier            time.Duration // the part of both that began before the recording, and whose stack could not be read
	Refused            bool          // the kernel lets us take no stacks
}

// waits turns switch records, and the stacks that were taken just before them, into samples of offcpu-time.
// A sample's time is the end of its wait, and its period the length.
type waits struct {
	stream *capture.Stream
	layout *abi.Layout // of the stored samples
	ids    map[uint64]bool
	id     uint64
	totals WaitTotals

	changes []change // those that are too recent to be known to be in order
	threads map[int32]*waiter
	now     uint64
	cutAt   uint64

	sample       abi.Sample
	chain        []uint64
	encoded, out []byte
}

type changeKind uint8

const (
	stackTaken  changeKind = iota
	foundAsleep            // its stack was read as the samples began
	blocked
	preempted
	resumed
	born
	replaced // by an exec, which may hand a dead leader's id to another thread
	exited
	turned // all samples started or stopped
)

type change struct {
	abi.Origin
	kind  changeKind
	stack []byte
	turn  *capture.Turn
}

// waiter is a thread that is off its CPU, or about to leave it.
type waiter struct {
	abi.Origin // Time is the start of what has not been written yet
	state      changeKind
	stack      []byte // a whole sample
	earlier    bool   // it was there before the samples began
}

// newWaits returns nil without --off-cpu. It rewrites the header's last event.
func newWaits(stream *capture.Stream, header *perfdata.Header) *waits {
	source := stream.Waits()
	if source == nil {
		return nil
	}
	e := header.Events[len(header.Events)-1]
	e.Name, e.Attr.Config = perfdata.OffCPUName, abi.SoftwareBPFOutput // as in perf's recordings
	w := &waits{stream: stream, layout: abi.NewLayout(abi.Native, e.Attr), ids: map[uint64]bool{}, id: e.IDs[0], threads: map[int32]*waiter{}}
	for _, id := range e.IDs {
		w.ids[id] = true
	}
	w.totals.Refused = source.UserOnly
	return w
}

// appendLeaves announces the names of the two leaves.
func (w *waits) appendLeaves(dst []byte) []byte {
	if w == nil {
		return dst
	}
	for _, leaf := range []abi.Ksymbol{{Addr: blockedAddress, Name: perfdata.BlockedName}, {Addr: preemptedAddress, Name: perfdata.PreemptedName}} {
		leaf.Len, leaf.Type = leafSize, abi.KsymbolOutOfLine
		dst = w.stream.Layout().AppendKsymbol(dst, leaf, w.stream.Origin(-1, -1))
	}
	return dst
}

// rewrite returns a batch's samples, as they are stored, with waits in place of stacks and switches.
// They are valid until the next call.
func (w *waits) rewrite(batch *capture.Batch, samples []byte) []byte {
	w.out, w.now = w.out[:0], max(w.now, batch.Time)
	for _, turn := range batch.Turns {
		w.changes = append(w.changes, change{Origin: abi.Origin{Time: turn.Time}, kind: turned, turn: &turn})
	}
	w.collectTasks(batch.Sideband)
	for header, record := range capture.Records(samples) {
		if !w.collect(header, record) {
			w.out = append(w.out, record...)
		}
	}
	// A thread's records are spread over the CPUs' rings, but none that is older than the batch is still to come.
	slices.SortStableFunc(w.changes, func(a, b change) int { return cmp.Compare(a.Time, b.Time) })
	done := 0
	for ; done < len(w.changes) && w.changes[done].Time <= w.now; done++ {
		w.apply(&w.changes[done])
	}
	if w.changes = slices.Delete(w.changes, 0, done); w.now-w.cutAt >= waitPiece {
		w.cutOpenWaits()
	}
	return w.out
}

// cut returns a sample for each wait that is open, as far as it has got.
func (w *waits) cut() []byte {
	if w == nil {
		return nil
	}
	w.out = w.out[:0]
	w.cutOpenWaits()
	return w.out
}

func (w *waits) cutOpenWaits() {
	for tid, thread := range w.threads {
		switch {
		case thread.state == blocked || thread.state == preempted:
			w.emit(thread, w.now)
		case thread.state == exited && thread.Time+history < w.now:
			delete(w.threads, tid)
		}
	}
	w.cutAt = w.now
}

func (w *waits) turn(b *capture.Turn) {
	for _, thread := range w.threads {
		if !b.On && (thread.state == blocked || thread.state == preempted) {
			w.emit(thread, b.Time)
		}
	}
	clear(w.threads) // at a start, those born meanwhile, and perhaps long since asleep
	for _, t := range b.Threads {
		thread := &waiter{Origin: abi.Origin{Pid: int32(t.Pid), Tid: int32(t.Tid), Time: b.Time}, state: blocked, earlier: true}
		if t.Runnable {
			thread.state = born
		}
		w.threads[thread.Tid] = thread
	}
}

func (w *waits) collectTasks(sideband []byte) {
	layout := w.stream.Layout()
	for header, record := range capture.Records(sideband) {
		c := change{kind: born}
		switch c.Origin, _ = layout.Trailer(record); {
		case c.Time == 0: // made up from /proc
			continue
		case header.Type == abi.RecordFork || header.Type == abi.RecordExit:
			task, _ := layout.Task(record)
			if c.Pid, c.Tid = task.Pid, task.Tid; header.Type == abi.RecordExit {
				c.kind = exited
			}
		case header.Type == abi.RecordComm && header.Misc&abi.MiscCommExec != 0:
			c.kind = replaced
		default:
			continue
		}
		w.changes = append(w.changes, c)
	}
}

// collect reports whether a record was a stack or a switch of ours.
func (w *waits) collect(header abi.Header, record []byte) bool {
	switch header.Type {
	case abi.RecordSample:
		if !w.ids[abi.Native.Uint64(record[abi.HeaderSize:])] {
			return false
		}
		w.layout.DecodeSample(record, &w.sample)
		c := change{Origin: w.sample.Origin, kind: stackTaken, stack: slices.Clone(record)}
		if header.Misc.Mode() == abi.ModeUser {
			c.kind = foundAsleep
		}
		w.changes = append(w.changes, c)
	case abi.RecordSwitch, abi.RecordSwitchCPUWide:
		c := change{kind: resumed}
		if c.Origin, _ = w.layout.Trailer(record); !w.ids[c.ID] {
			return false
		}
		if s, _ := w.layout.Switch(record); s.Out && s.Preempted {
			c.kind = preempted
		} else if s.Out {
			c.kind = blocked
		}
		w.changes = append(w.changes, c)
	default:
		return false
	}
	return true
}

// apply follows one thread. A wait whose end was lost is left out, since its length is not known.
func (w *waits) apply(c *change) {
	thread := w.threads[c.Tid]
	switch {
	case c.kind == turned:
		w.turn(c.turn)
	case c.Tid <= 0: // the idle task, a thread of another pid namespace, or one that has been reaped
	case c.kind == foundAsleep:
		if thread != nil && thread.earlier {
			thread.stack = c.stack
		}
	case c.kind == replaced, c.kind == born && len(w.stream.Scope.Cgroups) > 0: // it may join the cgroup only later
		delete(w.threads, c.Tid)
	case thread != nil && thread.state == exited && c.kind != born: // whole CPUs show a thread's last switch too
	case c.kind == resumed:
		if delete(w.threads, c.Tid); thread != nil && thread.state != stackTaken {
			w.emit(thread, c.Time)
		}
	case (c.kind == blocked || c.kind == preempted) && thread != nil && thread.state == stackTaken:
		thread.Origin, thread.state = c.Origin, c.kind
	default:
		// A thread that was born may not be one that we watch, so its wait for a CPU counts only once it gets one.
		w.threads[c.Tid] = &waiter{Origin: c.Origin, state: c.kind, stack: c.stack}
	}
}

// emit writes a thread's wait up to a time.
func (w *waits) emit(thread *waiter, end uint64) {
	start := thread.Time
	if end <= start {
		return
	}
	thread.Time = end
	s, leaf, total := &w.sample, uint64(preemptedAddress), &w.totals.Preempted
	if thread.state == blocked {
		leaf, total = blockedAddress, &w.totals.Blocked
	}
	length := time.Duration(end - start)
	switch *s, *total = (abi.Sample{}), *total+length; {
	case thread.stack != nil:
		w.layout.DecodeSample(thread.stack, s)
	case thread.earlier:
		w.totals.Earlier += length
	case thread.state != born:
		w.totals.Stackless += length
	}
	s.Origin, s.Misc, s.IP, s.Period = thread.Origin, abi.Misc(abi.ModeKernel), leaf, end-start
	s.ID = w.id
	w.chain = s.Callchain.AppendTo(append(w.chain[:0], abi.ContextKernel, leaf))
	if len(w.chain) > 2 && w.chain[2] == abi.ContextKernel {
		w.chain = slices.Delete(w.chain, 2, 3)
	}
	// The leaf must fit in a record too.
	if added := 2 * 8; len(thread.stack)+added > math.MaxUint16 {
		if len(s.UserStack) > added {
			s.UserStack = s.UserStack[:len(s.UserStack)-added]
		} else {
			w.chain = slices.Delete(w.chain, len(w.chain)-3, len(w.chain)-1)
		}
	}
	s.Callchain = abi.EncodeWords(abi.Native, w.encoded, w.chain)
	w.encoded, w.out = s.Callchain.Bytes, w.layout.AppendSample(w.out, s)
}
