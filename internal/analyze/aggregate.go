package analyze

import (
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
)

// Grain says what a profile keeps apart, beyond events, threads and stacks.
type Grain struct {
	CPU     bool
	Quantum uint64 // of time, in nanoseconds; zero folds all times together
	Detail  profile.Detail
}

// Profile reads the whole source and sums its samples.
func (s *Session) Profile(grain Grain) (*profile.Profile, error) {
	s.Expected = grain.Detail
	err := s.run(func(window *window) error {
		return parallel.Each(len(window.ready), func(worker, index int) error {
			s.worker(worker).sum(window.ready[index], &grain)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	total := &s.worker(0).samples
	for _, worker := range s.workers[1:] {
		if worker != nil {
			total.Merge(&worker.samples)
		}
	}
	return profile.New(total, s.Timeline, s.Resolver, grain.Detail)
}

func (w *Worker) sum(c *chunk, grain *Grain) {
	add := func(s *Sample) {
		context := profile.Context{Event: int32(s.Event.Index), Pid: s.Pid, Tid: s.Tid, Comm: s.Comm}
		if grain.CPU {
			context.CPU = s.CPU
		}
		if grain.Quantum > 0 {
			context.Time = s.Time - s.Time%grain.Quantum
		}
		w.samples.Add(&context, s.Stack, profile.Weight{Count: 1, Period: s.Period})
	}
	for i := range c.Samples {
		w.visit(c, &c.Samples[i], add)
	}
}
