package web

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/profile"
)

// Sizes in the picture, in pixels.
const (
	pictureWidth = 1200
	margin       = 10
	headerHeight = 54
	rowHeight    = 17
	letterWidth  = 6.7 // of an 11-pixel monospace font
	narrowestBox = 0.5
	deepestRow   = 512
)

// picture is a static flame graph being drawn.
type picture struct {
	*Graph
	tree          *tree
	now, before   []profile.Weight // by node
	children      map[int32][]int32
	pixels        float64 // for one unit of period
	rows          int
	boxes, legend bytes.Buffer
}

// WritePicture writes the first event as an SVG picture with no script.
func (g *Graph) WritePicture(w io.Writer) error {
	t := g.Trees[0]
	p := &picture{Graph: g, tree: t, now: t.totals(t.current), before: t.totals(t.baseline), children: map[int32][]int32{}}
	p.pixels = (pictureWidth - 2*margin) / float64(max(p.now[0].Period, 1))
	for id := int32(1); int(id) < len(t.nodes); id++ {
		if parent := t.nodes[id].parent; p.width(id) >= narrowestBox {
			p.children[parent] = append(p.children[parent], id)
		}
	}
	p.drawBox(0, margin, 0)
	p.drawLegend()
	_, err := fmt.Fprintf(w, `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="monospace" font-size="11" fill="#1b1f24">
<rect width="100%%" height="100%%" fill="#ffffff"/>
<text x="%[3]d" y="22" font-family="sans-serif" font-size="15">%s: %d samples of %s</text>
%s%s</svg>
`, pictureWidth, headerHeight+p.rows*rowHeight+margin, margin, xmlText(g.title()), p.now[0].Count, xmlText(t.Name), &p.legend, &p.boxes)
	return err
}

// totals returns the weight of the paths through each node.
func (t *tree) totals(samples []sample) []profile.Weight {
	totals := make([]profile.Weight, len(t.nodes))
	for _, s := range samples {
		totals[s.node].Add(s.Weight)
	}
	for id := len(t.nodes) - 1; id > 0; id-- {
		totals[t.nodes[id].parent].Add(totals[id])
	}
	return totals
}

func (p *picture) width(id int32) float64 { return float64(p.now[id].Period) * p.pixels }

func (p *picture) drawBox(id int32, x float64, row int) {
	f, now, before := &p.Functions[p.tree.nodes[id].function], p.now[id], p.before[id]
	width, y, fill := p.width(id), headerHeight+row*rowHeight, f.Fill
	share := func(part, whole profile.Weight) string {
		return fmt.Sprintf("%.2f%%, %d samples", profile.Percent(part.Period, whole.Period), part.Count)
	}
	tip := strings.TrimSpace(f.Name+"\n"+f.Object) + "\n" + share(now, p.now[0])
	if p.Baseline != nil {
		if tip, fill = tip+"\nbaseline "+share(before, p.before[0]), p.Palette.Noise.Shades[0]; !p.tree.difference.IsNoise(before, now) {
			fill = p.Palette.changeFill(before.Period, now.Period)
		}
	}
	fmt.Fprintf(&p.boxes, `<g><title>%s</title><rect x="%.1f" y="%d" width="%.1f" height="%d" rx="1" fill="%s"/>`,
		xmlText(tip), x, y, max(width-0.5, narrowestBox), rowHeight-1, fill)
	if text := f.labelFor(int((width - 6) / letterWidth)); text != "" {
		fmt.Fprintf(&p.boxes, `<text x="%.1f" y="%d">%s</text>`, x+3, y+12, xmlText(text))
	}
	p.boxes.WriteString("</g>\n")
	if p.rows = max(p.rows, row+1); row+1 == deepestRow {
		return
	}
	children := p.children[id]
	slices.SortStableFunc(children, func(a, b int32) int { return cmp.Compare(p.now[b].Period, p.now[a].Period) })
	for _, child := range children {
		p.drawBox(child, x, row+1)
		x += p.width(child)
	}
}

func (p *picture) drawLegend() {
	swatches := slices.DeleteFunc(slices.Clone(p.Palette.Kinds), func(s swatch) bool {
		return !slices.ContainsFunc(p.Functions, func(f function) bool { return string(f.Kind) == s.Name })
	})
	if p.Baseline != nil {
		swatches = []swatch{p.Palette.Less, p.Palette.Noise, p.Palette.More}
	}
	x := float64(margin)
	for _, s := range swatches {
		fmt.Fprintf(&p.legend, `<rect x="%.1f" y="33" width="10" height="10" rx="2" fill="%s"/><text x="%.1f" y="42">%s</text>`+"\n",
			x, s.Shades[len(s.Shades)/2], x+14, s.Name)
		x += 28 + letterWidth*float64(len(s.Name))
	}
}

func xmlText(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder never fails
	return escaped.String()
}
