package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
)

// counterpart returns the event that counts the same thing, preferring one with the same name, or nil.
func counterpart(event *perfdata.Event, others []*perfdata.Event) *perfdata.Event {
	sameKind := func(e *perfdata.Event) bool {
		// A tracepoint's number changes from boot to boot, so only its name identifies it.
		return e.Attr.Type == event.Attr.Type && e.Attr.Config == event.Attr.Config && e.Attr.Type != abi.TypeTracepoint
	}
	for _, matches := range []func(*perfdata.Event) bool{
		func(e *perfdata.Event) bool { return e.Name == event.Name && e.Index == event.Index }, // two may have one name
		func(e *perfdata.Event) bool { return e.Name == event.Name },
		func(e *perfdata.Event) bool { return sameKind(e) && samePrivileges(e, event) },
		sameKind,
	} {
		if at := slices.IndexFunc(others, matches); at >= 0 {
			return others[at]
		}
	}
	return nil
}

func samePrivileges(a, b *perfdata.Event) bool {
	return (a.Attr.Flags^b.Attr.Flags)&(abi.AttrExcludeUser|abi.AttrExcludeKernel) == 0
}

// matchEvents returns, for each of the baseline's events that all the files have, that event in each file.
func (f *readingFlags) matchEvents(cmd *cobra.Command, paths []string, headers []*perfdata.Header) (matched [][]*perfdata.Event, err error) {
	var remarks []string
	for _, event := range sampledEvents(headers[0].Events) {
		row := []*perfdata.Event{event}
		for i, path := range paths[1:] {
			other := counterpart(event, headers[i+1].Events)
			if other == nil {
				remarks = append(remarks, fmt.Sprintf("%s does not have the event %s", path, event.Name))
				break
			}
			if row = append(row, other); other.Name != event.Name {
				remarks = append(remarks, fmt.Sprintf("comparing the event %s with %s of %s", event.Name, other.Name, path))
			}
		}
		if len(row) == len(paths) {
			matched = append(matched, row)
		}
	}
	if len(matched) == 0 {
		return nil, errors.New(strings.Join(append(remarks, "there is no event to compare: record each file with the same -e"), "; "))
	}
	for _, remark := range remarks {
		f.remark(cmd, "%s", remark)
	}
	return matched, nil
}

// mergeHeader adds the events that no recording before had, and returns the merged number of each.
func (in *recordings) mergeHeader(h *perfdata.Header) []int32 {
	if in.Header == nil {
		first := *h
		in.Header, first.Events = &first, nil
	} else {
		mergeTimes(in.Header, h)
	}
	tracing := sync.OnceValue(func() []byte { return append([]byte{}, h.TracingData...) }) // the file will be closed
	numbers, free := make([]int32, len(h.Events)), slices.Clone(in.Header.Events)
	for i, event := range h.Events {
		merged := counterpart(event, free)
		if merged == nil || merged.Name != event.Name && !samePrivileges(merged, event) {
			added := *event
			added.TracingData = tracing()
			if added.Index, added.Leader = len(in.Header.Events), len(in.Header.Events); event.Leader < i {
				added.Leader = int(numbers[event.Leader])
			}
			merged, in.Header.Events = &added, append(in.Header.Events, &added)
		}
		merged.Attr.SampleType |= event.Attr.SampleType // one recording with stacks is enough to show them
		numbers[i], free = int32(merged.Index), slices.DeleteFunc(free, func(e *perfdata.Event) bool { return e == merged })
	}
	return numbers
}

// mergeTimes extends a header's span of time over another's. Without clocks to compare, it adds their lengths.
func mergeTimes(all, h *perfdata.Header) {
	if all.Clock.WallTime == 0 || h.Clock.WallTime == 0 || all.LastSample == 0 || h.LastSample == 0 {
		all.LastSample += h.Duration()
	} else {
		first, last := all.Clock.Wall(all.FirstSample), all.Clock.Wall(all.LastSample)
		all.FirstSample, all.LastSample = min(first, h.Clock.Wall(h.FirstSample)), max(last, h.Clock.Wall(h.LastSample))
		all.Clock.Clock = all.Clock.WallTime // its times are now times of day
	}
	if h.Clock.WallTime == 0 {
		all.Clock = perfdata.ClockData{}
	}
}
