package cli

import "github.com/spf13/cobra"

// recordingCommands are those that need perf_event_open.
func recordingCommands() []*cobra.Command {
	return []*cobra.Command{
		newProfileCommand(),
		newRecordCommand(),
		newTopCommand(),
		newStatCommand(),
		newCompareCommand(),
		newListCommand(),
	}
}

// wrappingCommand returns stat or record, if the line starts with it. They wrap short programs, and building
// the flags of every other command would be a good part of their start-up.
func wrappingCommand(args []string) *cobra.Command {
	switch {
	case len(args) > 0 && args[0] == "stat":
		return newStatCommand()
	case len(args) > 0 && args[0] == "record":
		return newRecordCommand()
	}
	return nil
}
