package profile

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
)

// Filter picks samples by their thread and by the code that was sampled. An empty list picks everything.
type Filter struct {
	Comms, Objects, Symbols []string
	Pids, Tids              []int32
	Sockets, Parallelisms   []int  // for a profile whose traits have them
	SymbolPart              string // a part of the function's name
	HideUnnamed             bool
	Sides
}

// Sides can leave out the code of a KVM host, or that of its guests.
type Sides struct{ NoHost, NoGuests bool }

func picks[T comparable](list []T, value T) bool {
	return len(list) == 0 || slices.Contains(list, value)
}

// PicksIDs reports whether the filter needs a profile that keeps threads apart.
func (f *Filter) PicksIDs() bool { return len(f.Pids)+len(f.Tids) > 0 }

// PicksPlaces reports whether the filter looks at the sampled code at all.
func (f *Filter) PicksPlaces() bool {
	return len(f.Objects) > 0 || f.PicksNames() || f.NoHost || f.NoGuests
}

// PicksNames reports whether the filter looks at functions' names.
func (f *Filter) PicksNames() bool { return len(f.Symbols) > 0 || f.SymbolPart != "" || f.HideUnnamed }

// KeepsThread reports whether a thread's samples pass.
func (f *Filter) KeepsThread(comm string, pid, tid int32) bool {
	return picks(f.Comms, comm) && picks(f.Pids, pid) && picks(f.Tids, tid)
}

// KeepsPlace reports whether samples of a place pass. Code with no name goes by its offset, as a report shows it.
func (f *Filter) KeepsPlace(frame *Frame, place *Place) bool {
	if guest := frame.Mode.IsGuest(); guest && f.NoGuests || !guest && f.NoHost {
		return false
	}
	name := place.Symbol.Name
	if name == "" && f.HideUnnamed || !strings.Contains(name, f.SymbolPart) {
		return false
	}
	if name == "" && len(f.Symbols) > 0 {
		name = unnamedText(place.Relative(frame.Offset))
	}
	named := len(f.Symbols) == 0 || slices.ContainsFunc(f.Symbols, func(typed string) bool { return IsCalled(name, typed) })
	return named && (picks(f.Objects, place.ObjectName(false)) || picks(f.Objects, place.ObjectName(true)))
}

// IsCalled reports whether a function has the name that a user typed, with or without its C++ parameters.
func IsCalled(name, typed string) bool {
	rest, found := strings.CutPrefix(name, typed)
	return found && (rest == "" || rest[0] == '(' && !strings.Contains(rest, ")::"))
}

func unnamedText(offset uint64) string { return string(appendUnnamed(nil, offset)) }

func appendUnnamed(dst []byte, offset uint64) []byte {
	if offset != 0 { // as C's %#.16x has it
		dst = append(dst, "0x"...)
	}
	return hex.AppendEncode(dst, binary.BigEndian.AppendUint64(make([]byte, 0, 8), offset))
}

// keepsCircumstances reports whether a context passes those parts of a filter.
func (p *Profile) keepsCircumstances(f *Filter, c *Context) bool {
	return c.Trait == 0 || picks(f.Sockets, int(p.Trait(c).Socket)) && picks(f.Parallelisms, int(p.Trait(c).Parallelism))
}
