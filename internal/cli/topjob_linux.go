package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/launch"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/recorder"
	"github.com/perfx/perfx/internal/view/tui"
)

// topJob is one run of top.
type topJob struct {
	*topFlags
	cmd     *cobra.Command
	live    *recorder.Live
	tidy    func() // before each refresh
	target  string
	plan    *tablePlan
	session *analyze.Session

	zeroes, stopped atomic.Bool
	notices         []string // they only grow, so that each is said once
	updates         chan *tui.Snapshot
	failure         error // final once updates is closed
}

func (j *topJob) prepare(r *perfdata.Reader, options *recorder.Options) (err error) {
	if j.plan, err = j.table.plan(r.Header(), &j.reading); err != nil {
		return err
	}
	if grain := &j.plan.grain; grain.Traits != 0 || grain.Traced != nil || grain.Quantum != 0 {
		return usagef("top sorts only by threads, CPUs and code, not by time, cgroups, branches or the fields of tracepoints; use record, and then report")
	}
	if j.hideUser && j.live.UserOnly {
		return errors.New("-U leaves nothing, because you may sample only user code; run as root, or set kernel.perf_event_paranoid to 1")
	}
	if j.live.UserOnly {
		j.note("sampling user code only; to see the kernel, run as root or set kernel.perf_event_paranoid to 1")
	}
	if limit := capture.MaxFrequency(); options.Sampling.Frequency > limit {
		j.note(fmt.Sprintf(frequencyLimited, limit))
	}
	j.plan.report.MaxRows = int(j.entries)
	j.zeroes.Store(j.zero)
	r.Header().ModTime = time.Time{} // the recording has no end yet
	j.reading.finder.options.Mapped = j.live.File
	j.session, err = j.reading.open(j.cmd, r, j.plan.stacks)
	return err
}

func (j *topJob) note(notices ...string) {
	for _, text := range notices {
		if !slices.Contains(j.notices, text) {
			j.notices = append(j.notices, text)
		}
	}
}

// follow sends snapshots to updates, and closes it after the last.
func (j *topJob) follow(grain analyze.Grain, annotates bool) {
	defer close(j.updates)
	j.failure = j.session.Follow(analyze.Following{
		Grain: grain, Interval: j.interval(), Zeroes: j.zeroes.Load, Prepare: j.tidy,
		Fading: profile.Fading{
			ByFunction: grain.Detail == profile.Detail{} && !slices.ContainsFunc(j.plan.query.Keys, (*profile.Key).IsPerAddress),
			Tallies:    annotates,
			Wanted: func(sampled *profile.Frame) bool {
				if sampled.Mode.IsKernel() {
					return !j.hideKernel
				}
				return !j.hideUser
			},
		},
		Publish: func(refresh *analyze.Refresh) {
			select {
			case <-j.updates: // it was not wanted in time
			default:
			}
			j.updates <- j.describe(refresh)
		},
	})
}

func (j *topJob) describe(refresh *analyze.Refresh) *tui.Snapshot {
	status, lost := fmt.Sprintf("%d samples/s", int(math.Round(refresh.Rate))), refresh.Quality.Lost()
	if refresh.Last && !j.stopped.Load() {
		status = "target exited"
		j.note("the target has exited")
	}
	if lost > 0 {
		j.note("samples were lost; use larger buffers (-m) or a lower rate (-F)")
	}
	if refresh.Quality.Throttles > 0 {
		j.note("the kernel throttled sampling, so the busiest code is under-counted; use a lower rate (-F)")
	}
	if advice := generatedCodeAdvice(refresh.Profile); advice != "" {
		j.note(advice)
	}
	j.note(j.session.Resolver.Finder.Warnings()...)
	return &tui.Snapshot{Profile: refresh.Profile, Status: fmt.Sprintf("%s, %d lost", status, lost), Notices: slices.Clip(j.notices), Last: refresh.Last}
}

// stop ends the sampling, and waits for the pipeline.
func (j *topJob) stop() error {
	j.stopped.Store(true)
	j.live.Stop()
	for range j.updates {
	}
	return j.failure
}

func (j *topJob) browse() error {
	options, err := browserOptions(j.target, j.session.Header, j.plan, &j.annotation)
	if err != nil {
		return err
	}
	options.Updates, options.Zeroes = j.updates, &j.zeroes
	go j.follow(forBrowser(j.plan.grain, j.session.Header), true)
	if first, more := <-j.updates; more {
		err = tui.Run(options, first)
	}
	return cmp.Or(err, j.stop())
}

func (j *topJob) print() error {
	signals, stopSignals := launch.Interrupts()
	defer stopSignals()
	report, said := j.plan.report, 0
	report.MaxRows = cmp.Or(report.MaxRows, topTextRows)
	go j.follow(j.plan.grain, false)
	for {
		select {
		case <-signals:
			j.stopped.Store(true)
			j.live.Stop()
		case snapshot, more := <-j.updates:
			if !more {
				return j.failure
			}
			report.Heading = j.cmd.CommandPath() + ": " + j.target + ", " + snapshot.Status
			if err := report.Write(j.cmd.OutOrStdout(), snapshot.Tabulate(j.plan.query), j.session.Header.Events, 0); err != nil {
				return cmp.Or(err, j.stop())
			}
			for ; said < len(snapshot.Notices); said++ {
				notice(j.cmd, "%s", snapshot.Notices[said])
			}
		}
	}
}
