package text

import (
	"bytes"
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/pad"
)

// grid is a table whose cells are already text.
type grid struct {
	separator string // in place of two spaces, and of the rules under the titles
	columns   []gridColumn
}

type gridColumn struct {
	title string
	cells []string
	width int
	left  bool // names are aligned left, and numbers right
}

// add adds a column that is at least as wide as c says, with one cell for each of a number of rows.
func (g *grid) add(c gridColumn, rows int, cell func(row int) string) {
	c.cells, c.width = make([]string, rows), max(c.width, len(c.title))
	for row := range c.cells {
		if c.cells[row] = cell(row); c.left && g.separator != "" {
			c.cells[row] = safetext.Cell(c.cells[row], g.separator)
		} else {
			c.cells[row] = safetext.Field(c.cells[row], g.separator)
		}
		c.width = max(c.width, utf8.RuneCountInString(c.cells[row]))
	}
	g.columns = append(g.columns, c)
}

func (g *grid) appendLine(dst []byte, cell func(*gridColumn) (text string, left bool)) []byte {
	for at := range g.columns {
		if at > 0 {
			dst = append(dst, cmp.Or(g.separator, "  ")...)
		}
		text, left := cell(&g.columns[at])
		padding := g.columns[at].width - utf8.RuneCountInString(text)
		if left {
			dst = pad.Spaces(append(dst, text...), padding)
		} else {
			dst = append(pad.Spaces(dst, padding), text...)
		}
	}
	return append(bytes.TrimRight(dst, " "), '\n')
}

func (g *grid) appendTitles(dst []byte) []byte {
	dst = g.appendLine(append(dst, "# "...), func(c *gridColumn) (string, bool) { return c.title, c.left })
	if g.separator != "" {
		return dst
	}
	dst = g.appendLine(append(dst, "# "...), func(c *gridColumn) (string, bool) { return strings.Repeat(".", c.width), true })
	return append(dst, "#\n"...)
}

func (g *grid) appendRows(dst []byte) []byte {
	for row := range g.columns[0].cells {
		if g.separator == "" {
			dst = append(dst, "  "...)
		}
		dst = g.appendLine(dst, func(c *gridColumn) (string, bool) { return c.cells[row], c.left || g.separator != "" })
	}
	return dst
}
