package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/recorder"
)

// recordFlags are the options of every command that writes a recording.
type recordFlags struct {
	target             targetFlags
	sampling           samplingFlags
	fleet              fleetFlags // record's only
	options            recorder.Options
	steering           steeringFlags
	verbosity          int
	dryRun, strictRate bool
	noCache            bool
	quiet              bool
}

func newRecordCommand() *cobra.Command {
	var f recordFlags
	cmd := &cobra.Command{
		Use:   "record [OPTIONS] [COMMAND...]",
		Short: "Sample a command, running tasks or CPUs into perf.data",
		Long: `Sample a command, running tasks or CPUs into perf.data.

The recording ends with the command or the target, or at Ctrl-C. With a target, the command only says for
how long. The file is readable at every moment, and the previous one is kept as perf.data.old.
The exit status is the command's.`,
		Example: `  perfx record -g -- ./server --port 8080
  perfx record -F 99 -p 1234 -- sleep 30
  perfx record -a --call-graph fp -z -- sleep 10
  perfx record -e page-faults:u -c 1 -d -- ./loader
  perfx record -o - -- make | perfx report -i -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := f.record(cmd, args, f.speaker(cmd))
			if err != nil || f.dryRun {
				return err
			}
			return exitStatus(result.Status)
		},
	}
	takesWorkload(cmd)
	f.register(cmd.Flags())
	f.fleet.register(cmd.Flags(), &f.options.Rotation)
	return cmd
}

const (
	maxCompression   = 22
	frequencyLimited = "sampling at %d Hz, which is all that kernel.perf_event_max_sample_rate allows"
)

func (f *recordFlags) register(flags *pflag.FlagSet) {
	f.target.register(flags)
	f.sampling.register(flags)
	flags.BoolVar(&f.sampling.chosen.OffCPU, "off-cpu", false, "also record the time that threads wait, and where; implies -g")
	o := &f.options
	flags.StringVarP(&o.Output, "output", "o", "perf.data", "write to `FILE`; - is standard output, in the pipe format")
	flags.IntVarP(&o.Compression, "compression-level", "z", 0, "compress with zstd, at a `LEVEL` from 1 to 22")
	optionalValue(flags, "compression-level", "1")
	flags.Func("max-size", "stop when the recording reaches `SIZE`, as in 500M", func(text string) (err error) {
		o.MaxSize, err = parseSize(text)
		return err
	})
	f.steering.register(flags, "start to sample after `MS` milliseconds; -1 waits for --control, and 100-200,500-900 samples in those ranges")
	registerTuning(flags, o)
	flags.BoolVar(&o.Overwrite, "overwrite", false, "keep only the latest samples, as many as fit in -m, and write them when a file ends")
	flags.BoolVarP(&o.Nameless, "no-buildid", "B", false, "as -N, and add no function names or table of build ids at the end")
	flags.BoolVar(&f.strictRate, "strict-freq", false, "fail if the kernel does not allow the rate of -F")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the options, and record nothing")
	flags.CountVarP(&f.verbosity, "verbose", "v", "say which events are sampled, and how; -vv also prints their attrs")
	flags.BoolVarP(&f.noCache, "no-buildid-cache", "N", false, "copy no programs or libraries to the build-id cache")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print nothing but errors")
}

// speaker returns a function that prints a notice, unless the user asked for quiet.
func (f *recordFlags) speaker(cmd *cobra.Command) func(string, ...any) {
	return func(format string, args ...any) {
		if !f.quiet {
			notice(cmd, format, args...)
		}
	}
}

// record runs the recorder, and then tells how it went. A dry run has no result.
func (f *recordFlags) record(cmd *cobra.Command, workload []string, tell func(string, ...any)) (*recorder.Result, error) {
	options := f.options
	var err error
	if options.Target, err = f.target.target(workload); err != nil {
		return nil, err
	}
	if options.Events, options.Sampling, err = f.sampling.resolve(cmd.Flags(), options.Target); err != nil {
		return nil, err
	}
	if options.Compression < 0 || options.Compression > maxCompression {
		return nil, usagef("-z takes a level from 1 to %d", maxCompression)
	}
	say := f.speaker(cmd)
	if options.Files, err = guestFiles(cmd.Flags()); err != nil {
		return nil, err
	}
	guests := locate.NewFinder(options.Files, locate.Origin{})
	options.GuestMappings = guests.GuestMappings()
	for _, warning := range guests.Warnings() {
		say("%s", warning)
	}
	if limit := capture.MaxFrequency(); options.Sampling.Frequency > limit && f.strictRate {
		return nil, fmt.Errorf("kernel.perf_event_max_sample_rate allows only %d Hz; lower -F, raise that, or leave out --strict-freq", limit)
	} else if options.Sampling.Frequency > limit {
		say(frequencyLimited, limit)
	}
	if !f.noCache && !options.Nameless {
		options.Cache = cacheDir(cmd)
	}
	options.Workload, options.Flips, options.Sampling.Delayed, options.Version = workload, f.steering.flips, f.steering.off, "perfx"
	if f.verbosity > 0 {
		options.Opened = func(stream *capture.Stream) { describeStream(cmd, stream, f.verbosity) }
	}
	options.Started = func() {
		if len(workload) == 0 {
			say("recording; press Ctrl-C to stop")
		}
	}
	if err := f.fleet.check(cmd, &options); err != nil || f.dryRun {
		return nil, err
	}
	if options.Control, err = f.steering.listen(cmd, f.quiet); err != nil {
		return nil, err
	}
	if err := f.fleet.start(cmd, &options, say); err != nil {
		return nil, err
	}
	result, err := recorder.Record(options)
	if result != nil {
		describeRecording(tell, &options, result)
	}
	f.fleet.finish(cmd, &options, result, say)
	return result, err
}
