package export

import (
	"encoding/binary"
	"sync"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/timeline"
)

// Sink writes a format that keeps every sample. It is given one recording after another.
type Sink interface {
	// Begin starts a recording, whose threads and locations are numbered afresh.
	Begin(header *perfdata.Header)
	// Add takes a sample, which is reused for the next. Samples come in time order.
	Add(row *Row) error
	// End ends the recording.
	End() error
	Close() error
}

// Row is one sample.
type Row struct {
	Time, Period uint64
	Event        int32 // its number among those of all the recordings
	CPU          int32 // -1 if the sample does not say
	Thread       *Thread
	Sampled      int32       // a location
	Path         []int32     // locations, leaf first; it starts in the sampled function
	Locations    []*Location // by number, which depends on scheduling
}

// Thread is a thread while it and its process have one name. Its names are clean.
type Thread struct {
	ID            int32 // small, for a sink's own tables; it depends on scheduling
	Pid, Tid      int32
	Name, Process string

	dropped bool
}

// Location is a frame. Its other fields are set once Named has returned.
type Location struct {
	Frame profile.Frame
	profile.Place
	Base uint64 // Frame.Offset less this is the distance from the start of the object's image

	stream *stream
	naming sync.Once
}

// stream is what the workers share while they pass one recording to a sink.
type stream struct {
	*Options
	session *analyze.Session
	sink    Sink
	events  []int32

	mutex     sync.Mutex
	threads   []*Thread
	threadIDs map[threadKey]*Thread
	locations []*Location
	frames    profile.FrameSet // beside locations

	row Row
}

type threadKey struct {
	pid, tid      int32
	name, process timeline.CommID
}

// Stream passes a recording's samples to a sink. Events has the number that each of its events has there,
// or -1 for one to leave out.
func Stream(session *analyze.Session, events []int32, options *Options, sink Sink) error {
	sink.Begin(session.Header)
	s := &stream{
		Options: options, session: session, sink: sink, events: events,
		threadIDs: map[threadKey]*Thread{},
	}
	session.Expect(options.Detail())
	err := session.Stream(s, nil, func(worker *analyze.Worker) analyze.Formatter {
		e := &rowEncoder{stream: s, worker: worker, cursor: worker.Timeline.NewCursor()}
		e.placeOf = func(frame profile.FrameID) *profile.Place {
			id := e.location(frame).id
			return &e.named[id].Named().Place
		}
		return e
	})
	if err != nil {
		return err
	}
	return sink.End()
}

// rowEncoder names one worker's samples, and packs them as rows of numbers for the stream to take in order.
type rowEncoder struct {
	*stream
	worker  *analyze.Worker
	cursor  *timeline.Cursor
	known   []knownFrame // by the worker's frame
	named   []*Location  // the stream's, when it last looked
	spare   []Location
	placeOf func(profile.FrameID) *profile.Place
	recent  [256]struct {
		threadKey
		*Thread
	}
}

// knownFrame is small, so that a sample's frames are found in the processor's cache.
type knownFrame struct {
	id             int32
	known, dropped bool
}

func (e *rowEncoder) AppendRecord(dst []byte, _ *analyze.Record) []byte { return dst }

func (e *rowEncoder) AppendSample(dst []byte, sample *analyze.Sample) []byte {
	event, thread := e.events[sample.Event.Index], e.thread(sample)
	if event < 0 || thread.dropped {
		return dst
	}
	sampled := e.location(sample.Stack[0])
	if sampled.dropped {
		return dst
	}
	path, order := wholePath(sample.Stack, e.placeOf), binary.LittleEndian
	dst = order.AppendUint64(order.AppendUint64(dst, sample.Time), sample.Period)
	for _, number := range [...]int32{event, sample.CPU, thread.ID, sampled.id, int32(len(path))} {
		dst = order.AppendUint32(dst, uint32(number))
	}
	for _, frame := range path {
		dst = order.AppendUint32(dst, uint32(e.location(frame).id))
	}
	return dst
}

