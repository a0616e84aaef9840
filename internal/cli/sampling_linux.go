package cli

import (
	"cmp"
	"errors"
	"math"
	"os"
	"runtime"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/event"
)

// samplingFlags are the options that say what to sample, how often, and what goes into a sample.
type samplingFlags struct {
	events    eventFlags
	chosen    capture.Sampling
	usual     capture.Sampling // the stacks that -g stands for
	stacks    bool
	anyBranch bool
}

// fieldFlag is a switch that adds fields to every sample.
type fieldFlag struct {
	name, letter string
	fields       abi.SampleType
	what         string
}

func fieldFlags() []fieldFlag {
	weight := abi.SampleWeight
	if runtime.GOARCH == "amd64" {
		weight = abi.SampleWeightStruct
	}
	return []fieldFlag{
		{"data", "d", abi.SampleAddr | abi.SampleDataSrc, "the data address and its source"},
		{"weight", "W", weight, "the event's cost, such as a load's latency"},
		{"timestamp", "T", abi.SampleTime, "the time, which every sample has anyway"},
		{"period", "P", abi.SamplePeriod, "the period, also with -c"},
		{"raw-samples", "R", abi.SampleRaw | abi.SampleCPU, "the event's raw data"},
		{"sample-cpu", "", abi.SampleCPU, "the CPU"},
		{"sample-identifier", "", abi.SampleIdentifier, "the event's id"},
		{"sample-mem-info", "", abi.SampleDataSrc, "the data's source"},
		{"transaction", "", abi.SampleTransaction, "the flags of a hardware transaction"},
		{"phys-data", "", abi.SamplePhysAddr, "the physical data address"},
		{"data-page-size", "", abi.SampleDataPageSize, "the size of the data's page"},
		{"code-page-size", "", abi.SampleCodePageSize, "the size of the code's page"},
	}
}

func (f *samplingFlags) register(flags *pflag.FlagSet) {
	f.events.register(flags)
	o := &f.chosen
	o.ClockID = unix.CLOCK_MONOTONIC // the clock of jitdump files
	flags.FuncP("freq", "F", "take `HZ` samples a second of CPU time, or max (default 4000, and 1000 with -g)", f.setFrequency)
	flags.Uint64VarP(&o.Period, "count", "c", 0, "take a sample every `N` events")
	flags.BoolVarP(&f.stacks, "stacks", "g", false, "record whole stacks; the same as --call-graph auto")
	flags.Func("call-graph", "record stacks by this `METHOD`: auto, fp[,DEPTH], dwarf[,BYTES], lbr or no", func(text string) error { return setCallGraph(o, text) })
	flags.Func(usualMethodFlag, "", func(text string) error { return setCallGraph(&f.usual, text) })
	flags.Func(usualDumpFlag, "", func(text string) error {
		var dwarf capture.Sampling
		err := setCallGraph(&dwarf, "dwarf,"+text)
		f.usual.StackDump = dwarf.StackDump
		return err
	})
	flags.Lookup(usualMethodFlag).Hidden, flags.Lookup(usualDumpFlag).Hidden = true, true
	flags.BoolVar(&o.UserStacks, "user-callchains", false, "leave the kernel's frames out of stacks")
	flags.BoolVar(&o.KernelStacks, "kernel-callchains", false, "leave the user's frames out of stacks")
	flags.Func("user-regs", "record these `REGISTERS` of the user's code, as in ax,di", setRegisters(&o.UserRegisters))
	flags.FuncP("intr-regs", "I", "record these `REGISTERS` of the sampled code, the user's or the kernel's", setRegisters(&o.InterruptRegisters))
	optionalValue(flags, "user-regs", "all")
	optionalValue(flags, "intr-regs", "all")
	flags.BoolVarP(&f.anyBranch, "branch-any", "b", false, "record the last branches; the same as -j any")
	flags.FuncP("branch-filter", "j", "record the last branches of these `KINDS`, as in any_call,u", f.setBranches)
	flags.FuncP("mmap-pages", "m", "give each CPU a buffer of `SIZE`, in pages or as in 8M (default: enough for the rate)", f.setRing)
	flags.FuncP("clockid", "k", "take times from this `CLOCK`: monotonic (the default), monotonic_raw, realtime, boottime or tai", f.setClock)
	flags.BoolVarP(&o.NoInherit, "no-inherit", "i", false, "leave out new threads and child processes")
	flags.BoolVarP(&o.ThreadCounts, "stat", "s", false, "record each thread's count when it ends")
	flags.BoolVar(&o.Switches, "switch-events", false, "record every context switch")
	flags.BoolVar(&o.Namespaces, "namespaces", false, "record the namespaces of new tasks")
	flags.BoolVar(&o.Switches, "latency", false, "the same as --switch-events")
	flags.BoolVar(&o.NoInherit, "per-thread", false, "the same as -i; each CPU still has one buffer")
	flags.BoolVar(&o.Cgroups, "all-cgroups", false, "record each sample's cgroup")
	flags.BoolVar(&o.DataMappings, "data-mmap", false, "record the mappings of data too")
	flags.BoolVar(&o.RunningTimes, "running-time", false, "record for how long each count of :S was enabled and running")
	flags.BoolVarP(&o.NoSamples, "no-samples", "n", false, "take no samples, and keep the other records")
	flags.BoolVar(&o.Unbuffered, "no-buffering", false, "write each sample as soon as it is taken")
	flags.Func("synth", "describe only these `KINDS` of what was there before: no, task, mmap, cgroup or all", func(text string) error { return setSynthesis(o, text) })
	flags.BoolFunc("exclude-perf", "leave perfx's own hits out of the tracepoint before it", f.excludeSelf)
	for _, field := range fieldFlags() {
		flags.BoolP(field.name, field.letter, false, "record "+field.what)
	}
}

