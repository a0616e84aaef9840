package export

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/profile"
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
	parts     []*part
	recording int // of the last part
	origin    uint64
	about     trackHead
}

// part is a track's samples from one recording, packed as varints.
type part struct {
	thread              *Thread // as it last was
	samples             int
	first, last, period uint64
	path                []int32 // of the last sample

	times   []byte // since the sample before
	periods []byte // the bits that differ from the one before
	// Paths has, for each sample, how many outer locations it shares with the one before, how many more it has,
	// and the runs of those.
	paths []byte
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

// begin adds a sample, and returns the locations whose runs are to be added.
func (p *part) begin(row *Row, time uint64) []int32 {
	if p.samples++; p.samples == 1 {
		p.first = time
	}
	fresh, before := row.Path, p.path
	for len(fresh) > 0 && len(before) > 0 && fresh[len(fresh)-1] == before[len(before)-1] {
		fresh, before = fresh[:len(fresh)-1], before[:len(before)-1]
	}
	p.times = binary.AppendUvarint(dense.Room(p.times, binary.MaxVarintLen64), time-p.last)
	p.periods = binary.AppendUvarint(dense.Room(p.periods, binary.MaxVarintLen64), row.Period^p.period)
	p.paths = dense.Room(p.paths, binary.MaxVarintLen32*(2+len(fresh)))
	p.paths = binary.AppendUvarint(binary.AppendUvarint(p.paths, uint64(len(row.Path)-len(fresh))), uint64(len(fresh)))
	p.last, p.period, p.thread, p.path = time, row.Period, row.Thread, append(p.path[:0], row.Path...)
	return fresh
}

func (p *part) addRun(id int32) { p.paths = binary.AppendUvarint(p.paths, uint64(id)) }

// varints is what is left of a packed list.
type varints []byte

func (v *varints) next() uint64 {
	value, size := binary.Uvarint(*v)
	*v = (*v)[size:]
	return value
}

// trackWriter makes the tables of one track after another.
type trackWriter struct {
	*firefox
	frames, functions, symbols, libraries subset

	stacks profile.PairSet // of a prefix and a frame
}

func (w *trackWriter) append(dst []byte, t *track) []byte {
	for _, s := range []*subset{&w.frames, &w.functions, &w.symbols, &w.libraries} {
		s.reset()
	}
	w.stacks.Reset()
	t.about.RegisterTime = milliseconds(t.parts[0].first - t.origin)
	head, _ := json.Marshal(&t.about) // every field can be written
	c := columns{text: append(dst, head[:len(head)-1]...)}
	w.appendSamples(&c, t)
	c.table("markers", 0)
	for _, name := range []string{"data", "name", "startTime", "endTime", "phase", "category"} {
		c.constant(name, "")
	}
	stacks := w.stacks.Pairs()
	c.table("stackTable", len(stacks))
	c.indexes("prefix", func(i int) int32 { return int32(stacks[i][0]) })
	c.indexes("frame", func(i int) int32 { return w.frames.number(int32(stacks[i][1])) })
	w.appendFrames(&c)
	w.appendFunctions(&c)
	t.parts = nil
	return append(c.text, "}}"...)
}

// appendSamples weighs samples by their periods if those differ, so that shares are the same as in a report.
func (w *trackWriter) appendSamples(c *columns, t *track) {
	event, totals, samples, size := w.header.Events[t.event], &w.events[t.event], 0, 0
	for _, p := range t.parts {
		samples, size = samples+p.samples, size+len(p.paths)
	}
	c.table("samples", samples)
	c.text = dense.Room(c.text, 16*samples+20*size) // enough for most tracks
	c.list("stack", func(dst []byte) []byte { return w.appendStacks(dst, t) })
	c.list("timeDeltas", t.appendTimes)
	if isCPUTime(event) {
		t.periods(c, "threadCPUDelta", func(dst []byte, period uint64) []byte { return strconv.AppendUint(dst, period/1e3, 10) })
	}
	unit, kind := float64(totals.periods)/float64(totals.samples), "samples"
	if analyze.IsTime(event) && (totals.uneven || !isCPUTime(event)) {
		unit, kind = 1e6, "tracing-ms"
	}
	if c.text = append(c.text, `,"weightType":"`+kind+`"`...); kind == "samples" && !totals.uneven {
		c.text = append(c.text, `,"weight":null`...)
		return
	}
	t.periods(c, "weight", func(dst []byte, period uint64) []byte {
		return strconv.AppendFloat(dst, math.Round(float64(period)/unit*1e6)/1e6, 'f', -1, 64)
	})
}

func (w *trackWriter) appendStacks(dst []byte, t *track) []byte {
	nodes := []int32{none} // by the number of locations of the last path
	for _, p := range t.parts {
		for paths := varints(p.paths); len(paths) > 0; {
			nodes = nodes[:1+paths.next()]
			node := nodes[len(nodes)-1]
			for range paths.next() {
				run := w.runs[paths.next()]
				for frame := run.start; frame < run.end; frame++ {
					node, _ = w.stacks.Intern(uint64(node), uint64(frame))
				}
				nodes = append(nodes, node)
			}
			dst = append(strconv.AppendInt(dst, int64(node), 10), ',')
		}
	}
	return dst
}

// appendTimes writes milliseconds to three places. Time never goes back, even if two recordings of a thread overlap.
func (t *track) appendTimes(dst []byte) []byte {
	var written uint64 // in microseconds
	for _, p := range t.parts {
		for times, time := varints(p.times), uint64(0); len(times) > 0; {
			time += times.next()
			delta := max((time-min(t.origin, time))/1e3, written) - written
			if written += delta; delta < 1000 {
				dst = append(dst, '0')
			} else {
				dst = strconv.AppendUint(dst, delta/1000, 10)
			}
			dst = append(dst, '.', '0'+byte(delta/100%10), '0'+byte(delta/10%10), '0'+byte(delta%10), ',')
		}
	}
	return dst
}

// periods writes a column that follows from the periods, which seldom change.
func (t *track) periods(c *columns, name string, spell func(dst []byte, period uint64) []byte) {
	c.list(name, func(dst []byte) []byte {
		for _, p := range t.parts {
			var text []byte
			for changes, period := varints(p.periods), uint64(0); len(changes) > 0; dst = append(dst, text...) {
				if change := changes.next(); change != 0 || text == nil {
					period ^= change
					text = append(spell(text[:0], period), ',')
				}
			}
		}
		return dst
	})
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
