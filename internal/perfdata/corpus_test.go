package perfdata

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

func TestEverySampleOfThePublicCorpusDecodes(t *testing.T) {
	manifest, err := os.ReadFile(testenv.Corpus(t, "public", "MANIFEST.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(manifest)), "\n")[1:] {
		fields := strings.Split(line, "\t")
		r, err := Open(testenv.Corpus(t, "public", fields[0]))
		if err != nil {
			t.Error(err)
			continue
		}
		decoded := 0
		err = r.Each(func(b *Batch) error {
			var sample abi.Sample
			for _, e := range b.Samples {
				if r.Header().Events[e.Event].Layout.DecodeSample(b.Record(e), &sample) && sample.Time == e.Time {
					decoded++
				}
			}
			return nil
		})
		if err != nil || strconv.Itoa(decoded) != fields[1] || r.Stats().Partial() {
			t.Errorf("%s: decoded %d samples, want %s; %v %v", fields[0], decoded, fields[1], err, r.Stats().Notices())
		}
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	}
}
