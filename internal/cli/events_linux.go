package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/event"
)

// eventFlags are the options that choose events.
type eventFlags struct {
	specs              []event.Spec
	allUser, allKernel bool
}

func (f *eventFlags) register(flags *pflag.FlagSet) {
	flags.FuncP("event", "e", "use these `EVENTS`, as in cycles:u,page-faults; 'perfx list' shows them", func(text string) error {
		f.specs = append(f.specs, event.Spec{Text: text})
		return nil
	})
	flags.Func("filter", "keep only the hits of the tracepoint before it that match `EXPR`, as in 'fd == 1'", f.addFilter)
	flags.BoolVar(&f.allUser, "all-user", false, "limit every event to user code")
	flags.BoolVar(&f.allKernel, "all-kernel", false, "limit every event to kernel code")
}

func (f *eventFlags) addFilter(filter string) error {
	if len(f.specs) == 0 {
		return errors.New("it must follow the -e of a tracepoint")
	}
	last := &f.specs[len(f.specs)-1]
	if last.Filter != "" {
		filter = "(" + last.Filter + ") && (" + filter + ")"
	}
	last.Filter = filter
	return nil
}

// events returns the events that the user named, and then the extra ones, such as a command's defaults.
func (f *eventFlags) events(machine *event.Machine, extra ...string) ([]event.Event, error) {
	if f.allUser && f.allKernel {
		return nil, usagef("--all-user and --all-kernel leave nothing to count; give one of them")
	}
	events, err := machine.Parse(f.specs...)
	if err != nil {
		return nil, usageError{err}
	}
	for _, text := range extra {
		more, err := machine.Parse(event.Spec{Text: text})
		if err != nil {
			return nil, err
		}
		for _, e := range more {
			e.Implied = true
			events = append(events, e)
		}
	}
	for i := range events {
		if f.allUser || f.allKernel {
			events[i].ChoosePrivilege(f.allUser)
		}
	}
	return events, nil
}
