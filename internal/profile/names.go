package profile

import (
	"slices"
	"strings"
)

// ShorterNames returns ever shorter forms of a function's name, from the name itself to its last part.
func ShorterNames(name string) []string {
	forms := []string{name}
	name = strings.TrimSuffix(name, " (inlined)")
	forms = append(forms, name)
	if slash := strings.LastIndexByte(name[:strings.IndexAny(name+" ", " (<[")], '/'); slash >= 0 {
		name = name[slash+1:] // a Go package's directories
	}
	forms = append(forms, name)
	name = BriefName(name)
	// Names such as main.func1, parse.constprop.0 and {lambda#1}::operator() say nothing without their start.
	last := strings.LastIndexAny(name, ".:")
	for last > 0 && saysNothing(name[last+1:]) {
		last = strings.LastIndexAny(strings.TrimSuffix(name[:last], ":"), ".:")
	}
	return slices.Compact(append(forms, name, name[last+1:]))
}

func saysNothing(end string) bool {
	word, _, _ := strings.Cut(end, ".")
	return strings.Trim(strings.TrimPrefix(end, "func"), "0123456789.") == "" || strings.HasPrefix(end, "{") || end == "operator()" ||
		slices.Contains([]string{"abi0", "cold", "constprop", "isra", "llvm", "lto_priv", "part"}, word)
}

// BriefName is a function's name as people say it: with no return type, type arguments, parameters or qualifiers.
// Brackets that follow no name stay, as around a Go receiver. If the brackets do not pair up, the name is returned whole.
func BriefName(name string) string {
	var (
		brief         []byte
		word          int // where the last word outside brackets starts in brief
		kept, dropped int // the depths of brackets
	)
	for i := 0; i < len(name); {
		rest, size := name[i:], 1
		switch c, operator := rest[0], operatorAt(name, i); {
		case operator > 0:
			if size = operator; dropped == 0 {
				brief = append(brief, strings.TrimSuffix(rest[:size], " ")...)
			}
			if strings.HasSuffix(rest[:size], " ") && strings.HasPrefix(rest[size:], "<") { // operator< <T>
				size, dropped = size+1, dropped+1
			}
		case dropped > 0:
			dropped += bracket(c)
		case strings.HasPrefix(rest, " [clone "):
			size, dropped = 2, 1
		case i > 0 && qualifierAt(name, i) > 0:
			size = qualifierAt(name, i)
		case bracket(c) > 0 && i > 0 && strings.IndexByte(".: <&", name[i-1]) < 0, c == '(' && strings.HasSuffix(name[:i], "<"):
			if dropped = 1; c == '(' && name[i-1] == '>' && kept == 0 { // only a template's name starts with its return type
				brief, word = brief[word:], 0
			}
		default:
			if brief, kept = append(brief, c), kept+bracket(c); c == ' ' && kept == 0 {
				word = len(brief)
			}
		}
		i += size
	}
	if kept != 0 || dropped != 0 {
		return name
	}
	return string(brief)
}

// bracket is 1 for one that opens, and -1 for one that closes.
func bracket(c byte) int {
	switch c {
	case '(', '<', '[':
		return 1
	case ')', '>', ']':
		return -1
	}
	return 0
}

// operatorAt returns the length of the C++ operator's name, or of the arrow, that starts at an index. Their brackets are no brackets.
func operatorAt(name string, at int) int {
	if strings.HasPrefix(name[at:], "->") {
		return len("->")
	}
	rest, ok := strings.CutPrefix(name[at:], "operator")
	switch {
	case !ok || at > 0 && strings.IndexByte(": <&(", name[at-1]) < 0:
		return 0
	case strings.HasPrefix(rest, "()"), strings.HasPrefix(rest, "[]"):
		rest = rest[2:]
	case strings.HasPrefix(rest, " "):
		rest = strings.TrimPrefix(strings.TrimLeft(rest, " abcdefghijklmnopqrstuvwxyz_*&"), "[]")
	default:
		for _, symbol := range [...]string{"<=>", "<<=", ">>=", "->*", "<< ", "<<", ">>", "<=", ">=", "->", "< ", "<", ">", "&&", "&"} {
			if after, ok := strings.CutPrefix(rest, symbol); ok {
				return len(name) - at - len(after)
			}
		}
	}
	return len(name) - at - len(rest)
}

// qualifierAt returns the length of the qualifiers after a list of parameters, if they start at an index.
func qualifierAt(name string, at int) int {
	if name[at-1] != ')' {
		return 0
	}
	rest := name[at:]
	for _, qualifier := range [...]string{" const", " volatile", " &&", " &"} {
		rest = strings.TrimPrefix(rest, qualifier)
	}
	return len(name) - at - len(rest)
}

// NameByObject is what a path calls code that has no name of its own, such as [libc.so.6].
func NameByObject(object string) string {
	if strings.HasPrefix(object, "[") {
		return object
	}
	return "[" + object + "]"
}
