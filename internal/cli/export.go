package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/export"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
)

// exportFormat is one value of -f.
type exportFormat struct {
	name, what string
	file       string // a name to suggest; empty if the format suits a terminal
	hasLines   bool
	gzip       compression
	write      func(job *exportJob, out io.Writer) error // nil for the one that is sent
}

type compression int

const (
	gzipByName compression = iota // if the file's name ends in .gz
	gzipAlways
	gzipNever
)

func exportFormats() []exportFormat {
	return []exportFormat{
		{name: "folded", what: "a line for each stack, for flame graph tools", write: (*exportJob).folded},
		{name: "pprof", what: "for go tool pprof and go build -pgo", file: "cpu.pprof", hasLines: true, gzip: gzipAlways, write: (*exportJob).pprof},
		{
			name: "firefox", what: "threads over time, for profiler.firefox.com", file: "profile.json.gz", hasLines: true,
			write: func(j *exportJob, out io.Writer) error { return j.stream(export.NewFirefox(out, j.Header, &j.options)) },
		},
		{
			name: "parquet", what: "a row for each sample, for SQL engines", file: "samples.parquet", gzip: gzipNever,
			write: func(j *exportJob, out io.Writer) error { return j.stream(export.NewParquet(out, j.Header, &j.options)) },
		},
		{name: otlpFormat, what: "OpenTelemetry profiles, sent to --endpoint"},
	}
}

type exportFlags struct {
	input          inputFlags
	reading        readingFlags
	otlp           otlpFlags
	format, output string
	events         []string
	lines, counts  bool
}

// exportJob is an export whose recordings are open.
type exportJob struct {
	*exportFlags
	*recordings
	options export.Options
	wanted  []string // the whole names of the events of -e
}

