package export

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/timeline"
)

// requestSize is where a request is cut. It leaves room for one more sample below what receivers take.
const requestSize = 4 << 20

// The numbers of fields in OpenTelemetry's profiles/v1development/profiles.proto, and in the messages that it uses.
const (
	otlpRequestResources, otlpRequestDictionary = 1, 2
	otlpResource, otlpResourceScopes            = 1, 2
	otlpResourceAttributes                      = 1
	otlpScope, otlpScopeProfiles                = 1, 2
	otlpScopeName                               = 1
	otlpKey, otlpValue                          = 1, 2
	otlpString, otlpInteger                     = 1, 3

	otlpProfileSampleType, otlpProfileSamples, otlpProfileTime, otlpProfileDuration = 1, 2, 3, 4
	otlpProfilePeriodType, otlpProfilePeriod, otlpProfileID, otlpProfileAttributes  = 5, 6, 7, 11

	otlpSampleStack, otlpSampleAttributes, otlpSampleValues                             = 1, 2, 4
	otlpMappingLimit, otlpMappingFile, otlpMappingAttributes                            = 2, 4, 5
	otlpLocationMapping, otlpLocationAddress, otlpLocationLines, otlpLocationAttributes = 1, 2, 3, 4
	otlpStackLocations                                                                  = 1
	otlpLinkTrace, otlpLinkSpan                                                         = 1, 2
)

// The tables of a ProfilesDictionary, by the numbers of their fields.
const (
	mappingTable = iota + 1
	locationTable
	functionTable
	linkTable
	stringTable
	attributeTable
	stackTable
)

// otlpWriter writes the samples of one recording, with a resource for each process and in it a profile for each event.
type otlpWriter struct {
	*Sums
	resource map[string]string
	deliver  func(request []byte, samples uint64)
	limits   []uint64          // by object, past the highest address
	frames   []profile.FrameID // by rank
	otlpRequest
}

// otlpRequest is the one being filled. Each has a dictionary of its own.
type otlpRequest struct {
	tables    [stackTable + 1]table[string] // of encoded entries
	locations []uint64                      // by the rank of a frame
	profiles  []*otlpProfile
	size      int
}

type otlpProfile struct {
	pid     int32
	event   *perfdata.Event
	encoded message // its samples
	samples uint64
}

// WriteOTLP passes serialized ExportProfilesServiceRequests to deliver, each with the number of samples in it.
// The same samples always give the same bytes. The attributes override those that the recording implies.
func (s *Sums) WriteOTLP(resource map[string]string, deliver func(request []byte, samples uint64)) {
	w := &otlpWriter{Sums: s, resource: resource, deliver: deliver, limits: make([]uint64, len(s.Timeline.Objects()))}
	for id := range s.Frames {
		if object := s.Places[id].Object; object != nil {
			w.limits[object.ID] = max(w.limits[object.ID], w.address(id)+1)
		}
	}
	var frameRanks []int32
	frameRanks, w.frames = s.rankFrames()
	threadRanks, _ := rank(s.Contexts, s.compareThreads)
	const before = 3 // the steps that are not frames
	paths := s.spell(func(dst []int32, sample *profile.Sample, frames []profile.FrameID) []int32 {
		context := &s.Contexts[sample.Context]
		dst = append(dst, context.Pid, context.Event, threadRanks[sample.Context])
		for _, frame := range frames {
			dst = append(dst, frameRanks[frame])
		}
		return dst
	})
	var scratch []path
	for span := range paths.spans() {
		for group := range paths.groups(span, &scratch) {
			if w.add(&s.Contexts[group[0].context()], group[0].steps()[before:], weightOf(group)); w.size >= requestSize {
				w.flush()
			}
		}
	}
	w.flush()
}

// entry returns the index of an encoded entry. Each table starts with its zero value.
func (w *otlpWriter) entry(kind int, encoded []byte) uint64 {
	const framing = 4
	t := &w.tables[kind]
	if t.values == nil {
		t.id("")
	}
	known := len(t.values)
	id := t.id(string(encoded))
	if len(t.values) > known {
		w.size += len(encoded) + framing
	}
	return uint64(id)
}

