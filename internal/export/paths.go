package export

import (
	"cmp"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
)

// path is one of the profile's samples, spelt in numbers that do not depend on scheduling.
type path struct {
	head    uint64 // orders paths as their first two steps do, with no visit to memory
	steps   []int32
	weight  *profile.Weight
	context int32
}

func newPath(steps []int32) path {
	p := path{steps: steps}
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

// paths are the samples to write. Their order is cut into spans, each small enough to be sorted and formatted within
// one core's cache.
type paths struct {
	samples []profile.Sample
	bounds  []path    // span i ends with bounds[i]; one more follows the last
	blocks  [][]block // by the worker that spelt them, and then by span
}

// block has, for each of some paths, its sample's index, its number of steps, and the steps.
type block struct {
	words   []int32
	earlier *block
}

func (b *block) add(sample int, steps []int32) {
	const blockWords = 1024
	if size := 2 + len(steps); size > cap(b.words)-len(b.words) {
		*b = block{make([]int32, 0, max(blockWords, size)), new(*b)}
	}
	b.words = append(append(b.words, int32(sample), int32(len(steps))), steps...)
}

// speller appends the steps of a sample, given its frames, leaf first. It is called side by side, and twice for some samples.
type speller func(dst []int32, sample *profile.Sample, frames []profile.FrameID) []int32

// spell spells each sample that is to be written.
func (s *Sums) spell(speller speller) *paths {
	const spanPaths, mostSpans = 1024, 1024
	tabulator, wanted := s.Tabulate(profile.Query{Filter: s.Filter}), s.columns()
	placeOf := func(frame profile.FrameID) *profile.Place { return &s.Places[frame] }
	spellOne := func(dst []int32, i int) []int32 {
		if sample := &s.Samples[i]; wanted[s.Contexts[sample.Context].Event] >= 0 && tabulator.Keeps(sample) {
			return speller(dst, sample, wholePath(s.Stack(sample.Stack), placeOf))
		}
		return dst
	}
	count, workers, stride := len(s.Samples), parallel.Workers(), max(spanPaths, len(s.Samples)/mostSpans)
	all := &paths{samples: s.Samples, blocks: make([][]block, workers)}
	for i := 0; i < count; i += stride {
		if steps := spellOne(nil, i); steps != nil {
			all.bounds = append(all.bounds, newPath(steps))
		}
	}
	slices.SortFunc(all.bounds, comparePaths)
	_ = parallel.Each(workers, func(_, part int) error { // nothing here can fail
		var steps []int32
		blocks := make([]block, all.spans())
		for i := part * count / workers; i < (part+1)*count/workers; i++ {
			if steps = spellOne(steps[:0], i); len(steps) > 0 {
				span, _ := slices.BinarySearchFunc(all.bounds, newPath(steps), comparePaths)
				blocks[span].add(i, steps)
			}
		}
		all.blocks[part] = blocks
		return nil
	})
	for _, blocks := range all.blocks {
		s.KeptAny = s.KeptAny || slices.ContainsFunc(blocks, func(b block) bool { return len(b.words) > 0 })
	}
	return all
}

func (all *paths) spans() int { return len(all.bounds) + 1 }

func (all *paths) appendSpan(dst []path, span int) []path {
	for _, blocks := range all.blocks {
		for b := &blocks[span]; b != nil; b = b.earlier {
			for words := b.words; len(words) > 0; words = words[2+words[1]:] {
				p, sample := newPath(words[2:][:words[1]]), &all.samples[words[0]]
				p.weight, p.context = &sample.Weight, sample.Context
				dst = append(dst, p)
			}
		}
	}
	return dst
}

// groups visits, in order, the runs of a span's paths that are spelt alike. They lie in scratch.
func (all *paths) groups(span int, scratch *[]path) iter.Seq[[]path] {
	return func(yield func([]path) bool) {
		*scratch = all.appendSpan((*scratch)[:0], span)
		slices.SortFunc(*scratch, comparePaths)
		for rest := *scratch; len(rest) > 0; {
			size := 1
			for size < len(rest) && comparePaths(rest[size], rest[0]) == 0 {
				size++
			}
			if !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// print formats the groups side by side, and writes them in order.
func (all *paths) print(out io.Writer, format func(dst []byte, group []path) []byte) error {
	scratch := make([][]path, parallel.Workers())
	return parallel.NewPrinter(out).Print(all.spans(), func(dst []byte, worker, span int) []byte {
		for group := range all.groups(span, &scratch[worker]) {
			dst = format(dst, group)
		}
		return dst
	})
}

// weightOf sums a group.
func weightOf(group []path) (sum profile.Weight) {
	for _, p := range group {
		sum.Add(*p.weight)
	}
	return sum
}
