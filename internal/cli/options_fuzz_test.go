package cli

import (
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/view/script"
	"github.com/perfx/perfx/internal/view/text"
)

func FuzzReadingOptions(f *testing.F) {
	f.Add("comm,dso,sym", "overhead,sample")
	f.Add("fractal,5%,2,callee", "sw:+pid,-period")
	f.Add("f(int, A<1,2>),operator<", "")
	f.Fuzz(func(t *testing.T, first, second string) {
		graph := text.DefaultCallGraph()
		if graph.Set(first) == nil && (graph.Threshold < 0 || graph.Limit < 0) {
			t.Errorf("-g %q gives %+v", first, graph)
		}
		_ = new(script.Selection).Set(second)
		if layout, err := text.NewLayout(first, second, text.Overhead); err == nil {
			layout.Keys()
		}
		if again := strings.Join(splitOutsideBrackets(first), ","); again != first {
			t.Errorf("splitting %q gives %q", first, again)
		}
	})
}
