package export

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/analyze"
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

// none is an index that is written as null, or as -1.
const none = -1

// firefox gathers the Firefox Profiler's processed format. Each track has its own tables, which are subsets of these.
type firefox struct {
	*Options
	out    io.Writer
	header *perfdata.Header // of all the recordings

	strings   table[string]
	sources   table[int32] // of strings
	libraries table[library]
	symbols   table[nativeSymbol]
	functions table[function]
	frames    []frame
	tracks    []*track
	trackIDs  map[trackKey]*track
	events    []eventTotals

	// Of the current recording.
	recording    *perfdata.Header
	frameRuns    []frameRun // by location
	runsByFrame  map[frameKey]frameRun
	threadTracks [][]*track // by thread, then event
	objects      []int32    // their libraries, plus one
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
	frameKey struct {
		offset       uint64
		object       int32
		version      uint32
		mode, isCall uint8
	}
	eventTotals struct {
		samples, periods, first uint64
		uneven                  bool
	}
)

// NewFirefox returns a sink that writes, when it is closed, a file for profiler.firefox.com.
func NewFirefox(out io.Writer, header *perfdata.Header, options *Options) Sink {
	return &firefox{Options: options, out: out, header: header, trackIDs: map[trackKey]*track{}, events: make([]eventTotals, len(header.Events))}
}

func (f *firefox) Begin(session *analyze.Session) error {
	f.recording, f.frameRuns, f.threadTracks, f.objects, f.runsByFrame = session.Header, nil, nil, nil, map[frameKey]frameRun{}
	return nil
}

func (f *firefox) Add(row *Row) error {
	t := slot(slot(&f.threadTracks, row.Thread.ID), row.Event)
	if *t == nil {
		*t = f.track(row)
	}
	time, totals := row.Time, &f.events[row.Event]
	if f.header.Clock.WallTime != 0 {
		time = f.recording.Clock.Wall(time)
	}
	if totals.samples++; totals.samples == 1 {
		totals.first = row.Period
	}
	totals.periods, totals.uneven = totals.periods+row.Period, totals.uneven || row.Period != totals.first
	(*t).begin(row, time)
	for _, location := range slices.Backward(row.Path) {
		run := slot(&f.frameRuns, location.ID)
		if run.end == 0 {
			*run = f.addFrames(location)
		}
		(*t).addFrames(*run)
	}
	return nil
}

func (f *firefox) track(row *Row) *track {
	key := trackKey{processKey{f.recording.Hostname, row.Thread.Pid, row.Thread.Process}, row.Thread.Tid, row.Event}
	if f.trackIDs[key] == nil {
		f.trackIDs[key] = &track{trackKey: key}
		f.tracks = append(f.tracks, f.trackIDs[key])
	}
	return f.trackIDs[key]
}

func (f *firefox) addFrames(l *Location) frameRun {
	// Two workers may have named the same frame at once.
	key := frameKey{l.Frame.Offset, l.Frame.Object, l.Frame.Version, uint8(l.Frame.Mode), uint8(flag(l.Frame.Return))}
	if run, known := f.runsByFrame[key]; known {
		return run
	}
	shared, library := frame{address: none, symbol: none, category: category(l)}, int32(none)
	if l.Object != nil {
		library = f.library(l.Object)
	}
	// JavaScript cannot hold a whole address, and generated code has no file to be relative to.
	if address := instruction(&l.Frame) - l.Base; library != none && shared.category != categoryJIT && address < 1<<53 {
		if shared.address = int64(address); l.Symbol.Name != "" {
			name := f.strings.id(functionName(&l.Place, l.Inlined()))
			shared.symbol = f.symbols.id(nativeSymbol{library, name, int64(l.Symbol.Start - l.Base), int64(l.Symbol.End - l.Symbol.Start)})
		}
	}
	start := int32(len(f.frames))
	for depth := l.Inlined(); depth >= f.innermost(&l.Place); depth-- {
		next, source := shared, int32(none)
		if next.depth, next.line = int32(l.Inlined()-depth), none; f.Lines && l.Line(depth).File != "" {
			source, next.line = f.sources.id(f.strings.id(safetext.Clean(l.Line(depth).File))), int32(l.Line(depth).Line)
		}
		next.function = f.functions.id(function{f.strings.id(functionName(&l.Place, depth)), library, source})
		f.frames = append(f.frames, next)
	}
	f.runsByFrame[key] = frameRun{start, int32(len(f.frames))}
	return f.runsByFrame[key]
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
	start := f.arrange()
	sources := table[int32]{values: append([]int32{}, f.sources.values...)}
	head, err := json.Marshal(map[string]any{
		"meta": f.meta(start), "libs": append([]library{}, f.libraries.values...),
		"shared": map[string]any{
			"stringArray": append([]string{}, f.strings.values...),
			"sources":     map[string]any{"length": len(sources.values), "filename": sources.values, "uuid": make([]any, len(sources.values))},
		},
	})
	if err != nil {
		return err
	}
	if _, err := f.out.Write(append(head[:len(head)-1], `,"threads":[`...)); err != nil {
		return err
	}
	writers := make([]trackWriter, parallel.Workers())
	err = parallel.NewPrinter(f.out).Print(len(f.tracks), func(dst []byte, worker, index int) []byte {
		if writers[worker].firefox = f; index > 0 {
			dst = append(dst, ",\n"...)
		}
		return writers[worker].append(dst, f.tracks[index])
	})
	if err == nil {
		_, err = io.WriteString(f.out, "]}\n")
	}
	return err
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
		if origin, known := origins[clock(t)]; !known || t.first < origin {
			origins[clock(t)] = t.first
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
			ProcessType: "default", Name: t.thread.Name, ProcessName: t.process, PausedRanges: []any{},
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
