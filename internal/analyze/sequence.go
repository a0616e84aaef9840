package analyze

import (
	"cmp"
	"slices"
	"sort"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
)

// sliceBytes of input become one piece of output: enough to be worth a write, and small enough to stay in cache.
const sliceBytes = 16 << 10

// sliceSamples is the least in a slice, because a stack dump gives far less text than its size.
const sliceSamples = 16

// sequence puts records in time order without ever listing them all. Time is cut into slices,
// and each worker merges the few records of its slice from the chunks that overlap it.
type sequence struct {
	runs   []run
	others []ref
}

// run is the samples of a chunk that are still to come, in time order.
type run struct {
	chunk       *chunk
	next        int
	first, last uint64 // times
}

// merger is one worker's memory for gather.
type merger struct{ refs, scratch []ref }

// add queues a chunk's samples, and its other records of some kinds.
func (q *sequence) add(c *chunk, kinds []abi.RecordType) {
	for i := 1; i < len(c.Samples); i++ {
		if c.Samples[i].Time < c.Samples[i-1].Time { // a chunk may span two rings
			slices.SortStableFunc(c.Samples, func(a, b perfdata.Entry) int { return cmp.Compare(a.Time, b.Time) })
			break
		}
	}
	if n := len(c.Samples); n > 0 {
		q.runs = append(q.runs, run{c, 0, c.Samples[0].Time, c.Samples[n-1].Time})
	}
	for i, entry := range c.Others {
		if kind := abi.RecordType(entry.Type); slices.Contains(kinds, kind) {
			if kind == abi.RecordFinishedRound {
				entry.Time = c.MaxTime
			}
			q.others = append(q.others, ref{entry.Time, c.number, ^int32(i)})
		}
	}
}

// after returns the index of the run's first sample that is later than a time.
func (r *run) after(time uint64) int {
	rest := r.chunk.Samples[r.next:]
	return r.next + sort.Search(len(rest), func(i int) bool { return rest[i].Time > time })
}

// cut divides the time up to until into slices of about sliceBytes.
func (q *sequence) cut(until uint64) []TimeRange {
	const othersPerSlice = 512
	q.others = sortRefs(q.others, nil)
	ends := []uint64{until}
	for i, due := othersPerSlice, countUntil(q.others, until); i < due; i += othersPerSlice {
		ends = append(ends, q.others[i].time)
	}
	for _, r := range q.runs {
		step := max(sliceSamples, sliceBytes*len(r.chunk.Samples)/len(r.chunk.Data))
		for i, due := r.next, r.after(until); i < due; i += step {
			ends = append(ends, r.chunk.Samples[min(i+step, due)-1].Time)
		}
	}
	slices.Sort(ends)
	ranges, first := make([]TimeRange, 0, len(ends)), uint64(0)
	for _, end := range slices.Compact(ends) {
		ranges, first = append(ranges, TimeRange{first, end}), end+1
	}
	return ranges
}

// gather returns a slice's records in order. They are valid until the merger is used again.
func (q *sequence) gather(slice TimeRange, m *merger) []ref {
	m.refs = m.refs[:0]
	for _, r := range q.runs {
		if r.last < slice.First || r.first > slice.Last {
			continue
		}
		if slice.First > 0 {
			r.next = r.after(slice.First - 1)
		}
		for i, samples := r.next, r.chunk.Samples; i < len(samples) && samples[i].Time <= slice.Last; i++ {
			m.refs = append(m.refs, ref{samples[i].Time, r.chunk.number, int32(i)})
		}
	}
	others := q.others[:countUntil(q.others, slice.Last)]
	if slice.First > 0 {
		others = others[countUntil(others, slice.First-1):]
	}
	m.refs = sortRefs(append(m.refs, others...), &m.scratch)
	return m.refs
}

// drop forgets the records up to a time.
func (q *sequence) drop(until uint64) {
	q.others = slices.Delete(q.others, 0, countUntil(q.others, until))
	q.runs = slices.DeleteFunc(q.runs, func(r run) bool { return r.last <= until })
	for i := range q.runs {
		q.runs[i].next = q.runs[i].after(until)
	}
}
