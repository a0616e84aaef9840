package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/recorder"
)

// fleetFlags are the options of a recording that goes on for long.
type fleetFlags struct {
	otlp     otlpFlags
	export   exportFlags // reads each finished file
	files    int
	triggers []event.Spec
}

// keepTablesFor is how many files share their symbols and lines, which are slow to load, before programs that have gone are let go.
const keepTablesFor = 64

func (f *fleetFlags) register(flags *pflag.FlagSet, rotation *recorder.Rotation) {
	flags.Func("switch-output", "begin a new file `WHEN`: after a time (30s, 5m, 1h, 1d), at a size (100M), or at SIGUSR2 (signal)",
		func(text string) error { return setTrigger(rotation, text) })
	optionalValue(flags, "switch-output", "signal")
	flags.Func("switch-output-event", "begin a new file after each sample of these `EVENTS`", func(text string) error {
		f.triggers, rotation.OnEvent = append(f.triggers, event.Spec{Text: text}), true
		return nil
	})
	flags.BoolVar(&rotation.Stamped, "timestamp-filename", false, "add the time to the file's name")
	flags.IntVar(&rotation.MaxFiles, "switch-max-files", 0, "keep only the last `N` finished files of this run")
	flags.StringVar(&f.otlp.endpoint, "otlp", "", "send each finished file to this OpenTelemetry `URL`; env takes it from $OTEL_EXPORTER_OTLP_ENDPOINT")
	f.otlp.register(flags)
}

// shortestRotation is how long the recorder may take to look at the clock.
const shortestRotation = 100 * time.Millisecond

func setTrigger(rotation *recorder.Rotation, text string) (err error) {
	switch days, inDays := strings.CutSuffix(text, "d"); {
	case text == "signal":
		rotation.OnSignal = true
		return nil
	case strings.TrimRight(text, "BKMG") != text: // 5m is minutes, and 5M megabytes
		rotation.Size, err = parseSize(text)
		return err
	case inDays:
		rotation.Every, err = time.ParseDuration(days + "h")
		rotation.Every = 24 * min(rotation.Every, time.Duration(1<<58))
	default:
		rotation.Every, err = time.ParseDuration(text)
	}
	if err != nil || rotation.Every < shortestRotation {
		return errors.New("give a time of 100ms or more (30s, 5m, 1h, 1d), a size (500K, 100M, 1G), or signal")
	}
	return nil
}

// check also completes the events.
func (f *fleetFlags) check(cmd *cobra.Command, options *recorder.Options) error {
	rotation := &options.Rotation
	if cmd.Flags().Changed("switch-max-files") && (rotation.MaxFiles < 1 || !rotation.IsOn()) {
		return usagef("--switch-max-files takes a number from 1 up, and needs --switch-output")
	}
	if rotation.Size > 0 && options.Overwrite {
		return usagef("with --overwrite a file does not grow; give --switch-output a time or signal")
	}
	if err := f.addTriggers(options.Events); err != nil {
		return usageError{err}
	}
	return nil
}

// start says what to do with each finished file.
func (f *fleetFlags) start(cmd *cobra.Command, options *recorder.Options, say func(string, ...any)) error {
	if cmd.Flags().Lookup("otlp") == nil {
		return nil // only record has these options
	}
	options.Rotation.Finished = func(file recorder.RotatedFile) {
		if say("finished %s: %d samples (%.2f MB)", file.Path, file.Samples, float64(file.Size)/1e6); file.Problem != nil {
			notice(cmd, "%s: %v", file.Path, file.Problem)
		}
		f.send(cmd, file.Path, file.Samples)
	}
	switch {
	case !cmd.Flags().Changed("otlp"):
		return refuseUnused(cmd, "--otlp")
	case f.otlp.endpoint == "":
		return usagef("--otlp takes a URL, as in http://HOST:4318, or env")
	case !isFileName(options.Output):
		return usagef("--otlp reads the recording back, so -o must name a file")
	case f.otlp.endpoint == "env":
		f.otlp.endpoint = ""
	}
	if err := f.otlp.open(cmd); err != nil {
		return err
	}
	f.export = exportFlags{lines: true, reading: readingFlags{demangle: true, inline: true, quiet: true, finder: finderFlags{options: options.Files}}}
	f.otlp.sender.Start()
	return nil
}

func (f *fleetFlags) addTriggers(choices [][]event.Event) error {
	if len(f.triggers) == 0 {
		return nil
	}
	triggers, err := event.Host().Parse(f.triggers...)
	for _, e := range triggers {
		if e.Triggers = true; e.Sampling.Period|e.Sampling.Frequency == 0 {
			e.Sampling.Period = 1
		}
		for i := range choices {
			choices[i] = append(choices[i], e)
		}
	}
	return err
}

// send reads a finished file into the spool, if the user asked for that.
func (f *fleetFlags) send(cmd *cobra.Command, path string, samples uint64) {
	if f.otlp.sender == nil || samples == 0 {
		return
	}
	f.export.input = inputFlags{path: path, force: true}
	spooled, err := f.export.spoolOTLP(cmd, &f.otlp)
	if finder := f.export.reading.finder.last; finder != nil {
		if f.files++; f.files%keepTablesFor == 0 {
			finder.CloseFiles()
			f.export.reading.resolver = nil
		}
	}
	switch _, missing := os.Lstat(path); {
	case spooled:
	case missing != nil:
		f.otlp.sender.Drop(samples, path+" was deleted before it could be read; raise --switch-max-files, or rotate less often")
	default:
		f.otlp.sender.Drop(samples, fmt.Sprintf("%s cannot be read: %v", path, err))
	}
}

// finish sends what is left. The result is nil for a recording that never started.
func (f *fleetFlags) finish(cmd *cobra.Command, options *recorder.Options, result *recorder.Result, say func(string, ...any)) {
	if f.otlp.sender == nil {
		return
	}
	if result == nil {
		f.otlp.patience = 0
	} else if !options.Rotation.IsOn() {
		f.send(cmd, options.Output, result.Samples)
	}
	if err := f.otlp.close(say); err != nil {
		notice(cmd, "%v", err)
	}
}

// isFileName reports whether a recording with this name can be read back.
func isFileName(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && (err != nil || info.Mode().IsRegular())
}
