package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/compare"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/launch"
	"github.com/perfx/perfx/internal/view/counts"
)

type compareFlags struct {
	events    eventFlags
	options   compare.Options
	json      bool
	failAbove float64
}

func newCompareCommand() *cobra.Command {
	f := compareFlags{options: compare.Options{Duration: 10 * time.Second, Tolerance: 1}}
	cmd := &cobra.Command{
		Use:   "compare [OPTIONS] 'COMMAND' 'COMMAND'...",
		Short: "Say whether commands are faster or slower than the first",
		Long: `Say whether commands are faster or slower than the first.

They run in turn, in random order, with no input and with their output thrown away. The verdict is on wall time:
faster, slower, same or inconclusive. A command that fails stops the comparison.`,
		Example: `  perfx compare './old input.txt' './new input.txt'
  perfx compare -e instructions:u --runs 30 'gzip -c big' 'zstd -c big'
  perfx compare --duration 60s --fail-above 5 --json ./base ./patched`,
		RunE: f.run,
	}
	flags, o := cmd.Flags(), &f.options
	f.events.register(flags)
	flags.IntVarP(&o.Runs, "runs", "r", 0, "run each command `N` times")
	flags.FuncP("duration", "d", "go on for this `TIME`, such as 20s or 2m (default 10s)", func(text string) (err error) {
		if _, bare := strconv.ParseFloat(text, 64); bare == nil {
			text += "s"
		}
		if o.Duration, err = time.ParseDuration(text); err != nil || o.Duration <= 0 {
			return errors.New("give a time above zero, such as 20s or 2m")
		}
		return nil
	})
	flags.IntVar(&o.Warmup, "warmup", 1, "first run each command `N` times, unmeasured")
	flags.StringVar(&o.Pre, "pre", "", "run this shell `COMMAND`, unmeasured, before each run")
	flags.Func("tolerance", "call a change 'same' if it is surely within `PCT` percent (default 1)", percentInto(&o.Tolerance))
	flags.Func("fail-above", "exit with status 1 if a command is slower by more than `PCT` percent", percentInto(&f.failAbove))
	flags.BoolVarP(&f.json, "json", "j", false, "print JSON, with the values of every run")
	return cmd
}

func percentInto(percent *float64) func(string) error {
	return func(text string) (err error) {
		if *percent, err = strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64); err == nil && *percent >= 0 && *percent <= 1e9 {
			return nil
		}
		return errors.New("give a percentage, such as 5 or 2.5")
	}
}

func (f *compareFlags) configure(cmd *cobra.Command, commands []string) (err error) {
	o := &f.options
	switch given := cmd.Flags().Changed; {
	case len(commands) < 2 || slices.ContainsFunc(commands, func(c string) bool { return strings.TrimSpace(c) == "" }):
		return usagef("give two or more commands, each in quotes, as in: perfx compare './old input' './new input'")
	case given("runs") && given("duration"):
		return usagef("give --runs or --duration, not both")
	case given("runs") && o.Runs < compare.MinRounds:
		return usagef("an interval needs --runs %d or more", compare.MinRounds)
	case o.Warmup < 0:
		return usagef("--warmup takes a number from 0 up")
	}
	var defaults []string
	if len(f.events.specs) == 0 {
		defaults = []string{compare.DefaultEvents}
	}
	o.Commands = commands
	o.Events, err = f.events.events(event.Host(), defaults...)
	return err
}

func (f *compareFlags) run(cmd *cobra.Command, commands []string) error {
	if err := f.configure(cmd, commands); err != nil {
		return err
	}
	bar := counts.Progress{Out: io.Discard}
	if isCapableTerminal(os.Stderr) {
		bar.Out = os.Stderr
	}
	f.options.Progress = bar.Update
	f.options.Signals, _ = launch.Interrupts()
	outcome, err := f.options.Run()
	if bar.Clear(); err != nil {
		return err
	}
	if outcome.Uncounted != nil {
		notice(cmd, "no events were counted: %v", outcome.Uncounted)
	}
	switch {
	case outcome.Report == nil:
		notice(cmd, "stopped before each command had run %d times, which is too few to compare", compare.MinRounds)
	case f.json:
		err = counts.ComparisonJSON(cmd.OutOrStdout(), outcome.Report)
	default:
		err = counts.Comparison(cmd.OutOrStdout(), outcome.Report)
	}
	switch caught, interrupted := outcome.Interrupt.(syscall.Signal); {
	case err != nil:
		return err
	case interrupted:
		return exitStatus(128 + int(caught))
	case cmd.Flags().Changed("fail-above"):
		return f.enforce(cmd, outcome.Report)
	}
	return nil
}

func (f *compareFlags) enforce(cmd *cobra.Command, report *compare.Report) error {
	var failures []error
	for _, command := range report.Commands {
		if above, certain := command.Above(f.failAbove); above && certain {
			failures = append(failures, fmt.Errorf("%q is slower than the first command by more than %g%%", command.Text, f.failAbove))
		} else if above {
			notice(cmd, "%q may be slower by more than %g%%, but chance could explain it; give a longer --duration", command.Text, f.failAbove)
		}
	}
	return errors.Join(failures...)
}
