package compare

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/counting"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/launch"
	"github.com/perfx/perfx/internal/safefile"
)

// DefaultEvents are counted where the machine has them.
const DefaultEvents = "page-faults,context-switches,cycles,instructions,branch-misses,cache-misses"

const (
	// timedRounds is the fewest rounds of a comparison that is given a duration.
	timedRounds = 5
	// errorTail is how much of a failed command's standard error is shown.
	errorTail = 2000
)

// Options say what to compare, and for how long.
type Options struct {
	Commands  []string
	Events    []event.Event
	Warmup    int
	Runs      int // of each command; 0 means for Duration
	Duration  time.Duration
	Tolerance float64 // percent
	Pre       string  // a shell command for before each run
	Signals   <-chan os.Signal
	Progress  func(done float64, rounds int) // called between runs only; rounds is negative while warming up
}

// Outcome is a report, and what kept it from being all that was asked for.
type Outcome struct {
	*Report             // nil if a signal came before MinRounds
	Interrupt os.Signal // or nil
	Uncounted error     // why the default events were left out
}

// Run compares the commands. Each round runs every one once, in a fresh random order.
func (o *Options) Run() (Outcome, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return Outcome{}, err
	}
	defer null.Close()
	stderr, err := safefile.Nameless("perfx-compare-")
	if err != nil {
		return Outcome{}, fmt.Errorf("%w; set TMPDIR to a folder that you can write to", err)
	}
	defer stderr.Close()
	s := session{Options: o, argv: commandLines(o.Commands), counting: counting.Options{
		Layout: counting.Layout{MergeCores: true}, Events: o.Events, Signals: o.Signals, Runs: 1, Pre: o.Pre,
		Command: launch.Command{Stdin: null, Stdout: null, Stderr: stderr},
	}}
	if !slices.ContainsFunc(o.Events, func(e event.Event) bool { return !e.Implied }) {
		if s.Uncounted = counting.Probe(o.Events); s.Uncounted != nil {
			s.counting.Events = nil // time and memory need no permission
		}
	}
	err = s.measure()
	return s.Outcome, err
}

// commandLines splits plain commands into words. If any needs a shell they all get one, so that all pay for it.
func commandLines(commands []string) (lines [][]string) {
	shell := slices.ContainsFunc(commands, func(command string) bool {
		_, err := exec.LookPath(strings.Fields(command)[0])
		return err != nil || strings.ContainsAny(command, "|&;<>()$`\\\"'*?[#~\n")
	})
	for _, command := range commands {
		if shell {
			lines = append(lines, []string{"/bin/sh", "-c", command})
		} else {
			lines = append(lines, strings.Fields(command))
		}
	}
	return lines
}

type session struct {
	*Options
	Outcome
	argv     [][]string
	counting counting.Options
}

func (s *session) measure() error {
	for range s.Warmup {
		s.Progress(0, -1)
		if err := s.round(make([]Command, len(s.Commands))); err != nil || s.Interrupt != nil {
			return err
		}
	}
	commands := make([]Command, len(s.Commands))
	rounds := 0
	// The end never depends on the results: stopping when they look good would make chance look real.
	for start := time.Now(); ; rounds++ {
		done := min(float64(time.Since(start))/float64(s.Duration), float64(rounds)/timedRounds)
		if s.Runs > 0 {
			done = float64(rounds) / float64(s.Runs)
		}
		if done >= 1 {
			break
		}
		s.Progress(done, rounds)
		if err := s.round(commands); err != nil {
			return err
		}
		if s.Interrupt != nil {
			break
		}
	}
	if rounds >= MinRounds {
		s.Report = newReport(commands, rounds, s.Tolerance)
	}
	return nil
}

func (s *session) round(commands []Command) error {
	stderr := s.counting.Command.Stderr
	for _, i := range rand.Perm(len(commands)) {
		_, err := stderr.Seek(0, io.SeekStart)
		if err = errors.Join(err, stderr.Truncate(0)); err != nil {
			return err
		}
		s.counting.Command.Args = s.argv[i]
		run, err := s.counting.Repeat()
		if s.Interrupt = run.Interrupt; err != nil || s.Interrupt != nil {
			return err
		}
		if run.Exit.Status != 0 {
			return fmt.Errorf("%q ended with status %d, so there is nothing to compare; if that is expected, end it with '|| true'%s",
				s.Commands[i], run.Exit.Status, tail(stderr))
		}
		commands[i].Text = s.Commands[i]
		commands[i].add(measures(&run))
	}
	return nil
}

func tail(file *os.File) string {
	size, _ := file.Seek(0, io.SeekEnd)
	text := make([]byte, min(size, errorTail))
	if n, _ := file.ReadAt(text, size-int64(len(text))); n == 0 {
		return ""
	}
	return "\nThe end of its standard error:\n" + strings.TrimSpace(string(text))
}

// ownPeakMemory is the least that a command can be said to use: the kernel keeps the mark of the process that
// started it. The kernel sums its per-CPU counts lazily, so two readings differ a little.
func ownPeakMemory() int64 {
	var kilobytes int64
	_, _ = fmt.Sscan(strings.Join(capture.StatusField(os.Getpid(), "VmHWM"), " "), &kilobytes) // without /proc, no floor is known
	return (kilobytes + 512) << 10
}

func measures(run *counting.Outcome) []Measure {
	exit := &run.Exit
	all := []Measure{
		{Name: "wall time", Unit: Seconds, Values: []float64{exit.Elapsed.Seconds()}, isTime: true},
		{Name: "CPU time", Unit: Seconds, Values: []float64{(exit.User + exit.System).Seconds()}, isTime: true},
		{Name: "peak memory", Unit: Bytes, Values: []float64{float64(exit.PeakMemory)}, AtMost: exit.PeakMemory <= ownPeakMemory()},
	}
	for _, count := range run.Counts {
		m := Measure{Name: count.Name, Unit: count.Unit, Values: []float64{count.Value}}
		if m.Absent = count.State.Absence(); count.State != counting.NotSupported || !count.Implied {
			all = append(all, m)
		}
	}
	return all
}
