package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/export"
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
		job, err := f.newJob(in, f.lines && format.hasLines)
		if err != nil {
			return err
		}
		err = writePrivate(cmd, f.output, func(out io.Writer) error { return job.write(format, out) }, in.paths()...)
		if err == nil && in.Quality.Samples == 0 {
			job.remark("there are no samples to export; record a longer run, or at a higher rate (-F)")
		} else if err == nil && !job.options.KeptAny {
			job.remark("the export is empty: none of the %d samples passes -e and the filters; 'perfx report' shows what to choose from", in.Quality.Samples)
		}
		return err
	})
}
