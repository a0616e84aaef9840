package recorder

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/tracefmt"
)

// tracingData returns the formats of a stream's tracepoints, without which no reader can decode their samples.
// It is nil if there are none. The layout is the start of a trace.dat file, as in trace-cmd.dat.v6(5).
func tracingData(events []capture.Sampled) ([]byte, error) {
	machine, bySystem := event.Host(), map[string][]string{}
	for i := range events {
		if system, name := machine.Tracepoint(&events[i].Event); name != "" && !slices.Contains(bySystem[system], name) {
			bySystem[system] = append(bySystem[system], name)
		}
	}
	if len(bySystem) == 0 {
		return nil, nil
	}
	root, err := machine.Tracing()
	if err != nil {
		return nil, err
	}
	const littleEndian, longSize = 0, 8
	order := binary.LittleEndian
	out := order.AppendUint32(append([]byte(tracefmt.Magic+"0.6\x00"), littleEndian, longSize), uint32(os.Getpagesize()))
	addFile := func(name ...string) {
		text, readErr := fs.ReadFile(root, path.Join(name...))
		if out = append(order.AppendUint64(out, uint64(len(text))), text...); readErr != nil {
			err = fmt.Errorf("cannot read the tracepoints' formats: %w; run as root", readErr)
		}
	}
	addFormats := func(system string) {
		out = order.AppendUint32(out, uint32(len(bySystem[system])))
		for _, name := range bySystem[system] {
			addFile("events", system, name, "format")
		}
	}
	for _, name := range []string{"header_page", "header_event"} {
		out = append(out, name+"\x00"...)
		addFile("events", name)
	}
	addFormats("ftrace")
	delete(bySystem, "ftrace")
	out = order.AppendUint32(out, uint32(len(bySystem)))
	for _, system := range slices.Sorted(maps.Keys(bySystem)) {
		out = append(out, system+"\x00"...)
		addFormats(system)
	}
	// Then come kallsyms, which the cache holds, the constant strings that fields point to, and the commands' names.
	constants, _ := fs.ReadFile(root, "printk_formats") // without it, such a field is shown as an address
	out = append(order.AppendUint32(order.AppendUint32(out, 0), uint32(len(constants))), constants...)
	return order.AppendUint64(out, 0), err
}
