package counts

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/header"
)

// eventType is perf's label for a kind of event.
func eventType(kind event.Kind) string {
	return map[event.Kind]string{
		event.KindHardware: "Hardware event", event.KindCache: "Hardware cache event", event.KindSoftware: "Software event",
		event.KindTool: "Tool event", event.KindPMU: "Kernel PMU event", event.KindTracepoint: "Tracepoint event",
	}[kind]
}

// Events prints a line for each event.
func Events(w io.Writer, entries []event.Entry) error {
	var b bytes.Buffer
	for i, e := range entries {
		if i > 0 && e.Kind != entries[i-1].Kind {
			b.WriteString("\n")
		}
		names := strings.Join(append([]string{e.Name}, e.Aliases...), " OR ")
		line := fmt.Sprintf("  %-50s [%s]  %s", names, eventType(e.Kind), cmp.Or(e.Description, e.Encoding))
		if e.Unit != "" {
			line += " in " + e.Unit
		}
		b.WriteString(strings.TrimRight(safetext.Clean(line), " ") + "\n")
	}
	_, err := b.WriteTo(w)
	return err
}

// EventNames prints every spelling, for shell completion.
func EventNames(w io.Writer, entries []event.Entry) error {
	_, err := fmt.Fprintln(w, safetext.Clean(strings.Join(event.Names(entries), " ")))
	return err
}

// EventsJSON prints the events with perf's keys.
func EventsJSON(w io.Writer, entries []event.Entry) error {
	type object struct {
		Unit                        string `json:",omitempty"`
		EventName                   string
		EventAlias                  string `json:",omitempty"`
		EventType                   string
		BriefDescription, ScaleUnit string `json:",omitempty"`
		Encoding                    string `json:",omitempty"`
	}
	objects := []object{}
	for _, e := range entries {
		o := object{e.PMU, e.Name, strings.Join(e.Aliases, " "), eventType(e.Kind), e.Description, e.Scale + e.Unit, ""}
		if e.Encoding != "" {
			o.Encoding = e.PMU + "/" + e.Encoding + "/"
		}
		objects = append(objects, o)
	}
	return jsonEncoder(w).Encode(objects)
}

// Attrs prints the events' attrs, laid out as in perf stat -vv.
func Attrs(w io.Writer, events []event.Event) {
	rule := strings.Repeat("-", 60)
	for _, e := range events {
		if e.Tool == 0 {
			fmt.Fprintf(w, "%s\nperf_event_attr:\n", rule)
			for _, field := range header.AttrFields(&perfdata.Event{Name: e.Name, Attr: e.Attr}, nil) {
				fmt.Fprintf(w, "  %-32s %s\n", field.Name, safetext.Clean(field.Value))
			}
			fmt.Fprintln(w, rule)
		}
	}
}
