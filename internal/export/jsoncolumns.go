package export

import (
	"bytes"
	"strconv"
	"strings"
)

// columns writes JSON objects of a length and of lists that long. The last is left open.
type columns struct {
	text   []byte
	length int
	open   bool
}

func (c *columns) table(name string, length int) {
	if c.open {
		c.text = append(c.text, '}')
	}
	c.text = strconv.AppendInt(append(c.text, `,"`+name+`":{"length":`...), int64(length), 10)
	c.length, c.open = length, true
}

// list writes a column whose elements are each appended with a comma.
func (c *columns) list(name string, elements func(dst []byte) []byte) {
	c.text = append(bytes.TrimSuffix(elements(append(c.text, `,"`+name+`":[`...)), []byte(",")), ']')
}

func (c *columns) integers(name string, value func(i int) int64) {
	c.list(name, func(dst []byte) []byte {
		for i := range c.length {
			dst = append(strconv.AppendInt(dst, value(i), 10), ',')
		}
		return dst
	})
}

func (c *columns) indexes(name string, value func(i int) int32) {
	c.list(name, func(dst []byte) []byte {
		for i := range c.length {
			switch index := value(i); {
			case index == none:
				dst = append(dst, "null,"...)
			case index < 10:
				dst = append(dst, '0'+byte(index), ',')
			default:
				dst = append(strconv.AppendInt(dst, int64(index), 10), ',')
			}
		}
		return dst
	})
}

func (c *columns) constant(name, value string) {
	c.list(name, func(dst []byte) []byte { return append(dst, strings.Repeat(value+",", c.length)...) })
}
