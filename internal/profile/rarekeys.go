package profile

import (
	"fmt"
	"strings"
	"unicode"
)

// rareKeys come last, so that the start of a name stands for a usual key.
func rareKeys() []*Key {
	return []*Key{
		{Name: "comm_nodigit", Title: "CommandNoDigit", ofContext: func(p *Profile, c *Context) Value { return Value{Text: withoutNumbers(p.Comm(c))} }},
		{Name: "symbol_size", Title: "Symbol size", ofSite: sizeValue, format: func(v *Value, _ Style) string { return fmt.Sprintf("%11s", v.Scope) }},
		{Name: "cgroup", Title: "Cgroup", Parts: Cgroups, ofTrait: func(t traitView) Value { return Value{Text: t.profile.texts[t.Cgroup-1]} }},
		numberKey("socket", "Socket", Sockets, func(t *Trait) uint64 { return uint64(t.Socket) }, func(socket uint64) string {
			return fmt.Sprintf("%6.3d", int32(socket))
		}),
		numberKey("parallelism", "Parallelism", Parallelism, func(t *Trait) uint64 { return uint64(t.Parallelism) }, func(threads uint64) string {
			return fmt.Sprintf("%11d", threads)
		}),
	}
}

// withoutNumbers gives the threads of a pool one name.
func withoutNumbers(name string) string {
	var text strings.Builder
	for rest := name; ; rest = strings.TrimLeftFunc(rest, unicode.IsDigit) {
		at := strings.IndexFunc(rest, unicode.IsDigit)
		if at < 0 {
			return text.String() + rest
		}
		text.WriteString(rest[:at] + "<N>")
		rest = rest[at:]
	}
}

func sizeValue(s Site, _ Style) Value {
	if s.Symbol.Name == "" || s.Place.Object == nil {
		return Value{Scope: "unknown"}
	}
	size := s.Symbol.End - s.Symbol.Start
	return Value{Scope: fmt.Sprintf("%11d", size), Number: size}
}
