package cli

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/view/annotate"
	"github.com/perfx/perfx/internal/view/tui"
)

const browserFlag = "tui"

func registerBrowser(flags *pflag.FlagSet) {
	flags.Bool(browserFlag, true, "open the browser, if the output is a terminal and no option asks for text")
}

const colorFlag = "stdio-color"

func registerColor(flags *pflag.FlagSet) {
	flags.String(colorFlag, "auto", "`when` to color large shares in text: auto, always or never")
	optionalSeparateValue(flags, colorFlag, "always")
}

func wantsColor(flags *pflag.FlagSet) (bool, error) {
	onTerminal := isCapableTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""
	color, err := choose("choices", flags.Lookup(colorFlag).Value.String(), map[string]bool{"auto": onTerminal, "always": true, "never": false})
	if err != nil {
		return false, usagef("--%s: %w", colorFlag, err)
	}
	return color, nil
}

func isCapableTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// wantsBrowser decides between the browser and text, which any of some options asks for.
func wantsBrowser(flags *pflag.FlagSet, textOptions ...string) (bool, error) {
	wanted, _ := flags.GetBool(browserFlag)
	insists := wanted && flags.Changed(browserFlag)
	for _, name := range textOptions {
		if flags.Changed(name) {
			if insists {
				return false, usagef("--%s is for text, and --tui for the browser; give one of them", name)
			}
			return false, nil
		}
	}
	possible := isCapableTerminal(os.Stdout)
	if insists && !possible {
		return false, usagef("--tui needs a terminal on standard output; leave it out to get text")
	}
	return wanted && possible, nil
}

// browserOptions shows a plan's table.
func browserOptions(title string, header *perfdata.Header, plan *tablePlan, listing *annotationFlags) (tui.Options, error) {
	options, err := listing.checked()
	return tui.Options{
		Title: title, Header: header, Report: plan.report, Query: plan.query, Stacks: plan.stacks,
		Annotation: options, Listing: listing.style(annotate.BrowserStyle()),
	}, err
}

// forBrowser adds to a grain what zooming and annotating need.
func forBrowser(grain analyze.Grain, header *perfdata.Header) analyze.Grain {
	grain.FoldThreads = false
	for _, event := range header.Events {
		grain.Blocks = grain.Blocks || analyze.HasBranches(event)
	}
	return grain
}

// load is session.Profile, with a line on a terminal that shows how far a long pass has come.
func load(cmd *cobra.Command, session *analyze.Session, grain analyze.Grain) (*profile.Profile, error) {
	if header := session.Header; !header.Pipe && isCapableTerminal(os.Stderr) {
		var (
			showing sync.WaitGroup
			done    = make(chan struct{})
		)
		showing.Go(func() { showProgress(cmd, session, done) })
		defer showing.Wait()
		defer close(done)
	}
	return session.Profile(grain)
}

func showProgress(cmd *cobra.Command, session *analyze.Session, done <-chan struct{}) {
	const patience, interval = 500 * time.Millisecond, 100 * time.Millisecond
	end := int64(session.Header.DataOffset + session.Header.DataSize)
	for wait := patience; ; wait = interval {
		select {
		case <-done:
			if wait != patience {
				fmt.Fprint(cmd.ErrOrStderr(), eraseLine)
			}
			return
		case <-time.After(wait):
		}
		state := "naming functions"
		if position := session.Position.Load(); position < end*99/100 {
			state = fmt.Sprintf("reading samples, %d%%", 100*position/end)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "%s%s: %s", eraseLine, cmd.CommandPath(), state)
	}
}
