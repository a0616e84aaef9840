package cli

import (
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
		Args: cobra.NoArgs,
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
	if err := script.Write(cmd.OutOrStdout(), session, options); err != nil {
		return err
	}
	f.reading.finish(cmd, r, session)
	return explainFormats(cmd, session)
}
