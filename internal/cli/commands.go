package cli

import "github.com/spf13/cobra"

// builder makes the subcommand of a name.
type builder struct {
	name  string
	build func() *cobra.Command
}

// subcommands returns the one that a command line starts with, or else all.
// Building the flags of the others would be a good part of a short run.
func subcommands(args []string) (commands []*cobra.Command) {
	builders := append(recordingCommands(), []builder{
		{"report", newReportCommand},
		{"script", newScriptCommand},
		{"diff", newDiffCommand},
		{"annotate", newAnnotateCommand},
		{"flamegraph", newFlamegraphCommand},
		{"export", newExportCommand},
		{"config", newConfigCommand},
		{"evlist", newEvlistCommand},
		{"symbols", newSymbolsCommand},
		{"buildid-cache", newBuildIDCacheCommand},
		{"buildid-list", newBuildIDListCommand},
		{"archive", newArchiveCommand},
		{"kvm", newKVMCommand},
		{"version", newVersionCommand},
	}...)
	for _, b := range builders {
		if len(args) > 0 && args[0] == b.name {
			return []*cobra.Command{b.build()}
		}
	}
	for _, b := range builders {
		commands = append(commands, b.build())
	}
	return commands
}
