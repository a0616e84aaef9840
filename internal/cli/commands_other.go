//go:build !linux

package cli

import "github.com/spf13/cobra"

func recordingCommands() []builder { return nil }

func kvmRecordingCommands() []*cobra.Command { return nil }

func exitRecordingCommands() []*cobra.Command { return nil }
