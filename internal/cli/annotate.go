package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/annotation"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/annotate"
	"github.com/perfx/perfx/internal/view/text"
	"github.com/perfx/perfx/internal/view/tui"
)

type annotateFlags struct {
	input      inputFlags
	reading    readingFlags
	annotation annotationFlags

	symbol                       string
	labelled, group, skipMissing bool
	percentLimit                 float64
}

func newAnnotateCommand() *cobra.Command {
	var f annotateFlags
	cmd := &cobra.Command{
		Use:   "annotate [FUNCTION]",
		Short: "Show the samples of each instruction and source line",
		Example: `  perfx annotate parse_header
  perfx annotate --stdio2 -M intel --percent-limit 5
  perfx annotate -l -n --no-source memcpy
  perfx annotate --prefix ~/src/app --prefix-strip 2 main`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && f.symbol != "" {
				return usagef("name the function once: either with --symbol or after the options")
			} else if len(args) > 0 {
				f.symbol = args[0]
			}
			return f.input.read(cmd, func(r *perfdata.Reader) error { return f.run(cmd, r) })
		},
	}
	flags := cmd.Flags()
	f.input.register(flags)
	f.reading.register(flags, "d")
	for _, name := range []string{"inline", "max-stack", "ns"} { // a listing has no stacks and no times
		flags.Lookup(name).Hidden = true
	}
	f.annotation.register(flags)
	f.annotation.measure(flags, "show-nr-samples", "n", annotate.Samples)
	f.annotation.measure(flags, "show-total-period", "", annotate.Period)
	f.annotation.toggle(flags, "print-line", "l", "first list the hottest lines, and mark their instructions", func(s *annotate.Style, on bool) { s.HotLines = on })
	f.annotation.toggle(flags, "full-paths", "P", "show the whole paths of objects and sources", func(s *annotate.Style, on bool) { s.FullPaths = on })
	flags.StringVarP(&f.symbol, "symbol", "s", "", "annotate this `function` (default: all that have samples, the hottest first)")
	flags.VarP(switchFunc(func(on bool) { f.labelled = f.labelled && !on }), "stdio", "", "print addresses, as objdump does")
	optionalValue(flags, "stdio", "true")
	flags.BoolVar(&f.labelled, "stdio2", false, "print labels and arrows, as the browser does")
	registerBrowser(flags)
	registerColor(flags)
	flags.BoolVar(&f.group, "group", false, "show all events side by side; --no-group gives each its own listing")
	flags.Var((*shareValue)(&f.percentLimit), "percent-limit", "leave out functions with less than this `percent` of all samples")
	flags.BoolVar(&f.skipMissing, "skip-missing", false, "say nothing of functions whose code cannot be found")
	settled(flags, "skip-empty", "leave out events that have no samples")
	flags.BoolVarP(&f.reading.quiet, "quiet", "q", false, "print no notices")
	return cmd
}

func (f *annotateFlags) page(flags *pflag.FlagSet) (*annotate.Page, error) {
	page := &annotate.Page{Style: annotate.PlainStyle(), Browser: f.labelled}
	if f.labelled {
		page.Style = annotate.BrowserStyle()
	}
	page.FullPaths = f.reading.style.SourcePaths
	page.Style = f.annotation.style(page.Style)
	var err error
	page.Color, err = wantsColor(flags)
	return page, err
}

func (f *annotateFlags) run(cmd *cobra.Command, r *perfdata.Reader) error {
	page, err := f.page(cmd.Flags())
	if err != nil {
		return err
	}
	browses, err := wantsBrowser(cmd.Flags(), "stdio", "stdio2", "stdio-color", "quiet")
	if err != nil {
		return err
	}
	options, err := f.annotation.checked()
	if err != nil {
		return err
	}
	options.NoLines = !page.Source && !page.HotLines
	session, err := f.reading.open(cmd, r, false)
	if err != nil {
		return err
	}
	p, err := load(cmd, session, analyze.Grain{
		FoldThreads: !browses && !f.reading.filter.PicksIDs(), Blocks: slices.ContainsFunc(session.Header.Events, analyze.HasBranches),
	})
	if err != nil {
		return err
	}
	defer f.reading.finish(cmd, session)
	annotator := annotation.New(p.Tabulate(profile.Query{Filter: f.reading.filter}), session.Header, options)
	job := annotateJob{annotateFlags: f, cmd: cmd, page: page, annotator: annotator, said: map[string]bool{}}
	for _, group := range grouping(cmd.Flags(), f.group).Groups(p, session.Header.Events) {
		if browses {
			if function := job.firstFunction(group); function != nil {
				return job.browse(session, p, group, function)
			}
		}
		if err := job.writeGroup(group, session.Header.Events[group.Leader]); err != nil {
			return err
		}
	}
	return job.conclude(p)
}

