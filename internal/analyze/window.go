package analyze

import (
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
)

const (
	// windowBytes of a file are gathered before workers start on them, so that they seldom wait for each other.
	windowBytes = 4 << 20
	// readAhead is how many batches may be read while the workers are busy.
	readAhead = 16
)

// chunk is a batch on its way through the pipeline.
type chunk struct {
	*perfdata.Batch
	number   uint32
	order    abi.Order
	readings readings // nil unless some sample read counters
	joined   bool     // made by the pipeline, not by the source
}

func (c *chunk) record(entry *perfdata.Entry) []byte {
	return perfdata.FirstRecord(c.order, c.Data[entry.Offset:])
}

// window is a step of the pass. The timeline is complete up to its time.
type window struct {
	until uint64
	fresh []*chunk // read since the last window
	ready []*chunk // with nothing after until; released after this window
}

// pass is the state between windows.
type pass struct {
	*Session
	visit func(*window) error

	fresh     []*chunk
	heldBytes int
	others    []ref

	// Each ring is drained once a round, so when a round ends, nothing older than the round before can still come.
	latest, latestBefore uint64
	untimed              bool
	position             uint64

	deferred deferred
}

// run reads the whole source, and calls visit for each window.
func (s *Session) run(visit func(*window) error) error {
	paceCollection(s.Header.DataSize)
	p := &pass{Session: s, visit: visit}
	p.untimed = !slices.ContainsFunc(s.Header.Events, func(e *perfdata.Event) bool {
		return e.Attr.Has(abi.AttrSampleIDAll) && e.Attr.SampleType.Has(abi.SampleTime)
	})
	batches, stop := s.readBatches()
	err := parallel.Guard(func() error {
		for batch := range batches {
			if err := p.add(batch); err != nil {
				return err
			}
		}
		if err := stop(); err != nil {
			return err
		}
		defer s.noteMalformed()
		return p.flush(math.MaxUint64)
	})
	_ = stop() // its error has been seen, or comes second
	return err
}

// readBatches reads the source on a goroutine of its own. Stop returns the error that ended the reading.
func (s *Session) readBatches() (batches <-chan *perfdata.Batch, stop func() error) {
	out, done, ended := make(chan *perfdata.Batch, readAhead), make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(out)
		ended <- parallel.Guard(func() error {
			for {
				batch, err := s.source.Next()
				if err != nil {
					return err
				}
				select {
				case out <- batch:
				case <-done:
					return io.EOF
				}
			}
		})
	}()
	return out, sync.OnceValue(func() (err error) {
		close(done)
		if s.Header.Pipe && len(ended) == 0 {
			return nil // a live pipe may never give another byte, so do not wait for it
		}
		if err = <-ended; errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}

// take keeps a batch for the next window.
func (p *pass) take(batch *perfdata.Batch) {
	p.Position.Store(batch.Offset + int64(len(batch.Data)))
	c := &chunk{Batch: batch, order: p.Header.Order}
	if p.untimed {
		p.timeByPosition(c)
	}
	if p.counters.read(c, p.Header); p.switching != nil {
		p.switching.collect(c)
	}
	if p.options.Stacks {
		p.deferred.collect(c, p.Header)
	}
	p.chunks.add(c)
	p.others = dense.Room(p.others, len(c.Others))
	for i := range c.Others {
		p.others = append(p.others, ref{c.Others[i].Time, c.number, ^int32(i)})
	}
	p.fresh, p.heldBytes = append(p.fresh, c), p.heldBytes+len(c.Data)
	p.latest = max(p.latest, c.MaxTime)
}

func (p *pass) add(batch *perfdata.Batch) error {
	if p.take(batch); !batch.EndsRound && !p.untimed {
		return nil
	}
	until := p.latestBefore
	if p.latestBefore = p.latest; p.untimed {
		until = p.latest
	}
	if p.heldBytes < windowBytes && !p.Header.Pipe {
		return nil
	}
	return p.flush(until)
}

// timeByPosition uses the order in the file as the time, for a recording that has no other.
func (p *pass) timeByPosition(c *chunk) {
	for _, entries := range [][]perfdata.Entry{c.Samples, c.Others} {
		for i := range entries {
			entries[i].Time = p.position + uint64(entries[i].Offset)
		}
	}
	p.position += uint64(len(c.Data))
	c.MaxTime = p.position
}

func (p *pass) flush(until uint64) error {
	w := &window{until: until, fresh: p.fresh}
	p.others = sortRefs(p.others, nil)
	due := p.others[:countUntil(p.others, until)]
	for _, r := range due {
		p.apply(r)
	}
	if p.switching != nil {
		p.switching.settle(until)
	}
	if joined := p.deferred.join(p.Header, until); joined != nil {
		p.chunks.add(joined)
		w.fresh = append(w.fresh, joined)
	}
	for _, c := range p.chunks.list {
		if c != nil && c.MaxTime <= until {
			w.ready = append(w.ready, c)
		}
	}
	err := p.visit(w)
	for _, c := range w.ready {
		if !c.joined {
			p.heldBytes -= len(c.Data)
		}
		p.chunks.release(c)
	}
	for _, worker := range p.workers {
		if worker != nil {
			p.Quality.take(&worker.quality)
		}
	}
	p.others, p.fresh = slices.Delete(p.others, 0, len(due)), nil
	return err
}
