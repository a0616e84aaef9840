// Package cli has the subcommands: flags in, one call, print. Each has a file of its name, and the other files hold what they share.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/safetext"
)

// Exit statuses. Commands that run a workload return its status instead.
const (
	statusFailure = 1
	statusUsage   = 2
	statusPartial = 3
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// notice prints one message that is not part of the result.
func notice(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", cmd.CommandPath(), safetext.Lines(fmt.Sprintf(format, args...)))
}

// newRoot builds the commands that a command line may need, or all of them.
func newRoot(args ...string) *cobra.Command {
	root := &cobra.Command{
		Use:   "perfx",
		Short: "Record, count and explain where a program's time goes",
		Example: `  perfx profile -- ./server --port 8080
  perfx record -g -- make && perfx report
  perfx stat -r 5 -- gzip -k big.txt`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	registerCacheDir(root)
	registerPager(root)
	commands := subcommands(args)
	if root.AddCommand(commands...); len(commands) > 1 {
		root.Version = versionText()
		root.Flags().BoolP("version", "v", false, "print the version")
	}
	if isCompletionRequest(args) {
		prepareCompletion(root)
	}
	return root
}

// Commands returns the whole tree of commands, for those who describe it.
func Commands() *cobra.Command { return newRoot() }

// Run runs a command line, without the program's name, and returns the exit status.
func Run(args []string) int {
	root := newRoot(args...)
	cmd, args, err := normalize(root, args)
	if err == nil {
		err = applyConfig(cmd)
	}
	if err == nil {
		err = execute(root, cmd, args)
	}
	var (
		status exitStatus
		usage  usageError
	)
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.As(err, &usage):
		notice(cmd, "%v\nRun '%s --help' for the options and some examples.", err, cmd.CommandPath())
		return statusUsage
	case errors.Is(err, syscall.EPIPE):
		return statusFailure // the reader of our output has seen enough
	}
	notice(cmd, "%v", err)
	return statusFailure
}

// execute runs cmd, taking every error from before its RunE starts as wrong usage.
func execute(root, cmd *cobra.Command, args []string) error {
	started := false
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started = true
			endPager, err := startPager(root)
			if err != nil {
				return err
			}
			defer endPager()
			return parallel.Guard(func() error { return run(cmd, args) })
		}
	}
	root.SetArgs(args)
	err := root.Execute()
	if err != nil && !started {
		return usageError{rewordNumber(err)}
	}
	return err
}

// rewordNumber replaces what Go's library says of a bad number.
func rewordNumber(err error) error {
	number, ok := errors.AsType[*strconv.NumError](err)
	if !ok {
		return err
	}
	advice := map[string]string{"ParseUint": "give a whole number, 0 or above", "ParseFloat": "give a number", "ParseBool": "give true or false"}[number.Func]
	if errors.Is(number, strconv.ErrRange) {
		advice = "the number is too large"
	}
	return errors.New(strings.Replace(err.Error(), number.Error(), cmp.Or(advice, "give a whole number"), 1))
}
