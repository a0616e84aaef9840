package text

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/profile"
)

// ExitOrders returns what rows of exits can be ordered by, largest first.
func ExitOrders() map[string]func(*analyze.ExitRow) float64 {
	type row = analyze.ExitRow
	count, total := func(r *row) float64 { return float64(r.Count) }, func(r *row) float64 { return float64(r.Total) }
	return map[string]func(*row) float64{
		"sample": count, "percent_sample": count, "time": total, "percent_time": total, "mean_t": (*row).Mean,
		"min_t": func(r *row) float64 { return float64(r.Min) }, "max_t": func(r *row) float64 { return float64(r.Max) },
	}
}

// WriteExits prints the table of perf's kvm stat report, in one of ExitOrders.
func WriteExits(out io.Writer, query analyze.ExitQuery, rows []*analyze.ExitRow, order func(*analyze.ExitRow) float64) error {
	slices.SortStableFunc(rows, func(a, b *analyze.ExitRow) int { return cmp.Compare(order(b), order(a)) })
	var count, total uint64
	for _, row := range rows {
		count, total = count+row.Count, total+row.Total
	}
	list := func(ids []int32) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",") }
	machines, cpus := "all VMs", "all VCPUs"
	if len(query.Pids) > 0 {
		machines = "pid(s) " + list(query.Pids)
	}
	if query.VCPU != analyze.AnyVCPU {
		cpus = fmt.Sprint("VCPU ", query.VCPU)
	} else if len(query.Tids) > 0 {
		cpus = "thread(s) " + list(query.Tids)
	}
	title := map[analyze.ExitKind]string{analyze.ExitReasons: "VM-EXIT", analyze.ExitMMIO: "MMIO Access", analyze.ExitPorts: "IO Port Access"}
	text := fmt.Appendf(nil, "\n\nAnalyze events for %s, %s:\n\n%40s %10s %9s %9s %11s %11s %16s\n\n",
		machines, cpus, title[query.Kind], "Samples", "Samples%", "Time%", "Min Time", "Max Time", "Avg time")
	for _, row := range rows {
		text = fmt.Appendf(text, "%40s %10d %8.2f%% %8.2f%% %9.2fus %9.2fus %9.2fus ( +-%7.2f%% )\n", row.Name, row.Count,
			profile.Percent(row.Count, count), profile.Percent(row.Total, total), float64(row.Min)/1e3, float64(row.Max)/1e3, row.Mean()/1e3, 100*row.Noise())
	}
	_, err := out.Write(fmt.Appendf(text, "\nTotal Samples:%d, Total events handled time:%.2fus.\n\n", count, float64(total)/1e3))
	return err
}
