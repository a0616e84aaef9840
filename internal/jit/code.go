// Package jit reads what runtimes say about the code that they generate, in perf maps and jitdump files.
package jit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
)

const (
	maxLoads      = 1 << 24
	maxNameLength = 1 << 16

	// MaxFileSize is how much of a file is copied or read.
	MaxFileSize = 4 << 30
)

var (
	errTooManyLoads = fmt.Errorf("it describes more than %d pieces of code", maxLoads)
	errNoCode       = errors.New("it describes no code")
)

// Load is one piece of generated code.
type Load struct {
	Start, Size uint64
	Time        uint64 // zero in a perf map
	Name        string
	CodeAt      int64        // where a jitdump has its machine code; zero if it has none
	lines       []sourceLine // by offset
}

type sourceLine struct {
	offset, line uint32
	file         string
}

// Line returns the source position of an address in the load, or an empty file.
func (l *Load) Line(address uint64) (file string, line int) {
	i := sort.Search(len(l.lines), func(i int) bool { return uint64(l.lines[i].offset) > address-l.Start })
	if i == 0 {
		return "", 0
	}
	return l.lines[i-1].file, int(l.lines[i-1].line)
}

// Code is every load of one process. It is safe for concurrent use.
type Code struct {
	Loads    []Load // oldest first
	Timed    bool   // the loads have CLOCK_MONOTONIC times
	Overlaps int    // loads that start inside another
	Skipped  int    // lines or records that made no sense

	// A segment tree over the pieces between bounds. Node n lists, in members[starts[n]:starts[n+1]], the loads that
	// cover all of its pieces, so that a search takes logarithmic time however often addresses were reused.
	bounds          []uint64
	starts, members []uint32
}

// NewCode indexes loads whose times are on the recording's clock.
func NewCode(loads []Load) (*Code, error) {
	c := &Code{Timed: true}
	for _, load := range loads {
		if err := c.add(load); err != nil {
			return nil, err
		}
	}
	return c.indexed()
}

func (c *Code) add(load Load) error {
	if len(c.Loads) == maxLoads {
		return errTooManyLoads
	}
	if load.Start+load.Size > load.Start {
		c.Loads = append(c.Loads, load)
	}
	return nil
}

func (c *Code) indexed() (*Code, error) {
	if len(c.Loads) == 0 {
		return nil, errNoCode
	}
	if byTime := func(a, b Load) int { return cmp.Compare(a.Time, b.Time) }; !slices.IsSortedFunc(c.Loads, byTime) {
		slices.SortStableFunc(c.Loads, byTime)
	}
	for i := range c.Loads {
		c.bounds = append(c.bounds, c.Loads[i].Start, c.Loads[i].Start+c.Loads[i].Size)
	}
	slices.Sort(c.bounds)
	c.bounds = slices.Compact(c.bounds)

	leaves := make([][2]int, len(c.Loads))
	c.starts = make([]uint32, 2*len(c.bounds)+1)
	for i := range c.Loads {
		leaves[i] = [2]int{c.leaf(c.Loads[i].Start), c.leaf(c.Loads[i].Start + c.Loads[i].Size)}
		eachNode(leaves[i], func(node int) { c.starts[node]++ })
	}
	for node := 1; node < len(c.starts); node++ {
		c.starts[node] += c.starts[node-1]
	}
	c.members = make([]uint32, c.starts[len(c.starts)-1])
	for i, span := range slices.Backward(leaves) {
		eachNode(span, func(node int) {
			c.starts[node]--
			c.members[c.starts[node]] = uint32(i)
		})
	}
	c.countOverlaps(leaves)
	return c, nil
}

// leaf returns the node of the piece that holds an address, or zero.
func (c *Code) leaf(address uint64) int {
	i, found := slices.BinarySearch(c.bounds, address)
	if !found {
		i--
	}
	if i < 0 {
		return 0
	}
	return len(c.bounds) + i
}

// eachNode visits the fewest nodes that together cover a half-open range of leaves.
func eachNode(leaves [2]int, visit func(node int)) {
	for low, high := leaves[0], leaves[1]; low < high; low, high = (low+1)/2, high/2 {
		if low%2 == 1 {
			visit(low)
		}
		if high%2 == 1 {
			visit(high - 1)
		}
	}
}

func (c *Code) countOverlaps(leaves [][2]int) {
	slices.SortFunc(leaves, func(a, b [2]int) int { return a[0] - b[0] })
	reach := 0
	for _, span := range leaves {
		if span[0] < reach {
			c.Overlaps++
		}
		reach = max(reach, span[1])
	}
}

// At returns the index of the last load made at an address up to a time.
func (c *Code) At(address, time uint64) (index int, ok bool) {
	index = -1
	for node := c.leaf(address); node > 0; node /= 2 {
		loads := c.members[c.starts[node]:c.starts[node+1]]
		if made := sort.Search(len(loads), func(i int) bool { return c.Loads[loads[i]].Time > time }); made > 0 {
			index = max(index, int(loads[made-1]))
		}
	}
	return index, index >= 0
}

// Only returns the index of the load at an address, if there was never another. It needs no common clock.
func (c *Code) Only(address uint64) (index int, ok bool) {
	count := 0
	for node := c.leaf(address); node > 0; node /= 2 {
		if loads := c.members[c.starts[node]:c.starts[node+1]]; len(loads) > 0 {
			index, count = int(loads[0]), count+len(loads)
		}
	}
	return index, count == 1
}
