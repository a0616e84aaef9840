// Package script prints every sample in time order, as perf's script does.
package script

import (
	"io"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/tracefmt"
	"github.com/perfx/perfx/internal/view/pad"
)

// Options says what to print.
type Options struct {
	Fields  Selection
	Filter  profile.Filter
	Style   profile.Style
	Stacks  bool
	Inlines bool
	Records []abi.RecordType // to show besides samples
}

// plan is how one event's lines are made.
type plan struct {
	fields
	stacks bool
	name   []byte        // with its padding and colon
	trace  tracefmt.Text // nil unless the event is a tracepoint whose fields are shown
	places int           // which of a formatter's caches has its frames: events that spell them alike share one
}

// Write prints a session's samples.
func Write(out io.Writer, session *analyze.Session, options *Options) error {
	events := session.Header.Events
	shown, err := options.Fields.resolve(events, options.Stacks)
	if err != nil {
		return err
	}
	width := 0
	for _, event := range events {
		width = max(width, len(safetext.Clean(event.Name)))
	}
	plans, caches := make([]plan, len(events)), map[spelling]int{}
	for i, event := range events {
		p := &plans[i]
		p.fields, p.stacks = shown[i], options.Stacks && shown[i].has(fieldIP) && analyze.HasStacks(event)
		p.name = append(pad.Right(nil, safetext.Clean(event.Name), width), ": "...)
		if format := session.Formats.Of(event); format != nil && p.has(fieldTrace) {
			p.trace = format.Text(false)
		}
		if _, known := caches[p.spelling()]; !known {
			caches[p.spelling()] = len(caches)
		}
		p.places = caches[p.spelling()]
		session.Expected.Inlines = session.Expected.Inlines || p.stacks && options.Inlines
		session.Expected.Lines = session.Expected.Lines || p.has(fieldLine)
	}
	session.AllowHoles()
	return session.Stream(out, options.Records, func(worker *analyze.Worker) analyze.Formatter {
		return &formatter{Options: options, worker: worker, plans: plans, caches: make([]placeCache, len(caches))}
	})
}
