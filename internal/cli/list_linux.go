package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/counting"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/counts"
)

func newListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list [PATTERN...]",
		Short: "Show the events that this machine has",
		Long: `Show the events that this machine has.

A PATTERN is part of a name, a whole name with * and ?, or a kind: hw, cache, sw, tool, pmu or tracepoint.`,
		Example: `  perfx list hw
  perfx list 'sched:*'
  perfx list --json fault`,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			entries, err := findEvents(cmd, patterns)
			if asJSON {
				return cmp.Or(counts.EventsJSON(cmd.OutOrStdout(), entries), err)
			}
			return cmp.Or(counts.Events(cmd.OutOrStdout(), entries), err)
		},
	}
	cmd.Flags().BoolVarP(&asJSON, "json", "j", false, "print JSON")
	return cmd
}

func findEvents(cmd *cobra.Command, patterns []string) ([]event.Entry, error) {
	machine := event.Host()
	tracepoints, noTracing := machine.ListTracepoints()
	all := append(machine.List(), tracepoints...)
	wanted := event.Select(all, patterns)
	entries, refusal := counting.Available(machine, wanted)
	if refusal != nil {
		notice(cmd, "these events were not tried: %v", refusal)
	}
	if noTracing != nil && (len(patterns) == 0 || len(wanted) == 0) {
		notice(cmd, "%v", noTracing)
	}
	switch typed := strings.Join(patterns, " "); {
	case len(entries) > 0:
		return entries, nil
	case slices.ContainsFunc(wanted, func(e event.Entry) bool { return e.Kind != event.KindSoftware }):
		return nil, fmt.Errorf("this machine has no hardware counter for %q, as is usual in a virtual machine; see 'perfx list sw'", typed)
	default:
		return nil, fmt.Errorf("no event matches %q%s", typed, safetext.Suggest(typed, event.Names(all)))
	}
}
