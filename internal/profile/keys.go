package profile

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/abi"
)

// Value is what a key says about a sample. Samples with equal values share a row.
type Value struct {
	Text    string
	Scope   string // tells apart equal texts, such as one name in two objects
	Number  uint64
	Mode    abi.CPUMode
	Inlined bool
}

// Compare orders values totally.
func (v *Value) Compare(other *Value) int {
	if order := strings.Compare(v.Text, other.Text); order != 0 {
		if v.Text == "" || other.Text == "" {
			return -order // names come before numbers
		}
		return order
	}
	if order := strings.Compare(v.Scope, other.Scope); order != 0 {
		return order
	}
	if v.Inlined != other.Inlined {
		if v.Inlined {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(v.Number, other.Number), cmp.Compare(v.Mode, other.Mode))
}

// Style says how values are spelt.
type Style struct {
	ObjectPaths bool // an object's whole path, not its short name
	SourcePaths bool // a source file's whole path
	Nanoseconds bool
	OnlyNames   bool // functions of one name are one, inlined or not, and so is all code that has none
}

// Key is something that samples are sorted by. Its value comes from a context, from its trait, from a site, or
// from none of them for KeyParent.
type Key struct {
	Name, Title string
	// Needs says what must be known for the key to have its value.
	NeedsLines, NeedsCPU, NeedsTime, NeedsThreads bool
	Parts                                         TraitParts
	PerSample                                     bool // a row shows the value's Number times its samples
	// Titles, if not nil, has by event the field of a tracepoint that the key shows. With none, it has no column.
	Titles []string

	ofContext  func(*Profile, *Context) Value
	ofTrait    func(traitView) Value
	ofSite     func(Site, Style) Value
	perAddress bool                       // the value changes within a function
	format     func(*Value, Style) string // nil means the Text
}

// IsPerAddress reports whether the key's value changes within a function.
func (k *Key) IsPerAddress() bool { return k.perAddress }

func (k *Key) isOfContext() bool { return k.ofContext != nil || k.ofTrait != nil }

// Format spells a value. The result is as recorded: clean it before printing.
func (k *Key) Format(v *Value, style Style) string {
	if k.format == nil {
		return v.Text
	}
	return k.format(v, style)
}

// The names of the keys that other code looks for.
const (
	KeyComm       = "comm"
	KeyObject     = "dso"
	KeySymbol     = "symbol"
	KeySymbolPlus = "symoff"
	KeyLine       = "srcline"
	KeyParent     = "parent"
)

// Keys returns every sort key.
func Keys() []*Key {
	thread := func(p *Profile, c *Context) Value {
		return Value{Number: uint64(c.Tid), Scope: fmt.Sprintf("%7d:%s", c.Tid, p.LastComm(c))}
	}
	process := func(p *Profile, c *Context) Value { return thread(p, &Context{Tid: c.Pid, Host: c.Host}) }
	scope := func(v *Value, _ Style) string { return v.Scope }
	keys := []*Key{
		{Name: "pid", Title: "    Pid:Command", NeedsThreads: true, ofContext: thread, format: scope},
		{Name: "tid", Title: "    Tid:Command", NeedsThreads: true, ofContext: thread, format: scope},
		{Name: "tgid", Title: "   Tgid:Command", NeedsThreads: true, ofContext: process, format: scope},
		{Name: KeyComm, Title: "Command", ofContext: func(p *Profile, c *Context) Value { return Value{Text: p.Comm(c)} }},
		{Name: KeyObject, Title: "Shared Object", ofSite: objectValue},
		{Name: KeySymbol, Title: "Symbol", ofSite: symbolValue, format: formatSymbol},
		{Name: KeySymbolPlus, Title: "Symbol Offset", ofSite: offsetValue, perAddress: true, format: formatOffset},
		{Name: KeyParent, Title: "Parent symbol"},
		{Name: "cpu", Title: "CPU", NeedsCPU: true, ofContext: cpuValue, format: formatCPU},
		{Name: KeyLine, Title: "Source:Line", NeedsLines: true, ofSite: lineValue, perAddress: true},
		{Name: "srcfile", Title: "Source File", NeedsLines: true, ofSite: fileValue, perAddress: true},
		{Name: "time", Title: "Time", NeedsTime: true, ofContext: timeValue, format: formatTime},
		{Name: "host", Title: "Host", NeedsThreads: true, ofContext: func(p *Profile, c *Context) Value { return Value{Text: p.Hosts[c.Host]} }},
	}
	return slices.Concat(keys, accessKeys(), branchKeys(), rareKeys())
}

// KeysNamed returns the keys with these names, which must exist.
func KeysNamed(names ...string) []*Key {
	all, keys := Keys(), make([]*Key, len(names))
	for i, name := range names {
		for _, key := range all {
			if key.Name == name {
				keys[i] = key
			}
		}
	}
	return keys
}

func objectValue(s Site, style Style) Value { return Value{Text: s.ObjectName(style.ObjectPaths)} }

func symbolValue(s Site, style Style) Value {
	v := Value{Text: s.Function(s.Depth), Scope: s.ObjectName(style.ObjectPaths), Mode: s.Mode, Inlined: s.IsInlined()}
	switch {
	case style.OnlyNames && v.Text == "":
		v.Scope, v.Inlined = "", false
	case style.OnlyNames:
		v.Inlined = false
	case v.Text == "":
		v.Number = s.Relative(s.Offset)
	case !v.Inlined && !s.merged:
		v.Number = s.Symbol.Start
	}
	return v
}

// Is reports whether a value of KeySymbol stands for the site's function, whichever way it spells the object.
func (s Site) Is(function *Value) bool {
	return s.Function(s.Depth) == function.Text && (symbolValue(s, Style{}) == *function || symbolValue(s, Style{ObjectPaths: true}) == *function)
}

// FunctionLabel spells the value of KeySymbol without its mode, and an unnamed one in few digits.
func FunctionLabel(v *Value) string {
	switch {
	case v.Inlined:
		return v.Text + " (inlined)"
	case v.Text != "":
		return v.Text
	case v.Number == 0:
		return "0"
	}
	return "0x" + strconv.FormatUint(v.Number, 16)
}

func modePrefix(v *Value) string { return "[?] [k] [.] [H] [g] [u] [?] [?] "[4*(v.Mode&7):][:4] }

func formatSymbol(v *Value, _ Style) string {
	if v.Text == "" {
		return string(appendUnnamed(append(make([]byte, 0, 32), modePrefix(v)...), v.Number))
	}
	return modePrefix(v) + FunctionLabel(v)
}

func offsetValue(s Site, style Style) Value {
	style.OnlyNames = false
	v := symbolValue(s, style)
	if v.Text != "" {
		v.Number = s.Offset - s.Symbol.Start
	}
	return v
}

func formatOffset(v *Value, style Style) string {
	if v.Text == "" {
		return formatSymbol(v, style)
	}
	return fmt.Sprintf("%s%s+%#x", modePrefix(v), v.Text, v.Number)
}

func lineValue(s Site, style Style) Value {
	text := FormatLine(s.Line(s.Depth), style.SourcePaths)
	switch {
	case text != "":
	case s.Place.Object == nil:
		text = "??:0"
	case s.Symbol.Name != "":
		text = fmt.Sprintf("%s+%d", s.Symbol.Name, s.Offset-s.Symbol.Start)
	default:
		text = fmt.Sprintf("%s[%x]", s.ObjectName(false), s.Relative(s.Offset))
	}
	return Value{Text: text}
}

func fileValue(s Site, style Style) Value {
	file := s.Line(s.Depth).File
	if file != "" && !style.SourcePaths {
		file = path.Base(file)
	}
	return Value{Text: file}
}

func cpuValue(_ *Profile, c *Context) Value { return Value{Number: uint64(c.CPU)} }

func formatCPU(v *Value, _ Style) string { return fmt.Sprintf("%.3d", int32(v.Number)) }

func timeValue(_ *Profile, c *Context) Value { return Value{Number: c.Time} }

func formatTime(v *Value, style Style) string {
	if style.Nanoseconds {
		return fmt.Sprintf("%d.%09d", v.Number/1e9, v.Number%1e9)
	}
	return fmt.Sprintf("%d.%06d", v.Number/1e9, v.Number%1e9/1e3)
}
