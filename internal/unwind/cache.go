package unwind

import (
	"math"

	"github.com/perfx/perfx/internal/dense"
)

const cacheBits = 15

// ruleCache remembers the rules of recent addresses. A large program has tens of thousands of addresses on its stacks
// but only hundreds of distinct rules, so each rule is kept once, where it stays in the CPU's cache.
type ruleCache struct {
	// An address is in either slot of a pair, the newer one first.
	slots   [1 << cacheBits / 2][2]ruleSlot
	rules   []rule
	numbers map[rule]uint16
}

type ruleSlot struct {
	offset uint64
	object int32
	lookup lookup
	number uint16
}

// lookup is what a rule depends on besides its address. It is zero only in an empty slot.
type lookup uint16

// The low bits of a lookup are the size of the machine's word.
const (
	afterCall  lookup = 1 << 8
	tableWrong lookup = 1 << 9
)

func (c *ruleCache) pair(key ruleSlot) *[2]ruleSlot {
	return &c.slots[dense.Slot(key.offset+uint64(key.object)<<32, cacheBits-1)]
}

// get ignores the key's number.
func (c *ruleCache) get(key ruleSlot) *rule {
	pair := c.pair(key)
	for i := range pair {
		if s := &pair[i]; s.offset == key.offset && s.object == key.object && s.lookup == key.lookup {
			return &c.rules[s.number]
		}
	}
	return nil
}

func (c *ruleCache) put(key ruleSlot, r rule) *rule {
	if len(c.rules) > math.MaxUint16 {
		*c = ruleCache{}
	}
	var known bool
	if key.number, known = c.numbers[r]; !known {
		if c.numbers == nil {
			c.numbers = map[rule]uint16{}
		}
		key.number = uint16(len(c.rules))
		c.rules, c.numbers[r] = append(c.rules, r), key.number
	}
	pair := c.pair(key)
	pair[0], pair[1] = key, pair[0]
	return &c.rules[key.number]
}
