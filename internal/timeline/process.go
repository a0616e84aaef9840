package timeline

// process is the history of one pid. A build has hundreds of thousands, so the usual short life takes one allocation.
type process struct {
	images history[image]
	spaces history[Space]

	firstImages [2]version[image]
	firstSpaces [8]version[Space]
}

// image is what a fork or an exec settles.
type image struct {
	beforeExec Space
	born       uint64
}

// process adds a pid if it is new.
func (t *Timeline) process(pid int32) *process {
	p := t.processes[pid]
	if p == nil {
		p = new(process)
		p.images, p.spaces, t.processes[pid] = p.firstImages[:0], p.firstSpaces[:0], p
	}
	return p
}

func (p *process) begin(time uint64, space, beforeExec Space) {
	p.images, p.spaces = p.images.then(time, image{beforeExec, time}), p.spaces.then(time, space)
}

// space returns the latest address space. That of a nil process is empty.
func (p *process) space() Space {
	if p == nil {
		return Space{}
	}
	return p.spaces.latest()
}

// at returns the address space at a time, the one before its exec, and how long both hold. The process may be nil.
func (p *process) at(time uint64) (space, beforeExec Space, holds span) {
	var images history[image]
	var spaces history[Space]
	if p != nil {
		images, spaces = p.images, p.spaces
	}
	image, imageHolds := images.at(time)
	space, holds = spaces.at(time)
	return space, image.beforeExec, holds.intersect(imageHolds)
}
