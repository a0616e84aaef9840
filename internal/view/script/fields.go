package script

import (
	"fmt"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
)

// fields is a set of the things that a line can show.
type fields uint64

const (
	fieldComm fields = 1 << iota
	fieldTid
	fieldPid
	fieldTime
	fieldCPU
	fieldMisc
	fieldPeriod
	fieldEvent
	fieldTrace
	fieldIP
	fieldSymbol
	fieldSymbolOffset
	fieldObject
	fieldObjectOffset
	fieldLine
	fieldAddr
	fieldWeight
	fieldInstructionLatency
	fieldRetireLatency
	fieldIntrRegs
	fieldUserRegs
	fieldPhysAddr
	fieldDataPageSize
	fieldCodePageSize
	fieldDataSource
	fieldBranches
	fieldBranchSymbols
	fieldBranchOffsets
	fieldTimeOfDay
	fieldCgroup
	fieldInstruction
	fieldInstructionLength
	fieldDisassembly
	fieldSource

	codeFields    = fieldInstruction | fieldInstructionLength | fieldDisassembly
	branchFields  = fieldBranches | fieldBranchSymbols | fieldBranchOffsets
	placeFields   = fieldIP | fieldSymbol | fieldSymbolOffset | fieldObject
	headingFields = fieldComm | fieldTid | fieldCPU | fieldTime | fieldEvent
	// namelessFields are those that need no symbols.
	namelessFields = headingFields | fieldPid | fieldMisc | fieldPeriod | fieldIP | fieldObject | fieldIntrRegs | fieldUserRegs | fieldTimeOfDay | fieldCgroup
	memoryFields   = fieldAddr | fieldDataSource | fieldWeight | fieldInstructionLatency | fieldRetireLatency | fieldPhysAddr | fieldDataPageSize | fieldCodePageSize
)

func (f fields) has(some fields) bool { return f&some != 0 }

// field describes one of the fields.
type field struct {
	name  string
	bit   fields
	needs abi.SampleType // any of these
	fix   string         // the option of record that gives it
}

var knownFields = [...]field{
	{"comm", fieldComm, 0, ""},
	{"tid", fieldTid, abi.SampleTID, ""},
	{"pid", fieldPid, abi.SampleTID, ""},
	{"time", fieldTime, abi.SampleTime, "-T"},
	{"cpu", fieldCPU, abi.SampleCPU, "--sample-cpu"},
	{"misc", fieldMisc, 0, ""},
	{"period", fieldPeriod, 0, ""},
	{"event", fieldEvent, 0, ""},
	{"trace", fieldTrace, 0, ""},
	{"ip", fieldIP, abi.SampleIP, ""},
	{"sym", fieldSymbol, 0, ""},
	{"symoff", fieldSymbolOffset, 0, ""},
	{"dso", fieldObject, 0, ""},
	{"dsoff", fieldObjectOffset, 0, ""},
	{"srcline", fieldLine, 0, ""},
	{"addr", fieldAddr, abi.SampleAddr, "-d"},
	{"weight", fieldWeight, abi.SampleWeight | abi.SampleWeightStruct, "-W"},
	{"ins_lat", fieldInstructionLatency, abi.SampleWeightStruct, "-W"},
	{"retire_lat", fieldRetireLatency, abi.SampleWeightStruct, "-W"},
	{"iregs", fieldIntrRegs, abi.SampleRegsIntr, ""},
	{"uregs", fieldUserRegs, abi.SampleRegsUser, "--call-graph dwarf"},
	{"phys_addr", fieldPhysAddr, abi.SamplePhysAddr, ""},
	{"data_page_size", fieldDataPageSize, abi.SampleDataPageSize, ""},
	{"code_page_size", fieldCodePageSize, abi.SampleCodePageSize, ""},
	{"data_src", fieldDataSource, abi.SampleDataSrc, "-d"},
	{"brstack", fieldBranches, abi.SampleBranchStack, "-b"},
	{"brstacksym", fieldBranchSymbols, abi.SampleBranchStack, "-b"},
	{"brstackoff", fieldBranchOffsets, abi.SampleBranchStack, "-b"},
	{"tod", fieldTimeOfDay, abi.SampleTime, "-T"},
	{"cgroup", fieldCgroup, abi.SampleCgroup, "--all-cgroups"},
	{"insn", fieldInstruction, abi.SampleIP, ""},
	{"insnlen", fieldInstructionLength, abi.SampleIP, ""},
	{"disasm", fieldDisassembly, abi.SampleIP, ""},
	{"srccode", fieldSource, abi.SampleIP, ""},
}

