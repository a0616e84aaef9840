package event

import (
	"strings"
	"unicode/utf8"

	"github.com/perfx/perfx/internal/abi"
)

const (
	usableModifiers = "ukhIGHpPSDWeX"
	modifierLetters = usableModifiers + "bR"
	maxPrecise      = 3
)

// Modifiers are the letters after an event or a group. Most are already in the attr. These are for whoever opens it:
// P (the highest precise_ip that opens), S (samples read the group), W (split the group if it does not open).
type Modifiers string

// Has reports whether any of the letters was given.
func (m Modifiers) Has(letters string) bool { return strings.ContainsAny(string(m), letters) }

// ChoosesPrivilege reports whether the user said which of user, kernel and hypervisor mode to count.
func (m Modifiers) ChoosesPrivilege() bool { return m.Has("ukh") }

func checkModifiers(letters token) error {
	for i, letter := range letters.text {
		_, size := utf8.DecodeRuneInString(letters.text[i:])
		here := token{letters.text[i : i+size], letters.at + i}
		switch seen := strings.Count(letters.text[:i], here.text); {
		case letter == 'R':
			return here.errorf("modifier R (retirement latency) is not supported")
		case letter == 'b':
			return here.errorf("modifier b (counting through BPF) is not supported; without it the kernel gives the same counts")
		case !strings.ContainsRune(modifierLetters, letter):
			return here.errorf("there is no modifier %q; the modifiers are %s", here.text, usableModifiers)
		case letter == 'p' && seen == maxPrecise:
			return here.errorf("ppp is the highest precision")
		case letter != 'p' && seen > 0:
			return here.errorf("modifier %c is given twice", letter)
		}
	}
	return nil
}

// modify adds modifiers to those that the event has.
func (e *Event) modify(letters string) {
	e.Modifiers += Modifiers(letters)
	m, attr := e.Modifiers, &e.Attr
	if m.ChoosesPrivilege() {
		attr.Set(abi.AttrExcludeUser, !m.Has("u"))
		attr.Set(abi.AttrExcludeKernel, !m.Has("k"))
		attr.Set(abi.AttrExcludeHV, !m.Has("h"))
	}
	if m.Has("GH") {
		attr.Set(abi.AttrExcludeGuest, !m.Has("G"))
		attr.Set(abi.AttrExcludeHost, !m.Has("H"))
	}
	attr.Set(abi.AttrExcludeIdle, m.Has("I"))
	// The kernel takes these two from a group's leader only.
	attr.Set(abi.AttrPinned, m.Has("D") && !e.Member)
	attr.Set(abi.AttrExclusive, m.Has("e") && !e.Member)
	attr.SetPrecise(min(maxPrecise, strings.Count(string(m), "p")))
}

// modifiersOf returns the letters that perf shows for an attr that has no name.
func modifiersOf(attr *abi.Attr) string {
	var letters string
	add := func(letter string, excluded abi.AttrFlags) {
		if !attr.Has(excluded) {
			letters += letter
		}
	}
	if attr.Has(abi.AttrExcludeKernel | abi.AttrExcludeUser | abi.AttrExcludeHV) {
		add("k", abi.AttrExcludeKernel)
		add("u", abi.AttrExcludeUser)
		add("h", abi.AttrExcludeHV)
	}
	letters += strings.Repeat("p", attr.Precise())
	if attr.Has(abi.AttrExcludeHost | abi.AttrExcludeGuest) {
		add("H", abi.AttrExcludeHost)
		add("G", abi.AttrExcludeGuest)
	}
	return letters
}