// annotateJob is one run of annotate.
type annotateJob struct {
	*annotateFlags
	cmd       *cobra.Command
	page      *annotate.Page
	annotator *annotation.Annotator

	said              map[string]bool
	others            []string // the sampled functions that were not asked for
	failures          []error  // one for each cause
	written, tooLight int
}

func (j *annotateJob) asksFor(function string) bool {
	return j.symbol == "" || profile.IsCalled(function, j.symbol) || profile.BriefName(function) == j.symbol
}

// firstFunction returns the hottest function that was asked for and that has a listing, or nil.
func (j *annotateJob) firstFunction(group text.Group) *annotation.Function {
	for _, function := range j.annotator.Functions(group.Events) {
		if j.asksFor(function.Name) {
			if _, err := j.annotator.Annotate(function.Function, group.Events); err == nil {
				return &function.Function
			}
		}
	}
	return nil
}

// browse starts at a function, with the table of all functions behind it.
func (j *annotateJob) browse(session *analyze.Session, p *profile.Profile, group text.Group, function *annotation.Function) error {
	layout, err := text.NewLayout("dso,symbol", "", text.Overhead)
	if err != nil {
		return err
	}
	plan := &tablePlan{
		report: text.Report{Layout: layout, Grouping: grouping(j.cmd.Flags(), j.group), PercentLimit: j.percentLimit},
		query:  profile.Query{Keys: layout.Keys(), Filter: j.reading.filter, Style: j.reading.style},
	}
	options, err := browserOptions(j.input.name(), session.Header, plan, &j.annotation)
	if err != nil {
		return err
	}
	options.Function, options.Event = function, group.Leader
	return tui.Run(options, &tui.Snapshot{Profile: p, Notices: sessionNotices(session)})
}

func (j *annotateJob) writeGroup(group text.Group, leader *perfdata.Event) error {
	totals := j.annotator.Totals(group.Events)
	for _, function := range j.annotator.Functions(group.Events) {
		if !j.asksFor(function.Name) {
			j.others = append(j.others, profile.BriefName(function.Name))
			continue
		}
		if !reaches(function.Weights, totals, j.percentLimit) {
			j.tooLight++
			continue
		}
		listing, err := j.annotator.Annotate(function.Function, group.Events)
		if err != nil {
			if j.isNew(errors.Unwrap(err).Error()) {
				j.failures = append(j.failures, err)
			}
			continue
		}
		if err := j.page.Write(j.cmd.OutOrStdout(), listing, group.Name, &leader.Attr); err != nil {
			return err
		}
		j.written++
		for _, note := range listing.Notes {
			if j.isNew(note) && j.page.Source {
				j.reading.remark(j.cmd, "%s", note)
			}
		}
	}
	return nil
}

func reaches(weights, totals []profile.Weight, percent float64) bool {
	for i := range weights {
		if profile.Percent(weights[i].Period, totals[i].Period) >= percent {
			return true
		}
	}
	return false
}

func (j *annotateJob) isNew(message string) bool {
	said := j.said[message]
	j.said[message] = true
	return !said
}

// conclude says what could not be shown. It is a failure if that was everything.
func (j *annotateJob) conclude(p *profile.Profile) error {
	switch {
	case j.written > 0:
		for _, err := range j.failures {
			if !j.skipMissing {
				j.reading.remark(j.cmd, "%v", err)
			}
		}
		return nil
	case len(j.failures) > 0:
		return errors.Join(j.failures...)
	case j.tooLight > 0:
		return fmt.Errorf("no function that was asked for has %g%% of the samples; lower --percent-limit", j.percentLimit)
	case len(p.Samples) == 0:
		return errors.New("there are no samples; record a longer run or at a higher rate (-F), and check --time and --cpu")
	case j.symbol == "":
		return errors.New("no sample that passes the filters is in a function with a name; 'perfx symbols' says how to get the missing names")
	}
	return j.whyNotFound(p)
}

func (j *annotateJob) whyNotFound(p *profile.Profile) error {
	const suggestions = 5
	uses := p.Objects()
	if at := slices.IndexFunc(uses, func(use profile.ObjectUse) bool {
		return use.Object != nil && p.Resolver.Table(use.Object).Defines(j.symbol)
	}); at >= 0 {
		return fmt.Errorf("%s in %s has no samples of its own that pass the filters; it may be inlined or spend its time in callees, and 'perfx report --no-children' lists the functions that have some",
			j.symbol, uses[at].Object.ShortName)
	}
	hint := "if it was inlined, annotate its caller; 'perfx report' lists the functions, and 'perfx symbols' the objects that lack names"
	if near := safetext.Nearest(j.symbol, j.others, suggestions); len(near) > 0 {
		hint = "the nearest with samples: " + strings.Join(near, ", ")
	}
	return fmt.Errorf("there is no symbol %s in the sampled objects; %s", j.symbol, hint)
}
