package profile

// latencyScale keeps the fractions of small periods.
const latencyScale = 1 << 10

// SumLatencies fills in the rows' latencies, in a profile with Parallelism. A sample's latency is its part of the time on the
// clock: its period, shared among the threads that were running. It returns, by event, the sum of all samples or of those kept.
func (t *Table) SumLatencies(keptOnly bool) []uint64 {
	totals, rows := make([]uint64, len(t.Events)), make(map[int32]*Row, len(t.Rows))
	for i := range t.Rows {
		rows[t.Rows[i].id] = &t.Rows[i]
		for event := range t.Rows[i].Stats {
			t.Rows[i].Stats[event].Latency, t.Rows[i].Stats[event].ChildrenLatency = 0, 0
		}
	}
	charged := make(map[int32]int, len(t.Rows)) // by row, one more than its last sample
	var sites []int32
	for i := range t.Samples {
		sample := &t.Samples[i]
		stack, column := t.Stack(sample.Stack), t.column(sample)
		s, kept := t.scopeOf(sample, stack)
		if column < 0 || keptOnly && !kept {
			continue
		}
		latency := sample.Period * latencyScale / uint64(t.Trait(&t.Contexts[sample.Context]).Parallelism)
		if totals[column] += latency; !kept {
			continue
		}
		if sites = append(sites[:0], t.sites.of[t.ownSite(stack[0])]); t.Children {
			sites = t.appendSites(sites, stack[1:], t.sites.of)
		}
		for depth, site := range sites {
			id := t.rowIDs.intern(s, site)
			if row := rows[id]; row != nil && charged[id] != i+1 {
				if charged[id] = i + 1; depth == 0 {
					row.Stats[column].Latency += latency
				}
				row.Stats[column].ChildrenLatency += latency
			}
		}
	}
	return totals
}
