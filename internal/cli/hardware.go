package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/view/text"
)

const (
	branchSort  = "comm,dso_from,symbol_from,symbol_to,cycles"
	historySort = "srcline,symbol,dso," + text.HistoryPredicted + "," + text.HistoryAborted + "," + text.HistoryCycles
	accessSort  = "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,local_p_stage_cyc"
)

const noCycles = "no branch has a count of cycles; that takes a processor that times them, such as Intel's since Skylake"

var errNoBranches = errors.New("this recording has no branch stacks; record with -b, on a processor that keeps them")

// hardwareFlags make a report one of branches or of memory accesses.
type hardwareFlags struct {
	flags                             *pflag.FlagSet // nil in a command that has none of these options
	branches, history, blocks, memory bool
}

func (f *hardwareFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	flags.BoolVarP(&f.branches, "branch-stack", "b", false, "make rows of branches, as is the default if they were recorded; --no-branch-stack makes rows of samples")
	flags.BoolVar(&f.history, "branch-history", false, "show the branches that led to each sample as its call graph")
	flags.BoolVar(&f.blocks, "total-cycles", false, "list the blocks of straight code by the cycles that they took")
	flags.BoolVar(&f.memory, "mem-mode", false, "make rows of memory accesses, weighted by their latency")
}

func anyEventHas(header *perfdata.Header, fields abi.SampleType) bool {
	return slices.ContainsFunc(header.Events, func(e *perfdata.Event) bool { return e.Attr.SampleType.Has(fields) })
}

// mode returns what a report sums, or zero for plain samples, and the keys that it sorts by unless told.
func (f *hardwareFlags) mode(header *perfdata.Header) (mode profile.TraitParts, sort string, err error) {
	hasBranches := slices.ContainsFunc(header.Events, analyze.HasBranches)
	switch {
	case f.memory && (f.branches || f.history || f.blocks), f.history && f.blocks:
		return 0, "", usagef("choose one of --mem-mode, --branch-stack, --branch-history and --total-cycles")
	case f.memory && !anyEventHas(header, abi.SampleDataSrc):
		return 0, "", errors.New("this recording does not describe memory accesses; record a load or store event with -d and -W")
	case f.memory:
		return profile.Accesses, accessSort, nil
	case (f.history || f.blocks) && !hasBranches, f.branches && !anyEventHas(header, abi.SampleBranchStack):
		return 0, "", errNoBranches
	case f.history:
		return profile.Histories, historySort, nil
	case f.branches, f.blocks, hasBranches && f.flags != nil && !f.flags.Changed("branch-stack"):
		return profile.Branches, branchSort, nil
	}
	return 0, defaultSort, nil
}

// plan adds to a plan the parts of each sample's trait that its mode and its columns need.
func (f *hardwareFlags) plan(p *tablePlan, header *perfdata.Header, mode profile.TraitParts) error {
	p.grain.Traits, p.grain.Blocks, p.report.Mode, p.report.Blocks = mode, f.blocks, mode, f.blocks
	switch mode {
	case profile.Branches:
		if p.report.CallGraph.Mode = text.GraphNone; p.query.Filter.PicksPlaces() {
			p.grain.Traits |= profile.SampledPlace
		}
	case profile.Histories:
		p.report.CallGraph.UseAddresses()
	}
	for _, column := range p.report.Layout.Shown {
		if err := checkColumn(&column, header, mode); err != nil {
			return err
		}
		p.grain.Traits |= column.Parts
	}
	return nil
}

// explain says what a report on branches had to leave out.
func (f *hardwareFlags) explain(cmd *cobra.Command, plan *tablePlan, p *profile.Profile, events []*perfdata.Event) {
	if plan.report.Mode != profile.Branches {
		return
	}
	if f.blocks && !p.HasRuns() {
		notice(cmd, noCycles)
	}
	for _, event := range events {
		if !event.Attr.SampleType.Has(abi.SampleBranchStack) && !event.Attr.IsSoftware(abi.SoftwareDummy) {
			notice(cmd, "the event %s has no branches; --no-branch-stack shows its samples", event.Name)
		}
	}
}

func checkColumn(column *text.Column, header *perfdata.Header, mode profile.TraitParts) error {
	switch missing := column.Parts &^ mode; {
	case missing.Has(profile.Branches):
		return usagef("the key %s is for a report on branches: record with -b, and report with -b", column.Name)
	case missing.Has(profile.Histories):
		return usagef("the key %s needs --branch-history", column.Name)
	case column.Parts.Has(profile.Parallelism) && !analyze.HasSwitches(header):
		return analyze.ErrNoSwitches
	case mode == profile.Accesses:
		return nil // its usual keys go beyond what many processors record
	}
	for _, need := range []struct {
		part   profile.TraitParts
		fields abi.SampleType
		option string
	}{
		{profile.Weights, abi.SampleWeight | abi.SampleWeightStruct, "-W"},
		{profile.Cgroups, abi.SampleCgroup, "--all-cgroups"},
		{profile.Sockets, abi.SampleCPU, "--sample-cpu or -a"},
		{profile.DataSources, abi.SampleDataSrc, "-d"},
		{profile.DataAddresses, abi.SampleAddr, "-d"},
		{profile.PhysicalAddresses, abi.SamplePhysAddr, "perf's --phys-data"},
		{profile.PageSizes, abi.SampleDataPageSize | abi.SampleCodePageSize, "perf's --data-page-size or --code-page-size"},
	} {
		if column.Parts.Has(need.part) && !anyEventHas(header, need.fields) {
			return usagef("this recording has nothing for the key %s; record with %s", column.Name, need.option)
		}
	}
	return nil
}
