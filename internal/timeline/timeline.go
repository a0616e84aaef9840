// Package timeline knows the threads and address spaces of a recording at any time.
//
// Records are applied in time order by one goroutine. While none is being applied,
// any number of goroutines may look things up, each through a Cursor of its own.
package timeline

import (
	"math"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/locate"
)

// Timeline is the history of a machine's threads and mappings.
type Timeline struct {
	threads   map[int32]history[thread]
	processes map[int32]*process
	kernel    history[Space]
	guests    map[int32]history[Space] // kernels, by the host's pid
	assumed   map[int32]history[Space] // the same, from the user's files
	exits     []exit

	comms     []string
	commIDs   map[string]CommID
	lateComms map[int32]CommID // the first names of threads that began without one

	objects    []*Object
	byIdentity map[locate.Identity]*Object
	buildIDs   map[pathKey]string
	vmlinux    string // the kernel's path in the table of build ids, if it has one
	hostKernel locate.Identity
	runtimes   map[processKey]*Runtime

	changes int // invalidates cursors
}

type thread struct {
	pid  int32
	comm CommID
}

type exit struct {
	tid  int32
	time uint64
}

// New returns a timeline that knows only the idle thread.
func New() *Timeline {
	t := &Timeline{
		threads: map[int32]history[thread]{}, processes: map[int32]*process{}, guests: map[int32]history[Space]{},
		comms: []string{Unnamed: ""}, commIDs: map[string]CommID{}, lateComms: map[int32]CommID{},
		byIdentity: map[locate.Identity]*Object{}, buildIDs: map[pathKey]string{}, runtimes: map[processKey]*Runtime{},
	}
	t.threads[0] = history[thread]{{value: thread{comm: t.internComm("swapper")}}}
	return t
}

// Objects returns every object that was ever mapped, indexed by ID.
func (t *Timeline) Objects() []*Object { return t.objects }

// Apply takes in a whole record. It ignores those that are too short, or that are not about threads or mappings.
func (t *Timeline) Apply(layout *abi.Layout, record []byte, time uint64) {
	switch kind := abi.DecodeHeader(layout.Order, record).Type; kind {
	case abi.RecordMmap, abi.RecordMmap2:
		if m, ok := layout.BorrowMmap(record); ok {
			t.Map(&m, time)
		}
	case abi.RecordComm:
		if comm, ok := layout.Comm(record); ok {
			t.Rename(comm, time)
		}
	case abi.RecordFork:
		if task, ok := layout.Task(record); ok {
			t.Fork(task, time)
		}
	case abi.RecordExit:
		if task, ok := layout.Task(record); ok {
			t.exits = append(t.exits, exit{task.Tid, time}) // a thread is still sampled while it dies
		}
	case abi.RecordKsymbol:
		if symbol, ok := layout.Ksymbol(record); ok {
			t.ksymbol(symbol, time)
		}
	}
}

// Fork starts a thread or a process, ending whatever had its id before.
func (t *Timeline) Fork(task abi.Task, time uint64) {
	t.changes++
	child := thread{pid: task.Pid}
	if parent := t.threads[task.ParentTid].latest(); parent.pid == task.ParentPid {
		child.comm = parent.comm
	}
	t.threads[task.Tid] = t.threads[task.Tid].then(time, child)
	if task.Pid == task.Tid && task.Pid != task.ParentPid {
		var inherited Space
		if task.Misc&abi.MiscForkExec == 0 { // set on synthesized forks, whose mappings follow
			inherited = t.processes[task.ParentPid].space()
		}
		t.process(task.Pid).begin(time, inherited, Space{})
	}
}

// Rename names a thread. An exec also empties its address space.
func (t *Timeline) Rename(comm abi.Comm, time uint64) {
	t.changes++
	id, versions := t.internComm(comm.Name), t.threads[comm.Tid]
	if _, named := t.lateComms[comm.Tid]; !named && time > 0 && versions.latest().comm == Unnamed {
		t.lateComms[comm.Tid] = id
	}
	t.threads[comm.Tid] = versions.then(time, thread{comm.Pid, id})
	if comm.Misc&abi.MiscCommExec != 0 {
		p := t.process(comm.Pid)
		p.begin(time, Space{}, p.space())
	}
}

