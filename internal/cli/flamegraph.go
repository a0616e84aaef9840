package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/abi"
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
	f.input.register(flags)
	f.reading.register(flags, "d")
	_ = flags.MarkHidden("ns") // the page shows no times that fine
	flags.StringVarP(&f.output, "output", "o", "", "write this `file`, ending in .html or .svg, or - for standard output (default: the recording's name and .html)")
	flags.StringVar(&f.format, "format", "", "write this `kind` of file, html or svg, whatever its name")
	flags.StringVar(&f.baseline, "diff", "", "colour each call by its change from this `recording`")
	flags.StringVarP(&f.event, "event", "e", "", "show only the event with this `name` (default: all in a page, the first in a picture)")
	flags.BoolVar(&f.source, "source", false, "put the text of the sampled source lines in the page")
	flags.BoolVarP(&f.reading.quiet, "quiet", "q", false, "print no notices")
	sources := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.annotation.register(sources)
	flags.AddFlag(sources.Lookup("prefix"))
	flags.AddFlag(sources.Lookup("prefix-strip"))
	return cmd
}

// besideRecording names the file that is made of a recording when the user names none.
func besideRecording(path, suffix string) string {
	if path == "-" || strings.HasPrefix(path, "/dev/") {
		path = defaultRecording
	}
	return filepath.Clean(path) + suffix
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
	if f.baseline != "" {
		return f.runDiff(cmd)
	}
	return f.input.read(cmd, func(r *perfdata.Reader) error {
		session, err := f.writeOne(cmd, r)
		if err == nil {
			f.reading.finish(cmd, r, session)
		}
		return err
	})
}

// writeOne writes the graph of a single recording.
func (f *flamegraphFlags) writeOne(cmd *cobra.Command, r *perfdata.Reader) (*analyze.Session, error) {
	file := &compared{path: f.input.name(), reader: r}
	if err := f.open(cmd, file, true); err != nil {
		return nil, err
	}
	var events [][]*perfdata.Event
	for _, event := range file.session.Header.Events {
		if !event.Attr.IsSoftware(abi.SoftwareDummy) || len(file.session.Header.Events) == 1 {
			events = append(events, []*perfdata.Event{event})
		}
	}
	return file.session, f.write(cmd, events, file)
}

func (f *flamegraphFlags) runDiff(cmd *cobra.Command) error {
	files := []*compared{{path: f.baseline}, {path: f.input.name()}}
	for i, file := range files {
		var err error
		if file.reader, err = openRecording(file.path, f.input.force); err != nil {
			return err
		}
		defer file.reader.Close()
		if err := f.open(cmd, file, i == 1); err != nil {
			return fmt.Errorf("%s: %w", file.path, err)
		}
	}
	diff := diffFlags{reading: f.reading}
	events, err := diff.matchEvents(cmd, files)
	if err != nil {
		return err
	}
	if err := f.write(cmd, events, files...); err != nil {
		return err
	}
	return cmp.Or(diff.finish(cmd, files[0]), diff.finish(cmd, files[1]))
}

func (f *flamegraphFlags) open(cmd *cobra.Command, file *compared, isCurrent bool) (err error) {
	header := file.reader.Header()
	plan := &tablePlan{query: web.Query(f.reading.filter, f.reading.style), stacks: slices.ContainsFunc(header.Events, analyze.HasStacks)}
	plan.grain.Detail = profile.Detail{Inlines: plan.stacks && f.reading.inline, Lines: isCurrent && !f.isPicture()}
	if f.baseline == "" && !f.isPicture() {
		plan.grain.Quantum = web.Quantum(header.LastSample - min(header.FirstSample, header.LastSample))
	}
	file.plan = plan
	file.session, err = f.reading.open(cmd, file.reader, plan.stacks)
	return err
}

// pickEvents keeps the event that the user named. Each row has one event in each file, the current one last.
func (f *flamegraphFlags) pickEvents(rows [][]*perfdata.Event) (events []web.Event, err error) {
	var names []string
	for _, row := range rows {
		event := row[len(row)-1]
		if names = append(names, event.Name); f.event == "" || f.event == event.Name ||
			strings.HasPrefix(event.Name, f.event+":") || strings.HasPrefix(event.Name, f.event+"/") {
			isTime := event.Attr.IsClock() || event.Name == perfdata.OffCPUName
			events = append(events, web.Event{Name: event.Name, IsTime: isTime, Index: int32(event.Index), Baseline: int32(row[0].Index)})
		}
	}
	if len(events) == 0 {
		return nil, usagef("there is no event %q to show; the choices are: %s", f.event, strings.Join(names, ", "))
	}
	return events, nil
}

// write reads the opened files, of which the last is the current one, and writes their graph.
func (f *flamegraphFlags) write(cmd *cobra.Command, events [][]*perfdata.Event, files ...*compared) (err error) {
	current := files[len(files)-1]
	in := web.Input{Quantum: current.plan.grain.Quantum}
	if in.Events, err = f.pickEvents(events); err != nil {
		return err
	}
	for _, file := range files {
		if err := file.read(); err != nil {
			return err
		}
		in.Baseline, in.Current = in.Current, shownRecording(file)
	}
	if f.source {
		in.Source = annotation.New(current.Profile, current.session.Header, &f.reading.filter, f.annotation.options).SourceText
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
	if err := writePrivate(cmd, f.output, write, files[0].path, current.path); err != nil || f.reading.quiet {
		return err
	}
	if f.output != "-" {
		notice(cmd, "wrote %s", f.output)
	}
	if graph.IsEmpty() {
		notice(cmd, "the graph is empty: of the %d samples in the recording, none is left to show", current.session.Quality.Samples)
	}
	for _, text := range slices.Concat(graphGaps(current), graph.Current.Notes[notes:]) {
		notice(cmd, "%s", text)
	}
	return nil
}

// graphGaps says what makes a graph less useful than it could be.
func graphGaps(file *compared) (gaps []string) {
	if !file.plan.stacks {
		gaps = append(gaps, "this recording has no stacks, so the graph shows no callers; record with -g")
	}
	if _, gap := nameGap(file.Profile); gap != "" {
		gaps = append(gaps, gap)
	}
	return gaps
}

// shownRecording leaves out the directory and the command line, since pages get shared.
func shownRecording(file *compared) *web.Recording {
	quality, name := &file.session.Quality, filepath.Base(file.path)
	if file.path == "-" {
		name = "standard input"
	}
	return &web.Recording{
		Tabulator: file.Tabulator, Name: name, Read: quality.Samples, Lost: quality.Lost(),
		Notes: slices.Concat(file.reader.Stats().Notices(), quality.Notices(), graphGaps(file)),
	}
}

// writePageBeside writes the usual page of a recording beside it, quietly, and returns its path.
func writePageBeside(cmd *cobra.Command, recording string, wall bool) (string, error) {
	f := flamegraphFlags{input: inputFlags{path: recording}, reading: readingFlags{inline: true, demangle: true, quiet: true, wall: wall}}
	r, err := openRecording(recording, true)
	if err != nil {
		return "", err
	}
	defer r.Close()
	if err = f.check(); err == nil {
		_, err = f.writeOne(cmd, r)
	}
	return f.output, err
}
