package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/view/text"
)

const defaultDiffSort = "dso,symbol"

type diffFlags struct {
	reading readingFlags
	table   tableFlags
	diff    text.Diff
	force   bool
	times   []string // by file
}

// compared is one of the recordings of a diff.
type compared struct {
	path    string
	reader  *perfdata.Reader
	session *analyze.Session
	plan    *tablePlan
	*profile.Tabulator
}

func newDiffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [[BASELINE] FILE...]",
		Short: "Show what changed between recordings",
		Long: "Compare recordings with the first, function by function. With no files, compare perf.data.old with perf.data;\n" +
			"with one, compare perf.data.old with that file.",
		Example: `  perfx diff
  perfx diff --children
  perfx diff before.data after.data
  perfx diff -c ratio -p -s comm,dso a.data b.data c.data`,
		RunE: f.run,
	}
	f.register(cmd.Flags())
	return cmd
}

func (f *diffFlags) register(flags *pflag.FlagSet) {
	shared := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.reading.register(shared, "d")
	shared.Lookup("comms").Shorthand, shared.Lookup("cpu").Shorthand = "C", "" // -c is taken, as in perf
	shared.Lookup("time").Usage += "; a colon starts the next file's"
	shared.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "max-stack" {
			flags.AddFlag(flag)
		}
	})
	f.table = tableFlags{flags: flags, parent: defaultParent, quantum: 100 * time.Millisecond}
	f.table.report.CallGraph.Mode, f.diff.Comparison.Method = text.GraphNone, text.CompareDeltaAbs
	flags.VarP(&f.diff.Comparison, "compute", "c", "compare shares (delta, delta-abs), periods (ratio, wdiff:W1,W2), or the cycles of blocks (cycles)")
	flags.StringVarP(&f.table.sort, "sort", "s", defaultDiffSort, "make a row for each value of these `keys`, as in report")
	flags.StringVar(&f.table.percentage, "percentage", "absolute", "give shares of all samples (absolute), or of those that pass the filters (relative)")
	flags.IntVarP(&f.diff.Order, "order", "o", 1, "order the rows by the column of the file with this `number`; 0 is the baseline")
	flags.BoolVar(&f.table.children, "children", false, "count what each function called too; needs recordings made with -g")
	flags.BoolVarP(&f.diff.Periods, "period", "p", false, "add columns with the sums of the periods")
	flags.BoolVarP(&f.diff.Formulas, "formula", "F", false, "add a column that shows the arithmetic")
	flags.BoolVarP(&f.diff.BaselineOnly, "baseline-only", "b", false, "show only the rows that both the baseline and another file have")
	flags.BoolVar(&f.diff.CyclesHistory, "cycles-hist", false, "with -c cycles, show how the difference varies over each block's first eight runs")
	flags.StringVarP(&f.diff.Separator, "field-separator", "t", "", "put this `text` between fields, and show only perf's columns")
	flags.BoolVarP(&f.reading.quiet, "quiet", "q", false, "print the rows and nothing else")
	flags.BoolVarP(&f.force, "force", "f", false, "read recordings that belong to another user")
}

func (f *diffFlags) comparesCycles() bool { return f.diff.Comparison.Method == text.CompareCycles }

func (f *diffFlags) check(paths []string) error {
	switch len(paths) {
	case 0:
		paths = []string{defaultRecording + ".old", defaultRecording}
	case 1:
		paths = []string{defaultRecording + ".old", paths[0]}
	}
	f.diff.Files, f.diff.Quiet, f.diff.Verbose = paths, f.reading.quiet, f.reading.verbose > 0
	f.table.sort = listAfter(defaultDiffSort, f.table.sort)
	f.reading.style.OnlyNames = f.table.children // rows that are merged later would each count the same callee
	// Seconds belong to one file each. A lone percentage applies to all.
	if f.times = strings.Split(f.reading.times, ":"); len(f.times) == 1 && strings.Contains(f.times[0], "%") {
		f.times = slices.Repeat(f.times, len(paths))
	}
	layout, err := text.NewLayout(f.table.sort, "", "", anyTraceKey())
	if err != nil {
		return usageError{err}
	}
	isSum := func(c text.Column) bool { return c.Key == nil || c.Key.PerSample }
	switch first := slices.Index(paths, "-"); {
	case f.diff.Order < 0 || f.diff.Order >= len(paths):
		return usagef("--order (diff.order in the config) must be from 0, the baseline, to %d, the last file", len(paths)-1)
	case len(layout.Shown) == 0 || slices.ContainsFunc(layout.Shown, isSum):
		return usagef("--sort takes the keys that make rows, such as comm,dso,symbol, and no sums; -o and -c order the rows")
	case f.diff.CyclesHistory && !f.comparesCycles():
		return usagef("--cycles-hist goes with -c cycles")
	case f.comparesCycles() && (f.table.sort != defaultDiffSort || f.diff.Formulas || f.table.children):
		return usagef("-c cycles lists the blocks of each function, so it takes neither -s nor -F, nor --children")
	case len(f.times) > len(paths):
		return usagef("--time has more parts than there are files")
	case first >= 0 && slices.Contains(paths[first+1:], "-"):
		return usagef("only one of the recordings can come from standard input")
	}
	return nil
}

