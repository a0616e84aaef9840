package export

import (
	"encoding/hex"
	"io"

	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
)

// A row group ends at either size, which is all that is held in memory.
const (
	groupRows   = 1 << 17
	groupFrames = 1 << 21
)

// schemaVersion is in the file's metadata. Columns may be added without changing it.
const schemaVersion = "1"

// parquet writes a row for each sample. docs/fleet.md describes the columns.
type parquet struct {
	*Options
	file   *parquetFile
	header *perfdata.Header // of all the recordings

	host, time, clock, event, weight, process, pid, thread, tid, cpu column
	function, object, buildID, stack                                 column

	// Of the current recording. Strings are ids among the file's words.
	recording *perfdata.Header
	hostName  int32
	events    []int32
	threads   []threadWords
	locations []locationWords
}

type (
	threadWords struct {
		known         bool
		name, process int32
	}
	locationWords struct {
		functions       []int32 // the innermost first
		object, buildID int32
	}
)

// NewParquet returns a sink that writes a Parquet file as the samples come.
func NewParquet(out io.Writer, header *perfdata.Header, options *Options) Sink {
	p := &parquet{
		Options: options, header: header,
		host: column{name: "host", kind: words}, time: column{name: "time", kind: timestamps}, clock: column{name: "clock_ns"},
		event: column{name: "event", kind: words}, weight: column{name: "weight"},
		process: column{name: "process", kind: words}, pid: column{name: "pid"},
		thread: column{name: "thread", kind: words}, tid: column{name: "tid"}, cpu: column{name: "cpu"},
		function: column{name: "function", kind: words}, object: column{name: "object", kind: words},
		buildID: column{name: "build_id", kind: words}, stack: column{name: "stack", kind: wordLists},
	}
	p.file = newParquetFile(out, &p.host, &p.time, &p.clock, &p.event, &p.weight, &p.process, &p.pid, &p.thread, &p.tid, &p.cpu,
		&p.function, &p.object, &p.buildID, &p.stack)
	return p
}

func (p *parquet) Begin(header *perfdata.Header) {
	p.file.words = table[string]{}
	p.recording, p.threads, p.locations, p.events = header, nil, nil, nil
	p.hostName = p.word(header.Hostname)
	for _, event := range p.header.Events {
		p.events = append(p.events, p.word(event.Name))
	}
}

// word takes an empty name for a missing one.
func (p *parquet) word(name string) int32 {
	if name == "" {
		return none
	}
	return p.file.words.id(safetext.Clean(name))
}

func (p *parquet) Add(row *Row) error {
	thread := dense.At(&p.threads, row.Thread.ID)
	if !thread.known {
		*thread = threadWords{true, p.word(row.Thread.Name), p.word(row.Thread.Process)}
	}
	p.host.addWord(p.hostName)
	p.time.addNumber(int64(p.recording.Clock.Wall(row.Time)/1e3), row.Time != 0 && p.recording.Clock.WallTime != 0)
	p.clock.addNumber(int64(row.Time), row.Time != 0)
	p.event.addWord(p.events[row.Event])
	p.weight.addNumber(int64(row.Period), true)
	p.process.addWord(thread.process)
	p.pid.addNumber(int64(row.Thread.Pid), true)
	p.thread.addWord(thread.name)
	p.tid.addNumber(int64(row.Thread.Tid), true)
	p.cpu.addNumber(int64(row.CPU), row.CPU >= 0)
	sampled := p.location(row, row.Sampled)
	p.function.addWord(sampled.functions[len(sampled.functions)-1])
	p.object.addWord(sampled.object)
	p.buildID.addWord(sampled.buildID)
	for _, location := range row.Path {
		p.stack.ids = append(p.stack.ids, p.location(row, location).functions...)
	}
	p.stack.endList()
	if p.file.rows++; p.file.rows == groupRows || len(p.stack.ids) >= groupFrames {
		return p.file.flush()
	}
	return nil
}

func (p *parquet) location(row *Row, id int32) *locationWords {
	named := dense.At(&p.locations, id)
	if named.functions == nil {
		l := row.Locations[id].Named()
		for depth := p.innermost(&l.Place); depth <= l.Inlined(); depth++ {
			named.functions = append(named.functions, p.word(functionName(&l.Place, depth)))
		}
		if named.object, named.buildID = p.word(l.ObjectName(false)), none; l.Object != nil {
			named.buildID = p.word(hex.EncodeToString([]byte(l.Object.BuildID)))
		}
	}
	return named
}

func (p *parquet) End() error { return p.file.flush() }

func (p *parquet) Close() error { return p.file.close("perfx.schema", schemaVersion) }
