package analyze

import (
	"cmp"
	"slices"
	"sort"

	"github.com/perfx/perfx/internal/perfdata"
)

// steps lists the changes of a number, in time order.
type steps []step

type step struct {
	time  uint64
	value int32
}

// upTo returns the number of changes at or before a time.
func (s steps) upTo(time uint64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].time > time })
}

// Switch keeps only the samples from one of an event until one of another, again and again.
// Without On the recording starts switched on.
type Switch struct {
	On, Off  *perfdata.Event // either may be nil
	KeepEnds bool            // keep the samples that switch, too
}

// switching is a Switch during a pass. A step's value is the index of the event that switched.
type switching struct {
	Switch
	waiting steps // samples of the two events that may still have earlier ones before them
	flips   steps
}

func isEvent(event *perfdata.Event, index int32) bool {
	return event != nil && event.Index == int(index)
}

func (w *switching) collect(c *chunk) {
	note := func(time uint64, event int32) {
		if isEvent(w.On, event) || isEvent(w.Off, event) {
			w.waiting = append(w.waiting, step{time, event})
		}
	}
	for _, entry := range c.Samples {
		moved, readsCounters := c.readings[entry.Offset]
		if !readsCounters {
			note(entry.Time, int32(entry.Event))
		}
		for _, r := range moved {
			note(entry.Time, int32(r.event.Index))
		}
	}
}

// isOn gives the state after a number of flips.
func (w *switching) isOn(flips int) bool { return (flips%2 == 0) == (w.On == nil) }

// settle decides which of the samples up to a time flip the switch.
func (w *switching) settle(until uint64) {
	slices.SortStableFunc(w.waiting, func(a, b step) int { return cmp.Compare(a.time, b.time) })
	due := w.waiting.upTo(until)
	for _, sample := range w.waiting[:due] {
		if on := w.isOn(len(w.flips)); on && isEvent(w.Off, sample.value) || !on && isEvent(w.On, sample.value) {
			w.flips = append(w.flips, sample)
		}
	}
	w.waiting = slices.Delete(w.waiting, 0, due)
}

// keepsEntry leaves a sample that reads counters to be judged for each of them.
func (w *switching) keepsEntry(c *chunk, entry *perfdata.Entry) bool {
	_, readsCounters := c.readings[entry.Offset]
	return readsCounters || w.keeps(entry.Time, int32(entry.Event))
}

func (w *switching) keeps(time uint64, event int32) bool {
	if w == nil {
		return true
	}
	flips := w.flips.upTo(time)
	for at := flips - 1; at >= max(flips-2, 0); at-- { // one sample's counters can switch on and off
		if w.flips[at] == (step{time, event}) {
			return w.KeepEnds
		}
	}
	return w.isOn(flips)
}
