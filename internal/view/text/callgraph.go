package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// The words of a call graph's description.
const (
	GraphAbsolute = "graph"   // a tree with shares of the whole profile
	GraphRelative = "fractal" // a tree with shares of the branch above
	GraphFlat     = "flat"    // each path, a frame to a line
	GraphFolded   = "folded"  // each path on one line
	GraphNone     = "none"

	OrderCaller = "caller"
	OrderCallee = "callee"

	byFunction = "function"
	byAddress  = "address"
	byLine     = "srcline"

	asPercent = "percent"
	asPeriod  = "period"
	asCount   = "count"
)

// CallGraph says how to print the stacks under each row. It is the value of -g.
type CallGraph struct {
	Mode      string
	Order     string // empty until the user chooses
	Threshold float64
	Limit     int // of top branches or paths under one row; zero is none
	key       string
	value     string
}

// DefaultCallGraph returns perf's defaults.
func DefaultCallGraph() CallGraph {
	return CallGraph{Mode: GraphAbsolute, Threshold: 0.5, key: byFunction, value: asPercent}
}

// Set applies a list of words in any order. The first number is the threshold, and the second the limit.
func (g *CallGraph) Set(description string) error {
	choices := []struct {
		field *string
		words []string
	}{
		{&g.Mode, []string{GraphAbsolute, GraphRelative, GraphFlat, GraphFolded, GraphNone}},
		{&g.Order, []string{OrderCaller, OrderCallee}},
		{&g.key, []string{byFunction, byAddress, byLine}},
		{&g.value, []string{asPercent, asPeriod, asCount}},
	}
	var all []string
	for _, choice := range choices {
		all = append(all, choice.words...)
	}
	numbers := 0
	for _, word := range strings.Fields(strings.ReplaceAll(description, ",", " ")) {
		if at := slices.IndexFunc(all, func(full string) bool { return strings.HasPrefix(full, word) }); at >= 0 {
			for _, choice := range choices {
				if slices.Contains(choice.words, all[at]) {
					*choice.field = all[at]
				}
			}
			continue
		}
		number, err := strconv.ParseFloat(strings.TrimSuffix(word, "%"), 64)
		if numbers++; err != nil || !(number >= 0) || numbers > 2 {
			return fmt.Errorf("%q is not a threshold, a limit or one of %s%s", word, strings.Join(all, ", "), safetext.Suggest(word, all))
		}
		if numbers == 1 {
			g.Threshold = number
		} else {
			g.Limit = int(min(number, 1<<30))
		}
	}
	return nil
}

// String is part of pflag.Value.
func (g *CallGraph) String() string { return fmt.Sprintf("%s,%g", g.Mode, g.Threshold) }

// Type is part of pflag.Value.
func (*CallGraph) Type() string { return "words" }

// UseAddresses names frames by address, unless the user chose lines.
func (g *CallGraph) UseAddresses() {
	if g.key == byFunction {
		g.key = byAddress
	}
}

// NeedsLines reports whether frames are named with their source lines.
func (g *CallGraph) NeedsLines() bool { return g.Mode != GraphNone && g.key != byFunction }

// Keys name the frames.
func (g *CallGraph) Keys() []*profile.Key {
	switch g.key {
	case byAddress:
		return profile.KeysNamed(profile.KeySymbol, profile.KeyLine, profile.KeySymbolPlus)
	case byLine:
		return profile.KeysNamed(profile.KeySymbol, profile.KeyLine)
	}
	return profile.KeysNamed(profile.KeySymbol)
}
