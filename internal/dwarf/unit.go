package dwarf

import (
	"sync"

	"github.com/perfx/perfx/internal/cursor"
)

// DW_UT constants of the units whose header is longer than a plain one.
const (
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// unit is the entries of one compilation.
type unit struct {
	file    *file
	start   uint64
	entries cursor.Cursor // at the root entry; offsets count from the start of the section
	abbrevs *abbrevTable
	format
	splitID uint64

	loadOnce sync.Once
	root     *entry // nil if the unit is damaged

	functionsOnce sync.Once
	functions     *functions
}

func (f *file) readUnitHeader(start uint64, c cursor.Cursor, offsetSize uint8) (*unit, abbrevKey) {
	u := &unit{file: f, start: start, format: format{version: c.U16(), offsetSize: offsetSize}}
	var abbrevsAt uint64
	if u.version < 5 {
		abbrevsAt, u.addressSize = c.Uint(int(offsetSize)), c.U8()
	} else {
		kind := c.U8()
		u.addressSize, abbrevsAt = c.U8(), c.Uint(int(offsetSize))
		switch kind {
		case unitSkeleton, unitSplitCompile:
			u.splitID = c.U64()
		case unitType, unitSplitType:
			c.Skip(8 + uint64(offsetSize))
		}
	}
	if c.Failed() || u.version < 2 || u.version > 5 || u.addressSize != 4 && u.addressSize != 8 {
		return nil, abbrevKey{}
	}
	u.entries = c
	return u, abbrevKey{abbrevsAt, u.format}
}

// load reads the root entry, which the methods below need, and reports whether it is sound.
func (u *unit) load() bool {
	u.loadOnce.Do(func() {
		c, root := u.entries, new(entry)
		code := c.ULEB()
		if code == 0 {
			return
		}
		a := u.abbrevs.root(code)
		if a != nil {
			u.readEntry(&c, a, root)
		}
		if a == nil || c.Failed() {
			u.file.data.fail(errDamaged)
			return
		}
		if u.root = root; root[atSplitID].present() {
			u.splitID = root[atSplitID].number
		}
	})
	return u.root != nil
}

// owner is the unit in the program that holds this one's addresses and line table.
func (u *unit) owner() *unit {
	if u.file.skeleton != nil {
		return u.file.skeleton
	}
	return u
}

// base is where the unit's part of a table starts. A split unit has a section to itself, so its part follows the
// header, which is a length and then headerFields bytes.
func (u *unit) base(stated attribute, headerFields uint64) uint64 {
	switch {
	case u.file.skeleton == nil || u.version < 5:
		return u.root[stated].number
	case u.offsetSize == 8:
		return 12 + headerFields
	}
	return 4 + headerFields
}

func element(table section, base, index uint64, size uint8) (uint64, bool) {
	c := table().At(base + index*uint64(size))
	return c.Uint(int(size)), !c.Failed()
}

func (u *unit) text(v value) []byte {
	switch v.form {
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formGNUStrIndex:
		offset, ok := element(u.file.stringOffsets, u.base(atStringOffsetsBase, 4), v.number, u.offsetSize)
		if !ok {
			return nil
		}
		v = value{offset, formStrp}
	}
	return u.file.text(v, u.entries)
}

// address reports false if v is of another class. A missing address is zero, like that of discarded code.
func (u *unit) address(v value) (uint64, bool) {
	switch v.form {
	case formAddr:
		return v.number, true
	case formAddrx, formAddrx1, formAddrx2, formAddrx3, formAddrx4, formGNUAddrIndex:
		return u.indexedAddress(v.number), true
	}
	return 0, false
}

func (u *unit) indexedAddress(index uint64) uint64 {
	owner := u.owner()
	address, _ := element(owner.file.addresses, owner.root[atAddressBase].number, index, u.addressSize)
	return address
}

// follow returns the unit and offset of the entry that a reference points at, or a nil unit.
func (u *unit) follow(v value) (*unit, uint64) {
	switch v.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
		return u, u.start + v.number
	case formRefAddr:
		return u.file.unitAt(v.number), v.number
	case formGNURefAlt, formRefSup4, formRefSup8:
		if alternate := u.file.data.alternate(); alternate != nil {
			return alternate.unitAt(v.number), v.number
		}
	}
	return nil, 0
}
