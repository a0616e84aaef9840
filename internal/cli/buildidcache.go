package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/safetext"
)

type buildIDCacheFlags struct {
	add, update, remove, purge []string
	purgeAll, list, verbose    bool
}

func newBuildIDCacheCommand() *cobra.Command {
	var f buildIDCacheFlags
	cmd := &cobra.Command{
		Use:   "buildid-cache",
		Short: "Add, list and remove the copies of programs that give names to recordings",
		Example: `  perfx buildid-cache --add build/server.unstripped
  perfx buildid-cache --list
  perfx buildid-cache --purge /usr/local/bin/server
  perfx buildid-cache --purge-all`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd, locate.Cache{Dir: cacheDir(cmd)}) },
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.add, "add", "a", nil, "copy these `files`, with their debug files, to the cache")
	flags.StringSliceVarP(&f.update, "update", "u", nil, "the same as --add, which replaces a copy that is smaller than these `files`")
	flags.StringSliceVarP(&f.remove, "remove", "r", nil, "remove the copies that have the build ids of these `files`")
	flags.StringSliceVarP(&f.purge, "purge", "p", nil, "remove every version that was copied from these `paths`")
	flags.BoolVarP(&f.purgeAll, "purge-all", "P", false, "remove everything")
	flags.BoolVarP(&f.list, "list", "l", false, "list each copy's build id and path")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "say what is added and removed")
	return cmd
}

func (f *buildIDCacheFlags) run(cmd *cobra.Command, cache locate.Cache) error {
	if f.add = append(f.add, f.update...); len(f.add)+len(f.remove)+len(f.purge) == 0 && !f.purgeAll && !f.list {
		return usagef("say what to do: --add, --remove, --purge, --purge-all or --list")
	}
	if cache.Dir == "" {
		return locate.ErrNoCache
	}
	var failures []error
	report := func(verb string, entries []locate.Entry, err error) {
		failures = append(failures, err)
		for _, entry := range entries {
			if f.verbose {
				notice(cmd, "%s %x %s", verb, entry.ID, entry.Path)
			}
		}
	}
	remove := func(path string, match func(locate.Entry) bool) {
		removed, err := cache.Remove(match)
		if err == nil && len(removed) == 0 {
			err = fmt.Errorf("the cache has no copy of %s; --list shows what it has", path)
		}
		report("removed", removed, err)
	}
	// Removals come first, so that one command can replace a file.
	if f.purgeAll {
		removed, err := cache.Remove(func(locate.Entry) bool { return true })
		report("removed", removed, err)
	}
	for _, path := range f.purge {
		mapped := mappedPath(path)
		remove(path, func(e locate.Entry) bool { return e.Path == path || e.Path == mapped })
	}
	for _, path := range f.remove {
		file, err := object.Open(path)
		if err != nil {
			failures = append(failures, fmt.Errorf("%w; --purge removes by path, without the file", err))
			continue
		}
		id := locate.Identify(file)
		remove(path, func(e locate.Entry) bool { return locate.SameID(e.ID, id) })
	}
	for _, path := range f.add {
		added, err := cache.AddWithDebug(mappedPath(path))
		report("added", added, err)
	}
	if f.list {
		entries, err := cache.List()
		failures = append(failures, err)
		for _, entry := range entries {
			if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%x %s\n", entry.ID, safetext.Clean(entry.Path)); err != nil {
				return err
			}
		}
	}
	return errors.Join(failures...)
}

// mappedPath is the name that the kernel gives a file's mappings: absolute, and without links.
func mappedPath(path string) string {
	path, _ = filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
