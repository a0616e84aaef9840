package counting

import (
	"errors"
	"os"
	"slices"

	"github.com/perfx/perfx/internal/event"
)

// tryOpen opens events on this process, where they never start.
func tryOpen(events []event.Event) (supported bool, err error) {
	c, err := (&Options{Events: events}).open(os.Getpid())
	if err != nil {
		return false, err
	}
	c.set.Close()
	return slices.ContainsFunc(c.sources, func(s source) bool { return s.unsupported == nil }), nil
}

// Probe returns why counting these events in a command would fail, or nil.
func Probe(events []event.Event) error {
	_, err := tryOpen(events)
	return err
}

// Available drops the generic events that the kernel says it cannot count. If it will not say, the error tells why.
func Available(machine *event.Machine, entries []event.Entry) (kept []event.Entry, refusal error) {
	for _, entry := range entries {
		keep := true
		if entry.Kind == event.KindHardware || entry.Kind == event.KindCache || entry.Kind == event.KindSoftware {
			events, err := machine.Parse(event.Spec{Text: entry.Name})
			supported, openErr := tryOpen(events)
			if keep, err = supported, errors.Join(err, openErr); err != nil {
				keep, refusal = entry.Kind == event.KindSoftware || machine.HasCorePMU(), err
			}
		}
		if keep {
			kept = append(kept, entry)
		}
	}
	return kept, refusal
}
