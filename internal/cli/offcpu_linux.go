package cli

import (
	"time"

	"github.com/perfx/perfx/internal/recorder"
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
