package cli

import "github.com/spf13/cobra"

func subcommands() []*cobra.Command {
	return append(recordingCommands(), []*cobra.Command{
		newReportCommand(),
		newScriptCommand(),
		newDiffCommand(),
		newAnnotateCommand(),
		newFlamegraphCommand(),
		newExportCommand(),
		newConfigCommand(),
		newEvlistCommand(),
		newSymbolsCommand(),
		newBuildIDCacheCommand(),
		newBuildIDListCommand(),
		newArchiveCommand(),
		newKVMCommand(),
	}...)
}
