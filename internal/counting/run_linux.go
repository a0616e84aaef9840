package counting

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/control"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/launch"
)

const (
	// targetPoll is how soon the end of a process that we attached to is noticed.
	targetPoll = 20 * time.Millisecond
	// signalLag is how long our own Ctrl-C may take to arrive, once it has killed a process of ours.
	signalLag = 100 * time.Millisecond
)

// Options say what to count, and for how long.
type Options struct {
	Layout
	Events    []event.Event
	Target    capture.Target
	Command   launch.Command // without Args, counting goes on until a signal, the timeout or the target's end
	NoInherit bool
	Delay     time.Duration
	Off       bool // the events wait for an order
	Control   *control.Channel
	Sync      bool // write out dirty pages before each run
	Timeout   time.Duration
	Signals   <-chan os.Signal // from launch.Interrupts

	AwaitSignals func() // from launch.InterruptsSoon, or nil

	Interval      time.Duration
	IntervalLimit int
	OnInterval    func(Result) error

	Runs      int // for Repeat; 0 means until a signal
	ListRuns  bool
	Pre, Post string
}

// Outcome is the counts, and how the counting ended.
type Outcome struct {
	Result
	Exit      launch.Exit // the workload's; of several runs, the last that failed
	Interrupt os.Signal   // the signal that ended it early, or nil
}

// Repeat counts several runs and returns their means. A run cut short by a signal counts only if it is the first.
// With an error come the runs that were finished before it.
func (o *Options) Repeat() (total Outcome, err error) {
	var (
		mean  average
		times []time.Duration
	)
	for n := 0; err == nil && total.Interrupt == nil && (n < o.Runs || o.Runs == 0); n++ {
		if total.Interrupt, err = o.hook("--pre", o.Pre); err != nil || total.Interrupt != nil {
			break
		}
		if o.Sync {
			syscall.Sync()
		}
		var run Outcome
		if run, err = o.Once(); err != nil {
			break
		}
		if total.Interrupt = run.Interrupt; run.Runs > 0 && (run.Interrupt == nil || n == 0) {
			if mean.add(run.Result); o.ListRuns {
				times = append(times, run.Elapsed)
			}
		}
		if run.Exit.Status != 0 || n == 0 {
			total.Exit = run.Exit
		}
		var late os.Signal
		if late, err = o.hook("--post", o.Post); late != nil {
			total.Interrupt = late
		}
	}
	total.Result = mean.result()
	total.RunTimes = times
	return total, err
}

// hook runs a shell command that is not counted.
func (o *Options) hook(option, command string) (os.Signal, error) {
	if command == "" {
		return nil, nil
	}
	plain := Options{Command: launch.Command{Args: []string{"/bin/sh", "-c", command}}, Signals: o.Signals, AwaitSignals: o.AwaitSignals}
	run, err := plain.Once()
	if err == nil && run.Interrupt == nil && run.Exit.Status != 0 {
		err = fmt.Errorf("the %s command %q ended with status %d; make it succeed, or end it with '|| true'", option, command, run.Exit.Status)
	}
	return run.Interrupt, err
}

// Once counts one run. After a signal that came before the run began, Runs is 0.
func (o *Options) Once() (Outcome, error) {
	r := run{Options: o}
	err := r.count()
	if r.Interrupt == nil && (err != nil || r.Exit.Signal == syscall.SIGINT) {
		// Ctrl-C reaches the workload as it reaches us, and we may see its death first.
		select {
		case r.Interrupt = <-o.Signals:
			err = nil
		case <-time.After(signalLag):
		}
	}
	if o.Runs != 1 || r.Exit.Status != 0 {
		// A workload may catch Ctrl-C and end before ours arrives. The next run would then start, and never get it.
		launch.SettleInterrupt()
	}
	r.pollSignals()
	return r.Outcome, err
}

type run struct {
	*Options
	Outcome
	*counters
	child       *launch.Child // nil without a command
	first, last *snapshot     // nil until counting has begun
	intervals   int
	stopped     bool
}

func (r *run) pollSignals() {
	select {
	case r.Interrupt = <-r.Signals:
	default:
	}
}

func (r *run) count() error {
	err := r.launch()
	if r.counters != nil {
		defer r.set.Close()
	}
	if err != nil || r.Interrupt != nil {
		return err
	}
	if err := r.watch(); err != nil {
		r.Stop()
		return err
	}
	return r.finish()
}

