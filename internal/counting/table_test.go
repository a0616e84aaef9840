package counting

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/testenv"
)

// count gives each event of a fake machine one counter for each of its readings, and sums them over a second.
func count(t *testing.T, machine, text string, layout Layout, readings ...[]reading) Result {
	t.Helper()
	events, err := event.NewMachine(os.DirFS(testenv.Sysfs(t, machine))).Parse(event.Spec{Text: text})
	if err != nil || len(events) != len(readings) {
		t.Fatalf("%d events, %v", len(events), err)
	}
	table := table{Layout: layout, places: []Place{{}}}
	for i, e := range events {
		table.sources = append(table.sources, source{Event: e})
		for tid := range readings[i] {
			table.sources[i].counters = append(table.sources[i].counters, counter{cpu: -1, tid: tid})
		}
	}
	return table.between(&snapshot{}, &snapshot{at: time.Second, readings: readings})
}

func whole(value uint64) []reading { return []reading{{value, 100, 100}} }

func TestMultiplexedCountsAreScaled(t *testing.T) {
	const hour = uint64(time.Hour)
	for _, c := range []struct {
		readings        []reading
		layout          Layout
		state           State
		value, coverage float64
	}{
		{[]reading{{1000, 100, 25}}, Layout{}, Counted, 4000, 0.25},
		{[]reading{{1000, 100, 25}}, Layout{Unscaled: true}, Counted, 1000, 0.25},
		{[]reading{{1 << 63, 4 * hour, hour}}, Layout{}, Counted, 1 << 65, 0.25},
		{[]reading{{1<<53 - 1, hour, hour}}, Layout{}, Counted, 1<<53 - 1, 1},
		{[]reading{{10, 100, 100}, {10, 100, 10}}, Layout{}, Counted, 110, 0.55},
		{[]reading{{0, 100, 0}}, Layout{}, NotCounted, 0, 0},
		{nil, Layout{}, NotSupported, 0, 1},
	} {
		got := count(t, "amd", "cycles", c.layout, c.readings).Counts[0]
		if got.State != c.state || got.Value != c.value || got.Coverage() != c.coverage {
			t.Errorf("%v: got %+v", c.readings, got)
		}
	}
}

func TestKindsOfCore(t *testing.T) {
	atom, core := []reading{{100, 100, 20}}, []reading{{900, 100, 80}}
	merged := count(t, "intel-hybrid", "cycles:u", Layout{MergeCores: true}, atom, core).Counts
	if len(merged) != 1 || merged[0].Name != "cycles:u" || merged[0].Value != 1000 || merged[0].Coverage() != 1 {
		t.Errorf("a task's time on both kinds adds up to all of it: %+v", merged)
	}
	apart := count(t, "intel-hybrid", "cycles,instructions", Layout{}, whole(10), whole(20), whole(10), whole(80)).Counts
	if len(apart) != 4 || apart[2].Figure.Value != 1 || apart[3].Figure.Value != 4 {
		t.Errorf("each kind has its own instructions per cycle: %+v", apart)
	}
}

func TestPackagePMUsAreSummedInTheirUnit(t *testing.T) {
	got := count(t, "intel-hybrid", "cas_count_read,cas_count_read", Layout{}, whole(1<<14), whole(1<<15), whole(0), whole(1<<14)).Counts
	if len(got) != 2 || got[0].Value != 3 || got[1].Value != 1 || got[0].Unit != "MiB" || !got[0].Fractional {
		t.Errorf("%+v", got)
	}
}

func TestFigures(t *testing.T) {
	result := count(t, "amd", "task-clock,faults,cpu-cycles,instructions,branches,branch-misses,instructions:u", Layout{},
		whole(5e8), whole(100), whole(15e8), whole(3e9), whole(1e8), whole(2e6), whole(1))
	var got []string
	for _, c := range result.Counts {
		got = append(got, fmt.Sprintf("%.4g %s", c.Figure.Value, c.Figure.Unit))
	}
	// The last has no count of cycles in the same mode to go with.
	if want := "0.5 CPUs, 200 faults/sec, 3 GHz, 2 instructions, 200 M/sec, 2 %, NaN instructions"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestSpreadIsTheStandardError(t *testing.T) {
	var mean average
	for _, r := range []reading{{90, 1, 1}, {100, 1, 1}, {0, 1, 0}, {110, 1, 1}} {
		mean.add(count(t, "amd", "cycles", Layout{}, []reading{r}))
	}
	got := mean.result()
	if c := got.Counts[0]; got.Runs != 4 || c.Value != 100 || math.Abs(c.Spread-0.1/math.Sqrt(3)) > 1e-12 || c.Coverage() != 0.75 {
		t.Errorf("the run without a counter is no zero: %+v", got)
	}
}

func TestFourThousandCPUs(t *testing.T) {
	const cpus = 4096
	topology := fstest.MapFS{}
	for cpu := range cpus {
		for file, id := range map[string]int{"physical_package_id": cpu / 256, "die_id": -1, "core_id": cpu % 128} {
			topology[fmt.Sprintf("cpu%d/topology/%s", cpu, file)] = &fstest.MapFile{Data: fmt.Appendln(nil, id)}
		}
	}
	for grouping, want := range map[Grouping]struct {
		rows int
		last string
	}{PerCPU: {cpus, "CPU4095"}, PerCore: {cpus / 2, "S15-D0-C127"}, PerDie: {16, "S15-D0"}, PerSocket: {16, "S15"}} {
		s, readings := source{Event: event.Event{Scale: 1}}, []reading{}
		for cpu := range cpus {
			s.counters, readings = append(s.counters, counter{place: (&Layout{Grouping: grouping}).cpuPlace(topology, cpu), cpu: cpu}), append(readings, reading{1, 1, 1})
		}
		table := table{Layout: Layout{Grouping: grouping}, sources: []source{s}}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		counts := table.between(&snapshot{}, &snapshot{readings: [][]reading{readings}}).Counts
		runtime.ReadMemStats(&after)
		last := counts[len(counts)-1]
		if len(counts) != want.rows || last.Place.String() != want.last || last.Value != float64(cpus/want.rows) || last.Counters != cpus/want.rows {
			t.Errorf("%v: %d rows, the last %+v", grouping, len(counts), last)
		}
		if each := (after.TotalAlloc - before.TotalAlloc) / cpus; each > 2500 {
			t.Errorf("%v: %d bytes for each counter", grouping, each)
		}
	}
	if node := (&Layout{Grouping: PerNode}).cpuPlace(fstest.MapFS{"cpu7/node3": {}}, 7); node.String() != "N3" {
		t.Error(node)
	}
}

func TestCachesWithoutIdsAreToldApartByTheirFirstCPU(t *testing.T) {
	cpus := fstest.MapFS{}
	for index, cache := range [][3]string{{"1", "Instruction", "4-5"}, {"1", "Data", "5"}, {"2", "Unified", "4-7"}} {
		for i, file := range []string{"level", "type", "shared_cpu_list"} {
			cpus[fmt.Sprintf("cpu5/cache/index%d/%s", index, file)] = &fstest.MapFile{Data: fmt.Appendln(nil, cache[i])}
		}
	}
	for level, want := range []string{"S0-D0-L2-ID4", "S0-D0-L1-ID5", "S0-D0-L2-ID4", "S0-D0-L2-ID4"} {
		if got := (&Layout{Grouping: PerCache, CacheLevel: level}).cpuPlace(cpus, 5).String(); got != want {
			t.Errorf("level %d: got %s, want %s", level, got, want)
		}
	}
}
