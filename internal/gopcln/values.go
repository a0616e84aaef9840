package gopcln

import "sort"

const (
	// A function of longFunction bytes has a stop every stopEntries entries of each table that is read, so that an
	// address does not cost a run from its start.
	longFunction = 2048
	stopEntries  = 16
	mostStops    = 1 << 22 // in a program; past that, runs are only slower
)

// stop is the state of a run through a table of values, between two entries.
type stop struct {
	end   uint64 // of the addresses before it
	at    uint32 // in Table.values
	value int32
}

// value returns what one table of values has for an address, or -1.
func (f *Func) value(table uint32, pc uint64) int32 {
	if table == 0 {
		return -1
	}
	from := stop{f.Entry, table, -1}
	if f.End-f.Entry >= longFunction {
		stops := f.stops(from)
		if next := sort.Search(len(stops), func(i int) bool { return stops[i].end > pc }); next > 0 {
			from = stops[next-1]
		}
	}
	return f.run(from, pc, nil)
}

// stops are made once for a table and a function: functions may share a table.
func (f *Func) stops(first stop) (stops []stop) {
	if known, ok := f.table.stops.Load(first); ok {
		return known.([]stop)
	}
	if f.table.stopCount.Load() > mostStops {
		return nil
	}
	f.run(first, f.End-1, &stops)
	f.table.stopCount.Add(int64(len(stops)))
	f.table.stops.Store(first, stops)
	return stops
}

// run goes on to an address, and lists the stops on the way if asked to.
func (f *Func) run(from stop, pc uint64, stops *[]stop) int32 {
	c := f.table.values.At(uint64(from.at))
	for value, end, entries := from.value, from.end, 1; ; entries++ {
		change := uint32(c.ULEB())
		step := c.ULEB() * f.table.quantum
		if change == 0 && end != f.Entry || end+step <= end {
			return -1
		}
		value, end = value+(int32(change>>1)^-int32(change&1)), end+step
		if pc < end {
			return value
		}
		if stops != nil && entries%stopEntries == 0 {
			*stops = append(*stops, stop{end, uint32(c.Offset()), value})
		}
	}
}
