package export

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
)

type (
	// processKey has a process's name, so that an exec starts a new one.
	processKey struct {
		host    string
		pid     int32
		process string
	}
	trackKey struct {
		processKey
		tid, event int32
	}
)

// track is the samples of one event in one thread.
type track struct {
	trackKey
	thread              *Thread // as it last was
	first, last, origin uint64
	about               trackHead

	// Each sample is a few varints: the time since the one before, its period, its number of locations, and
	// for each the first of its frames and their number.
	packed  []byte
	samples int
}

type trackHead struct {
	ProcessType         string  `json:"processType"`
	ProcessName         string  `json:"processName"`
	Name                string  `json:"name"`
	Pid                 string  `json:"pid"`
	Tid                 string  `json:"tid"`
	IsMainThread        bool    `json:"isMainThread"`
	PausedRanges        []any   `json:"pausedRanges"`
	ProcessStartupTime  float64 `json:"processStartupTime"`
	ProcessShutdownTime any     `json:"processShutdownTime"`
	RegisterTime        float64 `json:"registerTime"`
	UnregisterTime      any     `json:"unregisterTime"`
}

func (t *track) begin(row *Row, time uint64) {
	if t.samples++; t.samples == 1 || time < t.first {
		t.first = time
	}
	if cap(t.packed)-len(t.packed) < 64 {
		t.packed = slices.Grow(t.packed, len(t.packed)) // append's own growth would copy a long track five times over
	}
	t.packed = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(t.packed, time-t.last), row.Period), uint64(len(row.Path)))
	t.last, t.thread = time, row.Thread
}

func (t *track) addFrames(run frameRun) {
	t.packed = binary.AppendUvarint(binary.AppendUvarint(t.packed, uint64(run.start)), uint64(run.end-run.start))
}

// trackWriter makes the tables of one track after another.
type trackWriter struct {
	*firefox
	frames, functions, symbols, libraries subset

	samples []trackSample
	stacks  []stackNode
	newest  []int32 // by frame of the track, its latest node
	older   map[stackNode]int32
}

type trackSample struct {
	time, period uint64
	stack        int32
}

type stackNode struct{ prefix, frame int32 }

// node returns the stack that is another and then one frame. Most frames have one caller, and never need the map.
func (w *trackWriter) node(prefix, frame int32) int32 {
	node, id := stackNode{prefix, w.frames.number(frame)}, int32(len(w.stacks))
	if int(node.frame) == len(w.newest) {
		w.newest, w.stacks = append(w.newest, id), append(w.stacks, node)
		return id
	}
	newest := &w.newest[node.frame]
	if w.stacks[*newest] == node {
		return *newest
	}
	if known, found := w.older[node]; found {
		id = known
	} else {
		w.stacks = append(w.stacks, node)
	}
	w.older[w.stacks[*newest]], *newest = *newest, id
	return id
}

func (w *trackWriter) unpack(t *track) {
	for _, s := range []*subset{&w.frames, &w.functions, &w.symbols, &w.libraries} {
		s.reset()
	}
	w.samples, w.stacks, w.newest, w.older = slices.Grow(w.samples[:0], t.samples), w.stacks[:0], w.newest[:0], map[stackNode]int32{}
	packed, time := t.packed, uint64(0)
	next := func() uint64 {
		value, size := binary.Uvarint(packed)
		packed = packed[size:]
		return value
	}
	for range t.samples {
		time += next()
		sample := trackSample{time, next(), none}
		for range next() {
			start := int32(next())
			for depth := range int32(next()) {
				sample.stack = w.node(sample.stack, start+depth)
			}
		}
		w.samples = append(w.samples, sample)
	}
	// Recordings of one thread may be given in any order.
	if byTime := func(a, b trackSample) int { return cmp.Compare(a.time, b.time) }; !slices.IsSortedFunc(w.samples, byTime) {
		slices.SortStableFunc(w.samples, byTime)
	}
	t.packed = nil
}

func (w *trackWriter) append(dst []byte, t *track) []byte {
	w.unpack(t)
	t.about.RegisterTime = milliseconds(t.first - t.origin)
	head, _ := json.Marshal(&t.about) // every field can be written
	c := columns{text: append(dst, head[:len(head)-1]...)}
	w.appendSamples(&c, t)
	c.table("markers", 0)
	for _, name := range []string{"data", "name", "startTime", "endTime", "phase", "category"} {
		c.constant(name, "")
	}
	c.table("stackTable", len(w.stacks))
	c.indexes("prefix", func(i int) int32 { return w.stacks[i].prefix })
	c.indexes("frame", func(i int) int32 { return w.stacks[i].frame })
	w.appendFrames(&c)
	w.appendFunctions(&c)
	return append(c.text, "}}"...)
}

