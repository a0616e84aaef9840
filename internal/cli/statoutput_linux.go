package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/safefile"
)

func (f *statFlags) openOutput(cmd *cobra.Command) (io.Writer, error) {
	switch {
	case f.logFD > 0:
		file := os.NewFile(uintptr(f.logFD), fmt.Sprintf("descriptor %d", f.logFD))
		if _, err := file.Stat(); err != nil {
			return nil, usagef("--log-fd: descriptor %d is not open; open it, as in %[1]d>counts.txt", f.logFD)
		}
		return file, nil
	case f.quiet && f.output == "":
		return io.Discard, nil
	case f.output == "" || f.output == "-" || f.output == "/dev/stderr":
		return cmd.ErrOrStderr(), nil
	case f.output == "/dev/stdout": // opened again, a redirected file would lose what the workload wrote
		return cmd.OutOrStdout(), nil
	}
	path, err := safefile.Follow(f.output)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	out := &countsFile{file: file, replace: !f.appends}
	if !f.view.JSON {
		out.heading = "# started on " + time.Now().Format(time.ANSIC) + "\n\n"
	}
	return out, err
}

// countsFile keeps what the file held until there are counts to put in its place.
type countsFile struct {
	file    *os.File
	replace bool
	heading string
}

func (c *countsFile) Write(text []byte) (int, error) {
	if c.replace {
		// A pipe or a device has nothing to cut.
		if err := c.file.Truncate(0); err != nil && !errors.Is(err, syscall.EINVAL) {
			return 0, err
		}
	}
	n, err := c.file.Write(append([]byte(c.heading), text...))
	n, c.replace, c.heading = max(0, n-len(c.heading)), false, ""
	return n, err
}
