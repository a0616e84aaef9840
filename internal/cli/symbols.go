package cli

import (
	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/view/text"
)

func newSymbolsCommand() *cobra.Command {
	var (
		input   inputFlags
		reading readingFlags
	)
	cmd := &cobra.Command{
		Use:   "symbols",
		Short: "Say where each object's names come from, and how to get the missing ones",
		Example: `  perfx symbols
  perfx symbols -i board.data --symfs sysroot --kallsyms board.kallsyms`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return input.read(cmd, func(r *perfdata.Reader) error {
				session, err := reading.open(cmd, r, true)
				if err != nil {
					return err
				}
				p, err := session.Profile(analyze.Grain{})
				if err != nil {
					return err
				}
				defer reading.finish(cmd, session)
				return text.WriteSources(cmd.OutOrStdout(), p.Objects(), session.Resolver)
			})
		},
	}
	input.register(cmd.Flags())
	reading.finder.register(cmd.Flags(), "m")
	return cmd
}
