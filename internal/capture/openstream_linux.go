package capture

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/event"
)

// OpenStream opens the first choice of events that this machine supports. Nothing runs until Start.
func OpenStream(choices [][]event.Event, scope *Scope, sampling Sampling) (stream *Stream, err error) {
	for _, events := range choices {
		if stream, err = openStream(events, scope, sampling); !errors.Is(err, ErrUnsupported) {
			break
		}
	}
	return stream, err
}

// attachRetries bounds the fresh starts for a process that made a thread while we were opening its events. Such a
// thread has inherited some of them, and there is no telling which.
const attachRetries = 3

func openStream(parsed []event.Event, scope *Scope, sampling Sampling) (*Stream, error) {
	if len(scope.Cgroups) > len(parsed) {
		return nil, errors.New("-G names more cgroups than there are events; repeat the event for each, as in -e cpu-clock,cpu-clock -G a,b")
	}
	events, err := sampling.configure(scope.withoutUnwatchedCores(parsed), scope)
	if err != nil {
		return nil, err
	}
	var attrs []*abi.Attr
	for i := range events {
		attrs = append(attrs, &events[i].Attr)
	}
	usualSize := defaultRingSize(attrs, len(scope.Watched))
	size := cmp.Or(sampling.RingPages*os.Getpagesize(), usualSize)
	wanted, sidebandSize, retries := size, sidebandRing, attachRetries
	for {
		s := &Stream{Scope: scope, RingSize: size, Wanted: wanted, sampling: sampling, samplers: &Set{}, tracker: &Set{}, wake: -1}
		s.Unhurried = sampling.Unhurried && size >= usualSize
		if err = s.open(events, sidebandSize); err == nil && (retries == 0 || !scope.findNewThreads()) {
			return s, nil
		}
		s.Close()
		// An ordinary user may lock only so much, and the user's other recorders count.
		switch smallest := max(smallestFallback, os.Getpagesize()); {
		case err == nil:
			retries--
		case !errors.As(err, new(ringError)):
			return nil, err
		case sidebandSize == sidebandRing && size > sidebandRing:
			sidebandSize /= 2 // the usual limits are a page a CPU short of sample rings twice the size
		case sampling.RingPages == 0 && size > max(smallest, sidebandSize, 2*int(events[0].Attr.SampleStackUser+8)):
			size /= 2
		case sidebandSize > smallest:
			sidebandSize /= 2
		default:
			return nil, err
		}
	}
}

func (s *Stream) open(events []event.Event, sidebandSize int) (err error) {
	// Code that is mapped on any CPU, or before a move to the cgroup, may run where we watch.
	everywhere := *s.Scope
	everywhere.Watched, everywhere.Cgroups, everywhere.cgroupPaths = s.Scope.Online, nil, nil
	if err := reserveDescriptors(max(1, len(s.Scope.Threads)) * (len(events)*len(s.Scope.Watched) + len(s.Scope.Online))); err != nil {
		return err
	}
	for i := range events {
		switch events[i].Attr.Wakeup = uint32(s.RingSize / 8); {
		case s.sampling.Unbuffered:
			events[i].Attr.Wakeup = 1
		case s.Unhurried:
			events[i].Attr.Wakeup = uint32(s.RingSize / 2)
		}
	}
	if s.sampling.OffCPU {
		events = append(slices.Clip(events), switchTeller(&events[len(events)-1]))
	}
	samplers, err := Open(events, s.Scope, OpenOptions{PerCPU: true})
	if err != nil {
		return err
	}
	s.samplers = samplers
	tracker, err := Open([]event.Event{s.sampling.tracker(events, s.Scope)}, &everywhere, OpenOptions{PerCPU: true})
	if err != nil {
		return err
	}
	s.tracker = tracker
	if s.sidebandRings, err = mapRings(tracker, sidebandSize/os.Getpagesize()); err != nil {
		return err
	}
	if s.sampleRings, err = mapRings(samplers, s.RingSize/os.Getpagesize()); err != nil {
		return err
	}
	if s.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return fmt.Errorf("cannot make an eventfd: %w", err)
	}
	if s.Unhurried {
		if s.parking, err = newParking(); err != nil {
			return fmt.Errorf("cannot make an epoll set: %w", err)
		}
	}
	if s.describeEvents(); s.sampling.OffCPU {
		s.hideSwitchTeller()
	}
	return nil
}

func (s *Stream) describeEvents() {
	s.layouts = map[uint64]*abi.Layout{}
	for i, opened := range s.samplers.Events {
		descriptors := opened.Descriptors
		if tracker := &s.tracker.Events[0]; i == 0 {
			opened.Attr.Flags |= tracker.Attr.Flags & sidebandFlags
			descriptors = slices.Concat(descriptors, tracker.Descriptors)
		}
		sampled := Sampled{Opened: opened, Layout: abi.NewLayout(abi.Native, opened.Attr)}
		for _, d := range descriptors {
			sampled.IDs = append(sampled.IDs, d.id())
			s.layouts[sampled.IDs[len(sampled.IDs)-1]] = sampled.Layout
		}
		s.Events = append(s.Events, sampled)
	}
}
