package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/view/text"
)

func newKVMStatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stat",
		Short:   "Count and time the exits from guests to their host, by reason",
		Example: "  perfx kvm stat record -p 1234 -- sleep 10\n  perfx kvm stat report",
	}
	cmd.AddCommand(append(exitRecordingCommands(), newExitReportCommand())...)
	return cmd
}

type exitReportFlags struct {
	input   inputFlags
	reading readingFlags
	query   analyze.ExitQuery
	order   string
	inHost  bool
}

func exitOrderNames() string { return strings.Join(slices.Sorted(maps.Keys(text.ExitOrders())), ", ") }

func newExitReportCommand() *cobra.Command {
	var f exitReportFlags
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show how often guests exited for each reason, and how long the host took",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(); err != nil {
				return err
			}
			return f.input.read(cmd, func(r *perfdata.Reader) error { return f.run(cmd, r) })
		},
	}
	flags := cmd.Flags()
	f.input.register(flags)
	flags.StringVar((*string)(&f.query.Kind), "event", string(analyze.ExitReasons), "make a row for each `kind`: vmexit (reason), mmio (address) or ioport (port)")
	flags.IntVar(&f.query.VCPU, "vcpu", analyze.AnyVCPU, "keep the exits of the virtual CPU with this `number`")
	flags.VarP(idList{&f.query.Pids}, "pid", "p", "keep the exits of the guests that these processes run")
	flags.Var(idList{&f.query.Tids}, "tid", "keep the exits of these threads")
	flags.StringVarP(&f.order, "key", "k", "sample", "order the rows by this `key`: "+exitOrderNames())
	flags.BoolVar(&f.inHost, "host-time", false, "on arm64, time the host's work after each exit, as on x86, and not the guest's run before it")
	flags.Bool("stdio", false, "print the report as text, as is always done")
	return underKVM(cmd, "input", "  perfx kvm stat report\n  perfx kvm stat report --vcpu 0 -k time\n  perfx kvm stat report --event mmio")
}

func (f *exitReportFlags) check() error {
	switch {
	case !slices.Contains([]analyze.ExitKind{analyze.ExitReasons, analyze.ExitMMIO, analyze.ExitPorts}, f.query.Kind):
		return usagef("--event takes vmexit, mmio or ioport")
	case text.ExitOrders()[f.order] == nil:
		return usagef("--key takes one of %s", exitOrderNames())
	case f.query.VCPU < analyze.AnyVCPU:
		return usagef("--vcpu takes a number from 0")
	}
	return nil
}

func (f *exitReportFlags) run(cmd *cobra.Command, r *perfdata.Reader) error {
	session, err := f.reading.open(cmd, r, false)
	if err != nil {
		return err
	}
	f.query.InGuest = !f.inHost && f.query.Kind == analyze.ExitReasons && slices.Contains([]string{"aarch64", "arm64"}, session.Header.Arch)
	rows, err := session.Exits(f.query)
	if err != nil {
		return err
	}
	if err := text.WriteExits(cmd.OutOrStdout(), f.query, rows, text.ExitOrders()[f.order]); err != nil {
		return err
	}
	if len(rows) == 0 {
		notice(cmd, "none of the %d samples makes such an exit; record while a guest runs, with -a or with -p and its process", session.Quality.Samples)
	} else if f.query.InGuest {
		notice(cmd, "as in perf on arm64, these times are the guest's runs before the exits; --host-time gives the host's work after them")
	}
	f.reading.finish(cmd, session)
	return nil
}
