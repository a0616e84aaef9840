package perfdata

import "github.com/perfx/perfx/internal/abi"

// codec moves fields between Go values and bytes, in one direction or the other, so that each layout is
// stated once. A decoder that runs out of bytes stays failed and yields zeros. What it yields is a copy.
type codec struct {
	bytes    []byte // what is left to decode, or what has been encoded
	order    abi.Order
	encoding bool
	failed   bool
}

func decoder(order abi.Order, b []byte) *codec { return &codec{bytes: b, order: order} }

func encoder(order abi.Order) *codec { return &codec{order: order, encoding: true} }

// take consumes n bytes, or returns nil.
func (c *codec) take(n uint64) []byte {
	if n > uint64(len(c.bytes)) {
		c.bytes, c.failed = nil, true
		return nil
	}
	b := c.bytes[:n]
	c.bytes = c.bytes[n:]
	return b
}

func (c *codec) u32(fields ...*uint32) {
	for _, v := range fields {
		if c.encoding {
			c.bytes = c.order.Binary().AppendUint32(c.bytes, *v)
		} else if b := c.take(4); b != nil {
			*v = c.order.Uint32(b)
		}
	}
}

func (c *codec) u64(fields ...*uint64) {
	for _, v := range fields {
		if c.encoding {
			c.bytes = c.order.Binary().AppendUint64(c.bytes, *v)
		} else if b := c.take(8); b != nil {
			*v = c.order.Uint64(b)
		}
	}
}

// raw moves n bytes; an encoder takes all of v.
func (c *codec) raw(v *[]byte, n uint64) {
	if c.encoding {
		c.bytes = append(c.bytes, *v...)
	} else {
		*v = append([]byte(nil), c.take(n)...)
	}
}

// blob moves bytes that follow their length.
func (c *codec) blob(v *[]byte) {
	size := uint32(len(*v))
	c.u32(&size)
	c.raw(v, uint64(size))
}

// text moves strings as struct perf_header_string.
func (c *codec) text(fields ...*string) {
	for _, v := range fields {
		var b []byte
		if c.encoding {
			b = padded(*v, textAlignment)
		}
		if c.blob(&b); !c.encoding {
			*v = abi.CString(b)
		}
	}
}

// textAlignment is perf's. It assumes it when it works out whether a topology has more parts.
const textAlignment = 64

// padded ends s with at least one zero.
func padded(s string, alignment int) []byte {
	return append([]byte(s), make([]byte, alignment-len(s)%alignment)...)
}

func (c *codec) texts(v *[]string) { list(c, v, func(s *string) { c.text(s) }) }

// version moves a version number of which only one value is known.
func (c *codec) version(known uint32) {
	found := known
	if c.u32(&found); found != known {
		c.bytes, c.failed = nil, true
	}
}

// list moves items that follow their count.
func list[T any](c *codec, items *[]T, item func(*T)) {
	count := uint32(len(*items))
	c.u32(&count)
	repeat(c, items, uint64(count), item)
}

// repeat moves count items. A decoder's list grows only as items arrive, whatever the count claims.
func repeat[T any](c *codec, items *[]T, count uint64, item func(*T)) {
	if c.encoding {
		for i := range *items {
			item(&(*items)[i])
		}
		return
	}
	*items = nil
	c.failed = c.failed || count > maxListLength
	for i := uint64(0); i < count && !c.failed; i++ {
		var next T
		if item(&next); !c.failed {
			*items = append(*items, next)
		}
	}
}
