package profile

import "github.com/perfx/perfx/internal/dense"

const (
	blockRows = 64
	// leastShared is the fewest stacks that are worth sharing among workers, each with rows of its own.
	leastShared = 20_000
)

// charger adds samples to the rows of their callers. A sample shares most of its callers with the one before it, so
// the charger keeps a path of them, and charges a row only when it leaves the path, for all that was added meanwhile.
type charger struct {
	*Table
	totals, kept []Weight
	rowIDs       rowIndex
	stats        [][]Stat // in blocks, which growing does not copy
	onPath       []bool   // by row id

	scope  scope
	column int
	chain  []FrameID // of the path, leaf first
	path   []caller  // the outermost first
	period uint64    // of all samples so far
	stacks int
}

// caller is one site of the path.
type caller struct {
	row     int32 // -1 if it is further out too: recursion counts once
	longest int32 // the most sites that the path has had with it
	// The charger's sums when it was entered.
	period uint64
	stacks int
}

// charge sums some samples.
func (t *Table) charge(samples []Sample) *charger {
	c := &charger{Table: t, totals: make([]Weight, len(t.Events)), kept: make([]Weight, len(t.Events))}
	c.rowIDs.recent = make([]recentRow, t.sites.count)
	for i := range samples {
		sample := &samples[i]
		column := t.column(sample)
		if column < 0 {
			continue
		}
		stack := t.Stack(sample.Stack)
		c.totals[column].Add(sample.Weight)
		if s, kept := t.scopeOf(sample, stack); kept {
			c.kept[column].Add(sample.Weight)
			c.add(s, column, stack, sample.Weight)
		}
	}
	c.follow(nil)
	return c
}

func (c *charger) merge(other *charger) {
	for column := range c.Events {
		c.totals[column].Add(other.totals[column])
		c.kept[column].Add(other.kept[column])
	}
	for id, pair := range other.rowIDs.all.pairs {
		c.scope = scope{int32(pair[0] >> 32), int32(pair[0])}
		stats, others := c.statsOf(c.row(int32(pair[1]))), other.statsOf(int32(id))
		for column := range stats {
			stats[column].merge(&others[column])
		}
	}
}

// row returns the id of a site's row in the current scope.
func (c *charger) row(site int32) int32 {
	id := c.rowIDs.intern(c.scope, site)
	if int(id) == len(c.onPath) {
		if c.onPath = append(dense.Room(c.onPath, 1), false); id%blockRows == 0 {
			c.stats = append(c.stats, make([]Stat, blockRows*len(c.Events)))
		}
	}
	return id
}

func (c *charger) statsOf(row int32) []Stat {
	return c.stats[uint(row)/blockRows][int(uint(row)%blockRows)*len(c.Events):][:len(c.Events)]
}

func (c *charger) stat(row int32) *Stat { return &c.statsOf(row)[c.column] }

func (c *charger) add(s scope, column int, stack []FrameID, weight Weight) {
	if s != c.scope || column != c.column {
		c.follow(nil)
		c.scope, c.column = s, column
	}
	if c.Children {
		c.follow(stack[1:])
	}
	own := c.row(c.sites.of[c.ownSite(stack[0])])
	stat := c.stat(own)
	stat.addSelf(weight, c.Frames[stack[0]].Mode)
	if stat.Depth = max(stat.Depth, uint64(len(c.path))); !c.onPath[own] {
		stat.Children, stat.stacks = stat.Children+weight.Period, stat.stacks+1
	}
	if c.period, c.stacks = c.period+weight.Period, c.stacks+1; len(c.path) > 0 {
		last := &c.path[len(c.path)-1]
		last.longest = max(last.longest, int32(len(c.path)))
	}
}

// follow makes the path that of a callchain.
func (c *charger) follow(chain []FrameID) {
	left, entered := len(c.chain), len(chain)
	for left > 0 && entered > 0 && c.chain[left-1] == chain[entered-1] {
		left, entered = left-1, entered-1
	}
	c.leave(len(c.path) - int(c.countSites(c.chain[:left])))
	for i := entered - 1; i >= 0; i-- {
		for site, innermost := c.ownSite(chain[i]), c.firstSite[chain[i]]; site >= innermost; site-- {
			row := c.row(c.sites.of[site])
			if c.onPath[row] {
				row = -1
			} else {
				c.onPath[row] = true
			}
			c.path = append(c.path, caller{row: row, period: c.period, stacks: c.stacks})
		}
	}
	c.chain = chain
}

// leave cuts the path to a length.
func (c *charger) leave(kept int) {
	var longest int32
	for at := len(c.path) - 1; at >= kept; at-- {
		caller := &c.path[at]
		if longest = max(longest, caller.longest); caller.row >= 0 {
			stat := c.stat(caller.row)
			stat.Children, stat.stacks = stat.Children+c.period-caller.period, stat.stacks+c.stacks-caller.stacks
			stat.Depth, c.onPath[caller.row] = max(stat.Depth, uint64(int(longest)-at)), false
		}
	}
	if c.path = c.path[:kept]; kept > 0 {
		c.path[kept-1].longest = max(c.path[kept-1].longest, longest)
	}
}
