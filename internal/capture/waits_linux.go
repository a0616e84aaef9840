package capture

import (
	"errors"
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/event"
)

// With Sampling.OffCPU a stream has two more events. Its last one takes a stack whenever a thread leaves its CPU,
// which needs the right to sample the kernel. A hidden dummy, which anyone may open, tells when threads leave and
// come back. The stacks have rings of their own, so a storm of switches costs stacks, but no times and no samples.

const waitStacksName = "off-cpu stacks"

// withWaitStacks adds the event that takes the stacks.
func (o *Sampling) withWaitStacks(events []event.Event, scope *Scope) ([]event.Event, error) {
	if len(scope.CPUs) > 0 || len(scope.Cgroups) > 1 {
		return nil, errors.New("--off-cpu must see a thread wherever it runs next; leave out -C, and give -G one cgroup at most")
	}
	e := event.Event{Name: waitStacksName, Attr: abi.Attr{Type: abi.TypeSoftware, Config: abi.SoftwareContextSwitches}}
	e.Sampling.Period = 1
	plain := *o
	plain.Branches, plain.Without, plain.ThreadCounts = 0, 0, false
	plain.NoSamples, plain.UserRegisters, plain.InterruptRegisters = false, 0, 0
	plain.Fields = o.Fields&abi.SampleCPU | abi.SamplePeriod | abi.SampleIdentifier
	plain.UserStacks = o.UserStacks || !slices.ContainsFunc(events, func(e event.Event) bool { return !e.Attr.Has(abi.AttrExcludeKernel) })
	if plain.CallGraph == CallGraphLBR {
		plain.CallGraph = CallGraphFP // a software event has no branch records
	}
	err := plain.configureOne(&e, scope)
	return append(events, e), err
}

// switchTeller returns the dummy. Its records are laid out like those of the event that takes the stacks.
func switchTeller(stacks *event.Event) event.Event {
	attr := abi.Attr{
		Type: abi.TypeSoftware, Config: abi.SoftwareDummy, SamplePeriod: 1, SampleType: stacks.Attr.SampleType & trailerFields,
		ClockID: stacks.Attr.ClockID, Wakeup: stacks.Attr.Wakeup,
		Flags: stacks.Attr.Flags&(startFlags|abi.AttrInherit) | abi.AttrContextSwitch | abi.AttrSampleIDAll | abi.AttrUseClockID |
			abi.AttrWatermark | abi.AttrExcludeKernel | abi.AttrExcludeHV,
	}
	return event.Event{Name: "dummy:u", Attr: attr, Modifiers: "u"}
}

func (e *Opened) needsOwnRings() bool { return e.Name == waitStacksName && !e.UserOnly }

// hideSwitchTeller lets the dummy's records pass as those of the event before it.
func (s *Stream) hideSwitchTeller() {
	last := len(s.Events) - 1
	stacks := &s.Events[last-1]
	stacks.IDs, s.Events = append(stacks.IDs, s.Events[last].IDs...), s.Events[:last]
}

// Waits returns the event that has the stacks and the switch records of Sampling.OffCPU, or nil.
func (s *Stream) Waits() *Sampled {
	if !s.sampling.OffCPU {
		return nil
	}
	return &s.Events[len(s.Events)-1]
}
