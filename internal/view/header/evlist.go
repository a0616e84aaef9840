package header

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
)

// EventOptions chooses what WriteEvents shows besides names.
type EventOptions struct {
	Frequency, Attr bool
	// TraceFields, if set, returns the names of a tracepoint's own fields.
	TraceFields func(*perfdata.Event) []string
}

// WriteEvents prints a line for each event.
func WriteEvents(w io.Writer, h *perfdata.Header, options EventOptions) error {
	out := bufio.NewWriter(w)
	for _, e := range h.Events {
		var details []string
		switch {
		case options.Attr:
			details = append(details, JoinFields(AttrFields(e, h.PMUs), ": "))
		case options.Frequency && e.Attr.Has(abi.AttrFreq):
			details = append(details, "sample_freq="+decimal(e.Attr.SamplePeriod))
		case options.Frequency:
			details = append(details, "sample_period="+decimal(e.Attr.SamplePeriod))
		}
		if options.TraceFields != nil {
			details = append(details, traceFields(e, options.TraceFields))
		}
		line := e.Name
		if len(details) > 0 {
			line += ": " + strings.Join(details, ", ")
		}
		fmt.Fprintln(out, safetext.Clean(line))
	}
	return out.Flush()
}

func traceFields(e *perfdata.Event, fields func(*perfdata.Event) []string) string {
	if e.Attr.Type != abi.TypeTracepoint {
		return "(not a tracepoint)"
	}
	if names := fields(e); len(names) > 0 {
		return "trace_fields: " + strings.Join(names, ",")
	}
	return "(no trace field)"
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
