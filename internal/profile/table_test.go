package profile

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/timeline"
)

// Random stacks go through two builders, a table and its trees, and must add up as they do when counted directly.
func TestTableAndTreesAgreeWithCountingEveryStack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var builders [2]Builder
		self, children, paths := map[uint64]uint64{}, map[uint64]uint64{}, map[string]uint64{}
		depths := map[uint64]uint64{}
		for range rapid.IntRange(1, 40).Draw(t, "samples") {
			b := &builders[rapid.IntRange(0, 1).Draw(t, "builder")]
			chain, period := rapid.SliceOfN(rapid.Uint64Range(1, 4), 1, 5).Draw(t, "chain"), rapid.Uint64Range(1, 9).Draw(t, "period")
			var stack []FrameID
			for _, address := range append(chain[:1:1], chain...) {
				stack = append(stack, b.Intern(address, NoObject, 0, abi.ModeUser, false))
			}
			b.Add(b.InternContext(Context{Tid: rapid.Int32Range(1, 3).Draw(t, "tid")}), stack, Weight{1, period})
			leaf := chain[0]
			self[leaf] += period
			slices.Reverse(chain)
			for _, address := range slices.Compact(slices.Sorted(slices.Values(chain))) {
				from := slices.Index(chain, address)
				if children[address] += period; address == leaf {
					from = 0
				}
				depths[address] = max(depths[address], uint64(len(chain)-from))
				paths[fmt.Sprint(address, chain[from:])] += period
			}
		}
		builders[0].Merge(&builders[1])
		p, err := New(&builders[0], timeline.New(), nil, Detail{})
		if err != nil {
			t.Fatal(err)
		}
		keys := KeysNamed(KeySymbol)
		table := p.Tabulate(Query{Keys: keys, Children: true}).Table([]int32{0})
		cut := rapid.IntRange(0, len(p.Samples)).Draw(t, "cut")
		shared := table.charge(p.Samples[:cut])
		shared.merge(table.charge(p.Samples[cut:]))
		for _, row := range table.Rows {
			if got := shared.statsOf(shared.rowIDs.intern(scope{}, row.site)); !slices.Equal(got, row.Stats) {
				t.Fatalf("two workers give %+v, and one %+v", got, row.Stats)
			}
		}
		grower, found := table.Forest(table.Rows, TreeOptions{Keys: keys, CallerFirst: true}).NewGrower(), map[string]uint64{}
		for i := range table.Rows {
			row := &table.Rows[i]
			address := table.Value(row, 0).Number
			if stat := row.Stats[0]; stat.Period != self[address] || stat.Children != children[address] || stat.Depth != depths[address] {
				t.Fatalf("%d has %+v, want self %d, children %d and depth %d", address, stat, self[address], children[address], depths[address])
			}
			var walk func(node Node, above []uint64)
			walk = func(node Node, above []uint64) {
				for _, frame := range node.Frames {
					above = append(above, grower.Label(frame)[0].Number)
				}
				if node.Self.Period > 0 {
					found[fmt.Sprint(address, above)] += node.Self.Period
				}
				for _, child := range node.Children {
					walk(child, above)
				}
			}
			walk(grower.Tree(row), nil)
		}
		if !maps.Equal(found, paths) {
			t.Fatalf("got paths %v, want %v", found, paths)
		}
	})
}
