package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/cpulist"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/symbol"
)

// readingFlags are the options of every command that turns a recording's samples into names.
type readingFlags struct {
	finder       finderFlags
	switches     switchFlags
	filter       profile.Filter
	style        profile.Style
	cpus         string
	times        string
	maxStack     uint16
	wall         bool
	inline       bool
	demangle     bool
	noParameters bool
	verbose      int
	quiet        bool

	threadCounts *[]analyze.ThreadCount // nil unless they are wanted
	resolver     *symbol.Resolver       // of the last of several recordings, whose tables the next one inherits
}

// register adds the options. Only some commands have letters free for --dsos and --modules.
func (f *readingFlags) register(flags *pflag.FlagSet, objectsLetter string) {
	modulesLetter := ""
	if objectsLetter != "" {
		modulesLetter = "m"
	}
	f.finder.register(flags, modulesLetter)
	flags.VarP(nameList{&f.filter.Comms}, "comms", "c", "keep the samples of threads with these names")
	flags.Var(idList{&f.filter.Pids}, "pid", "keep the samples of these processes")
	flags.Var(idList{&f.filter.Tids}, "tid", "keep the samples of these threads")
	flags.VarP(nameList{&f.filter.Objects}, "dsos", objectsLetter, "keep the samples in these objects")
	flags.VarP(nameList{&f.filter.Symbols}, "symbols", "S", "keep the samples in these functions")
	flags.StringVarP(&f.cpus, "cpu", "C", "", "read only the samples from this `list` of CPUs, such as 0,4-7")
	flags.StringVar(&f.times, "time", "", "read only these `ranges`: START,END in seconds, 10%-20%, or 10%/2 for the second tenth")
	flags.Uint16Var(&f.maxStack, "max-stack", 0, "keep this many `frames` of each stack, from the leaf (default: all)")
	flags.BoolVar(&f.wall, "wall", false, "show running and waiting time as one event; needs a recording made with --off-cpu")
	flags.BoolVar(&f.inline, "inline", true, "show inlined functions in stacks; --no-inline leaves them out")
	flags.BoolVar(&f.demangle, "demangle", true, "show C++ and Rust names as in the source; --no-demangle shows the linker's")
	flags.BoolVar(&f.noParameters, "no-parameters", false, "show C++ functions without their parameters")
	flags.BoolVar(&f.style.SourcePaths, "full-source-path", false, "show the whole path of source files")
	flags.BoolVar(&f.style.Nanoseconds, "ns", false, "show times in nanoseconds")
	flags.CountVarP(&f.verbose, "verbose", "v", "show whole paths, addresses, and where each name came from")
	settled(flags, "no-itrace", "leave hardware trace data undecoded")
	settled(flags, "demangle-kernel", "let --demangle apply to the kernel too")
}

// registerNameFilters adds the filters that only some commands have.
func (f *readingFlags) registerNameFilters(flags *pflag.FlagSet) {
	flags.BoolVarP(&f.filter.HideUnnamed, "hide-unresolved", "U", false, "keep only the samples in functions that have a name")
	flags.StringVar(&f.filter.SymbolPart, "symbol-filter", "", "keep the samples in functions whose names contain this `text`")
}

// open prepares one pass over a recording.
func (f *readingFlags) open(cmd *cobra.Command, source analyze.Source, stacks bool) (*analyze.Session, error) {
	header := source.Header()
	options := analyze.Options{Stacks: stacks, MaxStack: int(f.maxStack), Wall: f.wall}
	var err error
	if options.CPUs, err = cpulist.Parse(f.cpus); err != nil {
		return nil, usagef("--cpu: %w", err)
	}
	if r, isFile := source.(*perfdata.Reader); isFile && strings.Contains(f.times, "%") {
		if err := r.FindSampleTimes(); err != nil {
			return nil, err
		}
	}
	if options.Times, err = analyze.ParseTimes(f.times, header); err != nil {
		return nil, usagef("--time: %w", err)
	}
	if options.Switch, err = f.switches.resolve(header.Events); err != nil {
		return nil, err
	}
	finder, err := f.finder.finder(cmd, header)
	if err != nil {
		return nil, err
	}
	session, err := analyze.NewSession(source, finder, options)
	if err != nil {
		return nil, err
	}
	if f.threadCounts != nil {
		session.CollectThreadCounts(f.threadCounts)
	}
	if !f.demangle {
		session.Resolver.Names = symbol.MangledNames
	} else if f.noParameters {
		session.Resolver.Names = symbol.ShortNames
	}
	return session, nil
}

// finish says what a finished pass over a file found lacking.
func (f *readingFlags) finish(cmd *cobra.Command, session *analyze.Session) {
	for _, text := range sessionNotices(session) {
		f.remark(cmd, "%s", text)
	}
}

// remark is a notice that --quiet leaves out.
func (f *readingFlags) remark(cmd *cobra.Command, format string, args ...any) {
	if !f.quiet {
		notice(cmd, format, args...)
	}
}

func sessionNotices(session *analyze.Session) []string {
	return slices.Concat(session.Resolver.Finder.Warnings(), session.Resolver.LinesNotices(), session.Quality.Notices())
}
