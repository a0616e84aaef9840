package analyze

import "github.com/perfx/perfx/internal/timeline"

// prefetch starts to inflate and index an object's DWARF when a worker first meets the object, so that this runs
// beside the rest of the pass and not after it.
func (w *Worker) prefetch(object *timeline.Object) {
	if int(object.ID) >= len(w.prefetched) {
		w.prefetched = append(w.prefetched, make([]bool, int(object.ID)+1-len(w.prefetched))...)
	}
	if w.prefetched[object.ID] {
		return
	}
	w.prefetched[object.ID] = true
	if w.Expected.Inlines {
		go func() { w.Resolver.Table(object).PrefetchInlines() }()
	}
	if w.Expected.Lines {
		go func() { w.Resolver.Table(object).PrefetchLines() }()
	}
}
