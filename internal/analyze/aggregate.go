package analyze

import (
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/timeline"
	"github.com/perfx/perfx/internal/tracefmt"
)

// Grain says what a profile keeps apart, beyond events, threads and stacks.
type Grain struct {
	// FoldThreads keeps only the names of threads, not their ids. That makes far fewer samples to sum up later.
	FoldThreads bool
	CPU         bool
	Quantum     uint64 // of time, in nanoseconds; zero folds all times together
	JoinWaits   bool   // the quanta that a wait fills are one sample, in the last of them
	Detail      profile.Detail
	Traits      profile.TraitParts
	Traced      [][]tracefmt.Text // by key and event, what the keys on tracepoints show; nil for nothing
	Blocks      bool              // also sum the cycles between branches
}

// context is a sample's, as far as the grain keeps samples apart.
func (g *Grain) context(s *Sample) (pid, tid, cpu int32, time uint64) {
	if !g.FoldThreads || s.Comm == timeline.Unnamed {
		pid, tid = s.Pid, s.Tid
	}
	if g.CPU {
		cpu = s.CPU
	}
	if g.Quantum > 0 {
		time = s.Time - s.Time%g.Quantum
	}
	return pid, tid, cpu, time
}

// Profile reads the whole source and sums its samples.
func (s *Session) Profile(grain Grain) (*profile.Profile, error) {
	s.Expect(grain.Detail)
	if s.Track(grain.Traits); grain.Traits.Has(profile.Parallelism) && !HasSwitches(s.Header) {
		return nil, ErrNoSwitches
	}
	if err := s.run(s.summing(&grain)); err != nil {
		return nil, err
	}
	first, others := &s.worker(0).samples, []*profile.Builder(nil)
	for _, worker := range s.workers[1:] {
		if worker != nil {
			others = append(others, &worker.samples)
		}
	}
	p, err := profile.New(first, s.Timeline, s.Resolver, grain.Detail, others...)
	p.Hosts = []string{s.Header.Hostname}
	return p, err
}

// summing returns a visitor that has the workers sum each window's samples.
func (s *Session) summing(grain *Grain) func(*window) error {
	return func(window *window) error {
		return parallel.Each(len(window.ready), func(worker, index int) error {
			s.worker(worker).sum(window.ready[index], grain)
			return nil
		})
	}
}
