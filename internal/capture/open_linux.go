package capture

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/cpulist"
	"github.com/perfx/perfx/internal/event"
)

// Any stands for every CPU, or every thread, in a Descriptor.
const Any = -1

// Place is where one descriptor of an event counts.
type Place struct {
	CPU    int
	Thread Thread
}

// Descriptor is an open event at one place.
type Descriptor struct {
	FD int
	Place
}

// Opened is an event as the kernel took it, after any fallback.
type Opened struct {
	event.Event
	Descriptors []Descriptor
	Cgroup      string // the name that limits it, or empty
	UserOnly    bool   // the kernel refused us its own code, so RestrictToUser was applied
	Err         error  // why an event was skipped; it then has no descriptors
}

// Set is the events of one session, in the order given.
type Set struct{ Events []Opened }

// OpenOptions says how events are opened.
type OpenOptions struct {
	PerCPU          bool // one descriptor for each thread on each CPU, as rings need
	SkipUnsupported bool // an event that this machine lacks gets an Err, and the rest are opened
}

// Open opens events on a scope, with their attrs as they are, apart from what the kernel makes us give up.
// Threads that have ended and CPUs that have gone offline since Resolve are left out.
func Open(events []event.Event, scope *Scope, options OpenOptions) (*Set, error) {
	set, places, needed := &Set{Events: make([]Opened, len(events))}, make([][]Place, len(events)), 0
	for i := range events {
		set.Events[i].Event = events[i]
		if len(scope.Cgroups) > 0 && scope.cgroupOf(i) != "" {
			set.Events[i].Cgroup = scope.Cgroups[min(i, len(scope.Cgroups)-1)]
		}
		if events[i].Member {
			places[i] = places[i-1]
		} else {
			places[i] = scope.places(&events[i], options.PerCPU)
		}
		needed += len(places[i])
	}
	if err := reserveDescriptors(needed); err != nil {
		return nil, err
	}
	for start, end := 0, 0; start < len(events); start = end {
		for end++; end < len(events) && events[end].Member; {
			end++
		}
		group := opener{scope: scope, options: options, events: set.Events[start:end], first: start, places: places[start]}
		if err := group.open(); err != nil {
			set.Close()
			return nil, err
		}
	}
	return set, nil
}

func (s *Scope) places(e *event.Event, perCPU bool) (places []Place) {
	cpus, threads := s.Watched, s.Threads
	if len(threads) == 0 || e.SystemWide {
		threads = []Thread{{Any, Any}}
	} else if !perCPU && len(s.CPUs) == 0 {
		cpus = []int{Any}
	}
	own, _ := cpulist.Parse(e.CPUs) // what sysfs wrote
	for _, cpu := range cpus {
		if _, has := slices.BinarySearch(own, cpu); has || len(own) == 0 || cpu == Any {
			for _, thread := range threads {
				places = append(places, Place{cpu, thread})
			}
		}
	}
	return places
}

// withoutUnwatchedCores drops the events of a kind of core that -C leaves out, unless none would remain.
func (s *Scope) withoutUnwatchedCores(events []event.Event) []event.Event {
	watched := slices.DeleteFunc(slices.Clone(events), func(e event.Event) bool { return len(s.places(&e, true)) == 0 })
	if len(watched) == 0 || len(s.Cgroups) > 1 { // cgroups go with events by position
		return events
	}
	return watched
}

// opener opens one group, or one lone event.
type opener struct {
	scope   *Scope
	options OpenOptions
	events  []Opened
	first   int // the index of events[0] in the set
	places  []Place
}

func (o *opener) open() error {
	var leader *Opened
	for i := range o.events {
		e := &o.events[i]
		e.Member = leader != nil
		err := o.openEverywhere(e, leader, o.scope.cgroupOf(o.first+i))
		if err != nil && e.Member && e.Modifiers.Has("W") {
			e.close()
			e.Member = false
			e.Attr.Flags |= leader.Attr.Flags & startFlags
			err = o.openEverywhere(e, nil, o.scope.cgroupOf(o.first+i))
		}
		switch {
		case err == nil && !e.Member:
			leader = e
		case o.options.SkipUnsupported && errors.Is(err, ErrUnsupported):
			e.close()
			if e.Err = err; leader == nil && i+1 < len(o.events) {
				o.events[i+1].Attr.Flags |= e.Attr.Flags & startFlags // it leads now
			}
		case err != nil:
			return err
		}
	}
	return nil
}

// startFlags say when a group starts to count. Its leader has them.
const startFlags = abi.AttrDisabled | abi.AttrEnableOnExec