func (w *otlpWriter) text(s string) uint64 { return w.entry(stringTable, []byte(safetext.Clean(s))) }

func textValue(s string) message { return message(nil).bytes(otlpString, []byte(safetext.Clean(s))) }

func integerValue(n int64) message { return message(nil).always(otlpInteger, uint64(n)) }

func (w *otlpWriter) attribute(key string, value message) uint64 {
	return w.entry(attributeTable, message(nil).number(otlpKey, w.text(key)).bytes(otlpValue, value))
}

func (w *otlpWriter) add(context *profile.Context, frames []int32, weight profile.Weight) {
	const profileOverhead = 512
	event := w.Header.Events[context.Event]
	if n := len(w.profiles); n == 0 || w.profiles[n-1].pid != context.Pid || w.profiles[n-1].event != event {
		w.profiles, w.size = append(w.profiles, &otlpProfile{pid: context.Pid, event: event}), w.size+profileOverhead
		for key, value := range w.resource {
			w.size += len(key) + len(value)
		}
	}
	locations := make(message, 0, 256)
	for _, frame := range frames {
		if *dense.At(&w.locations, frame) == 0 {
			w.locations[frame] = w.location(int(w.frames[frame]))
		}
		locations = locations.element(w.locations[frame])
	}
	thread := packed(w.attribute("thread.name", textValue(w.Comm(context))), w.attribute("thread.id", integerValue(int64(context.Tid))))
	sample := message(nil).number(otlpSampleStack, w.entry(stackTable, message(nil).bytes(otlpStackLocations, locations)))
	sample = sample.bytes(otlpSampleAttributes, thread).bytes(otlpSampleValues, packed(weight.Period))
	p := w.profiles[len(w.profiles)-1]
	p.encoded, p.samples, w.size = p.encoded.bytes(otlpProfileSamples, sample), p.samples+weight.Count, w.size+len(sample)+2
}

// address is an offset in a frame's object, so that where the kernel was loaded stays on this machine.
func (w *otlpWriter) address(id int) uint64 {
	frame, object := &w.Frames[id], w.Places[id].Object
	switch {
	case object == nil || object.Kind == locate.KindKernel && object.Start == 0:
		return 0
	case frame.Mode.IsKernel():
		return instruction(frame) - min(object.Start, instruction(frame))
	}
	return instruction(frame)
}

// hasLinkersID tells a GNU build id from the hashes and keys that stand in for one.
func (w *otlpWriter) hasLinkersID(object *timeline.Object) bool {
	code := w.Resolver.Table(object).Found.Code
	return object.BuildID != "" && object.Kind != locate.KindJIT && (code == nil || len(code.BuildID) > 0)
}

func (w *otlpWriter) location(id int) uint64 {
	var location message
	place := &w.Places[id]
	if object := place.Object; object != nil {
		mapping := message(nil).number(otlpMappingLimit, w.limits[object.ID]).number(otlpMappingFile, w.text(object.Name))
		if w.hasLinkersID(object) {
			buildID := textValue(hex.EncodeToString([]byte(object.BuildID)))
			mapping = mapping.bytes(otlpMappingAttributes, packed(w.attribute("process.executable.build_id.gnu", buildID)))
		}
		location = location.number(otlpLocationMapping, w.entry(mappingTable, mapping)).number(otlpLocationAddress, w.address(id))
	}
	for depth := w.innermost(place); depth <= place.Inlined(); depth++ {
		line := place.Line(depth)
		if !w.Lines {
			line.File, line.Line = "", 0
		}
		function := message(nil).fields(w.text(functionName(place, depth)), 0, w.text(line.File), uint64(line.Start))
		location = location.numbers(otlpLocationLines, w.entry(functionTable, function), uint64(line.Line))
	}
	kind := "native"
	if w.Frames[id].Mode.IsKernel() {
		kind = "kernel"
	}
	return w.entry(locationTable, location.bytes(otlpLocationAttributes, packed(w.attribute("profile.frame.type", textValue(kind)))))
}