// resolve returns the choices of events, best first, and how to sample them.
func (f *samplingFlags) resolve(flags *pflag.FlagSet, target capture.Target) (choices [][]event.Event, o capture.Sampling, err error) {
	o = f.chosen
	switch {
	case o.Frequency != 0 && o.Period != 0:
		return nil, o, usagef("-F and -c both set the rate; give one of them")
	case o.UserStacks && o.KernelStacks:
		return nil, o, usagef("--user-callchains and --kernel-callchains leave no frames; give one of them")
	case flags.Changed("count") && (o.Period == 0 || o.Period > math.MaxInt64):
		return nil, o, usagef("-c takes a number of events from 1 to 2^63-1")
	}
	for _, field := range fieldFlags() {
		switch on, _ := flags.GetBool(field.name); {
		case on:
			o.Fields |= field.fields
		case flags.Changed(field.name) && field.fields == abi.SampleTime:
			return nil, o, usagef("option --no-timestamp is not supported: without times, samples cannot be matched with the right mappings")
		case flags.Changed(field.name) && field.fields == abi.SamplePeriod:
			o.Without |= field.fields
		}
	}
	if (f.stacks || o.OffCPU) && o.CallGraph == "" {
		o.CallGraph, o.MaxStack = cmp.Or(f.usual.CallGraph, capture.CallGraphAuto), f.usual.MaxStack
	}
	if o.CallGraph == capture.CallGraphDwarf {
		o.StackDump = cmp.Or(o.StackDump, f.usual.StackDump)
	}
	const levels = abi.BranchUser | abi.BranchKernel | abi.BranchHV
	if f.anyBranch || o.Branches != 0 && o.Branches&^levels == 0 {
		o.Branches |= abi.BranchAny
	}
	// As in perf, -t means those threads and not the ones that they start.
	o.NoInherit = o.NoInherit || len(target.Tids) > 0 && len(target.Pids) == 0 && !flags.Changed("no-inherit")

	machine, defaults := event.Host(), [][]string{nil}
	if len(f.events.specs) == 0 {
		defaults = [][]string{{event.DefaultSampled}, {event.FallbackSampled}}
		if o.OffCPU {
			defaults = defaults[1:] // only a clock can be added to waiting time
		}
	}
	for _, extra := range defaults {
		events, err := f.events.events(machine, extra...)
		if err != nil {
			return nil, o, err
		}
		limitToSides(flags, events)
		choices = append(choices, events)
	}
	return choices, o, nil
}

// excludeSelf filters by name, because the kernel's filters know threads and not processes, and ours come and go.
func (f *samplingFlags) excludeSelf(on string) error {
	if on != "true" {
		return errors.New("it takes no value")
	}
	return f.events.addFilter(`COMM != "` + capture.Thread{Tid: os.Getpid()}.Name() + `"`)
}
