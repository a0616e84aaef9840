// Package script prints every sample in time order, as perf's script does.
package script

import (
	"cmp"
	"errors"
	"io"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/annotation"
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

	StopAt       []string // the functions that end a stack
	AddressRange uint64   // how many bytes an address among the filter's symbols stands for
	KernelPath   bool     // call the kernel by its vmlinux
	TimeBase     TimeBase
	EventOuts    []io.Writer // by event, where its samples go; nil for the one output
}

// plan is how one event's lines are made.
type plan struct {
	fields
	stacks bool
	name   []byte        // with its padding and colon
	trace  tracefmt.Text // nil unless the event is a tracepoint whose fields are shown
	places int           // which of a formatter's caches has its frames: events that spell them alike share one
}

// Write prints a session's samples. Its notes say what is doubtful about the source lines in them.
func Write(out io.Writer, session *analyze.Session, options *Options) (notes []string, err error) {
	events := session.Header.Events
	shown, err := options.Fields.resolve(events, options.Stacks)
	if err != nil {
		return nil, err
	}
	width, all := 0, fields(0)
	for i, event := range events {
		width, all = max(width, len(safetext.Clean(event.Name))), all|shown[i]
	}
	if all.has(fieldTimeOfDay) && session.Header.Clock.WallTime == 0 {
		return nil, errors.New("this recording does not say the time of day: leave tod out of -F, or record with perfx, or with perf's -k mono")
	}
	if all.has(fieldCgroup) {
		session.Track(profile.Cgroups)
	}
	stacks, detail := false, profile.Detail{Lines: all.has(fieldLine)}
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
		stacks = stacks || p.stacks
		detail.Inlines = detail.Inlines || p.stacks && options.Inlines && p.spelling().fields != 0
	}
	detail.OnlyObjects = !all.has(^namelessFields) && !detail.Inlines && !options.Filter.PicksNames() && len(options.StopAt) == 0
	if session.Expect(detail); !stacks {
		session.LeaveStacks()
	}
	var finish *finisher
	if options.TimeBase != SinceBoot || options.EventOuts != nil || all.has(fieldSource) {
		finish = newFinisher(out, options, len(events))
		out = finish
	} else {
		session.AllowHoles()
	}
	own, addresses := *options, Addresses(options.Filter.Symbols)
	if len(addresses) > 0 {
		own.Filter.Symbols = nil // an addressPicker sees to them
	}
	peeker := annotation.NewPeeker(session.Resolver, session.Header, annotation.Options{})
	err = session.Stream(out, options.Records, func(worker *analyze.Worker) (f analyze.Formatter) {
		plain := &formatter{Options: &own, worker: worker, plans: plans, caches: make([]placeCache, len(caches)), onlyObjects: detail.OnlyObjects, peeker: peeker}
		if f = plain; finish != nil {
			f = labeller{plain, &finish.notes}
		}
		if len(addresses) > 0 {
			f = &addressPicker{Formatter: f, worker: worker, addresses: addresses, size: options.AddressRange, functions: profile.Filter{Symbols: options.Filter.Symbols}}
		}
		return f
	})
	if finish == nil {
		return nil, err
	}
	notes, unwritten := finish.close()
	return notes, cmp.Or(err, unwritten)
}
