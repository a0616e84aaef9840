package cli

import "github.com/spf13/cobra"

// recordingCommands are those that need perf_event_open.
func recordingCommands() []*cobra.Command {
	return []*cobra.Command{
		newProfileCommand(),
		newRecordCommand(),
		newStatCommand(),
		newCompareCommand(),
		newListCommand(),
	}
}
