// Package annotation is the model under every view of one function: its instructions, the samples of each,
// and the source that they came from. Names and text in it are as found: clean them before printing.
package annotation

import (
	"cmp"
	"slices"
	"sync"

	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

// Options say how to get a function's text.
type Options struct {
	Syntax  disasm.Syntax
	Objdump string // a program to disassemble with, in place of our own decoders
	Moved   Moved
	NoLines bool // open no DWARF and no source
}

// Function is one function of one object.
type Function struct {
	Object *timeline.Object
	symbol.Symbol
	Version uint32 // of generated code
}

// Sampled is a function with its own samples.
type Sampled struct {
	Function
	Weights []profile.Weight // by the events that were asked for
}

// Annotator makes the listings of one profile. It is safe for concurrent use.
type Annotator struct {
	resolver *symbol.Resolver
	header   *perfdata.Header
	options  Options

	// A peeker has none of these.
	profile *profile.Tabulator
	hits    map[uint64][]hit // by the start of their function, which is far quicker to hash than all of it
	totals  []profile.Weight // by event, whatever the filter

	mutex   sync.Mutex // held while a listing is made
	sources sources
	bpf     map[bpfKey]bpfFunction
}

// hit is the samples of one event at one place.
type hit struct {
	frame profile.FrameID
	event int32
	profile.Weight
}

// New sorts the samples that a query keeps by their functions.
func New(p *profile.Tabulator, header *perfdata.Header, options Options) *Annotator {
	a := NewPeeker(p.Resolver, header, options)
	a.profile, a.hits, a.totals = p, map[uint64][]hit{}, make([]profile.Weight, len(header.Events))
	weights := make([][]profile.Weight, len(header.Events)) // by event and frame
	for i := range p.Samples {
		sample := &p.Samples[i]
		event := p.Contexts[sample.Context].Event
		if a.totals[event].Add(sample.Weight); p.Keeps(sample) {
			dense.At(&weights[event], p.Stack(sample.Stack)[0]).Add(sample.Weight)
		}
	}
	for event := range weights {
		for frame, weight := range weights[event] {
			if weight != (profile.Weight{}) {
				start := p.Places[frame].Symbol.Start
				a.hits[start] = append(a.hits[start], hit{profile.FrameID(frame), int32(event), weight})
			}
		}
	}
	return a
}

func (a *Annotator) functionOf(h hit) (Function, bool) {
	return FunctionAt(&a.profile.Frames[h.frame], &a.profile.Places[h.frame])
}

// FunctionAt returns the out-of-line function at a frame, if it has a name.
func FunctionAt(frame *profile.Frame, place *profile.Place) (Function, bool) {
	return Function{place.Object, place.Symbol, frame.Version}, place.Object != nil && place.Symbol.Name != ""
}

// Totals returns the weight of all the recording's samples of each of some events.
func (a *Annotator) Totals(events []int32) []profile.Weight {
	totals := make([]profile.Weight, len(events))
	for column, event := range events {
		totals[column] = a.totals[event]
	}
	return totals
}

// Functions returns the functions that have samples of some events, the heaviest first.
func (a *Annotator) Functions(events []int32) (functions []Sampled) {
	indexes := map[Function]int{}
	for _, hits := range a.hits {
		for _, h := range hits {
			function, named := a.functionOf(h)
			column := slices.Index(events, h.event)
			if !named || column < 0 {
				continue
			}
			at, listed := indexes[function]
			if !listed {
				at, functions = len(functions), append(functions, Sampled{function, make([]profile.Weight, len(events))})
				indexes[function] = at
			}
			functions[at].Weights[column].Add(h.Weight)
		}
	}
	byPeriod := func(a, b profile.Weight) int { return cmp.Compare(a.Period, b.Period) }
	slices.SortFunc(functions, func(a, b Sampled) int {
		return cmp.Or(slices.CompareFunc(b.Weights, a.Weights, byPeriod), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Object.ID, b.Object.ID), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Version, b.Version))
	})
	return functions
}
