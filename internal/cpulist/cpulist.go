// Package cpulist reads and writes the kernel's lists of CPUs, such as "0-3,8".
package cpulist

import (
	"fmt"
	"strconv"
	"strings"
)

// Limit is one more than the highest CPU number. It is the kernel's largest NR_CPUS.
const Limit = 8192

// Parse returns a list's CPUs in rising order, each once. An empty text has none.
func Parse(text string) ([]int, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	var listed [Limit]bool
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || first > last || last >= Limit {
			return nil, fmt.Errorf("%q is not a CPU or a range of CPUs; write numbers below %d, as in 0,2-5", part, Limit)
		}
		for cpu := first; cpu <= last; cpu++ {
			listed[cpu] = true
		}
	}
	var cpus []int
	for cpu, is := range &listed {
		if is {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// Format is the inverse of Parse.
func Format(cpus []int) string {
	var parts []string
	for len(cpus) > 0 {
		run := 1
		for run < len(cpus) && cpus[run] == cpus[0]+run {
			run++
		}
		part := strconv.Itoa(cpus[0])
		if run > 1 {
			part += "-" + strconv.Itoa(cpus[run-1])
		}
		parts, cpus = append(parts, part), cpus[run:]
	}
	return strings.Join(parts, ",")
}
