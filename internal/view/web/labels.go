package web

import (
	"slices"
	"strings"
)

// labels returns ever shorter forms of a function's name. A box shows the first that fits, or else the start of the last.
func labels(name string) []string {
	forms := []string{name}
	name = strings.TrimSuffix(name, " (inlined)")
	forms = append(forms, name)
	if slash := strings.LastIndexByte(name[:strings.IndexAny(name+" ", " (<[")], '/'); slash >= 0 {
		name = name[slash+1:] // a Go package's directories
	}
	forms = append(forms, name)
	if name = withoutArguments(name); name != "" {
		forms = append(forms, name)
		// Names such as main.func1 and parse.constprop.0 say nothing without their start.
		last := strings.LastIndexAny(name, ".:")
		for last > 0 && (strings.Trim(strings.TrimPrefix(name[last+1:], "func"), "0123456789.") == "" || isCopySuffix(name[last+1:])) {
			last = strings.LastIndexAny(name[:last], ".:")
		}
		forms = append(forms, name[last+1:])
	}
	return slices.Compact(forms)
}

func isCopySuffix(text string) bool {
	word, _, _ := strings.Cut(text, ".")
	return slices.Contains([]string{"abi0", "cold", "constprop", "isra", "llvm", "lto_priv", "part"}, word)
}

// withoutArguments drops what is in brackets after a name: parameters and type arguments, but no Go receiver.
// It returns nothing if the brackets do not pair up, as in operator<.
func withoutArguments(name string) string {
	var bare []byte
	depth := 0
	for i := range len(name) {
		switch c := name[i]; {
		case strings.IndexByte("(<[", c) >= 0 && (depth > 0 || i > 0 && strings.IndexByte(".: ", name[i-1]) < 0):
			depth++
		case depth == 0:
			bare = append(bare, c)
		case strings.IndexByte(")>]", c) >= 0:
			depth--
		}
	}
	if depth > 0 {
		return ""
	}
	return string(bare)
}
