package cli

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/counting"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/launch"
	"github.com/perfx/perfx/internal/view/counts"
)

type statFlags struct {
	events   eventFlags
	target   targetFlags
	steering steeringFlags
	options  counting.Options
	view     counts.Stat

	groupings                [counting.PerNode + 1]bool
	detail, logFD, verbosity int
	timeout, interval        uint32 // milliseconds
	output, eachCgroup, pmu  string
	bigNumbers, null         bool
	appends, summary, quiet  bool
}

func newStatCommand() *cobra.Command {
	var f statFlags
	cmd := &cobra.Command{
		Use:   "stat [OPTIONS] [COMMAND...]",
		Short: "Count events in a command, running tasks or CPUs",
		Long: `Count events in a command, running tasks or CPUs.

The counts go to standard error, or to -o, and leave standard output to the command.
The exit status is the command's.`,
		Example: `  perfx stat -- gzip -k big.txt
  perfx stat -r 10 -e cycles:u,instructions:u -- ./solver
  perfx stat -I 1000 -e 'syscalls:sys_enter_write' --filter 'fd == 1' -p 1234
  perfx stat -a --per-core -x, --timeout 5000`,
		RunE: f.run,
	}
	takesWorkload(cmd)
	f.register(cmd.Flags())
	return cmd
}

func (f *statFlags) register(flags *pflag.FlagSet) {
	f.events.register(flags)
	f.target.register(flags)
	o := &f.options
	flags.CountVarP(&f.detail, "detailed", "d", "add cache events; -dd and -ddd add more")
	flags.CountVarP(&f.verbosity, "verbose", "v", "say why an event is not supported; -vv also prints what is asked of the kernel")
	flags.BoolVarP(&f.null, "null", "n", false, "count nothing, and only time the command")
	flags.IntVarP(&o.Runs, "repeat", "r", 1, "run the command `N` times, and give means with their spread; 0 means until Ctrl-C")
	flags.Uint32VarP(&f.interval, "interval-print", "I", 0, "print the counts of every `MS` milliseconds")
	flags.IntVar(&o.IntervalLimit, "interval-count", 0, "stop after `N` intervals")
	flags.BoolVar(&f.summary, "summary", false, "print the totals after the intervals")
	flags.BoolVar(&f.view.BareSummary, "no-csv-summary", false, "with -x, do not start the lines of --summary with that word")
	flags.BoolVar(&f.view.Clears, "interval-clear", false, "clear the screen before each interval")
	flags.BoolVar(&o.ListRuns, "table", false, "with -r, list the time of each run")
	flags.BoolVarP(&o.Sync, "sync", "S", false, "write all dirty pages to disk before each run")
	f.steering.register(flags, "start to count after `MS` milliseconds; -1 waits for --control")
	flags.Uint32Var(&f.timeout, "timeout", 0, "stop after `MS` milliseconds; a command gets SIGTERM")
	flags.BoolVarP(&o.NoInherit, "no-inherit", "i", false, "leave out new threads and child processes")
	flags.StringVar(&o.Pre, "pre", "", "run this shell `COMMAND`, uncounted, before each run")
	flags.StringVar(&o.Post, "post", "", "run this shell `COMMAND`, uncounted, after each run")
	flags.BoolVarP(&f.groupings[counting.PerCPU], "no-aggr", "A", false, "give the counts of each CPU")
	flags.BoolVar(&f.groupings[counting.PerCPU], "no-merge", false, "the same as -A")
	flags.Func("per-cache", "give the counts of each cache of a `LEVEL`, as in L2 (default: the last)", func(text string) (err error) {
		f.groupings[counting.PerCache] = true
		o.CacheLevel, err = choose("levels", strings.ToLower(text), map[string]int{"last": 0, "l1": 1, "l2": 2, "l3": 3, "l4": 4})
		return err
	})
	optionalValue(flags, "per-cache", "last")
	flags.Func("for-each-cgroup", "count all events in each of these `CGROUPS`, given as names or regular expressions", notEmpty(&f.eachCgroup))
	for _, g := range []counting.Grouping{counting.PerThread, counting.PerCore, counting.PerCluster, counting.PerDie, counting.PerSocket, counting.PerNode} {
		flags.BoolVar(&f.groupings[g], "per-"+g.String(), false, "give the counts of each "+g.String())
	}
	flags.Func("cputype", "count hardware events on one `KIND` of core only, such as atom", notEmpty(&f.pmu))
	flags.Func("pmu-filter", "take an event that several PMUs have from this `PMU` only", notEmpty(&f.pmu))
	flags.BoolVar(&o.MergeCores, "hybrid-merge", false, "give one count for all kinds of core")
	flags.BoolVar(&o.Unscaled, "no-scale", false, "do not scale up a count that had a counter for part of the time")
	flags.StringVarP(&f.view.Separator, "field-separator", "x", "", "print fields parted by `SEP`, for scripts")
	flags.BoolVarP(&f.view.JSON, "json-output", "j", false, "print a line of JSON for each count")
	flags.BoolVar(&f.view.FiguresOnly, "metric-only", false, "print only the derived figures, on one line")
	flags.BoolVar(&f.view.HideZeros, "hide-zero-events", false, "leave out the counts of zero")
	flags.BoolVar(&f.quiet, "quiet", false, "print nothing but errors on standard error")
	flags.BoolVarP(&f.bigNumbers, "big-num", "B", true, "put commas between thousands")
	flags.StringVarP(&f.output, "output", "o", "", "write the counts to `FILE`")
	flags.BoolVar(&f.appends, "append", false, "add to that file, and do not replace it")
	flags.IntVar(&f.logFD, "log-fd", 0, "write the counts to descriptor `N`")
}