func (o *opener) openEverywhere(e, leader *Opened, cgroup string) error {
	cgroupFD := -1
	if cgroup != "" {
		var err error
		if cgroupFD, err = unix.Open(cgroup, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err != nil {
			return fmt.Errorf("cannot open cgroup %s: %w", cgroup, err)
		}
		defer unix.Close(cgroupFD)
	}
	// A member goes wherever its leader went.
	var wanted []Descriptor
	if leader != nil {
		wanted = leader.Descriptors
	} else {
		for _, place := range o.places {
			wanted = append(wanted, Descriptor{-1, place})
		}
	}
	failure := fmt.Errorf("%w: %s counts on CPUs %s only; choose one of them", ErrUnsupported, e.Name, e.CPUs)
	for _, at := range wanted {
		fd, err := e.openWithFallbacks(at.Place, at.FD, cgroupFD)
		if err != nil {
			if failure = explain(err, &e.Event, at.Place); !o.canDoWithout(err, at.Place) {
				return failure
			}
			continue
		}
		e.Descriptors = append(e.Descriptors, Descriptor{fd, at.Place})
		if e.Filter != "" {
			if err := unix.IoctlSetString(fd, unix.PERF_EVENT_IOC_SET_FILTER, e.Filter); err != nil {
				return fmt.Errorf("the kernel refused the filter %q of %s (%w); it takes the fields in the event's format file, as in 'fd == 1'", e.Filter, e.Name, err)
			}
		}
	}
	if len(e.Descriptors) == 0 {
		return failure
	}
	return nil
}

// canDoWithout reports whether an error concerns only that place: a thread that ended, a CPU that went
// offline, or one of a user's processes that is closed to debuggers.
func (o *opener) canDoWithout(err error, at Place) bool {
	return errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENODEV) && at.CPU != Any || isDenied(err) && o.scope.User != ""
}

func isDenied(err error) bool { return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) }

// openWithFallbacks gives things up until the event opens. Only its first descriptor may do so, because all must agree.
func (e *Opened) openWithFallbacks(at Place, groupFD, cgroupFD int) (int, error) {
	if len(e.Descriptors) > 0 {
		return perfEventOpen(&e.Attr, at, groupFD, cgroupFD)
	}
	try := *e
	if try.Modifiers.Has("P") {
		try.Attr.SetPrecise(3)
	}
	for {
		fd, err := perfEventOpen(&try.Attr, at, groupFD, cgroupFD)
		switch {
		case err == nil:
			*e = try
			return fd, nil
		case isDenied(err) && !try.Attr.Has(abi.AttrExcludeKernel) && !try.Modifiers.ChoosesPrivilege():
			try.RestrictToUser()
			try.Attr.Set(abi.AttrExcludeCallchainKernel, try.Attr.SampleType.Has(abi.SampleCallchain))
			try.UserOnly = true
		case try.Modifiers.Has("P") && try.Attr.Precise() > 0 && !isDenied(err):
			try.Attr.SetPrecise(try.Attr.Precise() - 1)
		case errors.Is(err, unix.EINVAL) && dropNewestFeature(&try.Attr, try.Modifiers):
			if try.Modifiers.Has("P") {
				try.Attr.SetPrecise(3)
			}
		case errors.Is(err, unix.EINVAL) && try.UserOnly && try.Attr.Type > abi.TypeBreakpoint:
			return -1, unix.EACCES // this PMU cannot tell user code from the kernel's
		default:
			return -1, err
		}
	}
}

// dropNewestFeature gives up one thing that older kernels or some PMUs refuse, and that we can do without.
func dropNewestFeature(attr *abi.Attr, modifiers event.Modifiers) bool {
	switch {
	case attr.Has(abi.AttrInherit) && attr.SampleType.Has(abi.SampleRead): // Linux 6.12
		attr.Set(abi.AttrInherit, false)
	case attr.ReadFormat&abi.ReadLost != 0: // 6.0
		attr.ReadFormat &^= abi.ReadLost
	case attr.Has(abi.AttrBuildID): // 5.12
		attr.Set(abi.AttrBuildID, false)
	case attr.BranchSampleType&abi.BranchHardwareIndex != 0: // 5.7
		attr.BranchSampleType &^= abi.BranchHardwareIndex
	case attr.Has(abi.AttrKsymbol | abi.AttrBPFEvent): // 5.1
		attr.Set(abi.AttrKsymbol|abi.AttrBPFEvent, false)
	case attr.Has(abi.AttrExcludeGuest) && !modifiers.Has("GH"):
		attr.Set(abi.AttrExcludeGuest, false)
	default:
		return false
	}
	return true
}

func perfEventOpen(attr *abi.Attr, at Place, groupFD, cgroupFD int) (int, error) {
	if attr.Size = abi.AttrSizePortable; attr.Config3|attr.Config4 != 0 {
		attr.Size = abi.AttrSize
	}
	task, flags := at.Thread.Tid, unix.PERF_FLAG_FD_CLOEXEC
	if cgroupFD >= 0 {
		task, flags = cgroupFD, flags|unix.PERF_FLAG_PID_CGROUP
	}
	// unix.PerfEventAttr is the same struct with fewer of the late fields. The kernel may write to it.
	given := *attr
	return unix.PerfEventOpen((*unix.PerfEventAttr)(unsafe.Pointer(&given)), task, at.CPU, groupFD, flags)
}

// Enable starts every group.
func (s *Set) Enable() error { return s.control(unix.PERF_EVENT_IOC_ENABLE) }

// Disable stops every group.
func (s *Set) Disable() error { return s.control(unix.PERF_EVENT_IOC_DISABLE) }

func (s *Set) control(request uint) error {
	for i := range s.Events {
		if e := &s.Events[i]; !e.Member {
			for _, d := range e.Descriptors {
				if err := unix.IoctlSetInt(d.FD, request, 0); err != nil {
					return fmt.Errorf("cannot start or stop %s: %w", e.Name, err)
				}
			}
		}
	}
	return nil
}

// Close closes every descriptor.
func (s *Set) Close() {
	for i := range s.Events {
		s.Events[i].close()
	}
}

func (e *Opened) close() {
	for _, d := range e.Descriptors {
		_ = unix.Close(d.FD)
	}
	e.Descriptors = nil
}