// launch opens the events and starts the command.
//
// As a rule the events are opened, disabled, on this thread. The workload inherits them, and its exec enables its own
// copies only. That saves the helper process, which is most of the start-up time. But events that must not be inherited,
// or are enabled later by hand, have to be the workload's own.
func (r *run) launch() (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	task := syscall.Gettid()
	needsHelper := func() bool { return r.child == nil && len(r.Command.Args) > 0 && !launch.CanStart() }
	if needsHelper() || r.Target.IsWorkload() && (r.NoInherit || r.Delay > 0 || r.isSteered()) {
		if r.child, err = launch.Prepare(r.Command); err != nil {
			return err
		}
		defer r.child.Abandon()
		task = r.child.Pid
	}
	if r.counters, err = r.open(task); err != nil {
		return err
	}
	if needsHelper() { // so many events have raised the limit on descriptors
		r.set.Close()
		return r.launch()
	}
	if r.AwaitSignals != nil {
		r.AwaitSignals()
	}
	if r.pollSignals(); r.Interrupt != nil {
		return nil
	}
	if r.Delay == 0 {
		err = r.begin(!r.Off)
	}
	if r.Delay > 0 || r.Off {
		r.Control.Announce()
	}
	switch {
	case err != nil:
	case r.child != nil:
		err = r.child.Release()
	case len(r.Command.Args) > 0:
		r.child, err = launch.Start(r.Command)
	}
	return err
}

func (r *run) begin(on bool) (err error) {
	r.first, err = r.start(on)
	r.last = r.first
	return err
}

func (o *Options) isSteered() bool { return o.Off || o.Control != nil }

// Turn starts or stops counters, at the end of the delay or by an order.
func (r *run) Turn(on bool, event string) error {
	if r.first == nil {
		_ = r.begin(false) // with nothing to enable, it cannot fail
	}
	return r.set.Turn(on, event)
}

// after returns nil, which never delivers, for a time of zero, as time.Tick does.
func after(d time.Duration) <-chan time.Time {
	if d == 0 {
		return nil
	}
	return time.After(d)
}

// watch returns when the workload has ended or, without one, when it is time to stop.
func (r *run) watch() (err error) {
	var (
		done        <-chan struct{}
		tick, check <-chan time.Time
	)
	if r.child != nil {
		done = r.child.Done()
	} else {
		check = time.Tick(targetPoll)
	}
	delay, timeout := after(r.Delay), after(r.Timeout)
	for err == nil && !r.stopped {
		if tick == nil && r.first != nil {
			tick = time.Tick(r.Interval)
		}
		select {
		case <-done:
			return nil
		case r.Interrupt = <-r.Signals:
			if r.stopped = r.child == nil; !r.stopped {
				r.child.Forward(r.Interrupt)
			}
		case <-delay:
			err = r.Turn(true, "")
		case order := <-r.Control.Orders():
			r.Control.Obey(order, r)
		case <-tick:
			if err = r.interval(); r.intervals == r.IntervalLimit {
				r.Stop()
			}
		case <-timeout:
			r.Stop()
		case <-check:
			r.stopped = !r.scope.Alive()
		}
	}
	return err
}

// Stop ends the workload, or without one the counting.
func (r *run) Stop() {
	if r.stopped = r.child == nil; !r.stopped {
		r.child.Signal(syscall.SIGTERM)
	}
}

func (r *run) interval() error {
	now, err := r.read(r.last)
	if err != nil {
		return err
	}
	return r.report(now)
}

func (r *run) report(now *snapshot) error {
	before := r.last
	if r.last = now; r.Interval == 0 || r.IntervalLimit > 0 && r.intervals == r.IntervalLimit {
		return nil
	}
	r.intervals++
	return r.OnInterval(r.between(before, now))
}

func (r *run) finish() error {
	if r.first == nil { // it ended within the delay
		r.first, r.last, r.started = &snapshot{noTimes: true}, &snapshot{noTimes: true}, time.Now()
	}
	// Stop first, so that reading many counters does not add to the last ones.
	if err := r.set.Disable(); err != nil {
		return err
	}
	end, err := r.read(r.last)
	if err != nil {
		return err
	}
	if r.child != nil {
		r.Exit = r.child.Wait()
	}
	whole := r.Target.IsWorkload() && r.Delay == 0
	if whole {
		end.at = max(r.Exit.Elapsed, r.last.at)
	}
	if err := r.report(end); err != nil {
		return err
	}
	if whole {
		// The workload's own figures cover all its life, and all its children, and no part of either.
		r.first = &snapshot{}
		end.user, end.system, end.noTimes = r.Exit.User, r.Exit.System, false
		end.switches, end.hasSwitches = r.Exit.Switches, !r.NoInherit && !r.isSteered()
	}
	r.Result = r.between(r.first, end)
	return nil
}
