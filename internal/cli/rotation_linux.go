package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/recorder"
)

// fleetFlags are the options of a recording that goes on for long.
type fleetFlags struct{}

func (f *fleetFlags) register(flags *pflag.FlagSet, rotation *recorder.Rotation) {
	flags.Func("switch-output", "begin a new file `WHEN`: after a time (30s, 5m, 1h, 1d), at a size (100M), or at SIGUSR2 (signal)",
		func(text string) error { return setTrigger(rotation, text) })
	optionalValue(flags, "switch-output", "signal")
	flags.IntVar(&rotation.MaxFiles, "switch-max-files", 0, "keep only the last `N` finished files of this run")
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

// start checks the options, and says what to do with each finished file.
func (f *fleetFlags) start(cmd *cobra.Command, options *recorder.Options, say func(string, ...any)) error {
	rotation := &options.Rotation
	if cmd.Flags().Changed("switch-max-files") && (rotation.MaxFiles < 1 || !rotation.IsOn()) {
		return usagef("--switch-max-files takes a number from 1 up, and needs --switch-output")
	}
	rotation.Finished = func(file recorder.RotatedFile) {
		if say("finished %s: %d samples (%.2f MB)", file.Path, file.Samples, float64(file.Size)/1e6); file.Problem != nil {
			notice(cmd, "%s: %v", file.Path, file.Problem)
		}
	}
	return nil
}
