package annotation

import (
	"errors"
	"sort"
	"strings"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

// bpfFunction is one compiled function, with the lines of its whole program.
type bpfFunction struct {
	perfdata.BPFFunction
	lines []perfdata.BPFLine
}

// bpfKey has the name too, because the kernel reuses addresses. Its first part is a hash of the program.
type bpfKey struct {
	address uint64
	tag     string
}

const bpfPrefix = "bpf_prog_"

func keyOfBPF(address uint64, name string) bpfKey {
	tag, _, _ := strings.Cut(strings.TrimPrefix(name, bpfPrefix), "_")
	return bpfKey{address, tag}
}

func (a *Annotator) bpfCode(f Function) (*code, error) {
	if !strings.HasPrefix(f.Name, bpfPrefix) {
		return nil, errors.New("it is code that the kernel generated, but not a BPF program, and no recording holds such code; annotate the functions that it calls")
	}
	if a.bpf == nil {
		a.bpf = map[bpfKey]bpfFunction{}
		for _, program := range a.header.BPFCode() {
			for _, function := range program.Functions {
				a.bpf[bpfKey{function.Address, program.Tag}] = bpfFunction{function, program.Lines}
				a.bpf[keyOfBPF(function.Address, function.Name)] = bpfFunction{function, program.Lines}
			}
		}
	}
	function := a.bpf[keyOfBPF(f.Start, f.Name)]
	if len(function.Code) == 0 {
		return nil, errors.New("the recording does not hold this BPF program's code; record as root, to a file and to the end, and keep the program loaded for at least 0.2 s")
	}
	c := &code{machine: a.recordedMachine(), bytes: function.Code, address: f.Start, name: a.kernelName, texts: map[position]string{}}
	lines := function.lines[sort.Search(len(function.lines), func(i int) bool { return function.lines[i].Address >= f.Start }):]
	lines = lines[:sort.Search(len(lines), func(i int) bool { return lines[i].Address >= f.End })]
	for _, line := range lines {
		c.texts[position{string(line.File), line.Number}] = string(line.Text)
	}
	c.noLines = f.Name + " has no BTF lines, so there is no source; compile it with clang -g, and load it with its BTF"
	c.line = func(distance uint64) (line symbol.Line) {
		if i := sort.Search(len(lines), func(i int) bool { return lines[i].Address > f.Start+distance }); i > 0 {
			line.File, line.Line = string(lines[i-1].File), lines[i-1].Number
		}
		return line
	}
	return c, nil
}

// kernelName names what a BPF program calls, if only one thing was ever at that address.
func (a *Annotator) kernelName(address uint64) (name string, distance uint64) {
	var covering *timeline.Object
	for _, object := range a.profile.Timeline.Objects() {
		if object.Guest || address-object.Start >= object.Size {
			continue
		}
		switch {
		case covering == nil || covering.Kind == locate.KindKernel: // whose range may be all of the kernel's half
			covering = object
		case object.Kind != locate.KindKernel && object.Path != covering.Path:
			return "", 0
		}
	}
	if covering == nil {
		return "", 0
	}
	found, ok := a.resolver.Table(covering).Lookup(address, 0)
	if !ok {
		return "", 0
	}
	return found.Name, address - found.Start
}
