package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/view/tui"
)

type reportFlags struct {
	input      inputFlags
	inspect    inspectFlags
	reading    readingFlags
	table      tableFlags
	annotation annotationFlags
	shaping    shapingFlags
}

func newReportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report [TEXT]",
		Short: "Show where a recording's time went",
		Example: `  perfx report
  perfx report --no-children -g none -n
  perfx report -i old.data -s comm,dso --percent-limit 1
  perfx report -g fractal,5,callee -S malloc
  perfx report --hierarchy --no-children -g none
  perfx report -F overhead,sample,symbol -t , -q`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if isRecording, _ := perfdata.IsRecording(args[0]); isRecording {
					return usagef("a word stands for --symbol-filter; to read %s, write -i %[1]s", args[0])
				} else if f.reading.filter.SymbolPart != "" {
					return usagef("a word stands for --symbol-filter, so give only one of the two")
				}
				f.reading.filter.SymbolPart = args[0]
			}
			return f.input.readAll(cmd, &f.reading, func(in *recordings) error { return f.run(cmd, in) })
		},
	}
	flags := cmd.Flags()
	f.input.registerSeveral(flags, "f")
	f.inspect.register(flags)
	f.inspect.registerStats(flags)
	f.reading.register(flags, "d")
	f.table.register(flags)
	f.annotation.register(flags)
	flags.Bool("stdio", false, "print the report as text")
	registerBrowser(flags)
	f.table.hardware.register(flags)
	flags.BoolVarP(&f.reading.quiet, "quiet", "q", false, "print the rows and nothing else")
	f.reading.registerNameFilters(flags)
	f.reading.switches.register(flags)
	f.shaping.register(flags, &f.table)
	return cmd
}

func (f *reportFlags) run(cmd *cobra.Command, in *recordings) error {
	browses, err := wantsBrowser(cmd.Flags(), "stdio", "field-separator", "column-widths", "quiet", "header", "show-info", "total-cycles", "branch-history",
		"hierarchy", "threads", colorFlag)
	if err != nil {
		return err
	}
	if _, err := f.annotation.checked(); err != nil {
		return err
	}
	if names := f.annotation.given(cmd.Flags()); !browses && len(names) > 0 {
		notice(cmd, "a text report lists no instructions, so it makes no use of %s; 'perfx annotate' and the browser do", strings.Join(names, ", "))
	}
	if done, err := f.inspect.showAll(in); done {
		return err
	}
	plan, err := f.table.plan(in.Header, &f.reading)
	if err != nil {
		return err
	}
	if err := f.shaping.plan(cmd.Flags(), plan, in); err != nil {
		return err
	}
	if plan.report.Color = plan.report.Color && !browses; f.table.fields == "" && !plan.report.Hierarchy {
		plan.report.Layout.HideFixed(&plan.query.Filter, plan.query.Children)
	}
	plan.report.AfterHeader = f.inspect.header || f.inspect.full
	if browses {
		plan.grain = forBrowser(plan.grain, in.Header)
	} else if !plan.showsNames() && f.shaping.collapsed == nil {
		plan.grain.Detail = profile.Detail{OnlyObjects: true}
	}
	in.traced = plan.traced
	p, err := in.profile(plan.stacks, plan.grain)
	if err != nil {
		return err
	}
	if f.shaping.collapsed != nil {
		p.IgnoreCallees(f.shaping.collapsed)
	}
	if browses && len(p.Samples) > 0 {
		plan.report.Kept = in.Quality.Samples // the browser shows for itself what its filters leave
		err = f.browse(in, plan, p, slices.Concat(in.Damage, in.notices()))
	} else {
		err = plan.report.Write(cmd.OutOrStdout(), p.Tabulate(plan.query), in.Header.Events, in.Quality.Lost())
	}
	if err != nil {
		return err
	}
	if err := f.shaping.writeThreadCounts(cmd); err != nil {
		return err
	}
	if !f.reading.quiet {
		f.table.hardware.explain(cmd, plan, p, in.Header.Events)
		if plan.grain.CPU && !analyze.HasCPUs(in.Header) {
			notice(cmd, "every CPU is shown as -001: %v", analyze.ErrNoCPUs)
		}
		f.explainGaps(cmd, plan, p, in.Quality.Samples)
	}
	return nil
}

func (f *reportFlags) browse(in *recordings, plan *tablePlan, p *profile.Profile, notices []string) error {
	options, err := browserOptions(in.title(), in.Header, plan, &f.annotation)
	if err != nil {
		return err
	}
	if gap := nameGap(p); gap != "" && plan.grain.Traced == nil {
		notices = append(notices, gap)
	}
	return tui.Run(options, &tui.Snapshot{Profile: p, Notices: notices})
}

// explainGaps says why a report is empty, or where to look when over 1% of it has no name.
func (f *reportFlags) explainGaps(cmd *cobra.Command, plan *tablePlan, p *profile.Profile, recorded uint64) {
	var sampled uint64
	for i := range p.Samples {
		sampled += p.Samples[i].Count
	}
	switch {
	case recorded == 0:
		notice(cmd, "this recording has no samples; record a longer run, or at a higher rate (-F)")
	case sampled == 0 && f.reading.switches.on+f.reading.switches.off != "":
		notice(cmd, "none of the %d samples is between --switch-on and --switch-off", recorded)
	case sampled == 0 && f.reading.times+f.reading.cpus == "":
		notice(cmd, "none of the %d samples has a branch; --no-branch-stack shows them", recorded)
	case sampled == 0:
		notice(cmd, "none of the %d samples is within --time and --cpu", recorded)
	case plan.report.Kept == 0:
		notice(cmd, "none of the %d samples passes the filters; a report without them shows the names and ids to choose from", sampled)
	case !plan.grain.Detail.OnlyObjects && (plan.stacks || len(plan.query.Keys) > len(plan.grain.Traced)): // tracepoints' own keys name no functions
		if gap := nameGap(p); gap != "" {
			notice(cmd, "%s", gap)
		}
	}
}
