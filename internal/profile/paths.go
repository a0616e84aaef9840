package profile

import (
	"slices"

	"github.com/perfx/perfx/internal/parallel"
)

const endOfPath = -1

// paths are the callchains of a profile's samples, as labels. All forests with the same options share them.
type paths struct {
	labels *grouping
	frames []int32 // every sample's path, and then endOfPath
	firsts []int32 // by sample, where its path starts; and one more
	ends   []int32 // beside frames, with Histories
}

type pathsKey struct {
	labels                 *grouping
	callerFirst, histories bool
}

// maxParts bounds the workers that share the samples, since each needs a list for every row.
const maxParts = 4

// eachPart cuts the samples into some parts, and works on them side by side.
func (p *Profile) eachPart(parts int, work func(part, from, to int)) {
	_ = parallel.Each(parts, func(_, part int) error { // nothing here can fail
		work(part, len(p.Samples)*part/parts, len(p.Samples)*(part+1)/parts)
		return nil
	})
}

func (f *Forest) sharedPaths() *paths {
	t, options := f.table, &f.options
	labels := t.groupSites(options.Keys, t.Style)
	return t.paths.Get(pathsKey{labels, options.CallerFirst, options.Histories}, func() *paths {
		p, parts := &paths{labels: labels, firsts: make([]int32, len(t.Samples)+1)}, min(parallel.Workers(), maxParts)
		t.eachPart(parts, func(_, from, to int) {
			for i := from; i < to; i++ {
				p.firsts[i+1] = int32(t.pathFrames(t.Samples[i : i+1]))
			}
		})
		for i := range t.Samples {
			p.firsts[i+1] += p.firsts[i]
		}
		p.frames = make([]int32, p.firsts[len(t.Samples)])
		t.eachPart(parts, func(_, from, to int) {
			frames := p.frames[:p.firsts[from]]
			for _, sample := range t.Samples[from:to] {
				start := len(frames)
				if frames = t.appendSites(frames, t.Stack(sample.Stack)[1:], labels.of); options.CallerFirst {
					slices.Reverse(frames[start:])
				}
				frames = append(frames, endOfPath)
			}
		})
		for i := 0; options.Histories && i < len(t.Samples); i++ {
			p.ends = append(f.appendEnds(p.ends, &t.Samples[i]), -1)
		}
		return p
	})
}

// pathFrames is the size of some samples' paths together.
func (p *Profile) pathFrames(samples []Sample) (total int) {
	for i := range samples {
		total += 1 + int(p.countSites(p.Stack(samples[i].Stack)[1:]))
	}
	return total
}

func (p *Profile) countSites(chain []FrameID) (count int32) {
	if len(p.siteFrames) == len(p.Frames) {
		return int32(len(chain))
	}
	for _, frame := range chain {
		count += p.firstSite[frame+1] - p.firstSite[frame]
	}
	return count
}
