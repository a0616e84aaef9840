package script

import (
	"fmt"
	"strconv"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/dense"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// branchEnd is the text of a frame at either end of a branch.
type branchEnd struct {
	symbol, offset string
	object         string // with its space and brackets
}

func (f *formatter) branchEnd(address uint64) *branchEnd {
	id := f.worker.LocateBranch(address)
	end := dense.At(&f.branchEnds, id)
	if end.symbol != "" {
		return end
	}
	frame, place := f.worker.Frame(id), f.worker.Describe(id, profile.Detail{})
	offset := frame.Offset
	if place.Object != nil {
		offset = f.worker.Resolver.Table(place.Object).Address(place.Relative(offset))
	}
	*end = branchEnd{profile.UnknownName, fmt.Sprintf("%#x", offset), " (" + safetext.Clean(place.ObjectName(true)) + ")"}
	if name := place.Symbol.Name; name != "" {
		end.symbol = fmt.Sprintf("%s+%#x", safetext.Clean(name), frame.Offset-place.Symbol.Start)
	}
	return end
}

func (f *formatter) appendBranchEnd(dst []byte, p *plan, address uint64) []byte {
	switch {
	case p.has(fieldBranches):
		dst = strconv.AppendUint(append(dst, "0x"...), address, 16)
	case p.has(fieldBranchSymbols):
		dst = append(dst, f.branchEnd(address).symbol...)
	default:
		dst = append(dst, f.branchEnd(address).offset...)
	}
	if p.has(fieldObject) {
		dst = append(dst, f.branchEnd(address).object...)
	}
	return append(dst, '/')
}

func flag(isSet bool, letter byte) byte {
	if isSet {
		return letter
	}
	return '-'
}

// appendBranches appends FROM/TO/PREDICTION/IN_TX/ABORT/CYCLES/KIND/SPECULATION for each branch, newest first.
func (f *formatter) appendBranches(dst []byte, p *plan, s *analyze.Sample) []byte {
	for i := range s.Branches.Len() {
		b := s.Branches.At(i)
		dst = f.appendBranchEnd(f.appendBranchEnd(append(dst, ' '), p, b.From), p, b.To)
		prediction := flag(b.Mispredicted, 'M')
		if b.Predicted {
			prediction = 'P'
		}
		if dst = append(dst, prediction); b.NotTaken {
			dst = append(dst, 'N')
		}
		dst = strconv.AppendUint(append(dst, '/', flag(b.InTx, 'X'), '/', flag(b.Aborted, 'A'), '/'), uint64(b.Cycles), 10)
		dst = append(append(append(dst, '/'), b.Kind().String()...), '/')
		dst = append(append(dst, b.SpeculationName()...), ' ')
	}
	return dst
}

// appendDataSource spells each distinct value once: hardware gives a few dozen.
func (f *formatter) appendDataSource(dst []byte, d abi.DataSource) []byte {
	cached := &f.dataSources[dense.Slot(uint64(d), dataSourceBits)]
	if cached.text == nil || cached.value != uint64(d) {
		words := fmt.Sprintf("|OP %s|LVL %s|SNP %s|TLB %s|LCK %s|BLK  %s", d.Operation(), d.Level(), d.Snoop(), d.TLB(), d.Locked(), d.Blocked())
		*cached = cachedNumber{uint64(d), fmt.Appendf(nil, "%16x %-79s", uint64(d), words)}
	}
	return append(dst, cached.text...)
}
