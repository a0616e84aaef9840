package text

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/safetext"
)

// WriteThreadCounts prints a row for each thread, with the sum of its counts of each event.
func WriteThreadCounts(w io.Writer, counts []analyze.ThreadCount) error {
	type thread struct{ pid, tid int32 }
	var threads []thread
	titles, sums := []string{"PID", "TID"}, map[thread]map[string]uint64{}
	for _, count := range counts {
		t, event := thread{count.Pid, count.Tid}, safetext.Clean(count.Event)
		if sums[t] == nil {
			threads, sums[t] = append(threads, t), map[string]uint64{}
		}
		if sums[t][event] += count.Value; !slices.Contains(titles[2:], event) {
			titles = append(titles, event)
		}
	}
	rows, widths := [][]string{titles}, make([]int, len(titles))
	for _, t := range threads {
		row := []string{strconv.Itoa(int(t.pid)), strconv.Itoa(int(t.tid))}
		for _, event := range titles[2:] {
			row = append(row, strconv.FormatUint(sums[t][event], 10))
		}
		rows = append(rows, row)
	}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell))
		}
	}
	out, lead := bufio.NewWriter(w), "# "
	for _, row := range rows {
		for i, cell := range row {
			fmt.Fprintf(out, "%s%*s", lead, widths[i], cell)
			lead = "  "
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}
