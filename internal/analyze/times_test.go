package analyze

import (
	"testing"

	"github.com/perfx/perfx/internal/perfdata"
)

func FuzzParseTimes(f *testing.F) {
	for _, text := range []string{"12.5,13 20,", ",1", "10%/2,50%-75%", "100%", "0%-0.001%", "NaN%", "Inf%/0"} {
		f.Add(text, uint64(1000), uint64(1003))
	}
	f.Fuzz(func(t *testing.T, text string, first, last uint64) {
		header := new(perfdata.Header)
		header.FirstSample, header.LastSample = first, last
		ranges, _ := ParseTimes(text, header)
		for _, r := range ranges {
			if r.First > r.Last {
				t.Errorf("%q gives %+v", text, r)
			}
		}
		ranges, _ = ParseTimes(text+"%", header)
		for _, r := range ranges {
			if r.First < first || r.Last > last {
				t.Errorf("%q%% of %d to %d gives %+v", text, first, last, r)
			}
		}
	})
}
