package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestListsKeepNamesWithCommasWhole(t *testing.T) {
	for _, want := range [][]string{
		{"two(int, long)", "main", "P<int, char>::run()"},
		{"HashMap<K,V>::insert", "main.F[go.shape.int,go.shape.string]", "[kernel.kallsyms]"},
		{"operator<", "operator>", "operator<<(ostream&, A<1, 2>)", "B::operator->()"},
		{"(cut", "short", "a>"},
	} {
		if got, err := splitList(strings.Join(want, ",")); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
