package e2e

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// ARCHITECTURE.md lists the packages, and each may import only those before it and its own subpackages.
func TestPackagesImportOnlyEarlierLayers(t *testing.T) {
	t.Parallel()
	doc := readFile(t, "../ARCHITECTURE.md")
	var layers []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllSubmatch(doc, -1) {
		layers = append(layers, string(row[1]))
	}
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	ours := regexp.MustCompile(`perfx/internal/(\w+)`)
	for line := range strings.Lines(string(listing)) {
		names := ours.FindAllStringSubmatch(line, -1)
		own := slices.Index(layers, names[0][1])
		if own < 0 {
			t.Errorf("ARCHITECTURE.md does not list %s", names[0][1])
		}
		for _, name := range names[1:] {
			if slices.Index(layers, name[1]) > own && own >= 0 {
				t.Errorf("%s imports %s, which comes after it", names[0][1], name[1])
			}
		}
	}
}