func (f *diffFlags) run(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 && isUnderKVM(cmd.Flags()) && !chosenSides(cmd.Flags()).NoGuests {
		paths = []string{hostRecording, guestRecording}
	}
	if err := f.check(paths); err != nil {
		return err
	}
	files, headers := make([]*compared, len(f.diff.Files)), make([]*perfdata.Header, len(f.diff.Files))
	for i, path := range f.diff.Files {
		r, err := openRecording(path, f.force)
		if err != nil {
			return err
		}
		defer r.Close()
		files[i] = &compared{path: path, reader: r}
		if err := f.open(cmd, files[i], i); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		headers[i] = files[i].session.Header
	}
	events, err := f.reading.matchEvents(cmd, f.diff.Files, headers)
	if err != nil {
		return err
	}
	if err := parallel.Each(len(files), func(_, i int) error { return files[i].read() }); err != nil {
		return err
	}
	if err := f.diff.Write(cmd.OutOrStdout(), f.differences(cmd, files, events)); err != nil {
		return err
	}
	if f.hidesCallers(headers) {
		f.reading.remark(cmd, "each row counts only its own samples; --children adds what it called, to find the caller behind a change")
	}
	for _, file := range files {
		err = cmp.Or(err, f.finish(cmd, file))
	}
	return err
}

// hidesCallers reports whether a person is shown less than the recordings could tell.
func (f *diffFlags) hidesCallers(headers []*perfdata.Header) bool {
	isFlat := func(h *perfdata.Header) bool { return !slices.ContainsFunc(h.Events, analyze.HasStacks) }
	return !f.table.flags.Changed("children") && f.diff.Separator == "" && !f.comparesCycles() && !slices.ContainsFunc(headers, isFlat)
}

func (f *diffFlags) open(cmd *cobra.Command, file *compared, number int) (err error) {
	if f.reading.times = ""; number < len(f.times) {
		f.reading.times = f.times[number]
	}
	if f.comparesCycles() && !slices.ContainsFunc(file.reader.Header().Events, analyze.HasBranches) {
		return errNoBranches
	}
	if file.plan, err = f.table.plan(file.reader.Header(), &f.reading); err != nil {
		return err
	}
	if f.table.children && !file.plan.query.Children {
		return errors.New("--children needs stacks; record with -g")
	}
	file.plan.grain.Blocks, f.diff.Layout = f.comparesCycles(), file.plan.report.Layout
	f.diff.Layout.HideFixed(&f.reading.filter, false)
	file.session, err = f.reading.open(cmd, file.reader, file.plan.stacks)
	return err
}

func (c *compared) read() error {
	p, err := c.session.Profile(c.plan.grain)
	if err = cmp.Or(err, c.reader.Unchanged()); err != nil {
		return fmt.Errorf("%s: %w", c.path, err)
	}
	c.Tabulator = p.Tabulate(c.plan.query)
	return nil
}

func (f *diffFlags) differences(cmd *cobra.Command, files []*compared, events [][]*perfdata.Event) (diffs []text.EventDiff) {
	alignments := []*profile.Alignment{{}}
	for _, file := range files[1:] {
		a := profile.Align(files[0].Profile, file.Profile, file.Style)
		for _, name := range slices.Sorted(maps.Keys(a.Objects)) {
			f.reading.remark(cmd, "comparing %s of %s with %s, which has the same functions", name, file.path, a.Objects[name])
		}
		if file.plan.grain.Detail.Lines {
			a.MatchLines(files[0].Profile, file.Profile, file.Style)
		}
		alignments = append(alignments, a)
	}
	for _, row := range events {
		tables, blocks := make([]*profile.Table, len(files)), make([][]profile.Block, len(files))
		for i, event := range row {
			tables[i] = files[i].Table([]int32{int32(event.Index)})
			blocks[i], _ = files[i].Blocks(int32(event.Index))
		}
		diffs = append(diffs, text.EventDiff{
			Difference: profile.Differ(tables, alignments, files[0].plan.report.Relative), Name: row[0].Name,
			IsTime: analyze.IsTime(row[0]),
			Blocks: profile.PairBlocks(blocks, alignments, files[0].Style), Baseline: files[0].Profile,
		})
	}
	return diffs
}

// finish says what one file lacked, under its name.
func (f *diffFlags) finish(cmd *cobra.Command, file *compared) error {
	for _, text := range sessionNotices(file.session) {
		f.reading.remark(cmd, "%s: %s", file.path, text)
	}
	if len(file.Samples) == 0 {
		f.reading.remark(cmd, "%s: there are no samples to compare", file.path)
	}
	if f.comparesCycles() && !file.HasRuns() {
		f.reading.remark(cmd, "%s: %s", file.path, noCycles)
	}
	var formats error
	if file.plan.grain.Traced != nil {
		formats = explainFormats(cmd, file.session)
	}
	return cmp.Or(readingNotices(cmd, file.reader.Stats(), file.path+": "), formats)
}
