package analyze

import (
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/timeline"
)

func (w *Worker) sum(c *chunk, grain *Grain) {
	if w.summer == nil {
		w.summer = &summer{Worker: w, grain: grain}
		if w.summer.reset(); !w.live {
			w.summer.recent = new([1 << recentBits]recentSample)
		}
	}
	add, flat := w.summer.add, c.readings == nil && !w.live && (!w.options.Stacks || !slices.ContainsFunc(w.Header.Events, HasStacks))
	if grain.Quantum > 0 && w.waits != nil {
		add, flat = w.summer.addSpread, false
	}
	if grain.Traits != 0 || grain.Blocks {
		add, flat = (&hardwareAdder{Worker: w, Grain: grain}).add, false
	}
	for i := range c.Samples {
		if entry := &c.Samples[i]; flat {
			w.summer.addFlat(c, entry)
		} else {
			w.visit(c, entry, add)
		}
	}
}

// summer adds one worker's samples to its builder. It remembers ids, so it must be reset with that builder.
type summer struct {
	*Worker
	grain *Grain

	last   profile.Context
	lastID int32
	added  int32 // the builder's sample that was last added to

	// Programs spend their time at few addresses, so most samples without a stack repeat a recent one.
	// A live source has none: its samples come so seldom that this would never be in the processor's cache.
	recent *[1 << recentBits]recentSample
}

const recentBits = 12

type recentSample struct {
	address         uint64
	space           timeline.Space
	context, sample int32
	mode            abi.CPUMode
	filled          bool
}

func (m *summer) reset() { m.last = profile.Context{Event: -1} }

func (m *summer) contextOf(s *Sample) int32 {
	event, last := int32(s.Event.Index), &m.last
	pid, tid, cpu, time := m.grain.context(s)
	// Field by field: comparing a struct that was just written stalls the processor.
	if last.Tid != tid || last.Pid != pid || last.Comm != s.Comm || last.Event != event || last.CPU != cpu || last.Time != time {
		*last = profile.Context{Event: event, Pid: pid, Tid: tid, CPU: cpu, Comm: s.Comm, Time: time}
		m.lastID = m.samples.InternContext(*last)
	}
	return m.lastID
}

func (m *summer) add(s *Sample) {
	m.added = m.samples.Add(m.contextOf(s), s.Stack, profile.Weight{Count: 1, Period: s.Period})
}

func (m *summer) addFlat(c *chunk, entry *perfdata.Entry) {
	if !m.decode(c, entry) {
		return
	}
	s := &m.sample
	context, mode := m.contextOf(s), s.Misc.Mode()
	r, space := &m.recent[dense.Slot(s.IP+uint64(context)<<20, recentBits)], m.spaceOf(mode)
	if r.address == s.IP && r.context == context && r.space == space && r.mode == mode && r.filled {
		m.samples.Samples[r.sample].Add(profile.Weight{Count: 1, Period: s.Period})
		return
	}
	m.resolve(c, entry, m.add)
	*r = recentSample{s.IP, space, context, m.added, mode, !m.versioned}
}
