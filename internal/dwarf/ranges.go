package dwarf

import "github.com/perfx/perfx/internal/cursor"

// DW_RLE constants.
const (
	rangeEnd = iota
	rangeBaseIndex
	rangeIndexIndex
	rangeIndexLength
	rangeOffsetPair
	rangeBase
	rangeStartEnd
	rangeStartLength
)

// appendRanges adds the addresses that an entry covers, as spans that lead to target.
func (u *unit) appendRanges(list spans, e *entry, target uint32) spans {
	d := u.file.data
	add := func(low, high uint64) {
		if low < high && d.isCode(low) {
			list = append(list, span{low: low, high: high, target: target})
		}
	}
	at := e[atRanges]
	if !at.present() {
		low, _ := u.address(e[atLowPC])
		high, isAddress := u.address(e[atHighPC])
		if !isAddress {
			high = low + e[atHighPC].number
		}
		add(low, high)
		return list
	}
	if !d.spend(1) {
		return list
	}
	c, before := u.rangeList(at), len(list)
	start := c.Offset()
	base, _ := u.address(u.owner().root[atLowPC])
	if u.version < 5 {
		u.readPairs(&c, base, add)
	} else {
		u.readRangeList(&c, base, add)
	}
	if d.spend(c.Offset() - start); c.Failed() {
		d.fail(errDamaged)
		return list[:before]
	}
	return list
}

func (u *unit) rangeList(at value) cursor.Cursor {
	switch skeleton := u.file.skeleton; {
	case u.version < 5 && skeleton != nil:
		return skeleton.file.ranges().At(skeleton.root[atSplitRangesBase].number + at.number)
	case u.version < 5:
		return u.file.ranges().At(at.number)
	case at.form != formRnglistx:
		return u.file.rangeLists().At(at.number)
	}
	base := u.base(atRangeListsBase, 8)
	offset, ok := element(u.file.rangeLists, base, at.number, u.offsetSize)
	c := u.file.rangeLists().At(base + offset)
	if !ok {
		c.Fail()
	}
	return c
}

// readPairs reads a list in .debug_ranges.
func (u *unit) readPairs(c *cursor.Cursor, base uint64, add func(low, high uint64)) {
	size := int(u.addressSize)
	selectsBase := ^uint64(0) >> (64 - 8*size)
	for {
		switch low, high := c.Uint(size), c.Uint(size); {
		case low == 0 && high == 0:
			return
		case low == selectsBase:
			base = high
		default:
			add(base+low, base+high)
		}
	}
}

// readRangeList reads a list in .debug_rnglists.
func (u *unit) readRangeList(c *cursor.Cursor, base uint64, add func(low, high uint64)) {
	size := int(u.addressSize)
	for {
		switch c.U8() {
		case rangeEnd:
			return
		case rangeBaseIndex:
			base = u.indexedAddress(c.ULEB())
		case rangeIndexIndex:
			add(u.indexedAddress(c.ULEB()), u.indexedAddress(c.ULEB()))
		case rangeIndexLength:
			low := u.indexedAddress(c.ULEB())
			add(low, low+c.ULEB())
		case rangeOffsetPair:
			add(base+c.ULEB(), base+c.ULEB())
		case rangeBase:
			base = c.Uint(size)
		case rangeStartEnd:
			add(c.Uint(size), c.Uint(size))
		case rangeStartLength:
			low := c.Uint(size)
			add(low, low+c.ULEB())
		default:
			c.Fail()
		}
	}
}
