package tui

import (
	"fmt"
	"strings"

	"github.com/perfx/perfx/internal/view/header"
)

// menuPage is a list to read, or to pick from.
type menuPage struct {
	*browser
	list
	title string
	items []item
}

// item is a line of a menu. Its texts are safe to print.
type item struct {
	key, text string
	run       func() // after the menu has closed; nil if the line is only to be read
}

func (b *browser) openMenu(title string, items []item) {
	b.open(&menuPage{browser: b, list: list{count: len(items)}, title: title, items: items})
}

func (p *menuPage) draw(height int) (string, []string) {
	const keyWidth = 14
	return p.styled(" "+p.title, bold), p.visible(height, func(index int) string {
		item, l := &p.items[index], p.newLine(index == p.cursor)
		if l.pad(1, plain); item.key != "" {
			l.cell(item.key, keyWidth, p.theme.key)
		}
		l.add(scrolled(item.text, p.left), plain)
		return l.String()
	})
}

func (p *menuPage) detail() string {
	return fmt.Sprintf("line %d of %d", min(p.cursor+1, p.count), p.count)
}

func (p *menuPage) prepare() job { return nil }

func (p *menuPage) bindings() []binding {
	return append(p.list.bindings(),
		binding{keys: "enter right", footer: "pick", run: p.choose},
		binding{keys: "q esc left ?", footer: "back", run: p.back})
}

func (p *menuPage) choose() {
	if p.back(); p.count > 0 && p.items[p.cursor].run != nil {
		p.items[p.cursor].run()
	}
}

func (p *menuPage) click(_, y int) {
	if p.pick(y) {
		p.choose()
	}
}

func (b *browser) showHelp() {
	var items []item
	for _, binding := range b.allBindings() {
		keys := strings.Fields(binding.keys)
		for i, key := range keys {
			keys[i] = keyName(key)
		}
		items = append(items, item{strings.Join(keys, " "), binding.help, binding.run})
	}
	b.openMenu("Keys", items)
}

func (b *browser) showHeader() {
	var text strings.Builder
	for _, notice := range b.latest.Notices {
		text.WriteString(notice + "\n\n")
	}
	_ = header.Write(&text, b.Header, false) // a builder takes anything
	var items []item
	for _, line := range b.wrapped(strings.TrimSpace(text.String())) {
		items = append(items, item{text: strings.TrimPrefix(line, "# ")})
	}
	b.openMenu("About this profile", items)
}
