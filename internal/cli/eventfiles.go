package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
)

// writeEventFiles gives write a private file for each event, named after the input and the event. Events of one name share theirs.
func writeEventFiles(cmd *cobra.Command, input string, events []*perfdata.Event, write func(outs []io.Writer) error) error {
	var (
		outs  []io.Writer
		paths []string
		next  func() error
	)
	byPath := map[string]io.Writer{}
	next = func() error { // each file is whole only when its writePrivate returns, so they nest
		for len(outs) < len(events) {
			path := besideRecording(input, "."+safetext.Field(events[len(outs)].Name, "/")+".dump")
			if byPath[path] == nil {
				return writePrivate(cmd, path, func(out io.Writer) error {
					byPath[path], paths = out, append(paths, path)
					return next()
				}, input)
			}
			outs = append(outs, byPath[path])
		}
		return write(outs)
	}
	if err := next(); err != nil {
		return err
	}
	notice(cmd, "wrote %s", strings.Join(paths, ", "))
	return nil
}