// Write unpacks what AppendSample packed.
func (s *stream) Write(rows []byte) (int, error) {
	s.mutex.Lock()
	threads := s.threads
	s.row.Locations = s.locations
	s.mutex.Unlock()
	row, order, size := &s.row, binary.LittleEndian, len(rows)
	next := func() (number int32) {
		number, rows = int32(order.Uint32(rows)), rows[4:]
		return number
	}
	s.KeptAny = s.KeptAny || size > 0
	for len(rows) > 0 {
		row.Time, row.Period, rows = order.Uint64(rows), order.Uint64(rows[8:]), rows[16:]
		row.Event, row.CPU, row.Thread, row.Sampled, row.Path = next(), next(), threads[next()], next(), row.Path[:0]
		for range next() {
			row.Path = append(row.Path, next())
		}
		if err := s.sink.Add(row); err != nil {
			return 0, err
		}
	}
	return size, nil
}

func (e *rowEncoder) thread(sample *analyze.Sample) *Thread {
	key := threadKey{sample.Pid, sample.Tid, sample.Comm, sample.Comm}
	if key.pid != key.tid {
		key.process = e.cursor.At(key.pid, key.pid, sample.Time).Comm
	}
	recent := &e.recent[uint8(key.tid)]
	if recent.Thread != nil && recent.threadKey == key {
		return recent.Thread
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	thread := e.threadIDs[key]
	if thread == nil {
		name, process := e.worker.Timeline.Comm(key.name, key.tid), e.worker.Timeline.Comm(key.process, key.pid)
		thread = &Thread{
			ID: int32(len(e.threads)), Pid: key.pid, Tid: key.tid, Name: safetext.Clean(name), Process: safetext.Clean(process),
			dropped: !e.Filter.KeepsThread(name, key.pid, key.tid),
		}
		e.threads, e.threadIDs[key] = append(e.threads, thread), thread
	}
	recent.threadKey, recent.Thread = key, thread
	return thread
}

func (e *rowEncoder) location(id profile.FrameID) knownFrame {
	if int(id) >= len(e.known) || !e.known[id].known {
		e.name(id)
	}
	return e.known[id]
}

// name gives a frame the stream's number for it. It names the frame without the lock, since that may load a file.
// The kernel's symbols take tens of milliseconds to read, which a sink may not have to wait for.
func (e *rowEncoder) name(id profile.FrameID) {
	const batch = 256
	frame := e.worker.Frame(id)
	e.mutex.Lock()
	number := e.frames.Intern(frame.Offset, frame.Object, frame.Version, frame.Mode, frame.Return)
	if int(number) == len(e.locations) {
		if len(e.spare) == 0 {
			e.spare = make([]Location, batch)
		}
		e.spare[0].Frame, e.spare[0].stream = *frame, e.stream
		e.locations, e.spare = append(dense.Room(e.locations, 1), &e.spare[0]), e.spare[1:]
	}
	e.named = e.locations
	e.mutex.Unlock()
	location := e.named[number]
	if !frame.Mode.IsKernel() {
		location.Named()
	}
	*dense.At(&e.known, id) = knownFrame{int32(number), true, e.Filter.PicksPlaces() && !e.Filter.KeepsPlace(frame, &location.Named().Place)}
}

// Named names the location, if no one has yet, and returns it.
func (l *Location) Named() *Location {
	l.naming.Do(func() {
		session := l.stream.session
		l.Place = profile.Describe(l.Frame, session.Timeline.Objects(), session.Resolver, l.stream.Detail())
		switch {
		case l.Object == nil:
		case l.Object.Kind != locate.KindFile && l.Object.Kind != locate.KindVDSO:
			l.Base = l.Object.Start
		default:
			if table := session.Resolver.Table(l.Object); table.Found.Code != nil && len(table.Found.Code.Segments) > 0 {
				l.Base = l.Frame.Offset - table.Address(l.Frame.Offset) + table.Found.Code.Segments[0].Vaddr
			}
		}
	})
	return l
}
