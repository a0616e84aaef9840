package export

import (
	"io"
	"slices"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
)

// The indexes of the categories that meta lists.
const (
	categoryOther = iota
	categoryUser
	categoryKernel
	categoryJIT
)

// maxExactInteger bounds the integers that JavaScript holds exactly.
const maxExactInteger = 1 << 53

// firefox gathers the Firefox Profiler's processed format. Each track has its own tables, which are subsets of these.
type firefox struct {
	*Options
	out    io.Writer
	header *perfdata.Header // of all the recordings

	strings   table[string]
	sources   table[string]
	libraries table[library]
	symbols   table[nativeSymbol]
	functions table[function]
	frames    []frame
	runs      []frameRun
	tracks    []*track
	trackIDs  map[trackKey]*track
	events    []eventTotals

	// Of the current recording.
	recording   *perfdata.Header
	recordings  int
	runIDs      []int32 // by location, plus one
	late        []lateRun
	outlines    map[outlineKey]outline
	threadParts [][]*part // by thread, then event
	objects     []int32   // their libraries, plus one
}

type (
	library struct {
		Arch       string `json:"arch"`
		Name       string `json:"name"`
		Path       string `json:"path"`
		DebugName  string `json:"debugName"`
		DebugPath  string `json:"debugPath"`
		BreakpadID string `json:"breakpadId"`
		CodeID     any    `json:"codeId"`
		name       int32
	}
	nativeSymbol struct {
		library, name int32
		address, size int64
	}
	function struct{ name, library, source int32 }
	frame    struct {
		address                                 int64
		depth, category, function, symbol, line int32
	}
	// frameRun is a location's frames, the outermost first.
	frameRun struct{ start, end int32 }
	// lateRun is a location in the kernel, whose symbols are still being read while the samples are.
	lateRun struct {
		id       int32
		location *Location
	}
	// outline is what the frames of one out-of-line function share.
	outline    struct{ name, symbol, function int32 }
	outlineKey struct {
		start   uint64
		object  int32
		version uint32
	}
	eventTotals struct {
		samples, periods, first uint64
		uneven, waits           bool
	}
)

// NewFirefox returns a sink that writes, when it is closed, a file for profiler.firefox.com.
func NewFirefox(out io.Writer, header *perfdata.Header, options *Options) Sink {
	f := &firefox{Options: options, out: out, header: header, trackIDs: map[trackKey]*track{}}
	for _, event := range header.Events {
		f.events = append(f.events, eventTotals{waits: analyze.HasWaits(event)})
	}
	return f
}

func (f *firefox) Begin(header *perfdata.Header) {
	f.recording, f.runIDs, f.threadParts, f.objects, f.outlines = header, nil, nil, nil, map[outlineKey]outline{}
	f.recordings++
}

func (f *firefox) Add(row *Row) error {
	known := dense.At(dense.At(&f.threadParts, row.Thread.ID), row.Event)
	if *known == nil {
		*known = f.part(row)
	}
	p, time, totals := *known, row.Time, &f.events[row.Event]
	if totals.waits {
		time -= min(time, row.Period) // a wait is recorded as it ends, and drawn from its start
	}
	if f.header.Clock.WallTime != 0 {
		time = f.recording.Clock.Wall(time)
	}
	if totals.samples++; totals.samples == 1 {
		totals.first = row.Period
	}
	totals.periods, totals.uneven = totals.periods+row.Period, totals.uneven || row.Period != totals.first
	for _, location := range slices.Backward(p.begin(row, time)) {
		run := dense.At(&f.runIDs, location)
		if *run == 0 {
			*run = f.addRun(row.Locations[location]) + 1
		}
		p.addRun(*run - 1)
	}
	return nil
}

func (f *firefox) addRun(l *Location) int32 {
	id := int32(len(f.runs))
	if f.runs = append(dense.Room(f.runs, 1), frameRun{}); l.Frame.Mode.IsKernel() {
		f.late = append(f.late, lateRun{id, l})
	} else {
		f.runs[id] = f.addFrames(l)
	}
	return id
}

func (f *firefox) End() error {
	for _, late := range f.late {
		f.runs[late.id] = f.addFrames(late.location.Named())
	}
	f.late = nil
	return nil
}

func (f *firefox) part(row *Row) *part {
	key := trackKey{processKey{f.recording.Hostname, row.Thread.Pid, row.Thread.Process}, row.Thread.Tid, row.Event}
	t := f.trackIDs[key]
	if t == nil {
		t = &track{trackKey: key}
		f.tracks, f.trackIDs[key] = append(f.tracks, t), t
	}
	if t.recording != f.recordings {
		t.parts, t.recording = append(t.parts, new(part)), f.recordings
	}
	return t.parts[len(t.parts)-1]
}

func (f *firefox) Close() error {
	start, writers := f.arrange(), make([]trackWriter, parallel.Workers())
	err := parallel.NewPrinter(f.out).Print(1+len(f.tracks), func(dst []byte, worker, piece int) []byte {
		if piece == 0 {
			return f.appendHead(dst, start)
		}
		if writers[worker].firefox = f; piece > 1 {
			dst = append(dst, ",\n"...)
		}
		return writers[worker].append(dst, f.tracks[piece-1])
	})
	if err == nil {
		_, err = io.WriteString(f.out, "]}\n")
	}
	return err
}
