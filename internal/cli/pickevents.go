package cli

import (
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
)

// withoutJoined leaves out the waits under --wall, where they are samples of another event.
func withoutJoined(events []*perfdata.Event) []*perfdata.Event {
	joined := slices.ContainsFunc(events, func(e *perfdata.Event) bool { return e.Name == analyze.WallName })
	return slices.DeleteFunc(slices.Clone(events), func(e *perfdata.Event) bool { return joined && e.Name == perfdata.OffCPUName })
}

// sampledEvents returns the events that can have samples, or else a recording's only one.
func sampledEvents(events []*perfdata.Event) []*perfdata.Event {
	return slices.DeleteFunc(withoutJoined(events), func(e *perfdata.Event) bool { return len(events) > 1 && e.Attr.IsSoftware(abi.SoftwareDummy) })
}

func eventNames(events []*perfdata.Event) (names []string) {
	for _, event := range events {
		names = append(names, event.Name)
	}
	return names
}

// eventsCalled returns the names of a recording's events that a name typed after -e stands for: itself if it is there,
// or else those that differ by modifiers, terms or a tracepoint's system.
func eventsCalled(typed string, events []*perfdata.Event) ([]string, error) {
	names := eventNames(withoutJoined(events))
	if slices.Contains(names, typed) {
		return []string{typed}, nil
	}
	called := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !strings.HasPrefix(name, typed+":") && !strings.HasPrefix(name, typed+"/") && !strings.HasSuffix(name, ":"+typed)
	})
	if len(called) == 0 {
		return nil, usagef("there is no event %q%s\nThe events are: %s", typed, safetext.Suggest(typed, names), strings.Join(names, ", "))
	}
	return called, nil
}

// oneEventCalled returns nil for no name.
func oneEventCalled(typed string, events []*perfdata.Event) (*perfdata.Event, error) {
	if typed == "" {
		return nil, nil
	}
	called, err := eventsCalled(typed, events)
	if err != nil {
		return nil, err
	} else if len(called) > 1 {
		return nil, usagef("%s may mean %s; write one of those", typed, strings.Join(called, " or "))
	}
	return events[slices.Index(eventNames(events), called[0])], nil
}
