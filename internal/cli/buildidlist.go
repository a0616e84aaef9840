package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/view/header"
)

type buildIDListFlags struct {
	input                    inputFlags
	hits, kernel, kernelMaps bool
}

func newBuildIDListCommand() *cobra.Command {
	var f buildIDListFlags
	cmd := &cobra.Command{
		Use:   "buildid-list",
		Short: "List the build ids of the files in a recording",
		Example: `  perfx buildid-list
  perfx buildid-list -H -i old.data
  perfx buildid-list -i ./server
  perfx buildid-list -k`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.input.register(flags)
	flags.BoolVarP(&f.hits, "with-hits", "H", false, "list only the files that some sample or stack is in")
	flags.BoolVarP(&f.kernel, "kernel", "k", false, "show the running kernel's build id")
	flags.BoolVarP(&f.kernelMaps, "kernel-maps", "m", false, "show the build ids and addresses of the running kernel and its modules")
	return cmd
}

func (f *buildIDListFlags) run(cmd *cobra.Command) error {
	out := cmd.OutOrStdout()
	switch {
	case f.kernel:
		return printBuildID(out, "the running kernel", locate.RunningKernelID())
	case f.kernelMaps:
		return printKernelMaps(out)
	}
	if file, err := object.Open(f.input.name()); err == nil {
		defer file.Close()
		return printBuildID(out, f.input.name(), string(file.BuildID))
	}
	return f.input.read(cmd, func(r *perfdata.Reader) (err error) {
		ids := r.Header().BuildIDs
		// Without a table, the ids are in the records of the mappings.
		if f.hits || r.Header().Pipe || !r.Header().Has(perfdata.FeatureBuildID) {
			if ids, err = hitBuildIDs(cmd, r); err != nil {
				return err
			}
		}
		return header.WriteBuildIDs(out, ids)
	})
}

func hitBuildIDs(cmd *cobra.Command, r *perfdata.Reader) (ids []perfdata.BuildID, err error) {
	var reading readingFlags
	session, err := reading.open(cmd, r, true)
	if err != nil {
		return nil, err
	}
	objects, err := session.HitObjects()
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		ids = append(ids, perfdata.BuildID{ID: []byte(locate.ShortID(o.BuildID)), Path: o.Name})
	}
	return ids, nil
}

func printBuildID(out io.Writer, of, id string) error {
	if id == "" {
		return fmt.Errorf("%s has no build id; link it with --build-id to give it one", of)
	}
	_, err := fmt.Fprintf(out, "%x\n", id)
	return err
}

func printKernelMaps(out io.Writer) error {
	text, err := os.ReadFile("/proc/kallsyms")
	if err != nil {
		return err
	}
	symbols, err := kallsyms.Parse(text)
	if errors.Is(err, kallsyms.ErrHidden) {
		return errors.New("the kernel hides its addresses from you; run as root, or use -k for its build id alone")
	} else if err != nil {
		return err
	}
	_, start := kallsyms.TextStart(symbols.Kernel.Address)
	end, _ := symbols.Kernel.Address("_etext")
	lines := fmt.Appendf(nil, "%-40x %16x %16x %s\n", locate.RunningKernelID(), start, end, locate.KernelName)
	list, _ := os.ReadFile("/proc/modules") // absent from a kernel without modules
	modules, err := kallsyms.ParseModules(list)
	if err != nil {
		return err
	}
	for _, m := range modules {
		lines = fmt.Appendf(lines, "%-40x %16x %16x [%s]\n", locate.RunningModuleID(m.Name), m.Start, m.Start+m.Size, m.Name)
	}
	_, err = out.Write(lines)
	return err
}
