package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/dump"
	"github.com/perfx/perfx/internal/view/header"
)

// inspectFlags are the options that show a recording itself, not a profile made from it.
type inspectFlags struct {
	header, headerOnly, full bool
	stats, dump              bool
	tasks, mappings          bool
}

func (f *inspectFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.header, "header", false, "start with the machine, the command and the events of the recording")
	flags.BoolVar(&f.headerOnly, "header-only", false, "show that header and nothing else")
	flags.BoolVarP(&f.full, "show-info", "I", false, "add the CPU, cache and memory topology to the header")
	flags.BoolVarP(&f.dump, "dump-raw-trace", "D", false, "show every record with its offset, size and bytes")
}

func (f *inspectFlags) registerStats(flags *pflag.FlagSet) {
	flags.BoolVar(&f.stats, "stats", false, "count the records of each type and the samples of each event")
	flags.BoolVar(&f.tasks, "tasks", false, "show the tree of processes and threads")
	flags.BoolVar(&f.mappings, "mmaps", false, "show that tree with each thread's mappings")
}

func (f *inspectFlags) coversAll() bool { return f.dump || f.stats || f.tasks || f.mappings }

// show prints what the options ask for, and reports whether that is the command's whole result.
func (f *inspectFlags) show(cmd *cobra.Command, r *perfdata.Reader) (done bool, err error) {
	for _, filter := range []string{"time", "cpu", "comms", "pid", "tid", "dsos", "symbols", "switch-on", "switch-off", "parallelism", "socket-filter"} {
		if f.coversAll() && cmd.Flags().Changed(filter) {
			notice(cmd, "--%s has no effect here: -D, --stats and --tasks cover every record", filter)
		}
	}
	out := cmd.OutOrStdout()
	if f.header || f.headerOnly || f.full {
		err = header.Write(out, r.Header(), f.full)
	}
	switch {
	case err != nil || f.headerOnly:
		return true, err
	case (f.tasks || f.mappings) && (f.dump || f.stats):
		return true, usagef("--tasks and --mmaps go with neither --stats nor -D")
	case f.tasks || f.mappings:
		return true, showTasks(cmd, r, f.mappings)
	case f.dump:
		return true, dump.Write(out, r)
	case f.stats:
		return true, dump.WriteStats(out, r)
	}
	return false, nil
}

func showTasks(cmd *cobra.Command, r *perfdata.Reader, mappings bool) error {
	session, err := new(readingFlags).open(cmd, r, false)
	if err != nil {
		return err
	}
	tasks, err := session.Tasks()
	if err != nil {
		return err
	}
	return dump.WriteTasks(cmd.OutOrStdout(), tasks, mappings)
}

// showAll is show for each recording in turn.
func (f *inspectFlags) showAll(in *recordings) (done bool, err error) {
	if done = f.headerOnly || f.coversAll(); !done && !f.header && !f.full {
		return false, nil
	}
	err = in.eachReader(done, func(file *recording) (err error) {
		if len(in.files) > 1 {
			fmt.Fprintf(in.cmd.OutOrStdout(), "# %s\n", safetext.Clean(file.path))
		}
		_, err = f.show(in.cmd, file.reader)
		return err
	})
	return done || err != nil, err
}