// Map adds a mapping to a process or a kernel. It keeps nothing that m refers to.
func (t *Timeline) Map(m *abi.Mmap, time uint64) {
	t.changes++
	mapping := &Mapping{Start: m.Start, End: saturatedEnd(m.Start, m.Len)}
	if m.Misc.Mode().IsKernel() {
		own := *m
		own.Path = strings.Clone(m.Path)
		t.mapKernel(&own, mapping, time)
		return
	}
	if m.Len == 0 {
		return
	}
	p := t.process(m.Pid)
	born := p.images.latest().born
	mapping.IsData, mapping.IsShared, mapping.Prot = m.Prot&abi.ProtExec == 0, m.Flags&abi.MapShared != 0, uint8(m.Prot)
	mapping.Object = t.intern(t.userIdentity(m, born))
	t.noteRuntime(mapping.Object, processKey{m.Pid, born})
	switch mapping.Object.Kind {
	case locate.KindFile:
		mapping.bias = m.Start - m.PgOff
	case locate.KindVDSO:
		mapping.bias = m.Start
	}
	p.spaces = p.spaces.then(time, p.space().with(mapping))
}

func saturatedEnd(start, size uint64) uint64 { return start + min(size, math.MaxUint64-start) }

func (t *Timeline) mapKernel(m *abi.Mmap, mapping *Mapping, time uint64) {
	identity, ok := t.kernelIdentity(m)
	if identity.Kind == locate.KindKernel && m.Start == 0 && m.Len == 0 {
		mapping.End = math.MaxUint64 // recorded by a user from whom kernel addresses were hidden
	}
	if !ok || mapping.Start == mapping.End {
		return
	}
	mapping.Object = t.intern(identity)
	if identity.Guest {
		t.mapGuest(mapping, m.Pid, time)
	} else {
		t.kernel = t.kernel.then(time, t.kernel.latest().with(mapping))
	}
}

func (t *Timeline) ksymbol(symbol abi.Ksymbol, time uint64) {
	t.changes++
	space, end := t.kernel.latest(), saturatedEnd(symbol.Addr, uint64(symbol.Len))
	if symbol.Flags&abi.KsymbolUnregister != 0 {
		if m := space.Find(symbol.Addr); m != nil && m.Object.Kind == locate.KindKsymbol {
			t.kernel = t.kernel.then(time, space.without(m.Start, m.End))
		}
	} else if end > symbol.Addr {
		object := t.intern(locate.Identity{Kind: locate.KindKsymbol, Path: symbol.Name, Start: symbol.Addr, Size: uint64(symbol.Len)})
		t.kernel = t.kernel.then(time, space.with(&Mapping{Start: symbol.Addr, End: end, Object: object}))
	}
}

// Forget drops what no lookup at or after a time needs, so that an endless run uses flat memory.
func (t *Timeline) Forget(time uint64) {
	t.changes++
	gone := 0
	for ; gone < len(t.exits) && t.exits[gone].time < time; gone++ {
		if e := t.exits[gone]; t.threads[e.tid].started(e.time) == len(t.threads[e.tid]) {
			delete(t.threads, e.tid)
			delete(t.lateComms, e.tid)
			if _, isProcess := t.processes[e.tid]; isProcess {
				t.threads[e.tid] = nil // its other threads may live on: see below
			}
		}
	}
	t.exits = append(t.exits[:0], t.exits[gone:]...)
	alive := map[int32]bool{}
	for tid, versions := range t.threads {
		if len(versions) > 0 {
			t.threads[tid] = versions.from(time)
			for _, v := range t.threads[tid] {
				alive[v.value.pid] = true
			}
		}
	}
	for pid, p := range t.processes {
		if leader, known := t.threads[pid]; known && len(leader) == 0 && !alive[pid] {
			delete(t.threads, pid)
			delete(t.processes, pid)
		} else {
			p.images, p.spaces = p.images.from(time), p.spaces.from(time)
		}
	}
	t.kernel = t.kernel.from(time)
}
