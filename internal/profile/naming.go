package profile

import (
	"cmp"
	"slices"

	"github.com/perfx/perfx/internal/parallel"
)

// name fills in the places. It goes by address, so that each lookup finds in the processor's cache
// what the one before it read.
func (p *Profile) name(detail Detail) error {
	p.byObject = p.sortFrames()
	jobs := namingJobs(p.byObject)
	err := parallel.Each(len(jobs), func(_, job int) error {
		for _, id := range jobs[job] {
			p.Places[id] = Describe(p.Frames[id], p.Timeline.Objects(), p.Resolver, detail)
		}
		return nil
	})
	p.indexSites()
	return err
}

// FrameOrder lists the frames by object and address. Unlike their ids, that does not depend on scheduling.
func (p *Profile) FrameOrder() []FrameID {
	if p.byObject == nil {
		return slices.Concat(p.sortFrames()...)
	}
	return slices.Concat(p.byObject...)
}

// sortFrames returns each object's frames by address.
func (p *Profile) sortFrames() [][]FrameID {
	byObject := make([][]FrameID, len(p.Timeline.Objects())-Truncated)
	for id, frame := range p.Frames {
		byObject[frame.Object-Truncated] = append(byObject[frame.Object-Truncated], FrameID(id))
	}
	_ = parallel.Each(len(byObject), func(_, object int) error { // nothing here can fail
		slices.SortFunc(byObject[object], func(i, j FrameID) int {
			a, b := &p.Frames[i], &p.Frames[j]
			if a.Offset != b.Offset {
				return cmp.Compare(a.Offset, b.Offset)
			}
			return cmp.Compare(frameTag(a.Object, a.Version, a.Mode, a.Return), frameTag(b.Object, b.Version, b.Mode, b.Return))
		})
		return nil
	})
	return byObject
}

// namingJobs cuts the frames into runs that each lie in one object. Every object's first run comes before
// any object's second, so that workers load different objects instead of waiting for the same one.
func namingJobs(byObject [][]FrameID) (jobs [][]FrameID) {
	const runLength = 512
	byObject = slices.SortedFunc(slices.Values(byObject), func(a, b []FrameID) int { return cmp.Compare(len(b), len(a)) })
	for start := 0; start < len(byObject[0]); start += runLength {
		for _, ids := range byObject {
			if start >= len(ids) {
				break
			}
			jobs = append(jobs, ids[start:min(start+runLength, len(ids))])
		}
	}
	return jobs
}
