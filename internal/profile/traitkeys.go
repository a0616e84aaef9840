package profile

import (
	"fmt"
	"strconv"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/locate"
)

// traitView is a trait with what is needed to name its frames.
type traitView struct {
	*Trait
	profile *Profile
	context *Context
	style   Style
}

func (t traitView) site(frame FrameID) Site { return t.profile.site(t.profile.ownSite(frame)) }

func textKey(name, title string, parts TraitParts, text func(*Trait) string) *Key {
	return &Key{Name: name, Title: title, Parts: parts, ofTrait: func(t traitView) Value { return Value{Text: text(t.Trait)} }}
}

func numberKey(name, title string, parts TraitParts, number func(*Trait) uint64, format func(uint64) string) *Key {
	return &Key{
		Name: name, Title: title, Parts: parts,
		ofTrait: func(t traitView) Value { return Value{Number: number(t.Trait)} },
		format:  func(v *Value, _ Style) string { return format(v.Number) },
	}
}

func decimal(number uint64) string { return strconv.FormatUint(number, 10) }

func mark(holds bool, letter string) string {
	if holds {
		return letter
	}
	return "."
}

// branchEnds returns a key for each end of a branch. The target is the branch's own site.
func branchEnds(name, title string, key Key) []*Key {
	source, target := key, key
	source.Name, source.Title, target.Name, target.Title = name+"_from", "Source "+title, name+"_to", "Target "+title
	if key.NeedsLines {
		source.Title, target.Title = "From "+title, "To "+title
	}
	source.Parts, target.Parts = Branches, Branches
	source.ofSite, source.ofTrait = nil, func(t traitView) Value { return key.ofSite(t.site(t.From), t.style) }
	return []*Key{&source, &target}
}

func branchKeys() []*Key {
	address := func(v *Value, style Style) string {
		if v.Text != "" && v.Number == 0 {
			return formatSymbol(v, style)
		}
		return formatOffset(v, style)
	}
	keys := branchEnds(KeyObject, "Shared Object", Key{ofSite: objectValue})
	keys = append(keys, branchEnds(KeySymbol, "Symbol", Key{ofSite: symbolValue, format: formatSymbol})...)
	keys = append(keys, branchEnds(KeyLine, "Source:Line", Key{ofSite: lineValue, NeedsLines: true, perAddress: true})...)
	keys = append(keys, branchEnds("addr", "Address", Key{ofSite: offsetValue, perAddress: true, format: address})...)
	return append(keys,
		textKey("mispredict", "Branch Mispredicted", Branches, func(t *Trait) string {
			switch {
			case t.Branch.Predicted:
				return "N"
			case t.Branch.Mispredicted:
				return "Y"
			}
			return "N/A"
		}),
		textKey("abort", "Transaction abort", Branches, func(t *Trait) string { return mark(t.Branch.Aborted, "A") }),
		textKey("in_tx", "Branch in transaction", Branches, func(t *Trait) string { return mark(t.Branch.InTx, "T") }),
		numberKey("cycles", "Basic Block Cycles", Branches, func(t *Trait) uint64 { return uint64(t.Branch.Cycles) }, func(cycles uint64) string {
			if cycles == 0 {
				return "-"
			}
			return decimal(cycles)
		}),
	)
}

// weightKeys returns the key of one sample's weight, and the key that shows a row's sum of it.
func weightKeys(name, title string, which int) []*Key {
	local := numberKey("local_"+name, "Local "+title, Weights, func(t *Trait) uint64 { return t.Weights[which] }, decimal)
	summed := *local
	summed.Name, summed.Title, summed.PerSample = name, title, true
	return []*Key{local, &summed}
}

// addressValue names a run-time address by its symbol and offset, if it has a symbol.
func addressValue(site Site, address uint64, style Style) Value {
	v := offsetValue(site, style)
	if v.Text == "" {
		v.Number = address
	}
	return v
}

// cacheLineValue keeps processes apart, since a recording does not say which of their pages are shared.
func cacheLineValue(t traitView) Value {
	site, v := t.site(t.Data), Value{Number: t.Address}
	if v.Mode = site.Mode; !v.Mode.IsKernel() {
		v.Scope = decimal(uint64(t.context.Pid))
	}
	v.Text = modePrefix(&v)
	switch object := site.Place.Object; {
	case object == nil:
		v.Text = "[X] "
	case object.Kind == locate.KindFile:
		v.Number, v.Scope = site.Offset, v.Scope+object.Name
	}
	v.Number &^= t.LineSize - 1
	return v
}

func accessKeys() []*Key {
	source := func(name, title string, text func(abi.DataSource) string) *Key {
		return textKey(name, title, DataSources, func(t *Trait) string { return text(t.Source) })
	}
	data := func(name, title string, value func(traitView) Value, format func(*Value, Style) string) *Key {
		return &Key{Name: name, Title: title, Parts: DataAddresses, ofTrait: value, format: format}
	}
	keys := append(weightKeys("weight", "Weight", 0), weightKeys("ins_lat", "INSTR Latency", 1)...)
	keys = append(keys, weightKeys("retire_lat", "Retire Latency", 2)...)
	keys = append(keys, weightKeys("p_stage_cyc", "Retire Latency", 2)...)
	return append(keys,
		source("mem", "Memory access", abi.DataSource.Level), source("snoop", "Snoop", abi.DataSource.Snoop),
		source("tlb", "TLB access", abi.DataSource.TLB), source("locked", "Locked", abi.DataSource.Locked),
		source("blocked", "Blocked", abi.DataSource.Blocked),
		data("symbol_daddr", "Data Symbol", func(t traitView) Value { return addressValue(t.site(t.Data), t.Address, t.style) }, formatOffset),
		data("dso_daddr", "Data Object", func(t traitView) Value { return objectValue(t.site(t.Data), t.style) }, nil),
		&Key{Name: "dcacheline", Title: "Data Cacheline", Parts: DataAddresses, NeedsThreads: true, ofTrait: cacheLineValue, format: func(v *Value, _ Style) string {
			return v.Text + unnamedText(v.Number)
		}},
		&Key{Name: "symbol_iaddr", Title: "Code Symbol", Parts: CodeAddresses, format: formatOffset, ofTrait: func(t traitView) Value {
			return addressValue(t.site(t.Sampled), t.IP, t.style)
		}},
		&Key{Name: "phys_daddr", Title: "Data Physical Address", Parts: PhysicalAddresses | CodeAddresses, format: formatOffset, ofTrait: func(t traitView) Value {
			return Value{Number: t.Physical, Mode: t.site(t.Sampled).Mode}
		}},
		numberKey("data_page_size", "Data Page Size", PageSizes, func(t *Trait) uint64 { return t.DataPageSize }, abi.PageSize),
		numberKey("code_page_size", "Code Page Size", PageSizes, func(t *Trait) uint64 { return t.CodePageSize }, abi.PageSize),
		numberKey("addr", "Address", CodeAddresses, func(t *Trait) uint64 { return t.IP }, func(ip uint64) string { return fmt.Sprintf("%#x", ip) }),
	)
}
