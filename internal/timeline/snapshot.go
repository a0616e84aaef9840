package timeline

// Snapshot returns a timeline that has this one's objects and names but no address spaces. It may be read while more
// records are applied here. It knows the given threads only, and calls one that has been forgotten by its given name.
func (t *Timeline) Snapshot(threads map[int32]CommID) *Timeline {
	// Objects and names are only ever appended to.
	frozen := &Timeline{objects: t.objects, comms: t.comms, threads: map[int32]history[thread]{}, lateComms: map[int32]CommID{}}
	for tid, comm := range threads {
		if known := t.threads[tid]; len(known) > 0 {
			comm = known.latest().comm
		}
		frozen.threads[tid] = history[thread]{{value: thread{comm: comm}}}
		if late, named := t.lateComms[tid]; named {
			frozen.lateComms[tid] = late
		}
	}
	return frozen
}
