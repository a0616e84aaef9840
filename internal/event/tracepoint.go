package event

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/safetext"
)

// Tracing returns the root of tracefs, or an error that says how to get at it.
func (m *Machine) Tracing() (fs.FS, error) {
	for i, root := range m.tracing {
		_, err := fs.Stat(root, "events")
		if err == nil {
			return root, nil
		}
		// debugfs is closed to ordinary users whether or not tracefs is under it.
		if i == 0 && errors.Is(err, fs.ErrPermission) {
			return nil, errors.New("tracepoints need read access to /sys/kernel/tracing: run as root, or see 'perfx doctor'")
		}
	}
	return nil, errors.New("tracepoints need tracefs: as root, run 'mount -t tracefs nodev /sys/kernel/tracing'")
}

// Tracepoint returns the system and the name of the tracepoint that an event is, or nothing.
// Its format is the file events/SYSTEM/NAME/format under Machine.Tracing.
func (m *Machine) Tracepoint(e *Event) (system, name string) {
	if e.Attr.Type != abi.TypeTracepoint {
		return "", ""
	}
	system, name, _ = strings.Cut(e.tracepoint, ":")
	if root, err := m.Tracing(); err == nil && name == "" {
		for _, full := range tracepointNames(root, "*", "*") {
			if id, err := tracepointID(root, full); err == nil && id == e.Attr.Config {
				system, name, _ = strings.Cut(full, ":")
				break
			}
		}
	}
	return system, name
}

// tracepointNames returns each SYSTEM:NAME that matches, sorted.
func tracepointNames(root fs.FS, system, name string) []string {
	files, _ := fs.Glob(root, "events/"+system+"/"+name+"/id") // a malformed pattern matches nothing
	for i, file := range files {
		parts := strings.Split(file, "/")
		files[i] = parts[1] + ":" + parts[2]
	}
	return files
}

func tracepointID(root fs.FS, full string) (uint64, error) {
	text, err := fs.ReadFile(root, "events/"+strings.Replace(full, ":", "/", 1)+"/id")
	if err != nil {
		return 0, fmt.Errorf("cannot read tracepoint %s: %w; run as root, or see 'perfx doctor'", full, err)
	}
	return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
}

func (m *Machine) tracepoints(system, name token) ([]Event, error) {
	whole := token{system.text + ":" + name.text, system.at}
	root, err := m.Tracing()
	if err != nil {
		return nil, whole.errorf("%v", err)
	}
	var events []Event
	for _, full := range tracepointNames(root, system.text, name.text) {
		id, err := tracepointID(root, full)
		if err != nil {
			return nil, whole.errorf("%v", err)
		}
		e := newEvent(abi.TypeTracepoint, id)
		e.Name, e.tracepoint = full, full
		events = append(events, e)
	}
	if len(events) == 0 {
		return nil, whole.errorf("there is no such tracepoint%s", safetext.Suggest(whole.text, tracepointNames(root, "*", "*")))
	}
	return events, nil
}
