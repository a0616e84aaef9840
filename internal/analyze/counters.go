package analyze

import (
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
)

// A sample that reads counters (the :S modifier) stands for one sample of each counter that has moved,
// weighted by how far it moved.

type reading struct {
	event *perfdata.Event
	delta uint64
}

// readings holds those of one chunk, by the offset of the sample.
type readings map[uint32][]reading

// counters remembers the last value of each counter. One counter's samples are all in one ring,
// so the file has them in order.
type counters struct {
	last    map[counterKey]uint64
	checked bool
}

type counterKey struct {
	id  uint64
	tid int32 // an inherited counter has the same id, but a value of its own, in each thread
}

// readsCounters leaves out counters with no id, which cannot be told apart.
func readsCounters(event *perfdata.Event) bool {
	return event.Attr.SampleType.Has(abi.SampleRead) && event.Attr.ReadFormat&abi.ReadID != 0
}

func (cs *counters) read(c *chunk, header *perfdata.Header) {
	if !cs.checked && slices.ContainsFunc(header.Events, readsCounters) {
		cs.last = map[counterKey]uint64{}
	}
	if cs.checked = true; cs.last == nil {
		return
	}
	c.readings = readings{}
	var sample abi.Sample
	for i := range c.Samples {
		entry := &c.Samples[i]
		sampled := header.Events[entry.Event]
		if !readsCounters(sampled) || !sampled.Layout.DecodeSample(c.record(entry), &sample) {
			continue
		}
		moved := []reading{}
		for n := range sample.Read.Len() {
			counter := sample.Read.At(n)
			key, event := counterKey{id: counter.ID}, header.EventByID(counter.ID)
			if sampled.Attr.Has(abi.AttrInherit) {
				key.tid = sample.Tid
			}
			delta := counter.Value - cs.last[key]
			if counter.Value < cs.last[key] {
				delta = counter.Value // a new thread has the old one's id
			}
			if cs.last[key] = counter.Value; delta > 0 && event != nil {
				moved = append(moved, reading{event, delta})
			}
		}
		c.readings[entry.Offset] = moved
	}
}
