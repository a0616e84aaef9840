package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/view/script"
)

// recordOptions are the --show-NAME-events options.
var recordOptions = [...]struct {
	name, what string
	kinds      []abi.RecordType
}{
	{"task", "forks, exits and new names", []abi.RecordType{abi.RecordFork, abi.RecordExit, abi.RecordComm}},
	{"mmap", "new mappings", []abi.RecordType{abi.RecordMmap, abi.RecordMmap2}},
	{"switch", "context switches", []abi.RecordType{abi.RecordSwitch, abi.RecordSwitchCPUWide}},
	{"lost", "losses", []abi.RecordType{abi.RecordLost}},
	{"round", "the ends of rounds", []abi.RecordType{abi.RecordFinishedRound}},
	{"namespace", "namespaces", []abi.RecordType{abi.RecordNamespaces}},
	{"cgroup", "cgroups", []abi.RecordType{abi.RecordCgroup}},
	{"bpf", "BPF programs", []abi.RecordType{abi.RecordKsymbol, abi.RecordBPFEvent}},
	{"text-poke", "changes to the kernel's code", []abi.RecordType{abi.RecordKsymbol, abi.RecordTextPoke}},
}

type scriptFlags struct {
	input      inputFlags
	inspect    inspectFlags
	reading    readingFlags
	fields     script.Selection
	hideStacks bool
	records    [len(recordOptions)]bool

	stopAt                                  []string
	addressRange                            uint64
	relative, delta, eventFiles, kernelPath bool
}

func newScriptCommand() *cobra.Command {
	var f scriptFlags
	cmd := &cobra.Command{
		Use:   "script",
		Short: "Print every sample of a recording, in time order",
		Example: `  perfx script
  perfx script -F comm,tid,time,ip,sym --time 10%/1
  perfx script -F +pid,-period --show-task-events
  perfx record -o - -- ./server | perfx script`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("%q is not an option, and perfx runs no scripts: name a recording with -i, or see 'perfx flamegraph' and 'perfx export'", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.input.read(cmd, func(r *perfdata.Reader) error { return f.run(cmd, r) })
		},
	}
	flags := cmd.Flags()
	f.input.register(flags)
	f.inspect.register(flags)
	f.reading.register(flags, "")
	flags.VarP(&f.fields, "fields", "F", "show these fields, or add and remove them with + and -: "+strings.Join(script.FieldNames(), ", "))
	flags.BoolVarP(&f.hideStacks, "hide-call-graph", "G", false, "show only the sampled address, not its stack")
	f.reading.switches.register(flags)
	flags.BoolVar(&f.inspect.dump, "dump-unsorted-raw-trace", false, "the same as -D")
	flags.Var(nameList{&f.stopAt}, "stop-bt", "end each stack at the first of these functions")
	flags.Uint64Var(&f.addressRange, "addr-range", 1, "make each address in -S stand for this many `bytes`")
	flags.BoolVar(&f.relative, "reltime", false, "count times from the first line")
	flags.BoolVar(&f.delta, "deltatime", false, "count each time from the line before")
	flags.BoolVar(&f.eventFiles, "per-event-dump", false, "write each event's samples to INPUT.EVENT.dump")
	flags.BoolVar(&f.kernelPath, "show-kernel-path", false, "call the kernel by the path of its vmlinux, if its names come from one")
	settled(flags, "merge-callchains", "join each deferred user stack to its sample")
	for i, option := range recordOptions {
		flags.BoolVar(&f.records[i], "show-"+option.name+"-events", false, "also show "+option.what)
	}
	return cmd
}

func (f *scriptFlags) run(cmd *cobra.Command, r *perfdata.Reader) error {
	if done, err := f.inspect.show(cmd, r); done {
		return err
	}
	options := &script.Options{
		Fields: f.fields, Filter: f.reading.filter, Style: f.reading.style, Stacks: !f.hideStacks, Inlines: f.reading.inline,
		StopAt: f.stopAt, AddressRange: max(f.addressRange, 1), KernelPath: f.kernelPath,
	}
	switch {
	case cmd.Flags().Changed("addr-range") && len(script.Addresses(f.reading.filter.Symbols)) == 0:
		return usagef("--addr-range needs an address in -S, such as -S 0x4007a0")
	case f.relative && f.delta:
		return usagef("give --reltime or --deltatime, not both")
	case f.relative:
		options.TimeBase = script.SinceFirstLine
	case f.delta:
		options.TimeBase = script.SinceLastLine
	}
	for i, option := range recordOptions {
		if f.records[i] {
			options.Records = append(options.Records, option.kinds...)
		}
	}
	session, err := f.reading.open(cmd, r, options.Stacks)
	if err != nil {
		return err
	}
	write := func(eventOuts []io.Writer) error {
		options.EventOuts = eventOuts
		notes, err := script.Write(cmd.OutOrStdout(), session, options)
		for _, note := range notes {
			notice(cmd, "%s", note)
		}
		return err
	}
	if f.eventFiles {
		err = writeEventFiles(cmd, f.input.name(), session.Header.Events, write)
	} else {
		err = write(nil)
	}
	if err != nil {
		return err
	}
	f.reading.finish(cmd, session)
	return explainFormats(cmd, session)
}
