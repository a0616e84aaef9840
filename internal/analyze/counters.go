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

// Counters remembers the last value of each counter. One counter's samples are all in one ring,
// so the file has them in order.
type Counters map[counterKey]uint64

type counterKey struct {
	id  uint64
	tid int32 // an inherited counter has the same id, but a value of its own, in each thread
}

// ReadsCounters leaves out counters with no id, which cannot be told apart.
func ReadsCounters(event *perfdata.Event) bool {
	return event.Attr.SampleType.Has(abi.SampleRead) && event.Attr.ReadFormat&abi.ReadID != 0
}

// Advance takes in the next sample of an event that ReadsCounters, and calls moved for each counter that did.
func (last Counters) Advance(header *perfdata.Header, sampled *perfdata.Event, sample *abi.Sample, moved func(event *perfdata.Event, delta uint64)) {
	for n := range sample.Read.Len() {
		counter := sample.Read.At(n)
		key, event := counterKey{id: counter.ID}, header.EventByID(counter.ID)
		if sampled.Attr.Has(abi.AttrInherit) {
			key.tid = sample.Tid
		}
		delta := counter.Value - last[key]
		if counter.Value < last[key] {
			delta = counter.Value // a new thread has the old one's id
		}
		if last[key] = counter.Value; delta > 0 && event != nil {
			moved(event, delta)
		}
	}
}

// newCounters returns nil for a recording that reads none.
func newCounters(header *perfdata.Header) Counters {
	if !slices.ContainsFunc(header.Events, ReadsCounters) {
		return nil
	}
	return Counters{}
}

func (last Counters) read(c *chunk, header *perfdata.Header) {
	if last == nil {
		return
	}
	c.readings = readings{}
	var sample abi.Sample
	for i := range c.Samples {
		entry := &c.Samples[i]
		sampled := header.Events[entry.Event]
		if !ReadsCounters(sampled) || !sampled.Layout.DecodeSample(c.record(entry), &sample) {
			continue
		}
		var moved []reading
		last.Advance(header, sampled, &sample, func(event *perfdata.Event, delta uint64) { moved = append(moved, reading{event, delta}) })
		c.readings[entry.Offset] = moved
	}
}
