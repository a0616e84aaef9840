package cli

import (
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/event"
)

// exitRecordingCommands is kvm stat record: record, with KVM's tracepoints added to its events.
func exitRecordingCommands() []*cobra.Command {
	cmd := underKVM(newRecordCommand(), "output", "  perfx kvm stat record -p 1234 -- sleep 10\n  perfx kvm stat record -a")
	cmd.Short, cmd.Long = "Record every exit from a guest, and every entry", ""
	record := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("freq") || cmd.Flags().Changed("count") {
			return usagef("timing exits takes every one of them; leave out -F and -c")
		}
		if err := addExitEvents(cmd); err != nil {
			return err
		}
		return record(cmd, args)
	}
	return []*cobra.Command{cmd}
}

func addExitEvents(cmd *cobra.Command) error {
	root, err := event.Host().Tracing()
	if err != nil {
		return err
	}
	for _, name := range []string{analyze.KVMEntry, analyze.KVMExit, analyze.KVMMMIO, analyze.KVMPort} {
		_, err := fs.Stat(root, "events/kvm/"+name)
		if absent := errors.Is(err, fs.ErrNotExist); absent && name == analyze.KVMEntry {
			return errors.New("this kernel has no KVM tracepoints; run this on a guest's host, with the kvm module loaded")
		} else if absent {
			continue // only x86 has ports
		}
		if err := cmd.Flags().Set("event", "kvm:"+name); err != nil {
			return err
		}
	}
	return nil
}
