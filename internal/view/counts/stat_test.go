package counts

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/counting"
)

func printed(v Stat, c counting.Count) string {
	var b strings.Builder
	v.Out = &b
	_ = v.Total(counting.Result{Runs: 1, Counts: []counting.Count{c}})
	return b.String()
}

func TestScaledCountsAreMarked(t *testing.T) {
	c := counting.Count{Name: "cycles", Value: 1 << 65, Enabled: 1e9, Running: 25e7}
	for want, v := range map[string]Stat{
		"36,893,488,147,419,103,232 cycles (25.00%)":        {},
		"36893488147419103232,,cycles,250000000,25.00,,":    {Separator: ","},
		`"event-runtime" : 250000000, "pcnt-running" : 25.`: {JSON: true},
	} {
		if got := strings.Join(strings.Fields(printed(v, c)), " "); !strings.Contains(got, want) {
			t.Errorf("want %s in %s", want, got)
		}
	}
	if c.Running = 1e9 - 1; !strings.Contains(printed(Stat{}, c), "(99.99%)") {
		t.Error("a count that was barely scaled passes for a whole one")
	}
}

func TestNamesNeverChangeTheFields(t *testing.T) {
	name := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.SampledFrom([]rune(",;|: \t\n\"\\-._\x1b→"))))
	rapid.Check(t, func(t *rapid.T) {
		c := counting.Count{
			Place: counting.Place{Grouping: counting.PerThread, Name: name.Draw(t, "thread")},
			Name:  name.Draw(t, "event"), Unit: name.Draw(t, "unit"), Cgroup: name.Draw(t, "cgroup"),
			State: counting.State(rapid.IntRange(0, 2).Draw(t, "state")), Implied: true, Figure: &counting.Figure{Name: "a_b", Unit: "x/s"},
		}
		separator := rapid.SampledFrom([]string{",", ";", "|", ":", " ", "\t", "::", ", ", "-", "_", "/", "→"}).Draw(t, "separator")
		line := printed(Stat{Separator: separator, Cgroups: true}, c)
		if strings.Count(line, separator) != 8 || strings.Count(line, "\n") != 1 {
			t.Fatalf("%q", line)
		}
		if strings.ContainsAny(line[:1], `="`) {
			t.Fatalf("a spreadsheet would not take %q as text", line)
		}
		if object := printed(Stat{JSON: true, Cgroups: true}, c); !json.Valid([]byte(object)) || strings.Count(object, "\n") != 1 {
			t.Fatalf("%q", object)
		}
		if text := printed(Stat{Cgroups: true, Subject: c.Name}, c); strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Fatalf("%q", text)
		}
	})
}
