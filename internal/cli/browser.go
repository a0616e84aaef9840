package cli

import (
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/view/annotate"
	"github.com/perfx/perfx/internal/view/tui"
)

const browserFlag = "tui"

func registerBrowser(flags *pflag.FlagSet) {
	flags.Bool(browserFlag, true, "open the browser, if the output is a terminal and no option asks for text")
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
	grain.FoldThreads, grain.Blocks = false, grain.Blocks || slices.ContainsFunc(header.Events, analyze.HasBranches)
	return grain
}
