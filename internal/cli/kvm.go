package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/profile"
)

const (
	hostRecording  = defaultRecording + ".host"
	guestRecording = defaultRecording + ".guest"
	bothRecording  = defaultRecording + ".kvm"
)

func newKVMCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kvm",
		Short: "Profile KVM guests from their host",
		Long: `Profile KVM guests from their host.

These are the usual commands, limited to the guests unless --host is given. The usual file is perf.data.guest;
with --host it is perf.data.kvm, and with --host --no-guest it is perf.data.host.`,
		Example: `  perfx kvm --host --guestmount /mnt/guests record -a -- sleep 10
  perfx kvm --host --guestmount /mnt/guests report
  perfx kvm --guestkallsyms guest.kallsyms --guestmodules guest.modules record -p 1234`,
	}
	shared := cmd.PersistentFlags()
	shared.Bool("host", false, "take in the host's code too")
	shared.Bool("guest", true, "take in the guests' code; --no-guest leaves it out")
	registerGuestFiles(shared, new(locate.Options))
	// These only pass their values on to the subcommand's options of the same names.
	cmd.Flags().StringP("input", "i", "", "read this `file`")
	cmd.Flags().StringP("output", "o", "", "record to this `file`")
	cmd.Flags().CountP("verbose", "v", "show more, as the subcommand's -v does")

	diff := underKVM(newDiffCommand(), "", "  perfx kvm --host --guestmount /mnt/guests diff\n  perfx kvm diff before.guest after.guest")
	diff.Long = "Compare recordings with the first, function by function. With no files, compare perf.data.host with perf.data.guest."
	cmd.AddCommand(
		underKVM(newReportCommand(), "input", "  perfx kvm --guestmount /mnt/guests report\n  perfx kvm --host report --show-cpu-utilization"),
		underKVM(newBuildIDListCommand(), "input", "  perfx kvm buildid-list\n  perfx kvm --host buildid-list -H"),
		diff,
		newKVMStatCommand(),
	)
	cmd.AddCommand(kvmRecordingCommands()...)
	return cmd
}

// underKVM adapts a command. The option that names its file, if it has one, gets the usual name for the chosen sides.
func underKVM(cmd *cobra.Command, fileFlag, example string) *cobra.Command {
	cmd.Example = example
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		flags := cmd.Flags()
		sides, name := chosenSides(flags), bothRecording
		switch {
		case sides.NoHost && sides.NoGuests:
			return usagef("--no-guest leaves nothing; add --host")
		case fileFlag == "" || flags.Changed(fileFlag):
			return nil
		case sides.NoHost:
			name = guestRecording
		case sides.NoGuests:
			name = hostRecording
		}
		if _, err := os.Stat(name); fileFlag == "input" && errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%s does not exist; make it with '%s record', given the same --host and --guest, or name a recording with -i FILE",
				name, cmd.Parent().CommandPath())
		}
		return flags.Set(fileFlag, name)
	}
	return cmd
}

func isUnderKVM(flags *pflag.FlagSet) bool { return flags.Lookup("guest") != nil }

// chosenSides leaves out neither the host nor the guests, except under kvm.
func chosenSides(flags *pflag.FlagSet) profile.Sides {
	if !isUnderKVM(flags) {
		return profile.Sides{}
	}
	host, _ := flags.GetBool("host")
	guest, _ := flags.GetBool("guest")
	return profile.Sides{NoHost: !host, NoGuests: !guest}
}

func registerGuestFiles(flags *pflag.FlagSet, o *locate.Options) {
	flags.StringVar(&o.GuestMount, "guestmount", "", "find each KVM guest's root in this `directory`, under the pid of its host process")
	flags.StringVar(&o.GuestKallsyms, "guestkallsyms", "", "take a guest kernel's symbols from this `file`, a copy of its /proc/kallsyms")
	flags.StringVar(&o.GuestModules, "guestmodules", "", "take a guest's modules from this `file`, a copy of its /proc/modules")
	flags.StringVar(&o.GuestVmlinux, "guestvmlinux", "", "take a guest kernel's symbols and code from this `file`")
}
