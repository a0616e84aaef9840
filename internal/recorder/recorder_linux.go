// Package recorder is the writing pipeline: it runs a workload, drains its samples into a recording, and keeps
// what is needed to name them later. It owns its goroutines.
package recorder

import (
	"cmp"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/control"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/launch"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/unwind"
)

// Options says what to record, and where.
type Options struct {
	Workload    []string // with another target, it only says for how long
	Target      capture.Target
	Events      [][]event.Event // the first choice that this machine supports is used
	Sampling    capture.Sampling
	Flips       []time.Duration // when the samples turn on, off, on and so forth
	Control     *control.Channel
	RealTime    uint32 // the SCHED_FIFO priority at which the rings are read, or 0
	Overwrite   bool   // keep only the latest samples, and write them when a file ends
	NoBPF       bool
	Nameless    bool          // add no table of build ids, and no names
	Latency     time.Duration // for Watch: how long a sample may wait in the rings
	Output      string        // "-" is standard output
	Compression int           // a zstd level, or 0
	MaxSize     int64         // bytes, or 0
	Rotation    Rotation
	Cache       string                // the build-id cache; empty to copy nothing
	Version     string                // of perfx, for the header
	Opened      func(*capture.Stream) // may be nil
	Started     func()                // called once samples are flowing

	Files         locate.Options // where the guests' files are
	GuestMappings []abi.Mmap     // of their kernels

	kernel *kernelSymbols
}

// Result describes a recording that was started, however it ended.
type Result struct {
	capture.Totals       // Samples are those that reached the output
	Size           int64 // bytes
	Files          int   // that rotation made
	RingSize       int   // bytes for each CPU
	Status         int   // the workload's, or 0
	Elapsed        time.Duration
	ReachedMaxSize bool
	Stacks         unwind.Tally  // those unwound while recording
	Waits          *WaitTotals   // nil without Sampling.OffCPU
	Detached       bool          // the kernel took the events off a workload that gained privileges
	UserOnly       bool          // the kernel refused us its own code
	KernelHidden   bool          // kernel code was sampled, but its addresses are hidden from us
	User, System   time.Duration // the target's CPU time, if UserOnly
	Unsampled      time.Duration // of the workload's CPU time, if much of it has no samples for no other known reason
	NewCPUs        []int         // came online too late to be watched
	NotKept        error         // why some code could not be copied to the cache
	NotNamed       error         // why the file holds no names of its own
}

// session is one recording.
type session struct {
	Options
	child    *launch.Child // nil without a workload
	out      *output
	stream   *capture.Stream
	pipeline *pipeline
	steering steering
	result   Result
}

// Record records until the workload or the target ends, a signal comes, or the output can take no more.
// The result is nil if the recording never started. With both a result and an error, it is readable but cut short.
func Record(options Options) (*Result, error) {
	analyze.PaceForRecording()
	options.kernel = keepKernelSymbols(&options)
	s := &session{Options: options}
	defer func() { s.result.NotKept = cmp.Or(s.kernel.wait(), s.result.NotKept) }()
	var err error
	if s.out, err = openOutput(s.Output); err != nil {
		return nil, err
	}
	signals, stopSignals := launch.Interrupts()
	defer stopSignals()
	err = s.start()
	if s.stream != nil {
		defer s.stream.Close()
	}
	if err != nil {
		if s.child != nil {
			s.child.Abandon()
			s.endWorkload(signals, 0)
		}
		_ = s.out.close()
		return nil, err
	}
	err = s.supervise(signals, stopSignals)
	return &s.result, err
}

