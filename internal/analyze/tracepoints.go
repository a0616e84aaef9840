package analyze

import (
	"fmt"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/timeline"
	"github.com/perfx/perfx/internal/tracefmt"
)

// Formats are those of a recording's tracepoints.
type Formats struct {
	byEvent []*tracefmt.Format
	// Damage says why some may be missing, if the recording's are damaged.
	Damage error
}

// ReadFormats compiles the format of each event that is a tracepoint.
func ReadFormats(header *perfdata.Header) (f Formats) {
	var (
		section *tracefmt.Section
		parsed  *byte // its start
	)
	f.byEvent = make([]*tracefmt.Format, len(header.Events))
	for i, event := range header.Events {
		data := event.TracingData
		if data == nil {
			data = header.TracingData
		}
		if len(data) == 0 || event.Attr.Type != abi.TypeTracepoint {
			continue
		}
		if parsed != &data[0] {
			var err error
			if section, err = tracefmt.Parse(data); err != nil {
				f.Damage = fmt.Errorf("the formats of this recording's tracepoints are damaged: %w", err)
			}
			parsed = &data[0]
		}
		f.byEvent[i] = section.Format(event.Attr.Config)
	}
	return f
}

// Of returns an event's format, or nil if it has none or its samples have no fields.
func (f Formats) Of(event *perfdata.Event) *tracefmt.Format {
	if f.byEvent == nil || !event.Attr.SampleType.Has(abi.SampleRaw) {
		return nil
	}
	return f.byEvent[event.Index]
}

// Notices says which tracepoints' fields cannot be shown, and why.
func (f Formats) Notices(events []*perfdata.Event) (notices []string) {
	if f.Damage != nil {
		notices = append(notices, f.Damage.Error())
	}
	for _, event := range events {
		if event.Attr.Type == abi.TypeTracepoint && event.Attr.SampleType.Has(abi.SampleRaw) && f.Of(event) == nil {
			return append(notices, fmt.Sprintf("this recording lacks the format of %s, so it cannot show that tracepoint's fields; record it again", event.Name))
		}
	}
	return notices
}

// tracing is what a worker needs to spell tracepoints.
type tracing struct {
	tracefmt.Printer
	symbols [1 << symbolCacheBits]kernelSymbol
	texts   []byte
}

const symbolCacheBits = 10

type kernelSymbol struct {
	space           timeline.Space
	address, offset uint64
	name            string
}

// AppendTrace appends some text of the current sample, which is of the tracepoint that the text belongs to.
func (w *Worker) AppendTrace(dst []byte, text tracefmt.Text) []byte {
	return w.tracer().Append(dst, text, w.sample.Raw)
}

func (w *Worker) tracer() *tracing {
	if w.tracing == nil {
		w.tracing = &tracing{Printer: tracefmt.Printer{Symbol: w.kernelSymbol}}
	}
	return w.tracing
}

// kernelSymbol names an address in a field. That makes no frame, since nothing was sampled there.
func (w *Worker) kernelSymbol(address uint64) (name string, offset uint64) {
	s := &w.tracing.symbols[dense.Slot(address, symbolCacheBits)]
	if s.address != address || s.space != w.context.Kernel {
		*s = kernelSymbol{space: w.context.Kernel, address: address}
		if m := s.space.Find(address); m != nil {
			symbol, _ := w.Resolver.Table(m.Object).Lookup(m.Offset(address), 0)
			s.name, s.offset = safetext.Clean(symbol.Name), m.Offset(address)-symbol.Start
		}
	}
	return s.name, s.offset
}

// internTraced returns the Trait.Texts of the current sample.
func (w *Worker) internTraced(keys [][]tracefmt.Text) int32 {
	t := w.tracer()
	t.texts = t.texts[:0]
	for _, byEvent := range keys {
		if text := byEvent[w.sample.Event.Index]; text != nil {
			t.texts = w.AppendTrace(t.texts, text)
		} else {
			t.texts = append(t.texts, "N/A"...)
		}
		t.texts = append(t.texts, profile.TextEnd...)
	}
	return w.samples.InternTexts(t.texts)
}
