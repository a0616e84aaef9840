package web

import (
	"hash/fnv"
	"slices"
)

// palette has the colours of boxes. All are light enough for dark text, so one set serves light and dark pages.
type palette struct {
	Kinds []swatch `json:"kinds"`
	// More and Less go from a slight change to a large one.
	More  swatch `json:"more"`
	Less  swatch `json:"less"`
	Noise swatch `json:"noise"`
}

type swatch struct {
	Name   string   `json:"name"`
	Shades []string `json:"shades"`
}

func newPalette() palette {
	return palette{
		Kinds: []swatch{
			{string(kindUser), []string{"#f6b566", "#f4a75c", "#f8c276", "#f29d62", "#f7bb85"}},
			{string(kindInlined), []string{"#f7e3a3", "#f3dc93", "#f9e9b5"}},
			{string(kindKernel), []string{"#8fbcea", "#7fb0e4", "#a2c8ef"}},
			{string(kindJIT), []string{"#8fd3a4", "#7cc995", "#a3dcb4"}},
			{string(kindWaiting), []string{"#a9d9d9"}},
			{string(kindTruncated), []string{"#dcaee6"}},
			{string(kindCommand), []string{"#c5cad3"}},
		},
		More:  swatch{"more", []string{"#f8d0c6", "#f5b0a1", "#f08f7c", "#ea705b"}},
		Less:  swatch{"less", []string{"#cbdff5", "#a8c9ee", "#84b2e6", "#629bdd"}},
		Noise: swatch{"within noise", []string{"#d9dce1"}},
	}
}

// fill picks a shade by name, so that neighbours differ and a function looks the same in every graph.
func (p *palette) fill(f *function) string {
	shades := p.Kinds[slices.IndexFunc(p.Kinds, func(s swatch) bool { return s.Name == string(f.Kind) })].Shades
	hash := fnv.New32a()
	hash.Write([]byte(f.Name))
	return shades[hash.Sum32()%uint32(len(shades))]
}

// changeFill is for a change that is not noise. Twice or half as much has the strongest shade.
func (p *palette) changeFill(before, after uint64) string {
	shades := p.More.Shades
	if after < before {
		shades, before, after = p.Less.Shades, after, before
	}
	strength := 2 * float64(after-before) / float64(max(after, 1))
	return shades[min(int(strength*float64(len(shades)-1)), len(shades)-1)]
}
