package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/cpulist"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/recorder"
	"github.com/perfx/perfx/internal/view/counts"
)

// describeWaits says how long threads waited, and why some of that has no stack.
func describeWaits(say func(string, ...any), w *recorder.WaitTotals) {
	total := w.Blocked + w.Preempted
	say("threads were blocked for %v and preempted for %v in all", w.Blocked.Round(time.Millisecond), w.Preempted.Round(time.Millisecond))
	if w.Refused {
		say("waits have no stacks, because the kernel takes those in its own code; to get them, run as root or set kernel.perf_event_paranoid to 1")
		return
	}
	if w.Stackless*100 > total {
		say("%.0f%% of the waiting time has no stack, because threads switched faster than their stacks could be read; use --call-graph fp, or a larger -m",
			100*float64(w.Stackless)/float64(total))
	}
	if w.Earlier*100 > total {
		say("%.0f%% of the waiting time has no stack, because those waits began before the recording; run as root with -g and -p, or start the program under perfx",
			100*float64(w.Earlier)/float64(total))
	}
}

func describeRecording(say func(string, ...any), options *recorder.Options, r *recorder.Result) {
	place := options.Output
	if place == "-" {
		place = "standard output"
	} else if r.Files == 1 {
		place = "1 file named " + place + ".TIME"
	} else if r.Files > 0 {
		place = fmt.Sprintf("%d files named %s.TIME", r.Files, place)
	}
	say("wrote %d samples to %s (%.2f MB)", r.Samples, place, float64(r.Size)/1e6)
	if r.Stacks.Total() > 0 {
		say("%s", r.Stacks.Summary())
	}
	if r.Waits != nil {
		describeWaits(say, r.Waits)
	}
	if r.ReachedMaxSize {
		say("stopped early, because the recording reached --max-size")
	}
	if r.Detached {
		say("the kernel stopped the sampling when the command ran an unreadable or set-user-id program; run perfx itself as root, as in 'sudo perfx record ...'")
	}
	if r.LostSamples > 0 {
		cause := "the kernel could not take them that often; use a lower -F or a higher -c"
		if r.Overflowed {
			cause = fmt.Sprintf("the buffers filled faster than they were read; enlarge them with -m %dK, or sample less often", 4*r.RingSize>>10)
		}
		say("lost %d samples (%.1f%%), because %s", r.LostSamples, 100*float64(r.LostSamples)/float64(r.LostSamples+r.Samples), cause)
	}
	if r.Unsampled > 0 {
		say("%v of the command's %v of CPU time has no samples, as happens when its processes or threads end before their first; "+
			"use a higher -F, or -a", r.Unsampled.Round(time.Millisecond), (r.User + r.System).Round(time.Millisecond))
	}
	if r.LostSideband > 0 {
		say("lost %d records of mappings, names and forks, so some samples may be misplaced; record again when the machine is less busy", r.LostSideband)
	}
	if r.Throttles > 0 {
		say("the kernel paused sampling %d times, because it took too much time; use a lower -F or a higher -c", r.Throttles)
	}
	if r.UserOnly {
		hidden := "any time in the kernel"
		if total := r.User + r.System; total >= 10*time.Millisecond { // the kernel splits it by ticks
			hidden = fmt.Sprintf("%v in the kernel (%.0f%% of the CPU time)", r.System.Round(time.Millisecond), 100*float64(r.System)/float64(total))
		}
		say("sampled user code only, which hides %s; to see it, run as root or set kernel.perf_event_paranoid to 1", hidden)
	}
	if r.KernelHidden {
		say("kernel samples will have no names, because /proc/kallsyms hides its addresses; 'perfx doctor' says how to show them")
	}
	if len(r.NewCPUs) > 0 {
		say("CPUs %s came online during the recording and were not sampled; record again to include them", cpulist.Format(r.NewCPUs))
	}
	if r.NotNamed != nil {
		say("put no function names in the file: %v; to read it on another machine, run 'perfx archive'", r.NotNamed)
	}
	if r.NotKept != nil {
		say("kept no copy of %v; its samples will have names only while the same file can be found", r.NotKept)
	}
}

// describeStream is for -v.
func describeStream(cmd *cobra.Command, stream *capture.Stream, verbosity int) {
	var events []event.Event
	for _, e := range stream.Events {
		rate := fmt.Sprintf("every %d events", e.Attr.SamplePeriod)
		if e.Attr.Has(abi.AttrFreq) {
			rate = fmt.Sprintf("at %d Hz", e.Attr.SamplePeriod)
		}
		notice(cmd, "sampling %s %s, with %d descriptors", e.Name, rate, len(e.Descriptors))
		events = append(events, e.Event)
	}
	if notice(cmd, "each CPU has a buffer of %d KB", stream.RingSize>>10); verbosity > 1 {
		counts.Attrs(cmd.ErrOrStderr(), events)
	}
}