func newExportCommand() *cobra.Command {
	var f exportFlags
	long := "Write recordings in another tool's format:\n"
	for _, format := range exportFormats() {
		long += fmt.Sprintf("\n  %-8s %s", format.name, format.what)
	}
	cmd := &cobra.Command{
		Use:   "export -f FORMAT",
		Short: "Write recordings in another tool's format",
		Long:  long,
		Example: `  perfx export -f folded | flamegraph.pl >flame.svg
  perfx export -f pprof -c server -o default.pgo
  perfx export -f firefox --time 10%/2 -o profile.json.gz
  perfx export -f parquet -i recordings/ -o samples.parquet
  perfx export -f otlp --endpoint http://collector:4318`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.input.registerSeveral(flags, "")
	f.reading.register(flags, "d")
	f.reading.registerNameFilters(flags)
	_ = flags.MarkHidden("ns") // each format has its own unit
	f.otlp.registerForExport(flags)
	flags.StringVarP(&f.format, "format", "f", "", "write this `format`")
	flags.StringVarP(&f.output, "output", "o", "-", "write to this `file`, which for text is compressed if its name ends in .gz; - is standard output")
	flags.StringArrayVarP(&f.events, "event", "e", nil, "keep the samples of the event with this `name`; repeat it for more (default: all, or for folded the first)")
	flags.BoolVar(&f.lines, "lines", true, "give source files and lines in pprof, firefox and otlp; --no-lines leaves them out")
	flags.BoolVarP(&f.counts, "show-nr-samples", "n", false, "end folded lines with the number of samples, not the sum of their periods")
	flags.BoolVarP(&f.reading.quiet, "quiet", "q", false, "print no remarks")
	return cmd
}

func (f *exportFlags) chosenFormat() (*exportFormat, error) {
	var names []string
	for _, format := range exportFormats() {
		if names = append(names, format.name); format.name != f.format {
			continue
		}
		if f.counts && format.name != "folded" {
			return nil, usagef("-n goes with -f folded; the other formats have both the samples and their periods")
		}
		return &format, nil
	}
	if f.format == "" {
		return nil, usagef("choose a format with -f: %s", strings.Join(names, ", "))
	}
	return nil, usagef("%q is not a format%s\nThe formats are: %s", f.format, safetext.Suggest(f.format, names), strings.Join(names, ", "))
}

func (f *exportFlags) run(cmd *cobra.Command) error {
	format, err := f.chosenFormat()
	if err != nil {
		return err
	}
	if format.write == nil {
		return f.sendOTLP(cmd)
	}
	if f.lines && !format.hasLines && cmd.Flags().Changed("lines") {
		return usagef("%s has no source lines; pprof, firefox and otlp have", format.name)
	}
	if err := refuseUnused(cmd, "-f otlp"); err != nil {
		return err
	}
	return f.input.readAll(cmd, &f.reading, func(in *recordings) error {
		job := &exportJob{exportFlags: f, recordings: in, options: export.Options{Filter: f.reading.filter, Inlines: f.reading.inline, Lines: f.lines && format.hasLines}}
		if err := job.checkEvents(); err != nil {
			return err
		}
		err := writePrivate(cmd, f.output, func(out io.Writer) error { return job.write(format, out) }, in.paths()...)
		if err == nil && in.Quality.Samples == 0 {
			job.remark("there are no samples to export; record a longer run, or at a higher rate (-F)")
		} else if err == nil && !job.options.KeptAny {
			job.remark("the export is empty: none of the %d samples passes -e and the filters; 'perfx report' shows what to choose from", in.Quality.Samples)
		}
		return err
	})
}

func (j *exportJob) write(format *exportFormat, out io.Writer) error {
	if file, ok := out.(*os.File); ok && format.file != "" && term.IsTerminal(int(file.Fd())) {
		return usagef("%s is not for a terminal; name a file, as in -o %s", format.name, format.file)
	}
	if format.gzip == gzipNever || format.gzip == gzipByName && !strings.HasSuffix(j.output, ".gz") {
		return format.write(j, out)
	}
	packed, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
	if err := format.write(j, packed); err != nil {
		return err
	}
	return packed.Close()
}

func (j *exportJob) remark(format string, args ...any) {
	j.remarks = append(j.remarks, fmt.Sprintf(format, args...))
}

func (j *exportJob) wants(event *perfdata.Event) bool {
	return len(j.events) == 0 || slices.Contains(j.wanted, event.Name)
}

func (j *exportJob) checkEvents() error {
	var names []string
	for _, event := range j.Header.Events {
		names = append(names, event.Name)
	}
	for _, typed := range j.events {
		called, err := eventsCalled(typed, names)
		if err != nil {
			return err
		}
		j.wanted = append(j.wanted, called...)
	}
	return nil
}

func (j *exportJob) sums(foldThreads bool) (*export.Sums, error) {
	filter := &j.options.Filter
	p, err := j.profile(true, analyze.Grain{FoldThreads: foldThreads && len(filter.Pids)+len(filter.Tids) == 0, Detail: j.options.Detail()})
	if err != nil {
		return nil, err
	}
	sums := &export.Sums{Profile: p, Options: &j.options, Header: j.Header}
	for _, event := range j.Header.Events {
		if j.wants(event) && p.HasEvent(event.Index) {
			sums.Events = append(sums.Events, event)
		}
	}
	if len(sums.Events) == 0 { // a profile with no samples must still say what they would be of
		sums.Events = append(sums.Events, j.Header.Events[slices.IndexFunc(j.Header.Events, j.wants)])
	}
	if gap := nameGap(p); gap != "" {
		j.remark("%s", gap)
	}
	return sums, nil
}

func (j *exportJob) folded(out io.Writer) error {
	if len(j.events) > 1 {
		return usagef("a folded line has one weight, so give one -e")
	}
	sums, err := j.sums(true)
	if err != nil {
		return err
	}
	if events := sums.Events; len(events) > 1 {
		j.remark("these are the samples of %s; for another of the %d events, add -e, as in -e %s", events[0].Name, len(events), events[1].Name)
		sums.Events = events[:1]
	}
	return sums.WriteFolded(out, j.counts)
}

func (j *exportJob) pprof(out io.Writer) error {
	sums, err := j.sums(false)
	if err != nil {
		return err
	}
	return sums.WritePprof(out)
}

// stream passes every sample of every recording to a sink.
func (j *exportJob) stream(sink export.Sink) error {
	err := j.each(true, func(session *analyze.Session, events []int32) error {
		for i, event := range events {
			if !j.wants(j.Header.Events[event]) {
				events[i] = -1
			}
		}
		return export.Stream(session, events, &j.options, sink)
	})
	if err != nil {
		return err
	}
	return sink.Close()
}
