package perfdata

import (
	"math"

	"github.com/perfx/perfx/internal/abi"
)

// FindSampleTimes fills in the header's first and last sample times where the recorder left them out, by a pass of its
// own over the file. Call it before Next. It does nothing for a stream, which can be read only once.
func (r *Reader) FindSampleTimes() error {
	if r.header.LastSample != 0 || r.IsStream() {
		return nil
	}
	file := r.mapping.bytes
	scout, err := start(&Reader{stats: Stats{Name: r.stats.Name}, mapping: &mapping{bytes: file}, input: window{data: file}}, r.header.ModTime)
	if err != nil {
		return err
	}
	defer scout.Close()
	first, last := uint64(math.MaxUint64), uint64(0)
	err = scout.Each(func(b *Batch) error {
		for _, sample := range b.Samples {
			if scout.header.Events[sample.Event].Attr.SampleType.Has(abi.SampleTime) {
				first, last = min(first, sample.Time), max(last, sample.Time)
			}
		}
		return nil
	})
	r.header.FirstSample, r.header.LastSample = min(first, last), last
	return err
}
