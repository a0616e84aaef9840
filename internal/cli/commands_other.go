//go:build !linux

package cli

import "github.com/spf13/cobra"

// missingCommands ends the message about an unknown command.
const missingCommands = "\nOn this system perfx only reads recordings: profile, record, top, stat, compare, list and doctor need Linux."

func recordingCommands() []builder { return nil }

func kvmRecordingCommands() []*cobra.Command { return nil }

func exitRecordingCommands() []*cobra.Command { return nil }
