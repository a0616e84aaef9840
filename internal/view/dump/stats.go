package dump

import (
	"bufio"
	"fmt"
	"io"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// WriteStats reads a recording to its end, and prints its counts of records as 'report --stats' does.
func WriteStats(w io.Writer, r *perfdata.Reader) error {
	tally := newTally(r)
	if err := r.Each(func(b *perfdata.Batch) error { tally.add(b); return nil }); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	tally.print(out)
	return out.Flush()
}

// tally counts each event's samples. A sample that reads counters belongs to every event whose counter has moved.
type tally struct {
	reader   *perfdata.Reader
	samples  []uint64
	counters analyze.Counters
}

func newTally(r *perfdata.Reader) *tally {
	return &tally{r, make([]uint64, len(r.Header().Events)), analyze.Counters{}}
}

func (t *tally) add(b *perfdata.Batch) {
	h := t.reader.Header()
	var sample abi.Sample
	for _, entry := range b.Samples {
		e := h.Events[entry.Event]
		switch {
		case !e.Layout.DecodeSample(b.Record(entry), &sample):
			t.reader.Stats().Malformed++
		case !analyze.ReadsCounters(e):
			t.samples[entry.Event]++
		default:
			t.counters.Advance(h, e, &sample, func(moved *perfdata.Event, _ uint64) { t.samples[moved.Index]++ })
		}
	}
}

func (t *tally) print(out *bufio.Writer) {
	h, stats := t.reader.Header(), t.reader.Stats()
	total := stats.Unknown
	for _, count := range stats.Records {
		total += count
	}
	fmt.Fprint(out, "\nAggregated stats:")
	if h.Has(perfdata.FeatureAuxtrace) {
		fmt.Fprint(out, " (excludes AUX area (e.g. instruction trace) decoded / synthesized events)")
	}
	fmt.Fprintf(out, "\n%20s events: %10d\n", "TOTAL", total)
	share := func(name string, count uint64) {
		if count > 0 {
			fmt.Fprintf(out, "%20s events: %10d  (%4.1f%%)\n", name, count, profile.Percent(count, total))
		}
	}
	for kind, count := range stats.Records {
		share(typeName(abi.RecordType(kind)), count)
	}
	share("UNKNOWN", stats.Unknown)
	for i, e := range h.Events {
		samples, lost := t.samples[i], stats.LostSamples[i]
		if samples+lost > 0 {
			fmt.Fprintf(out, "%s stats:\n", safetext.Clean(e.Name))
		}
		if samples > 0 {
			fmt.Fprintf(out, "%20s events: %10d\n", "SAMPLE", samples)
		}
		if lost > 0 {
			fmt.Fprintf(out, "%20s events: %10d\n", "LOST_SAMPLES", lost)
		}
	}
}
