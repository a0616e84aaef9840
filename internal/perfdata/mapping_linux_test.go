package perfdata

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/perfx/perfx/internal/abi"
)

func residentFileKB(t *testing.T) (size int) {
	status, err := os.ReadFile("/proc/self/status")
	for _, field := range []string{"RssFile:", "RssShmem:"} { // a file in tmpfs counts as the second
		var part int
		_, rest, _ := bytes.Cut(status, []byte(field))
		if _, scanErr := fmt.Sscan(string(rest), &part); scanErr != nil {
			t.Fatal(err, scanErr)
		}
		size += part
	}
	return size
}

func TestMemoryDoesNotFollowFileSize(t *testing.T) {
	r, err := Open(millionSamples(t))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	before, most := residentFileKB(t), 0
	if err := r.Each(func(*Batch) error { most = max(most, residentFileKB(t)); return nil }); err != nil {
		t.Fatal(err)
	}
	if samples := r.Stats().Records[abi.RecordSample]; samples != 1_000_000 || most-before > 16<<10 {
		t.Errorf("%d samples in 48 MB kept %d kB resident", samples, most-before)
	}
}
