package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/locate"
)

// kvmRecordingCommands are the subcommands of kvm that need perf_event_open.
func kvmRecordingCommands() []*cobra.Command {
	record := underKVM(newRecordCommand(), "output",
		"  perfx kvm --guestmount /mnt/guests record -a -- sleep 10\n  perfx kvm --host record -e cycles:G,cycles:H -p 1234")
	record.Short, record.Long = "Sample guests, and with --host their host", ""
	top := underKVM(newTopCommand(), "", "  perfx kvm --guestmount /mnt/guests top\n  perfx kvm --host --guestkallsyms guest.kallsyms top -p 1234")
	return []*cobra.Command{record, top}
}

// limitToSides applies kvm's --host and --guest to the events that have neither :G nor :H.
func limitToSides(flags *pflag.FlagSet, events []event.Event) {
	sides := chosenSides(flags)
	for i := range events {
		// Tracepoints fire in the host, also those about guests.
		if e := &events[i]; !e.Modifiers.Has("GH") && e.Attr.Type != abi.TypeTracepoint && isUnderKVM(flags) {
			e.Attr.Set(abi.AttrExcludeHost, sides.NoHost)
			e.Attr.Set(abi.AttrExcludeGuest, sides.NoGuests)
		}
	}
}

// guestFiles returns the guests' files that were named to kvm, for a command that has no such options of its own.
func guestFiles(flags *pflag.FlagSet) (o locate.Options, err error) {
	if !isUnderKVM(flags) || chosenSides(flags).NoGuests {
		return o, nil
	}
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	registerGuestFiles(own, &o)
	own.VisitAll(func(flag *pflag.Flag) { _ = flag.Value.Set(flags.Lookup(flag.Name).Value.String()) }) // any string will do
	return o, o.Check()
}
