package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/cpulist"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/recorder"
	"github.com/perfx/perfx/internal/view/text"
	"github.com/perfx/perfx/internal/view/tui"
)

const (
	topSort     = "dso,symbol"
	topTextRows = 20
	// The seconds between refreshes.
	leastDelay, mostDelay = 0.1, 86400
)

type topFlags struct {
	target     targetFlags
	sampling   samplingFlags
	tuning     recorder.Options
	reading    readingFlags
	table      tableFlags
	annotation annotationFlags

	delay                      float64
	entries                    uint16
	zero, hideKernel, hideUser bool
}

func newTopCommand() *cobra.Command {
	var f topFlags
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show where the time goes now",
		Long: `Show where the time goes now.

With no target, this watches the whole machine, or your own processes if you may not. Old samples fade, by an
eighth at each refresh. On a terminal it opens the browser, where ? lists the keys; elsewhere it prints a table
at each refresh, until the target exits or Ctrl-C.`,
		Example: `  perfx top
  perfx top -g -p 1234
  perfx top -s comm,dso -K -d 1
  perfx top --stdio -z -E 5 -e page-faults -c 1 -u www-data`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.register(cmd.Flags())
	return cmd
}

func (f *topFlags) register(flags *pflag.FlagSet) {
	f.target.register(flags)
	f.annotation.register(flags)
	borrow(flags, "realtime:r no-bpf-event proc-map-timeout", func(all *pflag.FlagSet) { registerTuning(all, &f.tuning) })
	borrow(flags, "event:e filter all-user all-kernel freq:F count:c stacks:g mmap-pages:m no-inherit:i "+usualMethodFlag+" "+usualDumpFlag, f.sampling.register)
	borrow(flags, "comms dsos symbols max-stack demangle demangle-kernel no-parameters verbose:v kallsyms vmlinux:k guestmount guestkallsyms guestmodules guestvmlinux",
		func(all *pflag.FlagSet) { f.reading.register(all, "") })
	borrow(flags, "sort:s hierarchy:H fields children show-nr-samples:n show-total-period group column-widths:w percent-limit percentage", f.table.register)
	f.table.flags, f.table.usualSort, f.table.sort = flags, topSort, topSort
	sort := flags.Lookup("sort")
	sort.DefValue, sort.Usage = topSort, "make a row for each value of these `keys`: comm, pid, tgid, dso, symbol, symoff, cpu, srcline, srcfile"
	flags.Var(topCallGraph{&f.table.report.CallGraph, &f.sampling.chosen}, "call-graph",
		"sample stacks by a method (auto, fp[,DEPTH] or dwarf[,BYTES]), and show them as report's -g says; give either or both")
	flags.BoolVar(&f.reading.inline, "inline", false, "show inlined functions in stacks, which takes more memory")
	flags.Float64VarP(&f.delay, "delay", "d", 2, "refresh after this many `seconds`")
	flags.Uint16VarP(&f.entries, "entries", "E", 0, fmt.Sprintf("show this many `rows` (default: all in the browser, %d as text)", topTextRows))
	flags.BoolVarP(&f.zero, "zero", "z", false, "show only the samples since the last refresh")
	flags.BoolVarP(&f.hideKernel, "hide_kernel_symbols", "K", false, "leave out the samples in the kernel")
	flags.BoolVarP(&f.hideUser, "hide_user_symbols", "U", false, "leave out the samples in user code")
	flags.Bool("stdio", false, "print a table at each refresh")
	registerBrowser(flags)
}

// topCallGraph takes the words of record's --call-graph, and then those of report's.
type topCallGraph struct {
	*text.CallGraph
	sampling *capture.Sampling
}

func (g topCallGraph) Set(description string) error {
	words, taken := strings.Split(description, ","), 0
	for _, count := range []int{2, 1} {
		// The first number belongs to a method that takes one.
		if count <= len(words) && taken == 0 && setCallGraph(new(capture.Sampling), strings.Join(words[:count], ",")) == nil {
			taken = count
			_ = setCallGraph(g.sampling, strings.Join(words[:count], ",")) // it has just been checked
		}
	}
	return g.CallGraph.Set(strings.Join(words[taken:], ","))
}

// watch starts to sample. A user who named no target, and may not watch the machine, gets their own processes.
func (f *topFlags) watch(cmd *cobra.Command) (live *recorder.Live, options recorder.Options, err error) {
	options = f.tuning
	if options.Target, err = f.target.target(nil); err != nil {
		return nil, options, err
	}
	f.sampling.stacks = f.sampling.stacks || cmd.Flags().Changed("call-graph")
	if options.Events, options.Sampling, err = f.sampling.resolve(cmd.Flags(), options.Target); err != nil {
		return nil, options, err
	}
	options.Sampling.Fields |= abi.SampleCPU // for the sort key
	options.Latency = f.interval() / 3
	live, err = recorder.Watch(options)
	if errors.As(err, new(capture.CPUsDenied)) && options.Target.AllCPUs && !f.target.chosen.AllCPUs {
		options.Target = capture.Target{User: strconv.Itoa(os.Geteuid())}
		live, err = recorder.Watch(options)
	}
	return live, options, err
}

func (f *topFlags) interval() time.Duration { return time.Duration(f.delay * float64(time.Second)) }

func describeTarget(t *capture.Target) string {
	var parts []string
	add := func(what, which string) {
		if which != "" {
			parts = append(parts, what+" "+which)
		}
	}
	add("process", strings.Trim(fmt.Sprint(t.Pids), "[]"))
	add("thread", strings.Trim(fmt.Sprint(t.Tids), "[]"))
	add("user", t.User)
	add("cgroup", strings.Join(t.Cgroups, " "))
	add("CPU", cpulist.Format(t.CPUs))
	return cmp.Or(strings.Join(parts, ", "), "all CPUs")
}

func (f *topFlags) run(cmd *cobra.Command) error {
	browses, err := wantsBrowser(cmd.Flags(), "stdio", "column-widths", "hierarchy")
	switch {
	case err != nil:
		return err
	case !(f.delay >= leastDelay && f.delay <= mostDelay):
		return usagef("-d takes a number of seconds from %g to %d", leastDelay, mostDelay)
	case f.hideKernel && f.hideUser:
		return usagef("-K and -U leave nothing to show; give one of them")
	}
	tidy := runLightly()
	live, options, err := f.watch(cmd)
	if err != nil {
		return err
	}
	defer live.Close()
	r, err := perfdata.NewReader(live)
	if err != nil {
		return err
	}
	job := &topJob{topFlags: f, cmd: cmd, live: live, tidy: tidy, target: describeTarget(&options.Target), updates: make(chan *tui.Snapshot, 1)}
	if err := job.prepare(r, &options); err != nil {
		return err
	}
	if tidy(); browses {
		return job.browse()
	}
	return job.print()
}
