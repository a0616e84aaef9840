package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/perfx/perfx/internal/compare"
)

const (
	spinSeconds = 0.07
	extraWork   = 1.03
)

func (s *session) buildSpin() error {
	build := exec.Command("g++", "-O2", "-o", "spin", "spin.cc")
	build.Dir, build.Stderr = s.scratch, os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building spin.cc: %w", err)
	}
	return nil
}

// judgeVerdicts counts how often compare calls identical commands different, and how often it finds a little more work.
func (s *session) judgeVerdicts(trials int) error {
	if err := s.buildSpin(); err != nil {
		return err
	}
	steps := 1e7
	for range 2 {
		report, err := s.compareSpins("--runs=5", steps, steps)
		if err != nil {
			return err
		}
		steps *= spinSeconds / report.Commands[0].Measures[0].Min
	}
	verdicts := map[float64]map[compare.Verdict]int{1: {}, extraWork: {}}
	for trial := range trials {
		for _, work := range []float64{1, extraWork} {
			report, err := s.compareSpins("--duration=20s", steps, steps*work)
			if err != nil {
				return err
			}
			second := report.Commands[1]
			verdicts[work][second.Verdict]++
			change := second.Measures[0].Change
			log.Printf("trial %d, work %.2f: %d rounds, %+.2f%% to %+.2f%%, %s", trial+1, work, report.Rounds, change.Low, change.High, second.Verdict)
		}
	}
	fmt.Println("| Second command | Trials | faster | slower | same | inconclusive | Target |\n|---|---|---|---|---|---|---|")
	row := func(name string, v map[compare.Verdict]int, target string, met bool) {
		if !met {
			target += " (missed)"
		}
		fmt.Printf("| %s | %d | %d | %d | %d | %d | %s |\n", name, trials, v[compare.Faster], v[compare.Slower], v[compare.Same], v[compare.Inconclusive], target)
	}
	same, more := verdicts[1], verdicts[extraWork]
	row("identical", same, "faster or slower in at most 5%", 100*(same[compare.Faster]+same[compare.Slower]) <= 5*trials)
	row("3% more work", more, "slower in at least 90%", 100*more[compare.Slower] >= 90*trials)
	return nil
}

func (s *session) compareSpins(length string, first, second float64) (report compare.Report, err error) {
	cmd := exec.Command(s.perfx.path, "compare", "--json", length, fmt.Sprintf("./spin %.0f", first), fmt.Sprintf("./spin %.0f", second))
	cmd.Dir, cmd.Stderr = s.scratch, os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return report, fmt.Errorf("%s: %w", strings.Join(cmd.Args, " "), err)
	}
	return report, json.Unmarshal(text, &report)
}
