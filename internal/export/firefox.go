package export

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/timeline"
)

// The versions of the Firefox Profiler's formats that the file follows. The profiler upgrades older ones as it loads.
const (
	processedVersion = 58
	geckoVersion     = 31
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

// none is an index that is written as null, or as -1.
const none = -1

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
		f.events = append(f.events, eventTotals{waits: hasWaits(event)})
	}
	return f
}

func (f *firefox) Begin(header *perfdata.Header) {
	f.recording, f.runIDs, f.threadParts, f.objects, f.outlines = header, nil, nil, nil, map[outlineKey]outline{}
	f.recordings++
}

func (f *firefox) Add(row *Row) error {
	known := slot(slot(&f.threadParts, row.Thread.ID), row.Event)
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
		run := slot(&f.runIDs, location)
		if *run == 0 {
			*run = f.addRun(row.Locations[location]) + 1
		}
		p.addRun(*run - 1)
	}
	return nil
}

func (f *firefox) addRun(l *Location) int32 {
	id := int32(len(f.runs))
	if f.runs = append(room(f.runs, 1), frameRun{}); l.Frame.Mode.IsKernel() {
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

func (f *firefox) addFrames(l *Location) frameRun {
	shared, library := frame{address: none, symbol: none, line: none, category: category(l)}, int32(none)
	if l.Object != nil {
		library = f.library(l.Object)
	}
	outline := f.outline(l, library)
	// JavaScript cannot hold a whole address, and generated code has no file to be relative to.
	if address := instruction(&l.Frame) - l.Base; library != none && shared.category != categoryJIT && address < maxExactInteger {
		shared.address, shared.symbol = int64(address), outline.symbol
	}
	start := int32(len(f.frames))
	for depth := l.Inlined(); depth >= f.innermost(&l.Place); depth-- {
		next, own := shared, function{outline.name, library, none}
		if next.depth = int32(l.Inlined() - depth); next.depth > 0 {
			own.name = f.strings.id(functionName(&l.Place, depth))
		}
		if line := l.Line(depth); f.Lines && line.File != "" {
			own.source, next.line = f.sources.id(line.File), int32(min(max(line.Line, none), math.MaxInt32))
		}
		if next.function = outline.function; own != f.functions.values[next.function] {
			next.function = f.functions.id(own)
		}
		f.frames = append(room(f.frames, 1), next)
	}
	return frameRun{start, int32(len(f.frames))}
}

// outline spares most frames the hashing of a long name.
func (f *firefox) outline(l *Location, library int32) outline {
	key := outlineKey{l.Symbol.Start, l.Frame.Object, l.Frame.Version}
	if l.Symbol.Name == "" {
		key.start = math.MaxUint64
	}
	o, known := f.outlines[key]
	if !known {
		o = outline{name: f.strings.id(functionName(&l.Place, l.Inlined())), symbol: none}
		o.function = f.functions.id(function{o.name, library, none})
		if address := l.Symbol.Start - l.Base; l.Symbol.Name != "" && library != none && address < maxExactInteger {
			o.symbol = f.symbols.id(nativeSymbol{library, o.name, int64(address), int64(min(l.Symbol.End-l.Symbol.Start, maxExactInteger))})
		}
		f.outlines[key] = o
	}
	return o
}

func category(l *Location) int32 {
	switch {
	case l.Frame.Mode.IsKernel():
		return categoryKernel
	case l.Object == nil:
		return categoryOther
	case l.Object.Kind == locate.KindJIT:
		return categoryJIT
	}
	return categoryUser
}

func (f *firefox) library(object *timeline.Object) int32 {
	id := slot(&f.objects, object.ID)
	if *id == 0 {
		name, path := safetext.Clean(object.ShortName), safetext.Clean(object.Name)
		lib := library{f.recording.Arch, name, path, name, path, breakpadID(object.BuildID), nil, f.strings.id(name)}
		if object.BuildID != "" {
			lib.CodeID = hex.EncodeToString([]byte(object.BuildID))
		}
		*id = f.libraries.id(lib) + 1
	}
	return *id - 1
}

// breakpadID spells the first 16 bytes of a build id as a little-endian GUID, and then an age of zero.
func breakpadID(buildID string) string {
	var id [16]byte
	copy(id[:], buildID)
	slices.Reverse(id[0:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
	return fmt.Sprintf("%X0", id)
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

// appendHead appends all that comes before the first track.
func (f *firefox) appendHead(dst []byte, start uint64) []byte {
	sources := make([]int32, len(f.sources.values))
	for i, file := range f.sources.values {
		sources[i] = f.strings.id(safetext.Clean(file))
	}
	head, _ := json.Marshal(map[string]any{ // every value can be written
		"meta": f.meta(start), "libs": append([]library{}, f.libraries.values...),
		"shared": map[string]any{
			"stringArray": append([]string{}, f.strings.values...),
			"sources":     map[string]any{"length": len(sources), "filename": sources, "uuid": make([]any, len(sources))},
		},
	})
	return append(append(dst, head[:len(head)-1]...), `,"threads":[`...)
}

// arrange gives the tracks their names, their ids and their time zero, and returns the time of day then, if known.
// The profiler needs ids to be unique, so one that comes back gets a suffix.
func (f *firefox) arrange() (start uint64) {
	origins, events := map[string]uint64{}, map[int32]bool{}
	clock := func(t *track) string {
		if f.header.Clock.WallTime != 0 {
			return ""
		}
		return t.host
	}
	hosts := map[string]bool{}
	for _, t := range f.tracks {
		// Recordings may be given in any order.
		slices.SortStableFunc(t.parts, func(a, b *part) int { return cmp.Compare(a.first, b.first) })
		if origin, known := origins[clock(t)]; !known || t.parts[0].first < origin {
			origins[clock(t)] = t.parts[0].first
		}
		hosts[t.host], events[t.event] = true, true
	}
	pids, pidUses, tidUses := map[processKey]string{}, map[int32]int{}, map[int32]int{}
	unique := func(id int32, uses map[int32]int) string {
		if uses[id]++; uses[id] > 1 {
			return fmt.Sprintf("%d.%d", id, uses[id]-1)
		}
		return strconv.Itoa(int(id))
	}
	hasMain := map[processKey]bool{}
	for _, t := range f.tracks {
		if pids[t.processKey] == "" {
			pids[t.processKey] = unique(t.pid, pidUses)
		}
		t.about = trackHead{
			ProcessType: "default", Name: t.parts[len(t.parts)-1].thread.Name, ProcessName: t.process, PausedRanges: []any{},
			Pid: pids[t.processKey], Tid: unique(t.tid, tidUses), IsMainThread: t.pid == t.tid && !hasMain[t.processKey],
		}
		t.origin, hasMain[t.processKey] = origins[clock(t)], hasMain[t.processKey] || t.about.IsMainThread
		if len(events) > 1 {
			t.about.Name += " [" + safetext.Clean(f.header.Events[t.event].Name) + "]"
		}
		if len(hosts) > 1 {
			t.about.ProcessName += " on " + safetext.Clean(t.host)
		}
	}
	if f.header.Clock.WallTime == 0 {
		return 0
	}
	return origins[""]
}

func (f *firefox) meta(start uint64) map[string]any {
	category := func(name, color string) any {
		return map[string]any{"name": name, "color": color, "subcategories": []string{"Other"}}
	}
	h, interval := f.header, 1.0
	if at := slices.IndexFunc(f.events, func(e eventTotals) bool { return e.periods > 0 }); at >= 0 && isCPUTime(h.Events[at]) {
		interval = milliseconds(f.events[at].periods / f.events[at].samples)
	}
	return map[string]any{
		"version": geckoVersion, "preprocessedProfileVersion": processedVersion,
		"product": cmp.Or(safetext.Clean(h.Hostname), "perfx"), "importedFrom": "perfx",
		"arguments": safetext.Clean(strings.Join(h.CommandLine, " ")),
		"oscpu":     safetext.Clean("Linux " + h.OSRelease), "CPUName": safetext.Clean(h.CPUDescription), "logicalCPUs": h.CPUsOnline,
		"interval": interval, "startTime": milliseconds(start), "processType": 0, "stackwalk": 1,
		"symbolicated": true, "usesOnlyOneStackType": true, "sourceCodeIsNotOnSearchfox": true, "markerSchema": []any{},
		"sampleUnits": map[string]string{"time": "ms", "eventDelay": "ms", "threadCPUDelta": "µs"},
		"categories": []any{
			categoryOther: category("Other", "grey"), categoryUser: category("User", "yellow"),
			categoryKernel: category("Kernel", "orange"), categoryJIT: category("JIT", "green"),
		},
	}
}

func milliseconds(nanoseconds uint64) float64 { return float64(nanoseconds) / 1e6 }
