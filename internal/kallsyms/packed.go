package kallsyms

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"
	"strings"
)

const (
	// blockSymbols is how many symbols a lookup may have to decode.
	blockSymbols = 16
	// paddingPrefix names the bytes before a function. Half the symbols of an x86 kernel have it.
	paddingPrefix = "__pfx_"
)

// packed is symbols in a quarter of the size of their text: neighbours have close addresses, and names that start alike.
//
// A symbol is three varints and some bytes: its distance from the one before; twice the length of the start that its
// stem shares with that one's, plus one if it is padding; and the rest of its stem, length first. A stem is a name
// without paddingPrefix. The first symbol of a block depends on no other.
type packed struct {
	data     []byte
	blocks   []block
	count    int
	unsorted bool

	lastAddress uint64
	lastStem    []byte
}

type block struct {
	address uint64
	at      int
}

func (p *packed) add(address uint64, name []byte) {
	p.unsorted = p.unsorted || address < p.lastAddress
	if p.count%blockSymbols == 0 {
		p.blocks, p.lastAddress, p.lastStem = append(p.blocks, block{address, len(p.data)}), address, p.lastStem[:0]
	}
	padding := 0
	if len(name) >= len(paddingPrefix) && string(name[:len(paddingPrefix)]) == paddingPrefix {
		name, padding = name[len(paddingPrefix):], 1
	}
	shared := sharedLength(name, p.lastStem)
	data := binary.AppendUvarint(binary.AppendUvarint(p.data, address-p.lastAddress), uint64(2*shared+padding))
	p.data = append(binary.AppendUvarint(data, uint64(len(name)-shared)), name[shared:]...)
	p.count, p.lastAddress, p.lastStem = p.count+1, address, append(p.lastStem[:shared], name[shared:]...)
}

func sharedLength(a, b []byte) (n int) {
	most := min(len(a), len(b))
	for ; n+8 <= most; n += 8 {
		if different := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); different != 0 {
			return n + bits.TrailingZeros64(different)/8
		}
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return n
}

// walker decodes the symbols of one block.
type walker struct {
	data []byte // of the symbols still to come

	address uint64
	padding bool
	shared  int
	rest    []byte
}

func (p *packed) walk(number int) walker {
	end := len(p.data)
	if number+1 < len(p.blocks) {
		end = p.blocks[number+1].at
	}
	return walker{data: p.data[p.blocks[number].at:end], address: p.blocks[number].address}
}

func (w *walker) next() bool {
	if len(w.data) == 0 {
		return false
	}
	distance, a := binary.Uvarint(w.data)
	start, b := binary.Uvarint(w.data[a:])
	length, c := binary.Uvarint(w.data[a+b:])
	w.address, w.shared, w.padding = w.address+distance, int(start/2), start%2 == 1
	w.rest, w.data = w.data[a+b+c:][:length], w.data[a+b+c+int(length):]
	return true
}

// spelling is the name of a walker's symbol, if it has followed the walker from the start.
type spelling struct {
	stem    []byte
	padding bool
}

func (s spelling) follow(w *walker) spelling {
	return spelling{append(s.stem[:w.shared], w.rest...), w.padding}
}

func (s spelling) String() string {
	if s.padding {
		return paddingPrefix + string(s.stem)
	}
	return string(s.stem)
}

// sort orders the symbols by address, and keeps the order of those that share one.
func (p *packed) sort() {
	if !p.unsorted {
		return
	}
	type symbol struct {
		address uint64
		name    string
		number  int
	}
	all := make([]symbol, 0, p.count)
	var name spelling
	for number := range p.blocks {
		for w := p.walk(number); w.next(); {
			name = name.follow(&w)
			all = append(all, symbol{w.address, name.String(), len(all)})
		}
	}
	slices.SortFunc(all, func(a, b symbol) int { return cmp.Or(cmp.Compare(a.address, b.address), a.number-b.number) })
	*p = packed{data: p.data[:0], blocks: p.blocks[:0]}
	for _, s := range all {
		p.add(s.address, []byte(s.name))
	}
}

// find returns the first address of a name, in the blocks from a number on.
func (p *packed) find(name string, from int) (uint64, bool) {
	name, padding := strings.CutPrefix(name, paddingPrefix)
	stem, matched := []byte(name), 0 // how much of it the walker's stem starts with
	for number := from; number < len(p.blocks); number++ {
		for w := p.walk(number); w.next(); {
			if w.shared > matched {
				continue
			}
			matched = w.shared + sharedLength(w.rest, stem[w.shared:])
			if matched == len(stem) && w.shared+len(w.rest) == len(stem) && w.padding == padding {
				return w.address, true
			}
		}
	}
	return 0, false
}

// neighbours are the last symbol at or below an address, and where the first one above it starts.
type neighbours struct {
	name       string // empty if there is none below
	start, end uint64 // end is zero if there is none above
}

func (p *packed) around(address uint64) (n neighbours) {
	above := sort.Search(len(p.blocks), func(i int) bool { return p.blocks[i].address > address })
	if above < len(p.blocks) {
		n.end = p.blocks[above].address
	}
	if above == 0 {
		return n
	}
	name := spelling{stem: make([]byte, 0, 128)}
	for w := p.walk(above - 1); w.next(); {
		if w.address > address {
			n.end = w.address
			break
		}
		name, n.start = name.follow(&w), w.address
	}
	n.name = name.String()
	return n
}