func (f *statFlags) run(cmd *cobra.Command, workload []string) (err error) {
	if err := f.configure(workload); err != nil {
		return err
	}
	if f.options.Control, err = f.steering.listen(cmd, f.quiet); err != nil {
		return err
	}
	out, err := f.openOutput(cmd)
	if err != nil {
		return err
	}
	if f.view.Out = out; f.verbosity > 1 {
		counts.Attrs(cmd.ErrOrStderr(), f.options.Requests())
	}
	// The signals stay caught to the end: a second Ctrl-C must not cost the counts.
	f.options.Signals, f.options.AwaitSignals = launch.InterruptsSoon()
	outcome, err := f.options.Repeat()
	if outcome.Runs > 0 && (f.interval == 0 || f.summary) {
		err = errors.Join(err, f.view.Total(outcome.Result))
	}
	if counts, ok := out.(*countsFile); ok {
		err = errors.Join(err, counts.file.Close())
	}
	if !f.quiet && (f.view.Separator == "" && !f.view.JSON || f.output != "" || f.verbosity > 0) {
		f.explain(cmd, &outcome)
	}
	switch caught, interrupted := outcome.Interrupt.(syscall.Signal); {
	case err != nil:
		return err
	case outcome.Exit.Status != 0:
		return exitStatus(outcome.Exit.Status)
	case interrupted && len(workload) > 0 && outcome.Runs < f.options.Runs:
		return exitStatus(128 + int(caught))
	}
	return nil
}

// explain says what the counts cannot.
func (f *statFlags) explain(cmd *cobra.Command, outcome *counting.Outcome) {
	if signal := outcome.Exit.Signal; signal != 0 && outcome.Interrupt == nil {
		notice(cmd, "%s was ended by signal %d (%v)", f.options.Command.Args[0], int(signal), signal)
	}
	if f.verbosity > 0 || !slices.ContainsFunc(outcome.Counts, func(c counting.Count) bool { return c.State != counting.NotSupported }) {
		for _, reason := range outcome.Unsupported {
			notice(cmd, "%v", reason)
		}
	}
	if len(outcome.Hidden) > 0 {
		notice(cmd, "only the kernel sees %s; to count there, run as root, or 'sudo sysctl kernel.perf_event_paranoid=1'", strings.Join(outcome.Hidden, " and "))
	}
	if f.detail > 0 && !event.Host().HasCorePMU() {
		notice(cmd, "-d added nothing: this machine has no hardware counters, as is usual in a virtual machine")
	}
}
