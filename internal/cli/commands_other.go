//go:build !linux

package cli

import "github.com/spf13/cobra"

func recordingCommands() []*cobra.Command { return nil }

func wrappingCommand([]string) *cobra.Command { return nil }

func kvmRecordingCommands() []*cobra.Command { return nil }

func exitRecordingCommands() []*cobra.Command { return nil }
