package recorder

import (
	"cmp"
	"os"
	"slices"

	"github.com/perfx/perfx/internal/capture"
)

// recentPerCPU is the size of perf's rings, which are what it overwrites.
const recentPerCPU = 512 << 10

// recent holds the latest samples back from the file, for Options.Overwrite. They are kept as they will be stored,
// so a stack takes the room of its frames and not that of its dump.
type recent struct {
	batches     [][]byte
	size, limit int
}

// newRecent returns nil without Overwrite.
func newRecent(options *Options, stream *capture.Stream) *recent {
	if !options.Overwrite {
		return nil
	}
	return &recent{limit: len(stream.Scope.Watched) * cmp.Or(options.Sampling.RingPages*os.Getpagesize(), recentPerCPU)}
}

// add drops only whole batches, since a part of one would lack some CPUs.
func (r *recent) add(samples []byte) {
	if len(samples) > 0 {
		r.batches, r.size = append(r.batches, slices.Clone(samples)), r.size+len(samples)
	}
	for len(r.batches) > 1 && r.size-len(r.batches[0]) >= r.limit {
		r.size -= len(r.batches[0])
		r.batches[0], r.batches = nil, r.batches[1:]
	}
}

func (r *recent) take() (batches [][]byte) {
	if r != nil {
		batches, r.batches, r.size = r.batches, nil, 0
	}
	return batches
}
