package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/export"
	"github.com/perfx/perfx/internal/otlp"
)

const otlpFormat = "otlp"

// otlpFlags are the options of a command that sends OpenTelemetry profiles.
type otlpFlags struct {
	endpoint string
	options  otlp.Options
	patience time.Duration

	settings *otlp.Settings
	sender   *otlp.Sender
}

func (f *otlpFlags) register(flags *pflag.FlagSet) {
	f.options.SpoolSize = otlp.DefaultSpoolSize
	flags.StringVar(&f.options.SpoolDir, "spool", "", "keep unsent profiles in this `directory` (default: perfx/otlp in $XDG_STATE_HOME, else in ~/.local/state)")
	flags.Func("spool-size", "keep at most this `size` of unsent profiles, dropping the oldest (default 256M)", func(text string) (err error) {
		f.options.SpoolSize, err = parseSize(text)
		return err
	})
	flags.DurationVar(&f.patience, "retry-for", 10*time.Second, "at the end, go on trying to send for this `time`")
}

func (f *otlpFlags) registerForExport(flags *pflag.FlagSet) {
	f.register(flags)
	flags.StringVar(&f.endpoint, "endpoint", "", "send otlp to this `URL`, as in http://HOST:4318 (default: $OTEL_EXPORTER_OTLP_ENDPOINT)")
	flags.BoolVar(&f.options.RetryRefused, "unsent", false, "read no recording, and send all that earlier runs could not, or had refused")
}

// refuseUnused keeps an option from being ignored when nothing is sent.
func refuseUnused(cmd *cobra.Command, needs string) error {
	for _, name := range []string{"endpoint", "unsent", "spool", "spool-size", "retry-for"} {
		if cmd.Flags().Changed(name) {
			return usagef("--%s goes with %s", name, needs)
		}
	}
	return nil
}

// open checks the settings. It sends nothing yet.
func (f *otlpFlags) open(cmd *cobra.Command) (err error) {
	if f.settings, err = otlp.ReadSettings(f.endpoint); errors.Is(err, otlp.ErrNoEndpoint) {
		return usagef("there is no default endpoint; give a URL, as in http://HOST:4318, or set OTEL_EXPORTER_OTLP_ENDPOINT")
	} else if err != nil {
		return usageError{err}
	}
	if f.options.SpoolDir == "" {
		state := os.Getenv("XDG_STATE_HOME")
		if !filepath.IsAbs(state) {
			home, err := os.UserHomeDir()
			if err != nil {
				return usagef("there is no home to keep unsent profiles in; name a folder with --spool")
			}
			state = filepath.Join(home, ".local", "state")
		}
		f.options.SpoolDir = filepath.Join(state, "perfx", "otlp")
	}
	f.options.Tell = func(format string, args ...any) { notice(cmd, format, args...) }
	f.sender = otlp.NewSender(f.settings, f.options)
	return nil
}

// close waits for the sender. The error accounts for every sample that has not arrived.
func (f *otlpFlags) close(say func(string, ...any)) error {
	t := f.sender.Close(f.patience)
	say("sent %d samples to %s", t.Sent, f.settings.Place())
	var problems []string
	for _, part := range []struct {
		samples uint64
		fate    string
	}{
		{t.Waiting, "wait in " + t.Spool + ", and go with the next export to this endpoint, or with 'perfx export -f otlp --unsent'"},
		{t.Refused, "were refused and are kept in " + t.Spool + "; once the cause is fixed, send them with 'perfx export -f otlp --unsent'"},
		{t.Rejected, "were in requests that the endpoint took only in part"},
		{t.Dropped, "were dropped unsent"},
	} {
		if part.samples > 0 {
			problems = append(problems, fmt.Sprintf("%d samples %s", part.samples, part.fate))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, "\n"))
}

// sendOTLP is all of export -f otlp.
func (f *exportFlags) sendOTLP(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("output"):
		return usagef("otlp is sent, not written; give --endpoint in place of -o")
	case f.otlp.options.RetryRefused && cmd.Flags().Changed("input"):
		return usagef("--unsent reads no recording; leave out -i")
	}
	if err := f.otlp.open(cmd); err != nil {
		return err
	}
	var read error
	if !f.otlp.options.RetryRefused {
		var spooled bool
		if spooled, read = f.spoolOTLP(cmd, &f.otlp); !spooled {
			return read
		}
	}
	// Only now, so that a request which an earlier try left behind has been replaced by its twin.
	f.otlp.sender.Start()
	err := f.otlp.close(func(format string, args ...any) { f.reading.remark(cmd, format, args...) })
	if err != nil && errors.As(read, new(exitStatus)) {
		return err
	}
	return errors.Join(read, err)
}

// spoolOTLP hands each recording to the sender by itself, since each has its own host and time.
func (f *exportFlags) spoolOTLP(cmd *cobra.Command, to *otlpFlags) (spooled bool, err error) {
	err = f.input.readAll(cmd, &f.reading, func(in *recordings) error {
		job, err := f.newJob(in, f.lines)
		if err != nil {
			return err
		}
		return in.each(true, func(session *analyze.Session, _ []int32) error {
			p, err := session.Profile(analyze.Grain{Detail: job.options.Detail()})
			if err != nil {
				return err
			}
			sums := &export.Sums{Profile: p, Options: &job.options, Header: session.Header}
			for _, event := range session.Header.Events {
				if job.wants(event) {
					sums.Events = append(sums.Events, event)
				}
			}
			sums.WriteOTLP(to.settings.Resource, to.sender.Add)
			spooled = true
			return nil
		})
	})
	return spooled, err
}
