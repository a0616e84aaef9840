package analyze

import (
	"slices"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

// Hits reads the whole source, and returns every place in an object that a stack, a branch or a data address is at.
// It names none of them, and a place may come more than once.
func (s *Session) Hits() (hits []symbol.Hit, err error) {
	err = s.run(func(window *window) error {
		return parallel.Each(len(window.ready), func(worker, index int) error {
			w, c := s.worker(worker), window.ready[index]
			for i := range c.Samples {
				w.visit(c, &c.Samples[i], w.locateOthers)
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	objects := s.Timeline.Objects()
	for _, worker := range s.workers {
		if worker == nil {
			continue
		}
		for _, frame := range worker.samples.Frames {
			if frame.Object >= 0 {
				hits = append(hits, symbol.Hit{Object: objects[frame.Object], Offset: frame.Offset, Version: frame.Version, Return: frame.Return})
			}
		}
	}
	return hits, nil
}

// locateOthers makes frames of the addresses in a sample that are not on its stack.
func (w *Worker) locateOthers(s *Sample) {
	for i := range s.Branches.Len() {
		branch := s.Branches.At(i)
		w.Locate(branch.From)
		w.Locate(branch.To)
	}
	if s.Addr == 0 {
		return
	}
	// Most data is in a heap, where no address has a name and few come twice.
	if m := w.context.User.Find(s.Addr); m != nil && m.Object.BuildID != "" && m.Object.Kind == locate.KindFile || w.context.Kernel.Find(s.Addr) != nil {
		w.Locate(s.Addr)
	}
}

// HitObjects reads the whole source, and returns the objects that have Hits.
func (s *Session) HitObjects() ([]*timeline.Object, error) {
	hits, err := s.Hits()
	objects := s.Timeline.Objects()
	isHit := make([]bool, len(objects))
	for _, hit := range hits {
		isHit[hit.Object.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o *timeline.Object) bool { return !isHit[o.ID] }), err
}
