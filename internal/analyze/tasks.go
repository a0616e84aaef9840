package analyze

import (
	"cmp"
	"math"
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/timeline"
)

// Task is a thread as it was last seen.
type Task struct {
	Pid, Tid int32
	Parent   int32 // the thread that started it, or -1
	Depth    int   // its number of ancestors; those with no known parent come under the idle thread
	Comm     string
	Space    timeline.Space

	children []*Task
	last     uint64 // the time up to which it has its id
}

// Tasks reads the whole source, and returns its threads, each before its descendants.
func (s *Session) Tasks() (tasks []*Task, err error) {
	idle := &Task{Parent: -1, last: math.MaxUint64}
	byTid := map[int32]*Task{0: idle}
	start := func(pid, tid, parentTid int32, parent *Task) {
		byTid[tid] = &Task{Pid: pid, Tid: tid, Parent: parentTid, Depth: parent.Depth + 1, last: math.MaxUint64}
		parent.children = append(parent.children, byTid[tid])
	}
	find := func(pid, tid int32) *Task {
		if byTid[tid] == nil {
			start(pid, tid, -1, idle)
		}
		return byTid[tid]
	}
	s.observers = append(s.observers, func(header abi.Header, event *perfdata.Event, record []byte, time uint64) {
		switch header.Type {
		case abi.RecordFork:
			if fork, ok := event.Layout.Task(record); ok && fork.Tid > 0 {
				parent := find(fork.ParentPid, fork.ParentTid)
				if old := byTid[fork.Tid]; old != nil && header.Misc&abi.MiscForkExec != 0 {
					// Threads that were there before the recording are listed in no order, so a child may have named this one.
					old.Parent = fork.ParentTid
					return
				} else if old != nil {
					old.last = max(time, 1) - 1
				}
				start(fork.Pid, fork.Tid, fork.ParentTid, parent)
			}
		case abi.RecordComm, abi.RecordMmap, abi.RecordMmap2:
			if pid, tid := (&Record{Type: header.Type, Event: event, Bytes: record}).subject(); !header.Misc.Mode().IsKernel() {
				find(pid, tid)
			}
		}
	})
	if err := s.run(func(*window) error { return nil }); err != nil {
		return nil, err
	}
	cursor := s.Timeline.NewCursor()
	for pending := []*Task{idle}; len(pending) > 0; {
		task := pending[len(pending)-1]
		context := cursor.At(task.Pid, task.Tid, min(task.last, math.MaxUint64-1))
		task.Comm, task.Space = s.Timeline.Comm(context.Comm, task.Tid), context.User
		slices.SortStableFunc(task.children, func(a, b *Task) int { return cmp.Compare(b.Tid, a.Tid) })
		tasks, pending = append(tasks, task), append(pending[:len(pending)-1], task.children...)
	}
	return tasks, nil
}
