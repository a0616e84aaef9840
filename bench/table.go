package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
)

func printCells(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func (s *session) peers() []tool { return slices.Concat(s.perfs, s.samply) }

func (s *session) printHeading() {
	fmt.Printf("Medians of at least %d runs on %d CPUs, at scale %d. A ratio is the best peer's figure over perfx's.\n\n", s.runs, runtime.NumCPU(), s.scale)
	cells := []string{"Row", "perfx"}
	for _, peer := range s.peers() {
		cells = append(cells, peer.label)
	}
	cells = append(cells, "Ratio", "Target", "Memory ratio", "Same answer")
	printCells(cells...)
	printCells(slices.Repeat([]string{"---"}, len(cells))...)
}

func (s *session) printRow(r row, res result, err error) {
	cells := make([]string, len(s.peers())+6)
	cells[0] = r.title()
	ratio, target, memory, same := &cells[len(cells)-4], &cells[len(cells)-3], &cells[len(cells)-2], &cells[len(cells)-1]
	*target = fmt.Sprintf("%gx", r.target)
	defer func() { printCells(cells...) }()
	if res.sides == nil {
		if cells[1] = "failed"; errors.Is(err, errUnsupported) {
			cells[1] = "not supported"
		} else if errors.Is(err, errMissing) {
			cells[1] = "skipped"
		}
		return
	}
	ours, peers := res.sides[0], res.sides[1:]
	if cells[1] = res.describe(r.quantity, ours); len(peers) == 0 {
		return
	}
	for _, peer := range peers {
		cells[2+slices.Index(s.peers(), peer.tool)] = res.describe(r.quantity, peer)
	}
	best := slices.MinFunc(peers, func(a, b *side) int { return cmp.Compare(median(a.values), median(b.values)) })
	*ratio = judge(median(best.values)/median(ours.values), r.target)
	*memory = judge(median(best.peaks)/median(ours.peaks), max(r.memory, 1))
	if r.answer != nil {
		*same = fmt.Sprintf("%.2f%%", 100*res.agreement)
	}
}

func judge(ratio, target float64) string {
	if ratio < target {
		return fmt.Sprintf("%.2fx, missed", ratio)
	}
	return fmt.Sprintf("%.1fx", ratio)
}

func (res result) describe(q quantity, one *side) string {
	value := median(one.values)
	figure := fmt.Sprintf("%.2f s", value)
	switch {
	case q == outputSize:
		figure = fmt.Sprintf("%.2f MB file", value/1e6)
	case q == workloadTime:
		figure += fmt.Sprintf(" (%+.1f%%)", 100*(value/median(res.bare)-1))
	case value < 0.9995: // above that, three digits round to 1e+03
		figure = fmt.Sprintf("%.3g ms", 1000*value)
	}
	return fmt.Sprintf("%s, %.0f MB", figure, median(one.peaks)/1e6)
}
