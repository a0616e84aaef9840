package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/annotation"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/view/web"
)

const (
	pageSuffix    = ".html"
	pictureSuffix = ".svg"
)

type flamegraphFlags struct {
	input      inputFlags
	reading    readingFlags
	annotation annotationFlags

	output, format, baseline, event string
	source                          bool
}

func newFlamegraphCommand() *cobra.Command {
	var f flamegraphFlags
	cmd := &cobra.Command{
		Use:   "flamegraph",
		Short: "Write a flame graph, as a page that works offline or as a picture",
		Long: `Write a flame graph, as a page that works offline or as a picture.

The page also has a table of functions with their callers and callees, the hot source lines, and a timeline of
each thread. It is one file, which only you can read until you share it.`,
		Example: `  perfx flamegraph
  perfx flamegraph -i build.data -o build.html --source
  perfx flamegraph --diff perf.data.old -o change.html
  perfx flamegraph -c server -o server.svg`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.input.registerSeveral(flags, "f")
	f.reading.register(flags, "d")
	_ = flags.MarkHidden("ns") // the page shows no times that fine
	flags.StringVarP(&f.output, "output", "o", "", "write this `file`, ending in .html or .svg, or - for standard output (default: the recording's name and .html)")
	flags.StringVar(&f.format, "format", "", "write this `kind` of file, html or svg, whatever its name")
	flags.StringVar(&f.baseline, "diff", "", "colour each call by its change from this `recording`")
	flags.StringVarP(&f.event, "event", "e", "", "show only the event with this `name` (default: all in a page, the first in a picture)")
	flags.BoolVar(&f.source, "source", false, "put the text of the sampled source lines in the page")
	flags.BoolVarP(&f.reading.quiet, "quiet", "q", false, "print no notices")
	borrow(flags, "prefix prefix-strip", f.annotation.register)
	return cmd
}

func (f *flamegraphFlags) isPicture() bool { return f.format == pictureSuffix }

// check settles the output's name, and the format as a suffix.
func (f *flamegraphFlags) check() error {
	switch {
	case f.format != "":
		f.format = "." + f.format
	case f.output != "" && f.output != "-":
		f.format = filepath.Ext(f.output)
	default:
		f.format = pageSuffix
	}
	f.format, f.reading.style.ObjectPaths = strings.ToLower(f.format), f.reading.verbose > 0
	f.output = cmp.Or(f.output, besideRecording(f.input.name(), f.format))
	switch {
	case !slices.Contains([]string{pageSuffix, ".htm", pictureSuffix}, f.format):
		return usagef("end the output's name in .html for a page or .svg for a picture, or give --format html or svg")
	case f.source && f.isPicture():
		return usagef("a picture has no source lines; --source goes with a page")
	case f.baseline == "-" && f.input.name() == "-":
		return usagef("only one of the recordings can come from standard input")
	case f.baseline != "" && f.reading.times != "" && !strings.Contains(f.reading.times, "%"):
		return usagef("with --diff, --time applies to both recordings, so give it in percent, such as 10%%-90%%")
	}
	_, err := f.annotation.checked()
	return err
}

func (f *flamegraphFlags) run(cmd *cobra.Command) error {
	if err := f.check(); err != nil {
		return err
	}
	if !f.source && (cmd.Flags().Changed("prefix") || cmd.Flags().Changed("prefix-strip")) {
		return usagef("--prefix and --prefix-strip go with --source")
	}
	return f.input.readAll(cmd, &f.reading, func(current *recordings) error {
		if f.baseline == "" {
			return f.write(cmd, slices.Collect(slices.Chunk(sampledEvents(current.Header.Events), 1)), current)
		}
		before := inputFlags{path: f.baseline, force: f.input.force, label: f.baseline + ": "}
		return before.readAll(cmd, &f.reading, func(baseline *recordings) error {
			events, err := f.reading.matchEvents(cmd, []string{f.baseline, f.input.name()}, []*perfdata.Header{baseline.Header, current.Header})
			if err != nil {
				return err
			}
			return f.write(cmd, events, baseline, current)
		})
	})
}

// read returns one side of a graph, and its gaps. It leaves out the directory and the command line, since pages get shared.
func (f *flamegraphFlags) read(in *recordings, grain analyze.Grain) (*web.Recording, []string, error) {
	stacks := slices.ContainsFunc(in.Header.Events, analyze.HasStacks)
	grain.Detail.Inlines = stacks && f.reading.inline
	p, err := in.profile(stacks, grain)
	if err != nil {
		return nil, nil, err
	}
	gaps := graphGaps(p, stacks)
	return &web.Recording{
		Tabulator: p.Tabulate(web.Query(f.reading.filter, f.reading.style)), Name: in.title(), Read: in.Quality.Samples, Lost: in.Quality.Lost(),
		Notes: slices.Concat(sharedDamage(in), in.Quality.Notices(), gaps),
	}, gaps, nil
}

// sharedDamage says what could not be read, without the recordings' directories.
func sharedDamage(in *recordings) (notes []string) {
	for _, text := range in.Damage {
		for _, path := range in.paths() {
			text = strings.ReplaceAll(text, path, filepath.Base(path))
		}
		notes = append(notes, strings.Join(strings.Fields(text), " "))
	}
	return notes
}

// pickEvents keeps the event that the user named. Each row has one event in each file, the current one last.
func (f *flamegraphFlags) pickEvents(rows [][]*perfdata.Event) (events []web.Event, err error) {
	var current []*perfdata.Event
	for _, row := range rows {
		current = append(current, row[len(row)-1])
	}
	names := eventNames(current)
	if f.event != "" || len(names) == 0 {
		if names, err = eventsCalled(f.event, current); err != nil {
			return nil, err
		}
	}
	for i, event := range current {
		if slices.Contains(names, event.Name) {
			events = append(events, web.Event{Name: event.Name, IsTime: analyze.IsTime(event), Index: int32(event.Index), Baseline: int32(rows[i][0].Index)})
		}
	}
	return events, nil
}

// write reads the sides, of which the last is the current one, and writes their graph.
func (f *flamegraphFlags) write(cmd *cobra.Command, events [][]*perfdata.Event, sides ...*recordings) (err error) {
	var (
		in   web.Input
		gaps []string
	)
	current := sides[len(sides)-1]
	if h := current.Header; f.baseline == "" && !f.isPicture() && len(current.files) == 1 { // each recording has its own clock
		in.Quantum = web.Quantum(h.Duration())
	}
	if in.Events, err = f.pickEvents(events); err != nil {
		return err
	}
	for _, side := range sides {
		in.Baseline = in.Current
		grain := analyze.Grain{Quantum: in.Quantum, JoinWaits: true, Detail: profile.Detail{Lines: side == current && !f.isPicture()}}
		if in.Current, gaps, err = f.read(side, grain); err != nil {
			return err
		}
	}
	if f.source {
		in.Source = annotation.NewPeeker(in.Current.Resolver, current.Header, f.annotation.options).SourceText
	}
	notes := len(in.Current.Notes)
	graph, err := web.New(in)
	if err != nil {
		return err
	}
	write := graph.WritePage
	if f.isPicture() {
		write = graph.WritePicture
	}
	if err := writePrivate(cmd, f.output, write, slices.Concat(sides[0].paths(), current.paths())...); err != nil || f.reading.quiet {
		return err
	}
	if f.output != "-" {
		notice(cmd, "wrote %s", f.output)
	}
	if graph.IsEmpty() {
		notice(cmd, "the graph is empty: of the %d samples in the recording, none is left to show", current.Quality.Samples)
	}
	for _, text := range slices.Concat(gaps, graph.Current.Notes[notes:]) {
		notice(cmd, "%s", text)
	}
	return nil
}

// graphGaps says what makes a graph less useful than it could be.
func graphGaps(p *profile.Profile, stacks bool) (gaps []string) {
	if !stacks {
		gaps = append(gaps, "this recording has no stacks, so the graph shows no callers; record with -g")
	}
	if gap := nameGap(p); gap != "" {
		gaps = append(gaps, gap)
	}
	return gaps
}

// writePageBeside writes the usual page of a recording beside it, quietly, and returns its path.
func writePageBeside(cmd *cobra.Command, recording string, wall bool) (string, error) {
	f := flamegraphFlags{input: inputFlags{path: recording}, reading: readingFlags{inline: true, demangle: true, quiet: true, wall: wall}}
	f.input.force = true
	err := f.run(cmd)
	return f.output, err
}