// appendSamples weighs samples by their periods if those differ, so that shares are the same as in a report.
func (w *trackWriter) appendSamples(c *columns, t *track) {
	event, totals, samples := w.header.Events[t.event], &w.events[t.event], w.samples
	c.table("samples", len(samples))
	c.text = slices.Grow(c.text, 20*len(samples))
	c.indexes("stack", func(i int) int32 { return samples[i].stack })
	c.column("timeDeltas", func(dst []byte, i int) []byte {
		if i == 0 {
			return appendMillionths(dst, samples[0].time-t.origin)
		}
		return appendMillionths(dst, samples[i].time-samples[i-1].time)
	})
	if isCPUTime(event) {
		c.integers("threadCPUDelta", func(i int) int64 { return int64(samples[i].period / 1e3) })
	}
	switch {
	case isTime(event) && (totals.uneven || !isCPUTime(event)):
		c.column("weight", func(dst []byte, i int) []byte { return appendMillionths(dst, samples[i].period) })
		c.text = append(c.text, `,"weightType":"tracing-ms"`...)
	case totals.uneven:
		scale := 1e6 * float64(totals.samples) / float64(max(totals.periods, 1))
		c.column("weight", func(dst []byte, i int) []byte {
			return appendMillionths(dst, uint64(float64(samples[i].period)*scale+0.5))
		})
		c.text = append(c.text, `,"weightType":"samples"`...)
	default:
		c.text = append(c.text, `,"weight":null,"weightType":"samples"`...)
	}
}

func (s *subset) optional(id int32) int32 {
	if id == none {
		return none
	}
	return s.number(id)
}

func (w *trackWriter) appendFrames(c *columns) {
	frame := func(i int) *frame { return &w.firefox.frames[w.frames.members[i]] }
	c.table("frameTable", len(w.frames.members))
	c.integers("address", func(i int) int64 { return frame(i).address })
	c.indexes("inlineDepth", func(i int) int32 { return frame(i).depth })
	c.indexes("category", func(i int) int32 { return frame(i).category })
	c.indexes("func", func(i int) int32 { return w.functions.number(frame(i).function) })
	c.indexes("nativeSymbol", func(i int) int32 { return w.symbols.optional(frame(i).symbol) })
	c.indexes("line", func(i int) int32 { return frame(i).line })
	c.constant("subcategory", "0")
	c.constant("innerWindowID", "0")
	c.constant("column", "null")

	symbol := func(i int) *nativeSymbol { return &w.firefox.symbols.values[w.symbols.members[i]] }
	c.table("nativeSymbols", len(w.symbols.members))
	c.indexes("libIndex", func(i int) int32 { return symbol(i).library })
	c.indexes("name", func(i int) int32 { return symbol(i).name })
	c.integers("address", func(i int) int64 { return symbol(i).address })
	c.integers("functionSize", func(i int) int64 { return symbol(i).size })
}

func (w *trackWriter) appendFunctions(c *columns) {
	function := func(i int) *function { return &w.firefox.functions.values[w.functions.members[i]] }
	c.table("funcTable", len(w.functions.members))
	c.indexes("name", func(i int) int32 { return function(i).name })
	c.indexes("source", func(i int) int32 { return function(i).source })
	c.integers("resource", func(i int) int64 { return int64(w.libraries.optional(function(i).library)) })
	c.constant("isJS", "false")
	c.constant("relevantForJS", "false")
	c.constant("lineNumber", "null")
	c.constant("columnNumber", "null")

	const libraryResource = "1"
	c.table("resourceTable", len(w.libraries.members))
	c.indexes("lib", func(i int) int32 { return w.libraries.members[i] })
	c.indexes("name", func(i int) int32 { return w.firefox.libraries.values[w.libraries.members[i]].name })
	c.constant("host", "null")
	c.constant("type", libraryResource)
}

// columns writes JSON objects of a length and of lists that long. The last is left open.
type columns struct {
	text   []byte
	length int
	open   bool
}

func (c *columns) table(name string, length int) {
	if c.open {
		c.text = append(c.text, '}')
	}
	c.text = strconv.AppendInt(append(c.text, `,"`+name+`":{"length":`...), int64(length), 10)
	c.length, c.open = length, true
}

func (c *columns) column(name string, element func(dst []byte, i int) []byte) {
	text := append(c.text, `,"`+name+`":[`...)
	for i := range c.length {
		text = append(element(text, i), ',')
	}
	c.text = append(bytes.TrimSuffix(text, []byte(",")), ']')
}

func (c *columns) integers(name string, value func(i int) int64) {
	c.column(name, func(dst []byte, i int) []byte { return strconv.AppendInt(dst, value(i), 10) })
}

func (c *columns) indexes(name string, value func(i int) int32) {
	c.column(name, func(dst []byte, i int) []byte {
		if index := value(i); index != none {
			return strconv.AppendInt(dst, int64(index), 10)
		}
		return append(dst, "null"...)
	})
}

func (c *columns) constant(name, value string) {
	c.column(name, func(dst []byte, _ int) []byte { return append(dst, value...) })
}

// appendMillionths writes a number exactly, which a float would not, and several times faster.
func appendMillionths(dst []byte, millionths uint64) []byte {
	dst = strconv.AppendUint(dst, millionths/1e6, 10)
	point := len(dst)
	dst = strconv.AppendUint(dst, 1e6+millionths%1e6, 10)
	dst[point] = '.'
	return dst
}
