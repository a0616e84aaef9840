package timeline

// Context is what a thread could see at one moment.
type Context struct {
	Comm   CommID
	User   Space
	Kernel Space
	// BeforeExec is the image that User replaced. While the kernel loads a program,
	// the thread's user registers still point there.
	BeforeExec Space
	// GuestKernel is the kernel of the virtual machine that the process runs, if any.
	GuestKernel Space
}

// Cursor looks up contexts for one goroutine, and remembers the recent ones.
type Cursor struct {
	timeline *Timeline
	recent   [64]cachedContext
}

type cachedContext struct {
	pid, tid int32
	changes  int
	holds    span
	context  Context
}

// NewCursor returns a cursor, which stays valid as more records are applied.
func (t *Timeline) NewCursor() *Cursor { return &Cursor{timeline: t} }

// At returns a thread's context. The result is valid until the next call.
func (c *Cursor) At(pid, tid int32, time uint64) *Context {
	slot := &c.recent[uint32(tid)%uint32(len(c.recent))]
	if slot.tid != tid || slot.pid != pid || slot.changes != c.timeline.changes || !slot.holds.contains(time) {
		c.timeline.fill(slot, pid, tid, time)
	}
	return &slot.context
}

func (t *Timeline) fill(slot *cachedContext, pid, tid int32, time uint64) {
	thread, threadHolds := t.threads[tid].at(time)
	user, beforeExec, processHolds := t.processes[pid].at(time)
	kernel, kernelHolds := t.kernel.at(time)
	guest, guestHolds := t.guestKernel(pid).at(time)
	*slot = cachedContext{
		pid: pid, tid: tid, changes: t.changes,
		holds:   threadHolds.intersect(processHolds).intersect(kernelHolds).intersect(guestHolds),
		context: Context{Comm: thread.comm, User: user, Kernel: kernel, BeforeExec: beforeExec, GuestKernel: guest},
	}
}
