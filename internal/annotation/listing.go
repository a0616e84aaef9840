package annotation

import (
	"fmt"
	"slices"
	"sort"

	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/symbol"
)

// Listing is one function, annotated. Every list of weights in it has a column for each of Events.
type Listing struct {
	Function
	Events       []int32
	Local        []profile.Weight // the function's samples
	Global       []profile.Weight // the recording's
	Address      uint64           // of the first instruction, in the object's file
	Instructions []Instruction
	Timed        bool     // some instruction has a Timing
	Notes        []string // what the reader must know, such as that a source is missing or has changed
}

// Instruction is one instruction with all that is known about it.
type Instruction struct {
	disasm.Instruction
	Timing
	Weights []profile.Weight
	Line    symbol.Line  // File is empty if it is not known
	Source  []SourceLine // to show before it; empty while the line stays the same

	// Where Reference says that there is a target.
	TargetName   string // the symbol that covers it, if any
	TargetOffset uint64 // from that symbol's start
	TargetIndex  int    // of the instruction that a jump inside the function goes to; otherwise NoIndex
	Unlinked     bool   // a module is not yet linked, so Target means nothing

	Jumps int // how many of the function's jumps come here
}

// NoIndex is the index of no instruction.
const NoIndex = -1

// SourceLine is one line of a source file.
type SourceLine struct {
	File    string // as compiled
	Number  int
	Text    string
	Missing bool // there is no such file or line, so Text is empty
}

// Annotate lists a function, which need not have samples. An error says why it cannot, and what to do.
func (a *Annotator) Annotate(function Function, events []int32) (*Listing, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	l := &Listing{Function: function, Events: events, Global: a.Totals(events), Local: make([]profile.Weight, len(events))}
	if err := parallel.Guard(func() error { return a.fill(l) }); err != nil {
		return nil, fmt.Errorf("cannot annotate %s: %w", function.Name, err)
	}
	return l, nil
}

func (a *Annotator) fill(l *Listing) error {
	code, err := a.code(l.Function)
	if err != nil {
		return err
	}
	l.Address = code.address
	// Opening the line tables takes longer than decoding, so it goes side by side with it.
	err = parallel.Both(func() error { return a.decode(l, code) }, func() error {
		if !a.options.NoLines {
			code.line(0)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, h := range a.hits[l.Start] {
		function, _ := a.functionOf(h)
		column, index := slices.Index(l.Events, h.event), l.IndexOf(a.profile.Frames[h.frame].Offset)
		if function == l.Function && column >= 0 && index != NoIndex {
			l.Instructions[index].Weights[column].Add(h.Weight)
			l.Local[column].Add(h.Weight)
		}
	}
	if a.time(l); !a.options.NoLines {
		for i := range l.Instructions {
			l.Instructions[i].Line = code.line(l.Instructions[i].Address - l.Address)
		}
		a.interleave(l, code)
		if !slices.ContainsFunc(l.Instructions, func(in Instruction) bool { return in.Line.File != "" }) {
			l.Notes = append(l.Notes, code.noLines)
		}
	}
	return nil
}

func (a *Annotator) decode(l *Listing, code *code) error {
	decoded, err := a.disassemble(code)
	if err != nil {
		return err
	}
	columns := len(l.Events)
	weights := make([]profile.Weight, len(decoded)*columns)
	l.Instructions = make([]Instruction, len(decoded))
	for i := range decoded {
		l.Instructions[i] = Instruction{Instruction: decoded[i], Weights: weights[i*columns:][:columns], TargetIndex: NoIndex}
	}
	for i := range l.Instructions {
		if in := &l.Instructions[i]; !code.relocate(in) && in.Reference != disasm.NoTarget && !in.PageOnly {
			l.link(in, code)
		}
	}
	return nil
}

func (l *Listing) link(in *Instruction, code *code) {
	index := l.IndexOf(l.Start + in.Target - l.Address)
	if index == NoIndex {
		in.TargetName, in.TargetOffset = code.name(in.Target)
		return
	}
	in.TargetName, in.TargetOffset = l.Name, in.Target-l.Address
	if target := &l.Instructions[index]; in.Flow == disasm.Jump && in.Reference == disasm.LastOperand && target.Address == in.Target {
		in.TargetIndex = index
		target.Jumps++
	}
}

// IndexOf returns the index of the instruction that covers a frame's offset, or NoIndex.
func (l *Listing) IndexOf(offset uint64) int {
	distance := offset - l.Start
	index := sort.Search(len(l.Instructions), func(i int) bool { return l.Instructions[i].Address-l.Address > distance }) - 1
	if index < 0 || distance-(l.Instructions[index].Address-l.Address) >= uint64(len(l.Instructions[index].Bytes)) {
		return NoIndex
	}
	return index
}

// Hottest returns the index of the instruction with the most weight in the first column.
func (l *Listing) Hottest() (index int) {
	for i := range l.Instructions {
		if l.Instructions[i].Weights[0].Period > l.Instructions[index].Weights[0].Period {
			index = i
		}
	}
	return index
}

// PercentType says what a share is a share of. The zero value is the function's own periods.
type PercentType struct{ Global, Hits bool }

func (t PercentType) String() string {
	scope, unit := "local", "period"
	if t.Global {
		scope = "global"
	}
	if t.Hits {
		unit = "hits"
	}
	return scope + " " + unit
}

// Percent returns a weight's share of a column.
func (l *Listing) Percent(weight profile.Weight, column int, of PercentType) float64 {
	total := l.Local[column]
	if of.Global {
		total = l.Global[column]
	}
	if of.Hits {
		return profile.Percent(weight.Count, total.Count)
	}
	return profile.Percent(weight.Period, total.Period)
}
