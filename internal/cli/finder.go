package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
)

const cacheFlag = "buildid-dir"

// registerCacheDir adds the option that every command takes, before or after its name.
func registerCacheDir(root *cobra.Command) {
	root.PersistentFlags().String(cacheFlag, "", "keep the build-id cache in this `directory` (default: $PERF_BUILDID_DIR, else ~/.debug)")
}

// cacheDir is the build-id cache to use, or "" for a user with no home.
func cacheDir(cmd *cobra.Command) string {
	if flag := cmd.Flag(cacheFlag); flag.Changed {
		return flag.Value.String()
	}
	return locate.DefaultCacheDir()
}

// finderFlags say where to look for the files that ran.
type finderFlags struct {
	options locate.Options
	last    *locate.Finder // a command that reads several recordings opens each file once
}

// noModuleTree is the value of a bare --modules, which in perf turns on what is always on here.
const noModuleTree = "default"

func (f *finderFlags) register(flags *pflag.FlagSet, modulesLetter string) {
	o := &f.options
	flags.StringVar(&o.Symfs, "symfs", "", "look for programs and debug files in this `directory`, a copy of the origin's tree or a flat folder")
	flags.StringVar(&o.Kallsyms, "kallsyms", "", "take the kernel's symbols from this `file`, a copy of /proc/kallsyms")
	flags.StringVarP(&o.Vmlinux, "vmlinux", "k", "", "take the kernel's symbols and code from this `file`")
	flags.StringVarP(&o.Modules, "modules", modulesLetter, "", "look for kernel modules in this `directory` too")
	optionalSeparateValue(flags, "modules", noModuleTree)
	registerGuestFiles(flags, o)
}

// finder checks the options, and prepares the search for one recording's files.
func (f *finderFlags) finder(cmd *cobra.Command, header *perfdata.Header) (*locate.Finder, error) {
	options := f.options
	options.CacheDir, options.Bundle = cacheDir(cmd), header.Bundle
	if options.Modules == noModuleTree {
		options.Modules = ""
	}
	// perf needs to be told the layout; here both are always tried.
	options.Symfs = strings.TrimSuffix(strings.TrimSuffix(options.Symfs, ",flat"), ",hierarchy")
	err := options.Check()
	if err != nil {
		return nil, err
	}
	if options.Debuginfod, err = locate.DebuginfodFromEnvironment(); err != nil {
		return nil, err
	}
	if options.Debuginfod != nil && isCapableTerminal(os.Stderr) {
		options.Debuginfod.Progress = (&downloadBar{out: cmd.ErrOrStderr()}).show
	}
	finder := locate.NewFinder(options, analyze.OriginOf(header))
	if f.last != nil {
		finder.ShareFiles(f.last)
	}
	f.last = finder
	return finder, nil
}
