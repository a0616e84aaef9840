package export

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// WriteFolded writes a line for each distinct stack: its command and its functions from the outermost, and the sum
// of its periods, or with counts the number of its samples.
func (s *Sums) WriteFolded(out io.Writer, counts bool) error {
	var (
		names     table[string]
		functions []int32 // of each frame in turn, the outermost first
	)
	starts := make([]int32, len(s.Places)+1)
	for id := range s.Places {
		place := &s.Places[id]
		for depth := place.Inlined(); depth >= s.innermost(place); depth-- {
			functions = append(functions, names.id(functionName(place, depth)))
		}
		starts[id+1] = int32(len(functions))
	}
	commands := make([]int32, len(s.Contexts))
	for id := range commands {
		commands[id] = names.id(cmp.Or(safetext.Clean(s.Comm(&s.Contexts[id])), profile.UnknownName))
	}
	for i, name := range names.values {
		names.values[i] = strings.ReplaceAll(name, ";", ":") + ";" // as in Rust's [u8; 4] and Java's signatures
	}
	places, byPlace := rank(names.values, compareOrdered)
	for i, name := range functions {
		functions[i] = places[name]
	}
	paths := s.spell(func(dst []int32, sample *profile.Sample, frames []profile.FrameID) []int32 {
		dst = append(dst, places[commands[sample.Context]])
		for _, frame := range slices.Backward(frames) {
			dst = append(dst, functions[starts[frame]:starts[frame+1]]...)
		}
		return dst
	})
	return paths.print(out, func(dst []byte, group []path) []byte {
		sum := weightOf(group)
		for _, step := range group[0].steps() {
			dst = append(dst, names.values[byPlace[step]]...)
		}
		if dst[len(dst)-1] = ' '; counts {
			sum.Period = sum.Count
		}
		return append(strconv.AppendUint(dst, sum.Period, 10), '\n')
	})
}
