package export

import (
	"cmp"
	"encoding/hex"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/timeline"
)

// The numbers of fields in pprof's profile.proto.
const (
	profileSampleType    = 1
	profileSample        = 2
	profileMapping       = 3
	profileLocation      = 4
	profileFunction      = 5
	profileString        = 6
	profileTime          = 9
	profileDuration      = 10
	profilePeriodType    = 11
	profilePeriod        = 12
	profileDefaultType   = 14
	sampleLocations      = 1
	sampleValues         = 2
	sampleLabel          = 3
	locationID           = 1
	locationMapping      = 2
	locationAddress      = 3
	locationLine         = 4
	mappingSpacingInBits = 40 // files are given made-up addresses, this far apart
)

// The steps of a path. Samples may come in any order, and this one is told by a path's head alone, yet keeps together
// the stacks of a leaf, which compress well.
const (
	pprofLeaf = iota
	pprofHash
	pprofThread
	pprofLocations
)

type pprofWriter struct {
	*Sums
	strings   table[string]
	functions table[pprofFunction]
	mappings  []*pprofMapping // by object
}

type pprofFunction struct {
	name, file string
	start      int
}

type pprofMapping struct {
	object                 *timeline.Object
	id, base, first, limit uint64 // base is added to an offset; first and limit are offsets
	weight                 uint64
	hasLines               bool
}

// WritePprof writes a profile.proto, not yet compressed. Each event has two values: its samples and their periods.
func (s *Sums) WritePprof(out io.Writer) error {
	w := &pprofWriter{Sums: s}
	w.text("")
	locations, frames := s.rankFrames()
	threads, contexts := rank(s.Contexts, s.compareThreads)
	used, sampled := make(marks, len(frames)), make(marks, len(contexts))
	paths := s.spell(func(dst []int32, sample *profile.Sample, frames []profile.FrameID) []int32 {
		thread := sampled.mark(threads[sample.Context])
		start := len(dst)
		dst = append(dst, locations[frames[0]], 0, thread)
		hash := uint32(thread)
		for _, frame := range frames {
			dst, hash = append(dst, used.mark(locations[frame])), hash*31+uint32(locations[frame])
		}
		dst[start+pprofHash] = int32(hash)
		return dst
	})
	labels := make([]message, len(contexts))
	for thread, context := range contexts {
		if sampled[thread].Load() {
			labels[thread] = w.labels(&s.Contexts[context])
		}
	}
	// Fields may come in any order, so the tables are made while the samples are written.
	var tables message
	err := parallel.Both(func() error { return s.writeSamples(out, paths, labels) }, func() error {
		sites := make([]profile.Site, len(frames))
		for step, frame := range frames {
			if used[step].Load() {
				sites[step] = profile.Site{Frame: &s.Frames[frame], Place: &s.Places[frame]}
			}
		}
		tables = w.appendTables(w.appendMappings(w.appendHead(nil), sites), sites)
		return nil
	})
	if err == nil {
		_, err = out.Write(tables)
	}
	return err
}

// marks are set side by side.
type marks []atomic.Bool

func (m marks) mark(i int32) int32 {
	if !m[i].Load() {
		m[i].Store(true)
	}
	return i
}

func (s *Sums) writeSamples(out io.Writer, paths *paths, labels []message) error {
	return paths.print(out, func(dst []byte, group []path) []byte {
		steps := group[0].steps()
		m, sample := message(dst).open(profileSample)
		m, list := m.open(sampleLocations)
		for _, step := range steps[pprofLocations:] {
			m = m.element(uint64(step + 1))
		}
		m, list = m.close(list).open(sampleValues)
		for _, event := range s.Events {
			var weight profile.Weight
			for _, p := range group {
				if int(s.Contexts[p.context()].Event) == event.Index {
					weight.Add(p.weight())
				}
			}
			m = m.element(weight.Count).element(weight.Period)
		}
		return append(m.close(list), labels[steps[pprofThread]]...).close(sample)
	})
}

func (w *pprofWriter) text(s string) uint64 { return uint64(w.strings.id(safetext.Clean(s))) }

func (w *pprofWriter) labels(c *profile.Context) (labels message) {
	labels = labels.numbers(sampleLabel, w.text("thread"), w.text(w.Comm(c)))
	labels = labels.numbers(sampleLabel, w.text("pid"), 0, uint64(c.Pid)).numbers(sampleLabel, w.text("tid"), 0, uint64(c.Tid))
	if len(w.Hosts) > 1 {
		labels = labels.numbers(sampleLabel, w.text("host"), w.text(w.Hosts[c.Host]))
	}
	return labels
}

