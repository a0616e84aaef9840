package profile

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/timeline"
)

// Callchains here may be absent, recursive, or start elsewhere than the sample.
func TestCallTreeAddsUpToTheTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b Builder
		for range rapid.IntRange(1, 40).Draw(t, "samples") {
			var stack []FrameID
			for _, address := range rapid.SliceOfN(rapid.Uint64Range(1, 4), 1, 6).Draw(t, "stack") {
				stack = append(stack, b.Intern(address, NoObject, 0, abi.ModeUser, false))
			}
			context := Context{Event: rapid.Int32Range(0, 1).Draw(t, "event"), Tid: rapid.Int32Range(1, 3).Draw(t, "tid")}
			b.Add(b.InternContext(context), stack, Weight{1, rapid.Uint64Range(1, 9).Draw(t, "period")})
		}
		p, err := New(&b, timeline.New(), nil, Detail{})
		if err != nil {
			t.Fatal(err)
		}
		tabulator := p.Tabulate(Query{Keys: KeysNamed(KeySymbol), Children: true, Filter: Filter{Tids: []int32{1, 2}}})
		inverted := rapid.Bool().Draw(t, "inverted")
		table, tree := tabulator.Table([]int32{0}), tabulator.CallTree(0, CallTreeOptions{Inverted: inverted})

		var compare func(node, same int32)
		portion := tabulator.Portion(p.Tabulate(Query{}).CallTree(0, CallTreeOptions{Inverted: inverted}))
		sums := tabulator.Portion(tree)
		compare = func(node, same int32) {
			branches, children, want := portion.Branches(same, 1), slices.Collect(tree.Children(node)), tree.Nodes[node]
			if portion.Total(same) != sums.Total(node) || portion.Self(same) != sums.Self(node) || len(branches) != len(children) ||
				portion.Nodes[same].Label != want.Label {
				t.Fatalf("a portion of the whole tree has %d, %d and %v in place of %+v", portion.Total(same), portion.Self(same), branches, want)
			}
			for i, child := range children {
				compare(child, branches[i].Node)
			}
		}
		compare(0, 0)

		var self, total [5]uint64 // by address
		ends := make([]Weight, len(tree.Nodes))
		for i, end := range tree.Ends {
			ends[end].Add(p.Samples[i].Weight)
		}
		var walk func(id int32, above []uint64)
		walk = func(id int32, above []uint64) {
			for child := range tree.Children(id) {
				node := tree.Nodes[child]
				address := tree.Label(node.Label).Number
				if node.Parent != id || sums.Self(child) != ends[child].Period {
					t.Fatalf("node %d under %d is %+v, and its samples weigh %v", child, id, node, ends[child])
				}
				if !slices.Contains(above, address) {
					total[address] += sums.Total(child)
				}
				if !inverted {
					self[address] += sums.Self(child)
				} else if id == 0 {
					self[address] += sums.Total(child)
				}
				walk(child, append(above, address))
			}
		}
		if walk(0, nil); sums.Total(0) != table.Kept[0].Period {
			t.Fatalf("the root has %v, want %v", sums.Total(0), table.Kept[0])
		}
		for i := range table.Rows {
			if at, stat := table.Value(&table.Rows[i], 0).Number, table.Rows[i].Stats[0]; self[at] != stat.Period || total[at] != stat.Children {
				t.Fatalf("%d has self %d and total %d, want %+v", at, self[at], total[at], stat)
			}
		}
	})
}
