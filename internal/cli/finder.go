package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
)

// finderFlags say where to look for the files that ran.
type finderFlags struct{ options locate.Options }

func (f *finderFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.options.Kallsyms, "kallsyms", "", "take the kernel's symbols from this `file`")
}

func (f *finderFlags) finder(_ *cobra.Command, header *perfdata.Header) (*locate.Finder, error) {
	f.options.CacheDir = locate.DefaultCacheDir()
	origin := locate.Origin{Arch: header.Arch, Hostname: header.Hostname, OSRelease: header.OSRelease, RecordedAt: header.ModTime}
	return locate.NewFinder(f.options, origin), nil
}