// appendHead says what the values are. Go's compiler looks for the names that Go's own profiles have.
func (w *pprofWriter) appendHead(m message) message {
	var taken []string
	for i, event := range w.Events {
		count, name, unit := event.Name+" samples", event.Name, "count"
		if analyze.IsTime(event) {
			unit = "nanoseconds"
		}
		if i == 0 {
			if count = "samples"; isCPUTime(event) {
				name = "cpu"
			}
		}
		for slices.Contains(taken, name) { // pprof picks a value by its name
			count, name = count+"'", name+"'"
		}
		taken = append(taken, name)
		m = m.numbers(profileSampleType, w.text(count), w.text("count")).numbers(profileSampleType, w.text(name), w.text(unit))
		if i == 0 {
			m = m.numbers(profilePeriodType, w.text(name), w.text(unit)).number(profileDefaultType, w.text(name))
			m = m.number(profilePeriod, nominalPeriod(event))
		}
	}
	h := w.Header
	if h.Clock.WallTime != 0 && h.FirstSample != 0 {
		m = m.number(profileTime, h.Clock.Wall(h.FirstSample))
	}
	return m.number(profileDuration, h.Duration())
}

// appendMappings lists the objects. pprof takes the first for the program, so that is the most sampled one that is no library.
func (w *pprofWriter) appendMappings(m message, sites []profile.Site) message {
	w.mappings = make([]*pprofMapping, len(w.Timeline.Objects()))
	var order []*pprofMapping
	for _, site := range sites {
		if site.Frame == nil || site.Place.Object == nil {
			continue
		}
		object, mapping := site.Place.Object, w.mappings[site.Frame.Object]
		if mapping == nil {
			mapping = &pprofMapping{object: object, first: instruction(site.Frame)}
			order, w.mappings[object.ID] = append(order, mapping), mapping
		}
		mapping.first, mapping.limit = min(mapping.first, instruction(site.Frame)), site.Offset+1
		mapping.hasLines = mapping.hasLines || site.Line(0).File != ""
	}
	for _, use := range w.Objects() {
		if o := use.Object; o != nil && w.mappings[o.ID] != nil && o.Kind == locate.KindFile && !strings.Contains(o.ShortName, ".so") {
			w.mappings[o.ID].weight = 1 + use.Sampled.Count
		}
	}
	slices.SortStableFunc(order, func(a, b *pprofMapping) int { return cmp.Compare(b.weight, a.weight) })
	for i, mapping := range order {
		object, start := mapping.object, mapping.first
		if mapping.id = uint64(i + 1); object.Kind == locate.KindFile || object.Kind == locate.KindVDSO {
			mapping.base = mapping.id << mappingSpacingInBits
			start = mapping.base
		} else if object.Start != 0 {
			start = min(start, object.Start)
		}
		// Saying that it has functions keeps pprof from naming the rest with whatever file now has that path.
		const hasFunctions = 1
		lines := oneIf(mapping.hasLines && w.Lines)
		m = m.numbers(profileMapping, mapping.id, start, mapping.base+mapping.limit, 0, w.text(object.Name),
			w.text(hex.EncodeToString([]byte(object.BuildID))), hasFunctions, lines, lines, oneIf(w.Inlines))
	}
	return m
}

// appendTables lists the locations, whose ids are their places among the sites plus one, then their functions,
// and last all strings.
func (w *pprofWriter) appendTables(m message, sites []profile.Site) message {
	// Sites are in order of address, so most are in the functions of the one before.
	type recent struct {
		pprofFunction
		object *timeline.Object
		id     int32 // plus one
	}
	var (
		location message
		latest   []recent // from the outermost function
	)
	for i, site := range sites {
		if site.Frame == nil {
			continue
		}
		location = location[:0].number(locationID, uint64(i+1))
		address := instruction(site.Frame)
		if site.Place.Object != nil {
			mapping := w.mappings[site.Frame.Object]
			location, address = location.number(locationMapping, mapping.id), address+mapping.base
		}
		location = location.number(locationAddress, address)
		for depth := w.innermost(site.Place); depth <= site.Inlined(); depth++ {
			line := site.Line(depth)
			if !w.Lines {
				line.File, line.Line = "", 0
			}
			last := dense.At(&latest, int32(site.Inlined()-depth))
			if raw := (pprofFunction{site.Function(depth), line.File, line.Start}); last.id == 0 || raw != last.pprofFunction || site.Place.Object != last.object {
				*last = recent{raw, site.Place.Object, w.functions.id(pprofFunction{functionName(site.Place, depth), line.File, line.Start}) + 1}
			}
			location = location.numbers(locationLine, uint64(last.id), uint64(line.Line))
		}
		m = dense.Room(m, len(location)+16).bytes(profileLocation, location)
	}
	for i, function := range w.functions.values {
		// With no linker's name, pprof leaves the name as it is.
		m = m.numbers(profileFunction, uint64(i+1), w.text(function.name), 0, w.text(function.file), uint64(function.start))
	}
	for _, text := range w.strings.values {
		m = m.bytes(profileString, []byte(text))
	}
	return m
}