func (s *session) start() error {
	var (
		workload int
		err      error
	)
	if len(s.Workload) > 0 {
		command := launch.Command{Args: s.Workload}
		if s.out.isStdout {
			command.Stdout = os.Stderr
		}
		if s.child, err = launch.Prepare(command); err != nil {
			return err
		}
		workload = s.child.Pid
	}
	scope, err := s.Target.Resolve(workload)
	if err != nil {
		return err
	}
	sampling := s.Sampling
	if s.Overwrite {
		sampling.RingPages = 0 // the size is that of what is kept, which needs no locked memory
	}
	if s.stream, err = capture.OpenStream(s.Events, scope, sampling); err != nil {
		return err
	}
	if s.steering = (steering{Stream: s.stream, flips: s.Flips}); s.Opened != nil {
		s.Opened(s.stream)
	}
	if s.pipeline, err = newPipeline(&s.Options, s.stream, s.out); err != nil {
		return err
	}
	if err = s.pipeline.start(); err != nil {
		return err
	}
	var workloadEnded <-chan struct{}
	if s.child != nil {
		err, workloadEnded = s.child.Release(), s.child.Done()
	}
	if err == nil {
		s.kernel.giveWay(workloadEnded)
		err = s.out.commit()
	}
	if err != nil {
		s.stream.Stop()
		<-s.pipeline.done
	}
	return err
}

// supervise waits for whatever ends the recording, finishes it, and then waits for the workload.
func (s *session) supervise(signals <-chan os.Signal, stopSignals func()) error {
	var (
		workloadEnded <-chan struct{}
		stuck         <-chan time.Time
		interrupted   bool
		failure       error
	)
	if s.child != nil {
		workloadEnded = s.child.Done()
	}
	s.steering.started = time.Now()
	if s.steering.schedule(); s.Sampling.Delayed {
		s.Control.Announce()
	}
	s.result.UserOnly = s.stream.UserOnly()
	measure, everySecond := s.watchCPUTime(), time.Tick(time.Second)
	s.pipeline.rotation.allow()
	s.Started()
	for running := true; running; {
		select {
		case <-workloadEnded:
			workloadEnded = nil
			s.stream.Stop()
		case caught := <-signals:
			s.stream.Stop()
			if interrupted, stuck = true, time.After(interruptGrace); s.child != nil {
				s.child.Forward(caught)
			}
		case <-stuck:
			stopSignals() // nobody reads the pipe, perhaps; the next signal ends us, which spoils nothing
		case <-s.steering.due:
			if err := s.steering.flip(); err != nil {
				failure = err
				s.stream.Stop()
			}
		case order := <-s.Control.Orders():
			s.Control.Obey(order, &s.steering)
		case <-everySecond:
			measure()
		case <-s.pipeline.done:
			running = false
		}
	}
	measure()
	s.result.Detached = s.Target.IsWorkload() && !interrupted && s.stream.Ended() && gainedPrivilege(s.child.Pid)
	s.result.Elapsed = time.Since(s.steering.started)
	failure = errors.Join(failure, s.pipeline.finishOutput(), s.pipeline.report(&s.result))
	switch {
	case s.child == nil:
	case failure != nil || s.result.ReachedMaxSize || s.steering.stopped || s.Target.HasTasks() && s.stream.Ended():
		s.endWorkload(signals, 0)
	case interrupted:
		s.endWorkload(signals, interruptGrace)
	default:
		s.endWorkload(signals, forever)
		s.result.Unsampled = s.unsampled()
	}
	return failure
}

const (
	// interruptGrace is how long a workload may take over a signal before it gets SIGTERM as well.
	interruptGrace = 2 * time.Second
	forever        = time.Duration(1<<63 - 1)
)

// endWorkload waits for the workload, and sends it SIGTERM when the patience runs out.
func (s *session) endWorkload(signals <-chan os.Signal, patience time.Duration) {
	terminated, orders := false, s.Control.Orders()
	if s.stream == nil {
		orders = nil
	}
	for timeout := time.After(patience); ; {
		select {
		case <-timeout:
			terminated = true
			s.child.Signal(syscall.SIGTERM)
		case caught := <-signals:
			s.child.Forward(caught)
		case order := <-orders:
			s.Control.Obey(order, &s.steering) // it may be waiting for the answer
		case <-s.child.Done():
			exit := s.child.Wait()
			// A workload that we cut short for our own reasons has not failed.
			if !terminated || patience > 0 || exit.Signal != syscall.SIGTERM {
				s.result.Status = exit.Status
			}
			if s.Target.IsWorkload() {
				s.result.User, s.result.System = exit.User, exit.System
			}
			return
		}
	}
}
