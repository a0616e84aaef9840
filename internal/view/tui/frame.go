package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/perfx/perfx/internal/safetext"
)

const (
	// linesAbove a page's lines are the title and the heading.
	linesAbove      = 2
	maxMessageLines = 4
	between         = " · "
)

func (b *browser) newLine(selected bool) *line {
	if selected {
		return &line{room: b.width, over: b.theme.selected}
	}
	return &line{room: b.width}
}

func (b *browser) styled(text string, s style) string {
	l := b.newLine(false)
	l.add(text, s)
	return l.String()
}

func (b *browser) screen() []string {
	message := b.messageLines()
	height := max(b.height-linesAbove-max(len(message), 1)-1, 1)
	heading, body := b.page().draw(height)
	lines := slices.Concat([]string{b.titleLine(), heading}, body, make([]string, height-len(body)), message)
	if len(message) == 0 {
		lines = append(lines, b.statusLine())
	}
	footer, _ := b.footer()
	lines = append(lines, footer)
	return lines[:min(len(lines), b.height)]
}

// titleLine gives up the recording's name first, then the event's, to keep the zoom and the status in sight.
func (b *browser) titleLine() string {
	v := b.view
	what := v.group.Name
	if b.Updates == nil && len(v.groups) > 0 {
		what = sampleCount(v.samples()) + " of " + what
	}
	state := append(v.choice.describe(), b.latest.Status)
	if b.paused {
		state = append(state, "paused")
	}
	if b.Updates != nil && b.Zeroes.Load() {
		state = append(state, "latest only")
	}
	left, right := joined(b.Title, what), " "+joined(state...)+" "
	if columnsOf(left+right) >= b.width {
		left = joined(what)
	}
	l := &line{room: b.width, over: b.theme.title}
	l.cell(" "+left, max(b.width-columnsOf(right), 0), plain)
	l.add(right, plain)
	return l.String()
}

func sampleCount(count uint64) string {
	if count == 1 {
		return "1 sample"
	}
	return fmt.Sprint(count, " samples")
}

func joined(parts ...string) string {
	return safetext.Clean(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), between))
}

func (b *browser) wrapped(text string) []string {
	return strings.Split(ansi.Wrap(safetext.Lines(text), max(b.width-2, 1), ""), "\n")
}

func (b *browser) messageLines() (lines []string) {
	if b.message == "" {
		return nil
	}
	for i, text := range b.wrapped(b.message) {
		if i < maxMessageLines {
			lines = append(lines, b.styled(" "+text, b.theme.warm))
		}
	}
	return lines
}

func (b *browser) statusLine() string {
	l := b.newLine(false)
	switch {
	case b.prompt != nil:
		l.add(" "+b.prompt.label+": ", bold)
		l.add(safetext.Clean(b.prompt.text), plain)
		l.add(" ", reversed)
	case b.busy && b.Updates == nil:
		l.add(" working…", b.theme.dim)
	default:
		l.add(" "+b.page().detail(), b.theme.dim)
	}
	return l.String()
}

// button is a binding's place in the footer.
type button struct {
	binding
	key string
	end int
}

// footer drops the page's last keys if there is no room, and never those for help and for leaving.
func (b *browser) footer() (text string, buttons []button) {
	const alwaysKept = 2
	bindings := b.allBindings()
	if b.prompt != nil {
		bindings = []binding{{keys: "enter", footer: "done"}, {keys: "esc", footer: "cancel"}}
	}
	width := func(b button) int { return columnsOf(b.key+b.footer) + 3 }
	needed := -1
	for _, binding := range bindings {
		if binding.footer != "" {
			buttons = append(buttons, button{binding: binding, key: keyName(strings.Fields(binding.keys)[0])})
			needed += width(buttons[len(buttons)-1])
		}
	}
	for needed > b.width && len(buttons) > alwaysKept {
		last := len(buttons) - alwaysKept - 1
		if buttons[last].footer == "pause" && last > 0 {
			last--
		}
		needed, buttons = needed-width(buttons[last]), slices.Delete(buttons, last, last+1)
	}
	l := b.newLine(false)
	for i := range buttons {
		l.add(" "+buttons[i].key, b.theme.key)
		l.add(" "+buttons[i].footer, plain)
		l.pad(1, plain)
		buttons[i].end = b.width - l.room
	}
	return l.String(), buttons
}

func keyName(key string) string {
	if name, known := map[string]string{
		"up": "↑", "down": "↓", "left": "←", "right": "→", "pgup": "PgUp", "pgdown": "PgDn", "shift+tab": "Shift-Tab",
	}[key]; known {
		return name
	}
	if len(key) > 1 {
		return strings.ToUpper(key[:1]) + key[1:]
	}
	return key
}

func (b *browser) clickAt(x, y int) {
	below := max(len(b.messageLines()), 1) + 1
	switch b.message = ""; {
	case b.prompt != nil:
		b.prompt = nil
	case y == b.height-1:
		_, buttons := b.footer()
		if at := slices.IndexFunc(buttons, func(button button) bool { return x < button.end }); at >= 0 {
			buttons[at].run()
		}
	case y > 0 && y < b.height-below:
		b.page().click(x, y-linesAbove)
	}
}
