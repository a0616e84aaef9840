package profile

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestNoiseRaisesFalseAlarmsNoMoreThanPromised(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	arrivals := func(mean float64) (w Weight) {
		for time := random.ExpFloat64(); time < mean; time += random.ExpFloat64() {
			w.Add(Weight{1, 250_000})
		}
		return w
	}
	const trials, rows = 1000, 20
	d, alarms, found := Difference{Deviations: deviationsFor(rows)}, 0, 0
	for range trials {
		for row := range rows {
			if mean := float64(1 + row*row); !d.IsNoise(arrivals(mean), arrivals(mean)) {
				alarms++
				break
			}
		}
		if !d.IsNoise(arrivals(400), arrivals(600)) {
			found++
		}
	}
	if alarms > trials*(1-Confidence)*1.5 || found < trials*0.99 {
		t.Errorf("of %d diffs, %d had a false alarm, and %d found 400 samples becoming 600", trials, alarms, found)
	}
}

func TestRunsKeepTheEarliestHoweverTheyAreMerged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			all   []Run
			parts [3]Runs
			sum   Runs
		)
		for range rapid.IntRange(0, 40).Draw(t, "runs") {
			run := Run{rapid.Uint64Max(9).Draw(t, "time"), rapid.Uint16Max(3).Draw(t, "order"), rapid.Uint16().Draw(t, "cycles")}
			all = append(all, run)
			parts[rapid.IntRange(0, 2).Draw(t, "worker")].add(&Runs{1, uint64(run.Cycles), [FirstRuns]Run{run}})
		}
		for i := range parts {
			sum.add(&parts[i])
		}
		slices.SortFunc(all, Run.compare)
		if want := all[:min(len(all), FirstRuns)]; !slices.Equal(sum.First(), want) || sum.Count != uint64(len(all)) {
			t.Fatalf("kept %v of %d, want %v of %d", sum.First(), sum.Count, want, len(all))
		}
	})
}

func TestOnlyRelatedObjectsAreMatched(t *testing.T) {
	object := func(build string, samples map[string]uint64) *inventory {
		return &inventory{samples: samples, builds: map[string]bool{build: true}}
	}
	a := Alignment{Objects: map[string]string{}, comms: map[string]string{}}
	a.matchObjects(map[string]*inventory{
		"libz.so.1.2": object("a", map[string]uint64{"deflate": 90, "crc32": 10}),
		"stripped":    object("b", nil),
		"tool":        object("c", map[string]uint64{"main": 1, "parse": 50}),
		"libtiny.so":  object("d", map[string]uint64{"_init": 1}),
	}, map[string]*inventory{
		"libz.so.1.3": object("e", map[string]uint64{"deflate": 20, "new_hot_spot": 80}),
		"moved":       object("b", nil),
		"other-tool":  object("f", map[string]uint64{"main": 1, "render": 50}),
		"libsmall.so": object("g", map[string]uint64{"_init": 1}),
	})
	if len(a.Objects) != 2 || a.Objects["libz.so.1.3"] != "libz.so.1.2" || a.Objects["moved"] != "stripped" {
		t.Errorf("matched %v", a.Objects)
	}
}
