package analyze

import (
	"slices"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/timeline"
)

// HitObjects reads the whole source, and returns the objects that some frame is in. It names no frames.
func (s *Session) HitObjects() ([]*timeline.Object, error) {
	err := s.run(func(window *window) error {
		return parallel.Each(len(window.ready), func(worker, index int) error {
			w, c := s.worker(worker), window.ready[index]
			for i := range c.Samples {
				w.visit(c, &c.Samples[i], func(*Sample) {})
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	objects := s.Timeline.Objects()
	hit := make([]bool, len(objects))
	for _, worker := range s.workers {
		if worker == nil {
			continue
		}
		for _, frame := range worker.samples.Frames {
			if frame.Object >= 0 {
				hit[frame.Object] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o *timeline.Object) bool { return !hit[o.ID] }), nil
}
