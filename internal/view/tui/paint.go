package tui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/perfx/perfx/internal/view/pad"
)

// style is the parameters of an SGR sequence. The zero style is the terminal's own.
type style string

const (
	plain     style = ""
	bold      style = "1"
	faint     style = "2"
	underline style = "4"
	reversed  style = "7"
)

// theme is the look of everything. Whatever has a background sets its foreground too, and so suits any terminal.
type theme struct {
	title, selected, key, dim, bar, source, warm, hot style

	// The boxes of a flame graph. Neighbours are told apart by their shades.
	user, kernel, generated, inlined []style
	outer, matched                   style
}

func newTheme(colored, light bool) theme {
	if !colored {
		none := []style{underline} // with no background, nothing else shows where a box ends
		return theme{
			title: bold, selected: reversed, key: bold, dim: faint, source: faint, hot: bold,
			user: none, kernel: none, generated: none, inlined: none, outer: faint + ";" + underline, matched: bold + ";" + underline,
		}
	}
	boxes := func(colors ...style) []style {
		for i := range colors {
			colors[i] = "38;5;16;48;5;" + colors[i]
		}
		return colors
	}
	t := theme{
		title: "38;5;253;48;5;238", selected: "38;5;231;48;5;25", key: "1;38;5;110", dim: "38;5;245",
		bar: "38;5;67", source: "38;5;110", warm: "38;5;179", hot: "38;5;203",
		user: boxes("215", "216", "222", "209", "221"), kernel: boxes("110", "117", "153"), generated: boxes("114", "150", "151"),
		inlined: boxes("223", "230"), outer: boxes("250")[0], matched: boxes("213")[0],
	}
	if light {
		t.title, t.key, t.dim, t.source, t.warm, t.hot = "38;5;234;48;5;253", "1;38;5;25", "38;5;242", "38;5;25", "38;5;130", "38;5;160"
	}
	return t
}

// heat is the style of a share.
func (t *theme) heat(percent float64) style {
	switch {
	case percent >= pad.Hot:
		return t.hot
	case percent >= pad.Warm:
		return t.warm
	}
	return plain
}

// line builds one line of the screen from text that is safe to print. What does not fit is cut.
type line struct {
	text strings.Builder
	room int
	over style // if set, it is the style of the whole line
}

func (l *line) add(text string, s style) {
	if l.room <= 0 {
		return
	}
	text, width := fitted(text, l.room)
	if l.room -= width; l.over != plain {
		s = l.over
	}
	if s != plain {
		text = "\x1b[" + string(s) + "m" + text + ansi.ResetStyle
	}
	l.text.WriteString(text)
}

// fitted cuts a text to some columns, and returns how many it takes.
func fitted(text string, room int) (string, int) {
	if width := columnsOf(text); width <= room {
		return text, width
	}
	text = ansi.Truncate(text, room, "…")
	return text, columnsOf(text)
}

// columnsOf measures a text that is safe to print. ASCII and our own lines and markers need no search for graphemes.
func columnsOf(text string) (width int) {
	for _, r := range text {
		if width++; r > '~' && (r < '─' || r > '▾') {
			return ansi.StringWidth(text)
		}
	}
	return width
}

// cell adds text that is padded or cut to a width.
func (l *line) cell(text string, width int, s style) {
	text, taken := fitted(text, width)
	l.add(text, s)
	l.pad(width-taken, s)
}

func (l *line) pad(width int, s style) {
	if width = min(width, l.room); width > 0 {
		l.add(strings.Repeat(" ", width), s)
	}
}

func (l *line) String() string {
	if l.over != plain {
		l.pad(l.room, plain)
	}
	return l.text.String()
}

// shareBar draws a part of a width, in halves of a cell.
func shareBar(part float64, width int) string {
	halves := int(min(part, 1)*float64(2*width) + 0.5)
	return strings.Repeat("━", halves/2) + strings.Repeat("╸", halves%2)
}

// scrolled drops some columns from the start of a text.
func scrolled(text string, columns int) string {
	if columns == 0 {
		return text
	}
	return ansi.TruncateLeft(text, columns, "…")
}
