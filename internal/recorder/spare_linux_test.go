package recorder

import (
	"testing"

	"github.com/perfx/perfx/internal/capture"
)

func TestSpareBatchesComeBackLatestFirstWithinTheirBudget(t *testing.T) {
	var spare spareBatches
	sized := func(size int) *capture.Batch { return &capture.Batch{Samples: make([]byte, 0, size)} }
	const many = 1000
	for size := 1; size <= many; size++ {
		spare.put(sized(size))
	}
	spare.put(sized(maxBacklog))
	for size := many; size >= 0; size-- {
		if got := cap(spare.get().Samples); got != size {
			t.Fatalf("got a batch of %d bytes, want %d", got, size)
		}
	}
}
