package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// commandsUnder lists the subcommands that a help text offers, other than cobra's own.
func commandsUnder(help string) (names []string) {
	_, list, _ := strings.Cut(help, "Available Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	for line := range strings.Lines(list) {
		if name := strings.Fields(line)[0]; name != "help" && name != "completion" {
			names = append(names, name)
		}
	}
	return names
}

func TestEveryHelpHasExamples(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	seen := 0
	for paths := []string{""}; len(paths) > 0; paths, seen = paths[1:], seen+1 {
		help := s.Run("perfx", strings.Fields(paths[0]+" --help")...).Stdout
		if !regexp.MustCompile(`Examples:\n.*perfx `).MatchString(help) {
			t.Errorf("perfx%s --help has no examples", paths[0])
		}
		for _, name := range commandsUnder(help) {
			paths = append(paths, paths[0]+" "+name)
		}
	}
	if seen < 10 {
		t.Errorf("only %d commands were found", seen)
	}
}

func TestWrongUsageHasStatusTwo(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	for command, want := range map[string]string{
		"reprot":                "did you mean report",
		"report --stitch-lbr":   "--stitch-lbr is not supported",
		"report -g sideways":    "sideways",
		"report --max-stack -1": "max-stack",
		"script -F +pid,comm":   "give every field",
		"script -F tmie":        "did you mean time",
		"export --ns":           "--ns is not supported",
		"stat --append true":    "give -o too",
		"evlist extra":          "extra",
	} {
		if result := s.Try("perfx", strings.Fields(command)...); result.Status != 2 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want status 2 and %q, got %+v", command, want, result)
		}
	}
}
