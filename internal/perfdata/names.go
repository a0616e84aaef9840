package perfdata

import "github.com/perfx/perfx/internal/event"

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
	for _, e := range h.Events {
		if e.Name == "" {
			e.Name = event.Name(&e.Attr)
		}
	}
}
