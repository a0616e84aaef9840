package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/archive"
	"github.com/perfx/perfx/internal/perfdata"
)

const defaultRecording = "perf.data"

// inputFlags choose the recording that a command reads.
type inputFlags struct {
	path  string
	more  []string // with registerSeveral
	force bool
	label string // starts each of readAll's notices, where a command has two inputs
}

func (f *inputFlags) register(flags *pflag.FlagSet) {
	flags.FuncP("input", "i", "read this `file`, a recording or a bundle, or - for standard input (default: a pipe on standard input, else perf.data)",
		func(path string) error {
			if f.path != "" && f.path != path {
				return errors.New("this command reads one recording; report, flamegraph and export merge several")
			}
			f.path = path
			return nil
		})
	flags.BoolVarP(&f.force, "force", "f", false, "read a recording that belongs to another user")
}

// name is the path to read, after the defaults.
func (f *inputFlags) name() string {
	if f.path != "" {
		return f.path
	}
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return "-"
	}
	return defaultRecording
}

// checkOwner refuses another user's file unless forced, since a recording names files for its reader to open.
func checkOwner(path string, force bool) error {
	if info, err := os.Stat(path); err == nil && !force && path != "-" && (info.Mode().IsRegular() || info.IsDir()) {
		if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != 0 && owner != os.Geteuid() {
			return fmt.Errorf("%s belongs to another user (uid %d); if you trust it, add --force", path, owner)
		}
	}
	return nil
}

// openRecording opens a recording, or a bundle that holds one.
func openRecording(path string, force bool) (*perfdata.Reader, error) {
	r, err := perfdata.Open(path)
	if err == nil && r.IsStream() {
		outliveInterrupt()
	}
	if refusal := checkOwner(path, force); refusal != nil && !errors.Is(err, fs.ErrPermission) {
		if err == nil {
			_ = r.Close() // nothing was written
		}
		return nil, refusal
	}
	if info, missing := os.Stat(path); errors.Is(err, perfdata.ErrForeign) && path != "-" && missing == nil && info.Mode().IsRegular() {
		if r, err := openBundle(path); !errors.Is(err, archive.ErrNotArchive) {
			return r, err
		}
	}
	return r, err
}

// read opens the recording, calls use, and then says what could not be read.
func (f *inputFlags) read(cmd *cobra.Command, use func(*perfdata.Reader) error) error {
	r, err := openRecording(f.name(), f.force)
	if err != nil {
		return err
	}
	defer r.Close()
	err = use(r)
	if err != nil && !r.Ended() {
		return err // another goroutine may still be reading a live pipe
	}
	if changed := r.Unchanged(); changed != nil {
		return changed // any damage that was seen is not the recording's
	}
	return cmp.Or(err, readingNotices(cmd, r.Stats(), ""))
}

// readingNotices prints what was skipped. If the result is partial, it returns that exit status.
func readingNotices(cmd *cobra.Command, stats *perfdata.Stats, prefix string) error {
	for _, text := range stats.Notices() {
		notice(cmd, "%s%s", prefix, text)
	}
	if stats.Partial() {
		return exitStatus(statusPartial)
	}
	return nil
}

// outliveInterrupt lets the first Ctrl-C end only the recorder that feeds us. Nothing else has what it recorded.
func outliveInterrupt() {
	if signal.Ignored(os.Interrupt) {
		return
	}
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, os.Interrupt)
	go func() {
		<-caught
		signal.Stop(caught)
		fmt.Fprintln(os.Stderr, "perfx: reading to the end of the recording; press Ctrl-C again to give it up")
	}()
}

// openBundle reads the recording in an archive, with the archive's files at hand. They stay open until we exit:
// finders remember what is at each path, and open debug files long after the recording has been read.
func openBundle(path string) (*perfdata.Reader, error) {
	bundle, err := archive.OpenBundle(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(bundle.Recording)
	if err != nil {
		return nil, err
	}
	r, err := perfdata.OpenFile(file, "the recording in "+path)
	if err != nil {
		_ = errors.Join(file.Close(), bundle.Close()) // the first error says more
		return nil, err
	}
	r.Header().Bundle = bundle.Paths
	return r, nil
}
