package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/safetext"
)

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

// The versions of the Firefox Profiler's formats that the file follows. The profiler upgrades older ones as it loads.
const (
	processedVersion = 58
	geckoVersion     = 31
)
