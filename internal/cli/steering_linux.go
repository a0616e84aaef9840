package cli

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/control"
)

// steeringFlags are the options that say when the events are on.
type steeringFlags struct {
	off     bool            // they start so
	flips   []time.Duration // when they turn on, off, on and so forth
	control string
}

func (f *steeringFlags) register(flags *pflag.FlagSet, delayUsage string) {
	flags.FuncP("delay", "D", delayUsage, f.setDelay)
	flags.Func("control", "take orders such as enable and disable from `fifo:PATH[,ACKS]`, or fd:N[,ACKS]", notEmpty(&f.control))
}

func (f *steeringFlags) setDelay(text string) error {
	if f.off, f.flips = true, nil; text == "-1" {
		return nil
	}
	isRange := strings.ContainsAny(text, ",-")
	for part := range strings.SplitSeq(text, ",") {
		ends := strings.Split(part, "-")
		for _, end := range ends {
			number, err := strconv.ParseUint(end, 10, 32)
			if f.flips = append(f.flips, milliseconds(uint32(number))); err != nil || isRange && len(ends) != 2 || !slices.IsSorted(f.flips) {
				return errors.New("give milliseconds, -1 to start with the events off, or rising ranges such as 100-200,500-900")
			}
		}
	}
	if f.off = f.flips[0] > 0; !f.off && !isRange {
		f.flips = nil
	}
	return nil
}

// listen returns nil without --control.
func (f *steeringFlags) listen(cmd *cobra.Command, quiet bool) (*control.Channel, error) {
	if f.control == "" {
		return nil, nil
	}
	log := cmd.ErrOrStderr()
	if quiet {
		log = io.Discard
	}
	channel, err := control.Open(f.control, log)
	if err != nil {
		return nil, usagef("--control: %w", err)
	}
	return channel, nil
}
