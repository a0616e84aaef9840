package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safefile"
)

// writePrivate writes a result to a file that only its owner can read, or for "-" to standard output.
// The file appears whole or not at all, and never in place of an input or of any recording.
func writePrivate(cmd *cobra.Command, path string, write func(io.Writer) error, inputs ...string) error {
	switch path {
	case "-":
		return write(cmd.OutOrStdout())
	case "":
		return usagef("-o needs a file's name, or - for standard output")
	}
	isDescriptor := path == "/dev/stdout" || strings.HasPrefix(path, "/dev/fd/")
	// A link is followed only if the user named it. One that bears a name of our choosing is replaced.
	if named := cmd.Flags().Lookup("output"); named != nil && named.Changed && named.Value.String() == path && !isDescriptor {
		var err error
		if path, err = safefile.Follow(path); err != nil {
			return err
		}
	}
	existing, err := os.Stat(path)
	fatal := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
	for _, input := range inputs {
		info, _ := os.Stat(input)
		if input == "-" {
			info, _ = os.Stdin.Stat()
		}
		if info != nil && !info.Mode().IsRegular() && !info.IsDir() {
			fatal = []os.Signal{syscall.SIGTERM, syscall.SIGHUP} // see outliveInterrupt
		}
		if os.SameFile(existing, info) {
			return usagef("%s is a recording that is being read; give -o another name", path)
		}
	}
	if isRecording, _ := perfdata.IsRecording(path); isRecording {
		return usagef("%s is a recording, which this would replace; -i names the file to read, and -o the one to write", path)
	}
	if err == nil && (!existing.Mode().IsRegular() || isDescriptor) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Close())
	}
	partial := filepath.Join(filepath.Dir(path), partialPrefix()+rand.Text())
	defer removeAtEnd(partial, fatal)()
	file, err := os.OpenFile(partial, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if err := cmp.Or(write(file), file.Close()); err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	return os.Rename(partial, path)
}

// partialPrefix starts the names of this process's unfinished files, and of no other's.
var partialPrefix = sync.OnceValue(func() string { return ".perfx-partial-" + rand.Text() })

// removeAtEnd removes a partial file when its result is called. If one of some signals comes first, it removes those
// beside it too, whose own handlers may not get to run, and lets the signal end the process.
func removeAtEnd(path string, fatal []os.Signal) (end func()) {
	signals := make(chan os.Signal, 1)
	for _, kind := range fatal {
		if !signal.Ignored(kind) {
			signal.Notify(signals, kind)
		}
	}
	go func() {
		if caught, ok := <-signals; ok {
			beside, _ := os.ReadDir(filepath.Dir(path))
			for _, file := range beside {
				if strings.HasPrefix(file.Name(), partialPrefix()) {
					_ = os.Remove(filepath.Join(filepath.Dir(path), file.Name()))
				}
			}
			_ = os.Remove(path) // in case its directory cannot be listed
			signal.Reset(caught)
			_ = syscall.Kill(os.Getpid(), caught.(syscall.Signal))
		}
	}()
	return func() {
		_ = os.Remove(path) // gone already, if all went well
		signal.Stop(signals)
		close(signals)
	}
}

// besideRecording names the file that is made of a recording when the user names none.
func besideRecording(path, suffix string) string {
	isDevice := strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/") || strings.HasPrefix(path, "/proc/self/fd/")
	if base := filepath.Base(path); path == "-" || base == "." || base == ".." || isDevice {
		path = defaultRecording
	}
	return filepath.Clean(path) + suffix
}
