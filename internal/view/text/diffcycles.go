package text

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/perfx/perfx/internal/profile"
)

// cyclesChange is how many more cycles one run of a block takes in a file than in the baseline.
func cyclesChange(pair profile.BlockPair, file int) int64 {
	return int64(pair[file].All.Average()) - int64(pair[0].All.Average())
}

// expandBlocks repeats each function's row for each of its blocks, those that changed most first.
// A function with no block in common keeps one row.
func (t *diffTable) expandBlocks() {
	file := max(t.Order, 1)
	size := func(pair profile.BlockPair) int64 {
		if pair[file] == nil {
			return -1
		}
		return max(cyclesChange(pair, file), -cyclesChange(pair, file))
	}
	var rows []profile.Match
	for _, m := range t.Rows {
		pairs := t.Blocks[m.Owner(t.Keys)]
		slices.SortStableFunc(pairs, func(a, b profile.BlockPair) int { return cmp.Compare(size(b), size(a)) })
		if len(pairs) == 0 && m.Has(0) && m.Owner(t.Keys).Function != profile.UnknownName {
			pairs = append(pairs, make(profile.BlockPair, len(t.Files)))
		}
		for _, pair := range pairs {
			rows, t.pairs = append(rows, m), append(t.pairs, pair)
		}
	}
	t.Rows = rows
}

func (t *diffTable) addCycles(file int) {
	add := func(column gridColumn, cell func(profile.BlockPair) string) {
		column.title = t.numbered(column.title, file)
		t.grid.add(column, len(t.pairs), func(row int) string {
			if t.pairs[row][file] == nil {
				return ""
			}
			return cell(t.pairs[row])
		})
	}
	add(gridColumn{title: blockTitle + " Cycles Diff"}, func(pair profile.BlockPair) string {
		return fmt.Sprintf("%s %4d", t.Baseline.BlockRange(pair[0], t.Style), cyclesChange(pair, file))
	})
	if t.CyclesHistory {
		add(gridColumn{title: "stddev/Hist", left: true}, func(pair profile.BlockPair) string { return spread(&pair[0].Whole, &pair[file].Whole) })
	}
}

// spread compares the first runs of two recordings one by one. It gives the standard error of the sizes of the
// differences, relative to their mean, and draws them.
func spread(before, after *profile.Runs) string {
	var (
		sizes        []float64
		sum, squares float64
	)
	for i := range min(len(before.First()), len(after.First())) {
		size := math.Abs(float64(after.First()[i].Cycles) - float64(before.First()[i].Cycles))
		sizes, sum, squares = append(sizes, size), sum+size, squares+size*size
	}
	if len(sizes) < 2 || slices.Min(sizes) == slices.Max(sizes) {
		return ""
	}
	n, bars := float64(len(sizes)), []rune("▁▂▃▄▅▆▇█")
	standardError := math.Sqrt((squares - sum*sum/n) / (n - 1) / n)
	low, high, line := slices.Min(sizes), slices.Max(sizes), make([]rune, len(sizes))
	for i, size := range sizes {
		line[i] = bars[int((size-low)*float64(len(bars)-1)/(high-low))]
	}
	return fmt.Sprintf("±%5.1f%% %s", 100*standardError/(sum/n), string(line))
}
