package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/archive"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/timeline"
)

const archiveSuffix = ".tar.bz2"

type archiveFlags struct {
	input       inputFlags
	reading     readingFlags
	output      string
	all, unpack bool
}

func newArchiveCommand() *cobra.Command {
	var f archiveFlags
	cmd := &cobra.Command{
		Use:   "archive [FILE]",
		Short: "Pack the files that a recording needs on another machine, or unpack them",
		Long: `Pack the files that a recording needs on another machine, or unpack them.

The archive holds every object on any stack, with its debug files, JIT maps and kernel symbols. With --all it holds the
recording too, and every command reads it with -i. With --unpack, FILE is an archive, from perfx or from perf.`,
		Example: `  perfx archive
  perfx archive --unpack perf.data.tar.bz2
  perfx archive --all -o slow-start.tar.zst && perfx report -i slow-start.tar.zst`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	f.input.register(flags)
	f.reading.finder.register(flags, "m")
	flags.StringVarP(&f.output, "output", "o", "", "write to this `file`, which ends in .tar.bz2 or, for speed, .tar.zst (default: FILE.tar.bz2)")
	flags.BoolVar(&f.all, "all", false, "put the recording in as well")
	flags.BoolVar(&f.unpack, "unpack", false, "add an archive's files to the build-id cache")
	return cmd
}

func (f *archiveFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		if f.input.path != "" {
			return usagef("name the file once, with or without -i")
		}
		f.input.path = args[0]
	}
	if f.unpack {
		var unused error
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if !slices.Contains([]string{"unpack", "input", "force", "buildid-dir"}, flag.Name) {
				unused = usagef("--unpack does not take --%s; --buildid-dir chooses the cache", flag.Name)
			}
		})
		if unused != nil {
			return unused
		}
		return unpackArchive(cmd, cmp.Or(f.input.path, defaultRecording+archiveSuffix), f.input.force)
	}
	f.input.path = cmp.Or(f.input.path, defaultRecording)
	if info, err := os.Stat(f.input.path); f.all && (f.input.path == "-" || err == nil && !info.Mode().IsRegular()) {
		return usagef("--all needs a recording that is one regular file")
	}
	if f.input.path == "-" && f.output == "" {
		return usagef("standard input has no name to give the archive; choose one with -o")
	}
	f.output = cmp.Or(f.output, besideRecording(f.input.path, archiveSuffix))
	if err := archive.CheckName(f.output); err != nil {
		return usagef("-o %s: %w", f.output, err)
	}
	return f.input.read(cmd, func(r *perfdata.Reader) error { return f.pack(cmd, r) })
}

func (f *archiveFlags) pack(cmd *cobra.Command, r *perfdata.Reader) error {
	if r.Header().Bundle != nil {
		return fmt.Errorf("%s is an archive already; to add its files to the cache, use --unpack", f.input.path)
	}
	session, err := f.reading.open(cmd, r, true)
	if err != nil {
		return err
	}
	objects, err := session.HitObjects()
	if err != nil {
		return err
	}
	// A list of symbols that suits a module suits its kernel too, but not the other way round.
	slices.SortStableFunc(objects, func(a, b *timeline.Object) int { return cmp.Compare(b.Kind, a.Kind) })
	var (
		files   int
		missing []string
	)
	fill := func(w *archive.Writer) error {
		if f.all {
			if err := w.AddRecording(f.input.path); err != nil {
				return err
			}
		}
		for _, object := range objects {
			found, added, err := w.AddObject(session.Resolver.Finder, object)
			if files += added; err != nil {
				return fmt.Errorf("%s: %w", object.Name, err)
			} else if !found {
				missing = append(missing, object.Name)
			}
		}
		return nil
	}
	if err := writePrivate(cmd, f.output, func(out io.Writer) error { return archive.Write(out, f.output, fill) }, f.input.path); err != nil {
		return err
	}
	for _, warning := range session.Resolver.Finder.Warnings() {
		notice(cmd, "%s", warning)
	}
	f.describe(cmd, files, missing)
	return nil
}

func (f *archiveFlags) describe(cmd *cobra.Command, files int, missing []string) {
	const mostNamed = 5
	slices.Sort(missing)
	if missing = slices.Compact(missing); len(missing) > mostNamed {
		missing = append(missing[:mostNamed], fmt.Sprintf("%d more", len(missing)-mostNamed))
	}
	if len(missing) > 0 {
		notice(cmd, "found nothing for %s; 'perfx symbols' says why", strings.Join(missing, ", "))
	}
	if f.all {
		notice(cmd, "wrote the recording and %d files to %s; read it with 'perfx report -i %[2]s'", files, f.output)
	} else {
		notice(cmd, "wrote %d files to %s; copy it with the recording, and run 'perfx archive --unpack %s' there", files, f.output, filepath.Base(f.output))
	}
}

func unpackArchive(cmd *cobra.Command, path string, force bool) error {
	if err := checkOwner(path, force); err != nil {
		return err
	}
	cache := locate.Cache{Dir: cacheDir(cmd)}
	result, err := archive.Unpack(path, cache)
	switch {
	case errors.Is(err, os.ErrNotExist) && result == archive.Unpacked{}:
		return fmt.Errorf("%w; name the archive, as in 'perfx archive --unpack FILE.tar.bz2'", err)
	case err != nil:
		return err
	case result == archive.Unpacked{}:
		return fmt.Errorf("%s holds no files of a build-id cache; name an archive written by 'perfx archive' or 'perf archive'", path)
	}
	notice(cmd, "added %d files to %s, which had %d more already", result.Added, cache.Dir, result.Known)
	if result.IsBundle {
		notice(cmd, "the recording stays in the archive; read it with 'perfx report -i %s'", path)
	}
	return nil
}
