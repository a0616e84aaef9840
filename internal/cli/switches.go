package cli

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
)

// switchFlags keep the samples between those of two events.
type switchFlags struct {
	on, off  string
	keepEnds bool
}

func (f *switchFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.on, "switch-on", "", "start to keep samples at each sample of this `event`")
	flags.StringVar(&f.off, "switch-off", "", "stop keeping them at each sample of this `event`")
	flags.BoolVar(&f.keepEnds, "show-on-off-events", false, "also keep the samples that switch on and off")
}

// resolve returns nil if there is no switch.
func (f *switchFlags) resolve(events []*perfdata.Event) (*analyze.Switch, error) {
	if f.on == "" && f.off == "" {
		if f.keepEnds {
			return nil, usagef("--show-on-off-events goes with --switch-on or --switch-off")
		}
		return nil, nil
	}
	on, onErr := oneEventCalled(f.on, events)
	off, offErr := oneEventCalled(f.off, events)
	return &analyze.Switch{On: on, Off: off, KeepEnds: f.keepEnds}, cmp.Or(onErr, offErr)
}
