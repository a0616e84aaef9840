package capture

import (
	"fmt"
	"slices"
	"strings"
)

// Turn starts or stops the groups that have an event of that name, or for no name all of them.
func (s *Set) Turn(on bool, name string) error {
	chosen := s
	if name != "" {
		chosen = &Set{}
		var (
			leader Opened
			names  []string
		)
		for _, e := range s.Events {
			if !e.Member {
				leader = e
			}
			if names = append(names, e.Name); e.Name == name || e.Written == name {
				chosen.Events = append(chosen.Events, leader)
			}
		}
		if len(chosen.Events) == 0 {
			return fmt.Errorf("there is no event %.80q; the events are %s", name, strings.Join(slices.Compact(names), ", "))
		}
	}
	if on {
		return chosen.Enable()
	}
	return chosen.Disable()
}

// Turn starts or stops the samples, as Set.Turn does. The sideband goes on. Any goroutine may call it.
func (s *Stream) Turn(on bool, name string) error {
	s.turning.Lock()
	defer s.turning.Unlock()
	before := s.Now()
	if err := s.samplers.Turn(on, name); err != nil || name != "" || on == s.isOn {
		return err
	}
	if s.isOn = on; s.sampling.OffCPU && on {
		s.noteBeginning(before)
	} else if s.sampling.OffCPU {
		s.wasOff, s.turns = true, append(s.turns, Turn{Time: s.Now()})
	}
	return nil
}
