package export

import (
	"cmp"
	"math"
	"slices"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
)

// Sums is a profile to write, read in the options' detail.
type Sums struct {
	*profile.Profile
	*Options
	Header *perfdata.Header
	Events []*perfdata.Event // those to write
}

// path is one of the profile's samples, spelt in numbers that do not depend on scheduling.
type path struct {
	head   uint64 // orders paths as their first two steps do, with no visit to memory
	steps  []int32
	sample *profile.Sample
}

// groups spells each sample that is to be written, and returns the runs of those that are spelt alike, in order.
// Spell is given a sample's frames, leaf first.
func (s *Sums) groups(spell func(dst []int32, sample *profile.Sample, frames []profile.FrameID) []int32) [][]path {
	const blockSteps = 1 << 16
	tabulator, wanted := s.Tabulate(profile.Query{Filter: s.Filter}), s.columns()
	placeOf := func(frame profile.FrameID) *profile.Place { return &s.Places[frame] }
	parts := make([][]path, parallel.Workers())
	_ = parallel.Each(len(parts), func(_, part int) error { // nothing here can fail
		samples := s.Samples[part*len(s.Samples)/len(parts) : (part+1)*len(s.Samples)/len(parts)]
		paths := make([]path, 0, len(samples))
		var block, steps []int32
		for i := range samples {
			sample := &samples[i]
			if wanted[s.Contexts[sample.Context].Event] < 0 || !tabulator.Keeps(sample) {
				continue
			}
			if steps = spell(steps[:0], sample, wholePath(s.Stack(sample.Stack), placeOf)); len(steps) > cap(block) {
				block = make([]int32, max(blockSteps, len(steps)))
			}
			size := copy(block, steps)
			paths, block = append(paths, newPath(block[:size], sample)), block[size:]
		}
		slices.SortFunc(paths, comparePaths)
		parts[part] = paths
		return nil
	})
	for len(parts) > 1 {
		parts = append(parts[2:], mergePaths(parts[0], parts[1]))
	}
	groups := make([][]path, 0, len(parts[0]))
	for paths := parts[0]; len(paths) > 0; {
		size := 1
		for size < len(paths) && comparePaths(paths[size], paths[0]) == 0 {
			size++
		}
		groups, paths = append(groups, paths[:size]), paths[size:]
	}
	s.KeptAny = s.KeptAny || len(groups) > 0
	return groups
}

// columns returns, for each event of the header, its place among those to write, or -1.
func (s *Sums) columns() []int {
	columns := slices.Repeat([]int{-1}, len(s.Header.Events))
	for column, event := range s.Events {
		columns[event.Index] = column
	}
	return columns
}

func newPath(steps []int32, sample *profile.Sample) path {
	p := path{steps: steps, sample: sample}
	for i, step := range steps[:min(len(steps), 2)] {
		p.head |= uint64(int64(step)-math.MinInt32) << (32 - 32*i)
	}
	return p
}

func comparePaths(a, b path) int {
	if a.head != b.head {
		return cmp.Compare(a.head, b.head)
	}
	return slices.Compare(a.steps, b.steps)
}

func mergePaths(first, second []path) []path {
	merged := make([]path, 0, len(first)+len(second))
	for len(first) > 0 && len(second) > 0 {
		if comparePaths(second[0], first[0]) < 0 {
			first, second = second, first
		}
		merged, first = append(merged, first[0]), first[1:]
	}
	return append(append(merged, first...), second...)
}

// printGroups formats groups side by side, and writes them in order.
func printGroups(printer *parallel.Printer, groups [][]path, format func(dst []byte, group []path) []byte) error {
	const pieceGroups = 256
	return printer.Print((len(groups)+pieceGroups-1)/pieceGroups, func(dst []byte, _, piece int) []byte {
		for _, group := range groups[piece*pieceGroups : min((piece+1)*pieceGroups, len(groups))] {
			dst = format(dst, group)
		}
		return dst
	})
}
