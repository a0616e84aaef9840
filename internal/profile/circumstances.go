package profile

import (
	"fmt"
	"strings"
	"unicode"
)

// Circumstances are the parts of a Trait that come from the recording's other records.
const Circumstances = Cgroups | Sockets | Parallelism

// rareKeys come last, so that the start of a name stands for a usual key.
func rareKeys() []*Key {
	return []*Key{
		{Name: "comm_nodigit", Title: "CommandNoDigit", ofContext: func(p *Profile, c *Context) Value { return Value{Text: withoutNumbers(p.Comm(c))} }},
		{Name: "symbol_size", Title: "Symbol size", ofSite: sizeValue, format: func(v *Value, _ Style) string { return fmt.Sprintf("%11s", v.Scope) }},
		{Name: "cgroup", Title: "Cgroup", Parts: Cgroups, ofTrait: func(t traitView) Value { return Value{Text: t.profile.texts[t.Cgroup-1]} }},
		numberKey("socket", "Socket", Sockets, func(t *Trait) uint64 { return uint64(t.Socket) }, func(socket uint64) string {
			return fmt.Sprintf("%6.3d", int32(socket))
		}),
		numberKey("parallelism", "Parallelism", Parallelism, func(t *Trait) uint64 { return uint64(t.Parallelism) }, func(threads uint64) string {
			return fmt.Sprintf("%11d", threads)
		}),
	}
}

// withoutNumbers gives the threads of a pool one name.
func withoutNumbers(name string) string {
	var text strings.Builder
	for rest := name; ; rest = strings.TrimLeftFunc(rest, unicode.IsDigit) {
		at := strings.IndexFunc(rest, unicode.IsDigit)
		if at < 0 {
			return text.String() + rest
		}
		text.WriteString(rest[:at] + "<N>")
		rest = rest[at:]
	}
}

func sizeValue(s Site, _ Style) Value {
	if s.Symbol.Name == "" || s.Place.Object == nil {
		return Value{Scope: "unknown"}
	}
	size := s.Symbol.End - s.Symbol.Start
	return Value{Scope: fmt.Sprintf("%11d", size), Number: size}
}

// keepsCircumstances reports whether a context passes those parts of a filter.
func (p *Profile) keepsCircumstances(f *Filter, c *Context) bool {
	return c.Trait == 0 || picks(f.Sockets, int(p.Trait(c).Socket)) && picks(f.Parallelisms, int(p.Trait(c).Parallelism))
}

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
