package script

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// spelling is all that decides the text of a frame, or of a thread.
type spelling struct {
	fields
	stacks bool
}

func (p *plan) spelling() spelling {
	return spelling{p.fields & (fieldSymbol | fieldSymbolOffset | fieldObject | fieldObjectOffset | fieldLine), p.stacks}
}

// placeCache holds what follows the address of each distinct frame, so that it is named and spelt once.
type placeCache struct {
	pages  []*[cachePage]cachedFrame // by FrameID
	blocks [][]byte                  // the frames' text
	spelt  []byte
}

const cachePage = 1024

// textBlock bytes are taken at a time for the text of frames, which is then never copied again.
const textBlock = 64 << 10

// cachedFrame is a frame's text. In a stack a frame has a part for each function inlined there, and
// then its own. The address goes before every part, and partBreak, which no clean name has, goes between them.
type cachedFrame struct {
	block, size    int32
	start          uint16
	known, dropped bool // dropped: the filter leaves out the samples of this frame
	inlines, stops bool // stops: a stack is shown only up to here
}

const partBreak = 0

func (f *formatter) place(p *plan, id profile.FrameID) *cachedFrame {
	cache := &f.caches[p.places]
	for int(id)/cachePage >= len(cache.pages) {
		cache.pages = append(cache.pages, new([cachePage]cachedFrame))
	}
	cached := &cache.pages[id/cachePage][id%cachePage]
	if !cached.known {
		*cached = f.spell(cache, p.spelling(), id)
	}
	return cached
}

func (c *placeCache) text(frame *cachedFrame) []byte {
	return c.blocks[frame.block][frame.start:][:frame.size]
}

func (f *formatter) spell(cache *placeCache, s spelling, id profile.FrameID) cachedFrame {
	frame, text := f.worker.Frame(id), cache.spelt[:0]
	var place profile.Place
	if s.fields != 0 || f.Filter.PicksPlaces() || len(f.StopAt) > 0 {
		place = f.worker.Describe(id, profile.Detail{Inlines: s.stacks && f.Inlines, Lines: s.has(fieldLine), OnlyObjects: f.onlyObjects})
	}
	stops := false
	for depth := 0; depth <= place.Inlined() && !stops; depth++ {
		stops = f.stopsAt(place.Function(depth))
		if depth > 0 {
			text = append(text, partBreak)
		}
		if text = f.appendSite(text, s.fields, profile.Site{Frame: frame, Place: &place, Depth: depth}); s.stacks {
			text = append(text, '\n')
		}
	}
	last := len(cache.blocks) - 1
	if last < 0 || len(cache.blocks[last])+len(text) >= textBlock {
		cache.blocks, last = append(cache.blocks, make([]byte, 0, max(len(text), textBlock))), last+1
	}
	start := len(cache.blocks[last])
	cache.spelt, cache.blocks[last] = text, append(cache.blocks[last], text...)
	return cachedFrame{
		block: int32(last), start: uint16(start), size: int32(len(text)), known: true, inlines: place.Inlined() > 0, stops: stops,
		dropped: f.Filter.PicksPlaces() && !f.Filter.KeepsPlace(frame, &place),
	}
}

func (f *formatter) appendSite(dst []byte, shown fields, site profile.Site) []byte {
	name := safetext.Clean(site.Function(site.Depth))
	switch {
	case !shown.has(fieldSymbol):
	case name == "":
		dst = append(dst, " "+profile.UnknownName...)
	default:
		if dst = append(append(dst, ' '), name...); shown.has(fieldSymbolOffset) && site.Place.Object != nil {
			dst = strconv.AppendUint(append(dst, "+0x"...), site.Offset-site.Symbol.Start, 16)
		}
	}
	if shown.has(fieldObject|fieldObjectOffset) && !site.IsInlined() {
		if dst = append(append(dst, " ("...), safetext.Clean(f.objectPath(site.Place))...); shown.has(fieldObjectOffset) && site.Place.Object != nil {
			dst = fmt.Appendf(dst, "+%#x", f.worker.Resolver.Table(site.Place.Object).Address(site.Relative(site.Offset)))
		}
		dst = append(dst, ')')
	}
	if shown.has(fieldLine) && site.Place.Object != nil {
		line := profile.FormatLine(site.Line(site.Depth), f.Style.SourcePaths)
		if line == "" {
			line = fmt.Sprintf("%s[%x]", site.ObjectName(false), site.Relative(site.Offset))
		}
		dst = append(append(dst, "\n  "...), safetext.Clean(line)...)
	}
	if site.IsInlined() {
		dst = append(dst, " (inlined)"...)
	}
	return dst
}

func (f *formatter) appendFrame(dst []byte, p *plan, lead byte, id profile.FrameID, address uint64) []byte {
	frame := f.place(p, id)
	text := f.caches[p.places].text(frame)
	if !frame.inlines {
		return append(appendAddress(append(dst, lead), address), text...)
	}
	for part := range bytes.SplitSeq(text, []byte{partBreak}) {
		dst = append(appendAddress(append(dst, lead), address), part...)
	}
	return dst
}

func (f *formatter) objectPath(place *profile.Place) string {
	if f.KernelPath && place.Object != nil && place.Object.Kind == locate.KindKernel {
		if source := f.worker.Resolver.Table(place.Object).Source; source.File != nil {
			return source.Path
		}
	}
	return place.ObjectName(true)
}