// FieldNames lists what -F accepts.
func FieldNames() (names []string) {
	for _, f := range knownFields {
		names = append(names, f.name)
	}
	return names
}

// Selection is the value of -F: changes to each event's usual fields, applied in order.
type Selection struct{ changes []change }

type change struct {
	kind          string // of event; empty for all
	replace       bool
	added, remove fields
}

// Set adds one [KIND:]FIELD,... whose fields either all have a sign, or replace the usual ones.
func (s *Selection) Set(text string) error {
	var c change
	if kind, rest, found := strings.Cut(text, ":"); found {
		if !slices.Contains([]string{"hw", "sw", "trace", "raw", "break"}, kind) {
			return fmt.Errorf("%q is not a kind of event: write hw, sw, trace, raw or break", kind)
		}
		c.kind, text = kind, rest
	}
	words, signed := strings.Fields(strings.ReplaceAll(text, ",", " ")), 0
	for _, word := range words {
		name := strings.TrimLeft(word, "+-")
		at := slices.Index(FieldNames(), name)
		if at < 0 {
			return fmt.Errorf("field %q is not supported%s\nThe fields are: %s", name,
				safetext.Suggest(name, FieldNames()), strings.Join(FieldNames(), ", "))
		}
		if name != word {
			signed++
		}
		if word[0] == '-' {
			c.remove |= knownFields[at].bit
		} else {
			c.added |= knownFields[at].bit
		}
	}
	if c.replace = signed == 0; !c.replace && signed < len(words) {
		return fmt.Errorf("give every field a + or a - to change the usual ones, or none to replace them")
	}
	s.changes = append(s.changes, c)
	return nil
}

// String is part of pflag.Value.
func (*Selection) String() string { return "" }

// Type is part of pflag.Value.
func (*Selection) Type() string { return "list" }

func kindOf(event *perfdata.Event) string {
	switch event.Attr.Type {
	case abi.TypeSoftware:
		return "sw"
	case abi.TypeTracepoint:
		return "trace"
	case abi.TypeRaw:
		return "raw"
	case abi.TypeBreakpoint:
		return "break"
	}
	return "hw"
}

func usualFields(event *perfdata.Event, stacks bool) fields {
	switch kind := kindOf(event); {
	case kind == "raw":
		return headingFields | fieldPeriod | placeFields | memoryFields
	case kind != "trace":
		return headingFields | fieldPeriod | placeFields
	case stacks && analyze.HasStacks(event):
		return headingFields | fieldTrace | placeFields
	}
	return headingFields | fieldTrace
}

// resolve returns each event's fields. A field that an event lacks is left out,
// and it is an error to ask for one that every event lacks.
func (s *Selection) resolve(events []*perfdata.Event, stacks bool) ([]fields, error) {
	shown := make([]fields, len(events))
	var asked, found fields
	for i, event := range events {
		shown[i] = usualFields(event, stacks)
		for _, c := range s.changes {
			if c.kind == "" || c.kind == kindOf(event) {
				if c.replace {
					shown[i] = 0
				}
				shown[i], asked = shown[i]&^c.remove|c.added, asked&^c.remove|c.added
			}
		}
		for _, f := range knownFields {
			if f.needs == 0 || event.Attr.SampleType.Has(f.needs) {
				found |= f.bit
			} else {
				shown[i] &^= f.bit
			}
		}
	}
	for _, f := range knownFields {
		if missing := asked &^ found; missing.has(f.bit) {
			fix := ""
			if f.fix != "" {
				fix = ", or record with " + f.fix
			}
			return nil, fmt.Errorf("no event in this recording has the field %s: leave it out of -F%s", f.name, fix)
		}
	}
	return shown, nil
}
