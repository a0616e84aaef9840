package header

import (
	"bufio"
	"fmt"
	"io"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/tracefmt"
)

// EventOptions chooses what WriteEvents shows besides names.
type EventOptions struct{ Frequency, Attr, TraceFields bool }

// WriteEvents prints a line for each event.
func WriteEvents(w io.Writer, h *perfdata.Header, options EventOptions) error {
	out, formats := bufio.NewWriter(w), analyze.ReadFormats(h)
	for _, e := range h.Events {
		details := ""
		switch {
		case options.Attr:
			details = ": " + JoinFields(AttrFields(e, h.PMUs), ": ")
		case options.Frequency && e.Attr.Has(abi.AttrFreq):
			details = ": sample_freq=" + decimal(e.Attr.SamplePeriod)
		case options.Frequency:
			details = ": sample_period=" + decimal(e.Attr.SamplePeriod)
		}
		if options.TraceFields && details == "" {
			details = ": " + traceFields(e, formats.Of(e))
		} else if options.TraceFields {
			details += ", " + traceFields(e, formats.Of(e))
		}
		fmt.Fprintln(out, safetext.Clean(e.Name)+details)
	}
	return out.Flush()
}

func traceFields(e *perfdata.Event, format *tracefmt.Format) string {
	switch {
	case e.Attr.Type != abi.TypeTracepoint:
		return "(not a tracepoint)"
	case format == nil || len(format.Fields) == 0:
		return "(no trace field)"
	}
	return "trace_fields: " + safetext.Clean(join(format.Fields, ",", func(f *tracefmt.Field) string { return f.Name }))
}

// WriteGroups prints a line for each group, and for each event outside one.
func WriteGroups(w io.Writer, h *perfdata.Header) error {
	out := bufio.NewWriter(w)
	for _, e := range h.Events {
		if e.Leader == e.Index {
			fmt.Fprintln(out, safetext.Clean(groupText(h, e)))
		}
	}
	return out.Flush()
}

func groupText(h *perfdata.Header, leader *perfdata.Event) string {
	if leader.GroupSize <= 1 {
		return leader.Name
	}
	members := h.Events[leader.Index:][:leader.GroupSize]
	return leader.GroupName + "{" + join(members, ",", func(e *perfdata.Event) string { return e.Name }) + "}"
}
