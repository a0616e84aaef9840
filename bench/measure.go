package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	stopwatchCommand = "stopwatch"
	usageStatus      = 2
	// A row is repeated past --runs until it has taken this long, since short times are the noisiest.
	leastRowTime = 2 * time.Second
	mostRuns     = 51
	// leastAgreement leaves room for the names that only one side finds.
	leastAgreement = 0.95
)

var (
	errUnsupported = errors.New("this perfx lacks the command or an option")
	errMissing     = errors.New("this machine lacks an input")
)

// reading is the outcome of one run.
type reading struct {
	Seconds, PeakBytes float64
	Status             int
}

// stopwatch runs a program and prints its reading. It is a process of its own because Linux starts a child's peak
// memory at its parent's, and the benchmark grows as it compares answers.
func stopwatch(args []string) error {
	output, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Stdout, cmd.Stderr = output, os.Stderr
	if path, piped := strings.CutPrefix(args[len(args)-1], "<"); piped {
		input, err := os.Open(path)
		if err != nil {
			return err
		}
		defer input.Close()
		cmd.Args, cmd.Stdin = cmd.Args[:len(cmd.Args)-1], struct{ io.Reader }{input} // not a file, so that it gets a pipe
	}
	_, _ = os.FindProcess(os.Getpid()) // the first use of a process has Go start another, to probe the kernel
	start := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	elapsed, usage := time.Since(start), cmd.ProcessState.SysUsage().(*syscall.Rusage)
	return json.NewEncoder(os.Stdout).Encode(reading{elapsed.Seconds(), float64(usage.Maxrss) * 1024, cmd.ProcessState.ExitCode()})
}

// side is one tool's part in a row.
type side struct {
	tool
	command       string
	values, peaks []float64
	answer        map[string]float64
	first         reading       // of the untimed run
	limit         time.Duration // of a run, unless zero
	once          bool          // its first run gave its figures
}

// result has perfx's side first.
type result struct {
	sides     []*side
	agreement float64
	bare      []float64 // the workload's time with no recorder
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// isOutclassed reports whether a peer is too slow to set the ratio, so that timing it again would only take long.
func isOutclassed(peer *side, peers []*side) bool {
	return slices.ContainsFunc(peers, func(other *side) bool { return median(peer.values) > 3*median(other.values) })
}

// measure makes one untimed run of each side, which warms the page cache and gives the answers. The sides then take turns.
func (s *session) measure(r row) (res result, err error) {
	var recording string
	if r.input != "" {
		if recording, err = s.recording(r.input); err != nil {
			return res, err
		}
	}
	peers := s.perfs
	if r.samply {
		peers = s.samply
	} else if r.alone {
		peers = nil
	}
	sides := []*side{{tool: s.perfx, command: r.perfx}}
	for _, peer := range peers {
		sides = append(sides, &side{tool: peer, command: cmp.Or(r.peer, r.perfx)})
	}
	first, rowTime := s.runAll, leastRowTime
	if r.wide {
		first, rowTime = s.runContenders, wideRowTime
	}
	if sides, res.agreement, err = first(r, sides, recording); err != nil {
		return res, err
	}
	_, workload, _ := strings.Cut(r.perfx, " -- "+s.python)
	bare := &side{tool: tool{"the workload", s.python}, command: workload}
	turns := sides
	if r.quantity == workloadTime {
		turns = append(slices.Clip(sides), bare)
	}
	for run, start := 0, time.Now(); run < s.runs || run < mostRuns && time.Since(start) < rowTime; run++ {
		for _, one := range turns {
			if one.once || r.quantity == wallTime && one != sides[0] && run > 0 && isOutclassed(one, sides[1:]) {
				continue
			}
			if err := s.run(r, one, recording, true); err != nil {
				return res, err
			}
		}
	}
	if res.sides, res.bare = sides, bare.values; r.answer != nil && len(peers) > 0 && res.agreement < leastAgreement {
		return res, fmt.Errorf("the answers agree only to %.1f%%", 100*res.agreement)
	}
	return res, nil
}

// runAll makes each side's untimed run, and returns how closely the closest peer agrees with perfx.
func (s *session) runAll(r row, sides []*side, recording string) (_ []*side, closest float64, _ error) {
	for _, one := range sides {
		if err := s.run(r, one, recording, false); err != nil {
			return nil, 0, err
		}
		if one != sides[0] && r.answer != nil {
			closest, one.answer = max(closest, agreement(sides[0].answer, one.answer)), nil
		}
	}
	return sides, closest, nil
}

// run runs a side once, with an empty HOME so that it has no cache of its own.
func (s *session) run(r row, one *side, recording string, timed bool) error {
	home, err := os.MkdirTemp(s.scratch, "home-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	printed, written := filepath.Join(home, "printed"), filepath.Join(home, "written.json")
	stdout := printed
	if timed && r.quantity != workloadTime {
		stdout = os.DevNull
	}
	args := []string{stopwatchCommand, stdout, one.path}
	for word := range strings.FieldsSeq(one.command) {
		args = append(args, cmp.Or(map[string]string{"IN": recording, "<IN": "<" + recording, "OUT": written}[word], word))
	}
	got, err := s.watch(args, home, one.limit)
	if err != nil {
		if one.tool == s.perfx && got.Status == usageStatus {
			return errUnsupported
		}
		return fmt.Errorf("%s %s: %w", one.label, one.command, err)
	}
	if !timed {
		if one.first = got; r.samply {
			printed = written
		}
		one.answer, err = r.answer.of(printed)
		return err
	}
	value, err := r.quantity.read(got, printed, written)
	one.values, one.peaks = append(one.values, value), append(one.peaks, got.PeakBytes)
	return err
}

func (s *session) watch(args []string, home string, limit time.Duration) (got reading, err error) {
	self, err := os.Executable()
	if err != nil {
		return got, err
	}
	var stderr bytes.Buffer
	cmd := exec.Command(self, args...)
	if limit > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		cmd = exec.CommandContext(ctx, self, args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // perf starts helpers
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	}
	cmd.Dir, cmd.Stderr = s.scratch, &stderr
	cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	text, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(text, &got)
	}
	if err != nil || got.Status != 0 {
		return got, fmt.Errorf("%w\n%.2000s", cmp.Or(err, fmt.Errorf("status %d", got.Status)), stderr.Bytes())
	}
	return got, nil
}

func (q quantity) read(got reading, printed, written string) (float64, error) {
	switch q {
	case outputSize:
		info, err := os.Stat(written)
		if err != nil {
			return 0, err
		}
		return float64(info.Size()), nil
	case workloadTime:
		text, err := os.ReadFile(printed)
		if err != nil {
			return 0, err
		}
		return strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	default:
		return got.Seconds, nil
	}
}
