package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// writePrivate writes a result to a file that only its owner can read, or for "-" to standard output.
// The file appears whole or not at all, and never in place of one of the inputs.
func writePrivate(cmd *cobra.Command, path string, write func(io.Writer) error, inputs ...string) error {
	if path == "-" {
		return write(cmd.OutOrStdout())
	}
	existing, err := os.Stat(path)
	for _, input := range inputs {
		info, _ := os.Stat(input)
		if input == "-" {
			info, _ = os.Stdin.Stat()
		}
		if os.SameFile(existing, info) {
			return usagef("%s is a recording that is being read; give -o another name", path)
		}
	}
	isDescriptor := path == "/dev/stdout" || strings.HasPrefix(path, "/dev/fd/")
	if err == nil && (!existing.Mode().IsRegular() || isDescriptor) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Close())
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".perfx-partial-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(write(file), file.Close()); err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	return os.Rename(file.Name(), path)
}