// span returns when the samples were taken. A recording with no clock is taken to have ended when it was last written.
func (w *otlpWriter) span() (start, duration uint64) {
	h := w.Header
	duration = h.Duration()
	switch {
	case h.Clock.WallTime != 0:
		return h.Clock.Wall(cmp.Or(h.FirstSample, h.Clock.Clock)), duration
	case h.ModTime.IsZero():
		return uint64(time.Now().UnixNano()) - duration, duration
	}
	return uint64(h.ModTime.UnixNano()) - duration, duration
}

// describe appends all of a profile but its samples and its id.
func (w *otlpWriter) describe(p *otlpProfile) message {
	name, unit := p.event.Name, "count"
	switch {
	case name == perfdata.OffCPUName:
		name = "off_cpu"
	case name == analyze.WallName:
		name = "wall"
	case isCPUTime(p.event):
		name = "cpu"
	}
	if analyze.IsTime(p.event) {
		unit = "nanoseconds"
	}
	start, duration := w.span()
	m := p.encoded.numbers(otlpProfileSampleType, w.text(name), w.text(unit))
	m = m.fixed64(otlpProfileTime, start)
	m = m.number(otlpProfileDuration, duration).numbers(otlpProfilePeriodType, w.text(name), w.text(unit))
	attributes := packed(w.attribute("perfx.event", textValue(p.event.Name)), w.attribute("perfx.samples", integerValue(int64(p.samples))))
	return m.number(otlpProfilePeriod, nominalPeriod(p.event)).bytes(otlpProfileAttributes, attributes)
}

func (w *otlpWriter) describeProcess(pid int32) (resource message) {
	name := w.Timeline.LastComm(pid)
	attributes := map[string]message{
		"service.name": textValue("unknown_service:" + name), "process.executable.name": textValue(name), "process.pid": integerValue(int64(pid)),
	}
	if host := w.Header.Hostname; host != "" {
		attributes["host.name"] = textValue(host)
	}
	for key, value := range w.resource {
		attributes[safetext.Clean(key)] = textValue(value)
	}
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		resource = resource.bytes(otlpResourceAttributes, message(nil).bytes(otlpKey, []byte(key)).bytes(otlpValue, attributes[key]))
	}
	return resource
}

func (w *otlpWriter) dictionary() (dictionary message) {
	w.tables[linkTable].id(string(message(nil).bytes(otlpLinkTrace, make([]byte, 16)).bytes(otlpLinkSpan, make([]byte, 8))))
	for kind := mappingTable; kind <= stackTable; kind++ {
		if w.tables[kind].values == nil {
			w.entry(kind, nil)
		}
		for _, encoded := range w.tables[kind].values {
			dictionary = dictionary.bytes(uint64(kind), []byte(encoded))
		}
	}
	return dictionary
}

// flush delivers the request, unless it is empty, and begins another.
func (w *otlpWriter) flush() {
	if len(w.profiles) == 0 {
		return
	}
	var samples uint64
	for _, p := range w.profiles {
		p.encoded, samples = w.describe(p), samples+p.samples
	}
	dictionary := w.dictionary()
	dictionarySum := sha256.Sum256(dictionary)
	var request message
	for rest := w.profiles; len(rest) > 0; {
		pid := rest[0].pid
		resource, scope := w.describeProcess(pid), message(nil).bytes(otlpScope, message(nil).bytes(otlpScopeName, []byte("perfx")))
		for ; len(rest) > 0 && rest[0].pid == pid; rest = rest[1:] {
			// An id that follows from the content lets a back end drop a request that it got twice.
			id := sha256.Sum256(slices.Concat(dictionarySum[:], resource, rest[0].encoded))
			scope = scope.bytes(otlpScopeProfiles, rest[0].encoded.bytes(otlpProfileID, id[:16]))
		}
		request = request.bytes(otlpRequestResources, message(nil).bytes(otlpResource, resource).bytes(otlpResourceScopes, scope))
	}
	w.deliver(request.bytes(otlpRequestDictionary, dictionary), samples)
	w.otlpRequest = otlpRequest{}
}
