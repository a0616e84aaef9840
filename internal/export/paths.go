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
	head  uint64  // orders paths as their first two steps do, with no visit to memory
	words []int32 // a header, and then the steps
}

// A path's header has its number of steps, and a copy of its sample, which would be far away in memory.
const (
	sizeWord = iota
	contextWord
	countWords
	_
	periodWords
	_
	headerWords
)

func appendHeader(dst []int32, s *profile.Sample) []int32 {
	return append(dst, 0, s.Context, int32(s.Count), int32(s.Count>>32), int32(s.Period), int32(s.Period>>32))
}

// firstPath returns the path that some words start with.
func firstPath(words []int32) path {
	p := path{words: words[:headerWords+words[sizeWord]]}
	for i, step := range p.steps()[:min(words[sizeWord], 2)] {
		p.head |= uint64(int64(step)-math.MinInt32) << (32 - 32*i)
	}
	return p
}

func (p path) steps() []int32 { return p.words[headerWords:] }

func (p path) context() int32 { return p.words[contextWord] }

func (p path) weight() profile.Weight {
	number := func(at int) uint64 { return uint64(uint32(p.words[at])) | uint64(p.words[at+1])<<32 }
	return profile.Weight{Count: number(countWords), Period: number(periodWords)}
}

func comparePaths(a, b path) int {
	if a.head != b.head {
		return cmp.Compare(a.head, b.head)
	}
	return slices.Compare(a.steps(), b.steps())
}

// paths are the samples to write. Their order is cut into spans, each small enough to be sorted and formatted within
// one core's cache.
type paths struct {
	bounds []path    // span i ends with bounds[i]; one more follows the last
	blocks [][]block // by the worker that spelt them, and then by span
}

// block has the words of some paths.
type block struct {
	words   []int32
	earlier *block
}

func (b *block) add(words []int32) {
	const blockWords = 1024
	if len(words) > cap(b.words)-len(b.words) {
		*b = block{make([]int32, 0, max(blockWords, len(words))), new(*b)}
	}
	b.words = append(b.words, words...)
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
			dst = speller(appendHeader(dst, sample), sample, wholePath(s.Stack(sample.Stack), placeOf))
			dst[sizeWord] = int32(len(dst) - headerWords)
		}
		return dst
	}
	count, workers, stride := len(s.Samples), parallel.Workers(), max(spanPaths, len(s.Samples)/mostSpans)
	all := &paths{blocks: make([][]block, workers)}
	for i := 0; i < count; i += stride {
		if words := spellOne(nil, i); words != nil {
			all.bounds = append(all.bounds, firstPath(words))
		}
	}
	slices.SortFunc(all.bounds, comparePaths)
	_ = parallel.Each(workers, func(_, part int) error { // nothing here can fail
		var words []int32
		blocks := make([]block, all.spans())
		for i := part * count / workers; i < (part+1)*count/workers; i++ {
			if words = spellOne(words[:0], i); len(words) > 0 {
				span, _ := slices.BinarySearchFunc(all.bounds, firstPath(words), comparePaths)
				blocks[span].add(words)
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
			for words := b.words; len(words) > 0; words = words[headerWords+words[sizeWord]:] {
				dst = append(dst, firstPath(words))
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
	scratch, printer := make([][]path, parallel.Workers()), parallel.NewPrinter(out)
	return printer.Print(all.spans(), func(dst []byte, worker, span int) []byte {
		for group := range all.groups(span, &scratch[worker]) {
			dst = printer.Spill(format(dst, group), span)
		}
		return dst
	})
}

// weightOf sums a group.
func weightOf(group []path) (sum profile.Weight) {
	for _, p := range group {
		sum.Add(p.weight())
	}
	return sum
}
