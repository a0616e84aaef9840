package cli

import (
	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/view/header"
)

func newEvlistCommand() *cobra.Command {
	var (
		input   inputFlags
		options header.EventOptions
		groups  bool
	)
	cmd := &cobra.Command{
		Use:   "evlist",
		Short: "List the events in a recording",
		Example: `  perfx evlist
  perfx evlist -F -i old.data
  perfx evlist -v`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if groups && (options.Frequency || options.Attr || options.TraceFields) {
				return usagef("-g shows names only; leave out either it or the other options")
			}
			return input.read(cmd, func(r *perfdata.Reader) error {
				if groups {
					return header.WriteGroups(cmd.OutOrStdout(), r.Header())
				}
				return header.WriteEvents(cmd.OutOrStdout(), r.Header(), options)
			})
		},
	}
	flags := cmd.Flags()
	input.register(flags)
	flags.BoolVarP(&options.Frequency, "freq", "F", false, "show each event's frequency or period")
	flags.BoolVarP(&options.Attr, "verbose", "v", false, "show every field of each event's attr")
	flags.BoolVar(&options.TraceFields, "trace-fields", false, "show the names of each tracepoint's fields")
	flags.BoolVarP(&groups, "group", "g", false, "show each group on one line")
	return cmd
}
