package cpulist

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestFormatThenParse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cpus := rapid.SliceOfDistinct(rapid.IntRange(0, Limit-1), rapid.ID).Draw(t, "cpus")
		slices.Sort(cpus)
		if got, err := Parse(Format(cpus) + "\n"); err != nil || !slices.Equal(got, cpus) {
			t.Fatalf("%v became %v, %v", cpus, got, err)
		}
	})
}

func TestParse(t *testing.T) {
	if cpus, err := Parse("4095,0-4095"); err != nil || len(cpus) != 4096 || Format(cpus) != "0-4095" {
		t.Errorf("got %d CPUs, %v", len(cpus), err)
	}
	for _, bad := range []string{"1,", "-1", "3-1", "a", "1-2-3", "8192", "0-99999999999"} {
		if cpus, err := Parse(bad); err == nil {
			t.Errorf("%q gave %v", bad, cpus)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("0-3,8, 10-11\n")
	f.Fuzz(func(t *testing.T, text string) {
		if cpus, err := Parse(text); err == nil {
			if again, _ := Parse(Format(cpus)); !slices.Equal(cpus, again) {
				t.Fatalf("%v became %v", cpus, again)
			}
		}
	})
}
