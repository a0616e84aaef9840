package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/counting"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/counts"
)

type listFlags struct {
	json, namesOnly, described, details bool
	pmu, output                         string
}

func newListCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:   "list [PATTERN...]",
		Short: "Show the events that this machine has",
		Long: `Show the events that this machine has.

A PATTERN is part of a name, a whole name with * and ?, or a kind: hw, cache, sw, tool, pmu or tracepoint.`,
		Example: `  perfx list hw
  perfx list 'sched:*'
  perfx list --json fault`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVarP(&f.json, "json", "j", false, "print JSON")
	flags.BoolVar(&f.namesOnly, "raw-dump", false, "print only the names, on one line")
	flags.BoolVarP(&f.described, "desc", "d", true, "say what each event counts")
	flags.BoolVar(&f.details, "details", false, "add the type and config that the kernel is given")
	flags.StringVar(&f.pmu, "unit", "", "show only the events of this `PMU`")
	flags.StringVarP(&f.output, "output", "o", "-", "write to `FILE`")
	settled(flags, "deprecated", "leave out no event that the machine has")
	borrow(flags, "long-desc:v", func(all *pflag.FlagSet) { settled(all, "long-desc", "print whole descriptions") })
	return cmd
}

func (f *listFlags) run(cmd *cobra.Command, patterns []string) error {
	entries, err := findEvents(cmd, patterns, f.pmu)
	if err != nil && f.output != "-" {
		return err
	}
	machine := event.Host()
	for i := range entries {
		e := &entries[i]
		if !f.described {
			e.Description, e.Encoding = "", ""
		}
		if f.details {
			if parsed, _ := machine.Parse(event.Spec{Text: e.Name}); len(parsed) > 0 {
				e.Description = strings.TrimSpace(fmt.Sprintf("%s (type %d, config %#x)", cmp.Or(e.Description, e.Encoding), parsed[0].Attr.Type, parsed[0].Attr.Config))
			}
		}
	}
	return cmp.Or(writePrivate(cmd, f.output, func(w io.Writer) error {
		switch {
		case f.json:
			return counts.EventsJSON(w, entries)
		case f.namesOnly:
			return counts.EventNames(w, entries)
		}
		return counts.Events(w, entries)
	}), err)
}

func findEvents(cmd *cobra.Command, patterns []string, pmu string) ([]event.Entry, error) {
	machine := event.Host()
	tracepoints, noTracing := machine.ListTracepoints()
	all := append(machine.List(), tracepoints...)
	if pmu != "" {
		if all = slices.DeleteFunc(all, func(e event.Entry) bool { return !e.IsOf(pmu) }); len(all) == 0 {
			return nil, fmt.Errorf("no PMU named %q has events; see /sys/bus/event_source/devices", pmu)
		}
	}
	wanted := event.Select(all, patterns)
	entries, refusal := counting.Available(machine, wanted)
	if refusal != nil {
		notice(cmd, "these events were not tried: %v", refusal)
	}
	if noTracing != nil && pmu == "" && (len(patterns) == 0 || len(wanted) == 0) {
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
