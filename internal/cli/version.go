package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// packagedVersion is set by the linker, for a package.
var packagedVersion string

// versionText gives a package's version, or else the one that Go took from the module or from git.
func versionText() string {
	stamped := "devel"
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		stamped = info.Main.Version[1:]
	}
	return fmt.Sprintf("%s (%s %s/%s)", cmp.Or(packagedVersion, stamped), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersionCommand() *cobra.Command {
	var options bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Example: `  perfx version
  perfx version --build-options`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(out, "perfx version", versionText())
			if info, ok := debug.ReadBuildInfo(); ok && options {
				for _, setting := range info.Settings {
					fmt.Fprintf(out, "  %s\t%s\n", setting.Key, setting.Value)
				}
				for _, library := range info.Deps {
					fmt.Fprintf(out, "  %s\t%s\n", library.Path, library.Version)
				}
			}
			return out.Flush()
		},
	}
	cmd.Flags().BoolVar(&options, "build-options", false, "also print the settings and the libraries of this build")
	return cmd
}
