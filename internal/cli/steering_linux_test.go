package cli

import (
	"slices"
	"testing"
)

func FuzzDelay(f *testing.F) {
	for _, text := range []string{"0", "00", "-1", "500", "0-5,5-9", "9-5", "1-2,3"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var s steeringFlags
		if s.setDelay(text) == nil && (!slices.IsSorted(s.flips) || len(s.flips) > 1 && len(s.flips)%2 != 0) {
			t.Errorf("-D %q gives %+v", text, s)
		}
	})
}
