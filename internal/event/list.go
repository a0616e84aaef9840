package event

import (
	"strings"
)

// Kind is a family of events.
type Kind string

// The kinds, in the order that List gives them.
const (
	KindHardware   Kind = "hardware"
	KindCache      Kind = "cache"
	KindSoftware   Kind = "software"
	KindTool       Kind = "tool"
	KindPMU        Kind = "pmu"
	KindTracepoint Kind = "tracepoint"
)

// Entry is an event that can be named on a machine.
type Entry struct {
	Name     string
	Aliases  []string
	Kind     Kind
	PMU      string
	Encoding string // the terms that sysfs gives it
	Scale    string
	Unit     string
}

// List returns the generic events, whether or not the CPU has them, and those of the PMUs.
func (m *Machine) List() (entries []Entry) {
	table := func(kind Kind, table []string) {
		for _, spellings := range table {
			if names := strings.Fields(spellings); len(names) > 0 {
				entries = append(entries, Entry{Name: names[0], Aliases: names[1:], Kind: kind})
			}
		}
	}
	table(KindHardware, hardwareNames[:])
	for cache := range cacheNames {
		for operation := range cacheOperations {
			for result := range cacheResults {
				if cacheCan(cache, operation) {
					entries = append(entries, Entry{Name: cacheName(uint64(cache | operation<<8 | result<<16)), Kind: KindCache})
				}
			}
		}
	}
	table(KindSoftware, softwareNames[:])
	table(KindTool, toolNames[:])
	for _, p := range m.allPMUs() {
		for _, alias := range p.aliases() {
			file := "events/" + alias
			entries = append(entries, Entry{
				Name: p.name + "/" + alias + "/", Aliases: []string{alias}, Kind: KindPMU, PMU: p.name,
				Encoding: p.read(file), Scale: p.read(file + ".scale"), Unit: p.read(file + ".unit"),
			})
		}
	}
	return entries
}

// ListTracepoints returns the tracepoints, or why they cannot be read.
func (m *Machine) ListTracepoints() (entries []Entry, err error) {
	root, err := m.Tracing()
	if err != nil {
		return nil, err
	}
	for _, name := range tracepointNames(root, "*", "*") {
		entries = append(entries, Entry{Name: name, Kind: KindTracepoint})
	}
	return entries, nil
}

// names returns every name to suggest.
func (m *Machine) names() (names []string) {
	tracepoints, _ := m.ListTracepoints()
	for _, entry := range append(m.List(), tracepoints...) {
		names = append(append(names, entry.Name), entry.Aliases...)
	}
	return names
}
