package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// topSettled is how long a top runs before its steady figures count.
	topSettled = 5 * time.Second
	topTarget  = 2
)

// usage is what a process has taken so far, in seconds and bytes.
type usage struct{ cpu, peak, resident, private float64 }

// topRun is one tool watching one process.
type topRun struct {
	pid    int
	usages []usage // one for each second, from topSettled on
}

// compareTops prints what top costs beside the peers, which all watch the same process at the same time.
func (s *session) compareTops(duration time.Duration, wanted *regexp.Regexp) error {
	if duration < topSettled+time.Second {
		return fmt.Errorf("--top takes at least %v", topSettled+time.Second)
	}
	if err := s.buildSpin(); err != nil {
		return err
	}
	tools, heading := append([]tool{s.perfx}, s.perfs...), []string{"Row", "Figure"}
	for _, t := range tools {
		heading = append(heading, t.label)
	}
	heading = append(heading, "Ratio")
	printCells(heading...)
	printCells(slices.Repeat([]string{"---"}, len(heading))...)
	targets := map[string][]string{
		"C":      {"./spin", "1000000000000000"},
		"Python": {s.python, "-c", "while True: exec(open('work.py').read())", "200"},
	}
	for _, target := range []string{"C", "Python"} {
		for _, command := range []string{"top", "top --stdio", "top --call-graph fp", "top -g", "top -g --stdio"} {
			if title := command + ", " + target; wanted.MatchString(title) {
				runs, err := s.watchTops(tools, command, targets[target], duration)
				if err != nil {
					return fmt.Errorf("%s: %w", title, err)
				}
				printTopRow(title, runs)
			}
		}
	}
	return nil
}

// watchTops runs each tool in a terminal of its own, with an empty HOME.
func (s *session) watchTops(tools []tool, command string, target []string, duration time.Duration) (runs []topRun, err error) {
	workload := exec.Command(target[0], target[1:]...)
	workload.Dir = s.scratch
	if err := workload.Start(); err != nil {
		return nil, err
	}
	defer func() { _, _ = workload.Process.Kill(), workload.Wait() }()
	home, err := os.MkdirTemp(s.scratch, "home-")
	if err != nil {
		return nil, err
	}
	tmux := func(args ...string) ([]byte, error) {
		cmd := exec.Command("tmux", append([]string{"-S", filepath.Join(home, "tmux")}, args...)...)
		cmd.Env, cmd.Stderr = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8"}, os.Stderr
		return cmd.Output()
	}
	defer func() { _, _ = tmux("kill-server") }()
	for _, t := range tools {
		printed, err := tmux(slices.Concat(strings.Fields("new-session -d -x 120 -y 40 -P -F #{pane_pid}"),
			[]string{t.path}, strings.Fields(command), []string{"-p", strconv.Itoa(workload.Process.Pid)})...)
		pid, notNumber := strconv.Atoi(strings.TrimSpace(string(printed)))
		if err := errors.Join(err, notNumber); err != nil {
			return nil, fmt.Errorf("starting %s in tmux: %w", t.label, err)
		}
		runs = append(runs, topRun{pid: pid})
	}
	for start, at := time.Now(), topSettled; at <= duration; at += time.Second {
		time.Sleep(time.Until(start.Add(at)))
		for i := range runs {
			now, err := usageOf(runs[i].pid)
			if err != nil {
				return nil, fmt.Errorf("%s has ended: %w", tools[i].label, err)
			}
			runs[i].usages = append(runs[i].usages, now)
		}
	}
	return runs, nil
}

func usageOf(pid int) (u usage, err error) {
	const schedulerClock = 2 // the kernel's CPUCLOCK_SCHED, as in clock_getcpuclockid
	var used unix.Timespec
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err = errors.Join(err, unix.ClockGettime(int32(^pid<<3|schedulerClock), &used)); err != nil {
		return u, err
	}
	u.cpu = time.Duration(used.Nano()).Seconds()
	for name, figure := range map[string]*float64{"VmHWM:": &u.peak, "VmRSS:": &u.resident, "RssAnon:": &u.private} {
		_, rest, _ := strings.Cut(string(status), name)
		if _, err := fmt.Sscan(rest, figure); err != nil {
			return u, fmt.Errorf("reading %s %w", name, err)
		}
		*figure *= 1024
	}
	return u, nil
}

func printTopRow(title string, runs []topRun) {
	line := func(name, format string, scale float64, figure func([]usage) float64) {
		cells, figures := []string{title, name}, []float64{}
		for _, run := range runs {
			figures = append(figures, scale*figure(run.usages))
			cells = append(cells, fmt.Sprintf(format, figures[len(figures)-1]))
		}
		ratio := ""
		if title = ""; len(runs) > 1 {
			ratio = judge(slices.Min(figures[1:])/figures[0], topTarget)
		}
		printCells(append(cells, ratio)...)
	}
	usual := func(field func(usage) float64) func([]usage) float64 {
		return func(usages []usage) float64 {
			var values []float64
			for _, u := range usages {
				values = append(values, field(u))
			}
			return median(values)
		}
	}
	line("CPU in all", "%.0f ms", 1e3, func(u []usage) float64 { return u[len(u)-1].cpu })
	line("CPU a second", "%.1f ms", 1e3, func(u []usage) float64 { return (u[len(u)-1].cpu - u[0].cpu) / float64(len(u)-1) })
	line("peak", "%.1f MB", 1e-6, func(u []usage) float64 { return u[len(u)-1].peak })
	line("resident", "%.1f MB", 1e-6, usual(func(u usage) float64 { return u.resident }))
	line("private", "%.1f MB", 1e-6, usual(func(u usage) float64 { return u.private }))
}
