package cli

import (
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/cpulist"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/view/text"
)

// shapingFlags are the options of a table that only report has.
type shapingFlags struct {
	collapsed   *regexp.Regexp
	parallelism []int
	socket      uint16
	sortEvent   uint16
	threads     bool
	counts      []analyze.ThreadCount
}

func (f *shapingFlags) register(flags *pflag.FlagSet, table *tableFlags) {
	flags.Func("ignore-callees", "charge the functions that match this `regexp` with all that they call, which folds recursion", func(pattern string) (err error) {
		f.collapsed, err = regexp.Compile(pattern)
		return err
	})
	flags.BoolVar(&table.latency, "latency", false, "order the rows by their shares of the time on the clock; needs a recording made with --latency")
	flags.Func("parallelism", "keep the samples taken while a number of threads in this `list` ran, such as 1-2", func(list string) (err error) {
		f.parallelism, err = cpulist.Parse(list)
		return err
	})
	flags.Uint16Var(&f.socket, "socket-filter", 0, "keep the samples from the socket with this `number`")
	flags.Uint16Var(&f.sortEvent, "group-sort-idx", 0, "order a group's rows by its event with this `number`, from 0")
	flags.BoolVarP(&f.threads, "threads", "T", false, "end with each thread's counts; needs a recording made with -s")
	registerColor(flags)
	settled(flags, "skip-empty", "leave out events that have no samples")
	settled(flags, "disable-order", "keep the file's order in -D")
}

// plan adds the options to a table's plan.
func (f *shapingFlags) plan(flags *pflag.FlagSet, p *tablePlan, in *recordings) (err error) {
	if f.threads {
		in.reading.threadCounts = &f.counts
	}
	if p.query.Filter.Parallelisms = f.parallelism; len(f.parallelism) > 0 {
		p.grain.Traits |= profile.Parallelism
	}
	if flags.Changed("socket-filter") {
		if p.query.Filter.Sockets, p.grain.Traits = []int{int(f.socket)}, p.grain.Traits|profile.Sockets; !analyze.HasCPUs(in.Header) {
			return analyze.ErrNoCPUs
		}
	}
	if p.report.SortEvent = int(f.sortEvent); p.report.SortEvent >= len(in.Header.Events) {
		return usagef("--group-sort-idx counts from 0, and the last of this recording's events is number %d", len(in.Header.Events)-1)
	}
	hasGroups := slices.ContainsFunc(in.Header.Events, func(e *perfdata.Event) bool { return e.GroupSize > 1 })
	if grouping := p.report.Grouping; f.sortEvent > 0 && (grouping == text.GroupNone || grouping == text.GroupAsRecorded && !hasGroups) {
		return usagef("--group-sort-idx orders events that are side by side; add --group")
	}
	if p.report.Blocks && p.grain.Traits.Has(profile.Circumstances) {
		return usagef("--total-cycles goes with none of --latency, --parallelism and --socket-filter")
	}
	if (in.reading.wall || in.Header.WaitsIndex() >= 0) && p.grain.Traits.Has(profile.Parallelism) {
		return usagef("latency and parallelism are about running threads, so they do not go with --wall or waiting time; record with --latency and without --off-cpu")
	}
	if f.collapsed != nil && p.report.Mode.Has(profile.Branches|profile.Histories) {
		return usagef("--ignore-callees is for stacks, not branches; add --no-branch-stack")
	}
	p.stacks = p.stacks || f.collapsed != nil
	p.report.Color, err = wantsColor(flags)
	return err
}

func (f *shapingFlags) writeThreadCounts(cmd *cobra.Command) error {
	if len(f.counts) > 0 {
		return text.WriteThreadCounts(cmd.OutOrStdout(), f.counts)
	}
	if f.threads {
		notice(cmd, "this recording has no counts of threads; record with -s, and let the threads end")
	}
	return nil
}
