package perfdata

import (
	"sync"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/tracefmt"
)

// nameEvents names each event as its recorder did, or else from its attr.
func (h *Header) nameEvents() {
	for i, described := range h.described {
		var e *Event
		if len(described.IDs) > 0 {
			e = h.EventByID(described.IDs[0])
		} else if len(h.described) == len(h.Events) {
			e = h.Events[i]
		}
		if e != nil && e.Name == "" {
			e.Name = described.Name
		}
	}
	formats := sync.OnceValue(func() *tracefmt.Section {
		section, _ := tracefmt.Parse(h.TracingData) // those who show fields tell of any damage
		return section
	})
	for _, e := range h.Events {
		if e.Name == "" && e.Attr.Type == abi.TypeTracepoint {
			if format := formats().Format(e.Attr.Config); format != nil {
				e.Name = format.System + ":" + format.Name
			}
		}
		if e.Name == "" {
			e.Name = event.Name(&e.Attr)
		}
	}
}
