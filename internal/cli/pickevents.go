package cli

import (
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
)

// eventsCalled returns the names of a recording's events that a name typed after -e stands for: itself if it is there,
// or else those that differ by modifiers, terms or a tracepoint's system.
func eventsCalled(typed string, names []string) ([]string, error) {
	if slices.Contains(names, analyze.WallName) { // the waits are then its samples
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == perfdata.OffCPUName })
	}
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
	var names []string
	for _, event := range events {
		names = append(names, event.Name)
	}
	called, err := eventsCalled(typed, names)
	if err != nil {
		return nil, err
	} else if len(called) > 1 {
		return nil, usagef("%s may mean %s; write one of those", typed, strings.Join(called, " or "))
	}
	return events[slices.Index(names, called[0])], nil
}
