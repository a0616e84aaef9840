package profile

import "regexp"

// IgnoreCallees gives the functions that match the samples of all that they called.
// Of several on one stack the outermost has them, which folds recursion. Call it before any other method.
func (p *Profile) IgnoreCallees(functions *regexp.Regexp) {
	matches, byName := make([]bool, len(p.Frames)), map[string]bool{"": false, TruncatedName: false}
	for id := range p.Places {
		name := p.Places[id].Symbol.Name
		if _, known := byName[name]; !known {
			byName[name] = functions.MatchString(name)
		}
		matches[id] = byName[name]
	}
	cut := &Builder{FrameSet: p.FrameSet, Contexts: p.Contexts, contextIDs: p.contextIDs, traitSet: p.traitSet, stretchSet: p.stretchSet}
	var shorter []FrameID
	for _, sample := range p.Samples {
		stack := p.Stack(sample.Stack)
		for at := len(stack) - 1; at > 0; at-- {
			if matches[stack[at]] {
				shorter = append(append(shorter[:0], stack[at]), stack[at:]...)
				stack = shorter
				break
			}
		}
		cut.Add(sample.Context, stack, sample.Weight)
	}
	p.Builder = cut
}
