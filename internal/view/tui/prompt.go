package tui

import (
	"strings"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"
)

// prompt is a line of text that the user is typing. Either function may be nil.
type prompt struct {
	label, text string
	changed     func(string) // at every key, and with nothing if the user cancels
	entered     func(string)
}

// press takes a key, and reports whether the prompt is over.
func (p *prompt) press(key uv.KeyPressEvent) (over bool) {
	switch key.String() {
	case "enter":
		if p.entered != nil {
			p.entered(p.text)
		}
		return true
	case "esc":
		p.set("")
		return true
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(p.text)
		p.set(p.text[:len(p.text)-size])
	case "ctrl+u":
		p.set("")
	default:
		p.insert(key.Text)
	}
	return false
}

// insert does nothing without a prompt.
func (p *prompt) insert(text string) {
	if p != nil {
		p.set(p.text + strings.Trim(text, "\r\n"))
	}
}

func (p *prompt) set(text string) {
	if p.text = text; p.changed != nil {
		p.changed(text)
	}
}

// searchBinding calls changed with the text to look for, in lower case, as it is typed.
func (b *browser) searchBinding(help string, changed func(string)) binding {
	return binding{keys: "/", help: help, footer: "search", run: func() {
		b.prompt = &prompt{label: "Search", changed: func(text string) { changed(strings.ToLower(text)) }}
	}}
}
