package analyze

import (
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/timeline"
)

// Expect says, before the pass, in what detail frames will be described, so that their files are read beside it.
func (s *Session) Expect(detail profile.Detail) {
	s.expected = detail
	if !detail.OnlyObjects && slices.ContainsFunc(s.Header.Events, func(e *perfdata.Event) bool { return !e.Attr.Has(abi.AttrExcludeKernel) }) {
		s.finder.PrefetchKernel()
	}
}

// LeaveStacks says, before the pass, that only each sample's own address is wanted after all.
func (s *Session) LeaveStacks() { s.options.Stacks = false }

// maxPrefetched bounds the goroutines that read files ahead. Later objects are read when they are needed.
const maxPrefetched = 4096

// prefetch starts to inflate and index an object's DWARF when a worker first meets the object, so that this runs
// beside the rest of the pass and not after it.
func (w *Worker) prefetch(object *timeline.Object) {
	if object.ID >= maxPrefetched || w.prefetched[object.ID] {
		return
	}
	w.prefetched[object.ID] = true
	if w.expected.Inlines {
		go func() { w.Resolver.Table(object).PrefetchInlines() }()
	}
	if w.expected.Lines {
		go func() { w.Resolver.Table(object).PrefetchLines() }()
	}
}
