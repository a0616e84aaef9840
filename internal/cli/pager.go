package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

const (
	paginateFlag = "paginate"
	noPagerFlag  = "no-pager"
)

// registerPager adds the options that go before a command's name.
func registerPager(root *cobra.Command) {
	root.Flags().BoolP(paginateFlag, "p", false, "before a command: show its text in $PERF_PAGER, $PAGER or less")
	root.Flags().Bool(noPagerFlag, false, "before a command: use no pager, which is the default")
}

// startPager puts a pager between standard output and its terminal, if that was asked for. End waits until the user leaves it.
func startPager(root *cobra.Command) (end func(), err error) {
	wanted, _ := root.Flags().GetBool(paginateFlag)
	if refused, _ := root.Flags().GetBool(noPagerFlag); !wanted || refused || !term.IsTerminal(int(os.Stdout.Fd())) {
		return func() {}, nil
	}
	pager := exec.Command("/bin/sh", "-c", cmp.Or(os.Getenv("PERF_PAGER"), os.Getenv("PAGER"), "less -FRSX"))
	text, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer text.Close()
	if pager.Stdin, pager.Stdout, pager.Stderr = text, os.Stdout, os.Stderr; pager.Start() != nil {
		return nil, fmt.Errorf("cannot start the pager, which needs /bin/sh; leave out --%s", paginateFlag)
	}
	os.Stdout = input // views decide between text and a browser by this
	return func() {
		_ = input.Close()
		_ = pager.Wait() // it has said what went wrong
	}, nil
}
