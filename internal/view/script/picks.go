package script

import (
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/profile"
)

// Addresses returns those of some functions' names that can be read as run-time addresses.
func Addresses(names []string) (addresses []uint64) {
	for _, name := range names {
		if address, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(name), "0x"), 16, 64); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// addressPicker keeps the samples near some addresses, and those in some functions.
type addressPicker struct {
	analyze.Formatter
	worker    *analyze.Worker
	addresses []uint64
	size      uint64
	functions profile.Filter
	named     map[profile.FrameID]bool
}

// AppendSample is part of analyze.Formatter.
func (a *addressPicker) AppendSample(dst []byte, s *analyze.Sample) []byte {
	id := s.Stack[0]
	if slices.ContainsFunc(a.addresses, func(start uint64) bool { return s.IP-start < a.size }) || once(&a.named, id, func() bool {
		return a.functions.KeepsPlace(a.worker.Frame(id), new(a.worker.Describe(id, profile.Detail{})))
	}) {
		return a.Formatter.AppendSample(dst, s)
	}
	return dst
}

// stackEnd returns the length of a stack up to the first of the functions that stop it.
func (f *formatter) stackEnd(p *plan, stack []profile.FrameID) int {
	for i := 1; i < len(stack); i++ {
		if f.place(p, stack[i]).stops {
			return i + 1
		}
	}
	return len(stack)
}

func (f *formatter) stopsAt(function string) bool {
	return slices.ContainsFunc(f.StopAt, func(typed string) bool { return profile.IsCalled(function, typed) })
}
