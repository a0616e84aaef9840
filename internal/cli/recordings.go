package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
)

// registerSeveral is register for a command that merges recordings. Only some have a letter free for --force.
func (f *inputFlags) registerSeveral(flags *pflag.FlagSet, forceLetter string) {
	flags.FuncP("input", "i", "read this `file`, every recording in this folder, or - for standard input; repeat it to merge several\n"+
		"(default: a pipe on standard input, else perf.data)", func(path string) error {
		if f.path == "" {
			f.path = path
		} else {
			f.more = append(f.more, path)
		}
		return nil
	})
	flags.BoolVarP(&f.force, "force", forceLetter, false, "read recordings that belong to another user")
}

// recordings is the input of a command that reads several as one.
type recordings struct {
	// Header is the first one's, with the events of all. It has a clock only if all have.
	Header *perfdata.Header
	// Quality sums those that have been read.
	Quality analyze.Quality
	Damage  []string // what could not be read of them

	cmd     *cobra.Command
	reading *readingFlags
	traced  *traceKeys // that a grain's Traced comes from
	force   bool
	files   []*recording
	seen    map[[2]uint64]bool // by device and inode
	remarks []string
	status  error
}

type recording struct {
	path     string
	inFolder bool
	reader   *perfdata.Reader // nil while it is closed
	events   []int32          // the merged number of each of its own
}

// readAll opens the recordings, calls use, and then says what they lacked.
func (f *inputFlags) readAll(cmd *cobra.Command, reading *readingFlags, use func(*recordings) error) error {
	in := &recordings{cmd: cmd, reading: reading, force: f.force, seen: map[[2]uint64]bool{}}
	defer func() {
		for _, file := range in.files {
			file.close()
		}
	}()
	for _, path := range append([]string{f.name()}, f.more...) {
		if err := in.addPath(path); err != nil {
			return err
		}
	}
	if len(in.files) == 0 {
		return errors.New("none of the recordings can be read")
	}
	err := use(in)
	if err == nil && !reading.quiet {
		for _, text := range in.notices() {
			notice(cmd, "%s%s", f.label, text)
		}
	}
	// After an error, another goroutine may still be reading a live pipe.
	if r := in.files[0].reader; err == nil || r.Ended() {
		in.status = cmp.Or(readingNotices(cmd, r.Stats(), ""), in.status)
	}
	return cmp.Or(err, in.status)
}

// notices says, once each, what the passes so far found lacking.
func (in *recordings) notices() []string {
	return append(slices.Compact(slices.Sorted(slices.Values(in.remarks))), in.Quality.Notices()...)
}

func (in *recordings) addPath(path string) error {
	info, err := os.Stat(path)
	if whole, _ := perfdata.IsRecording(path); err != nil || !info.IsDir() || whole || path == "-" {
		return in.add(&recording{path: path})
	}
	found, others := 0, 0
	// The slash follows a link to the folder itself.
	root := filepath.Clean(path) + "/"
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if path == root {
			return err
		}
		// A recorder hides the file that it has just begun, and keeps the run before as .old.
		ignored := strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(entry.Name(), ".old")
		whole := false
		if err == nil && !ignored {
			whole, err = perfdata.IsRecording(path)
		}
		if whole {
			found, err = found+1, in.add(&recording{path: path, inFolder: true})
		} else if err == nil && !entry.IsDir() {
			others++
		}
		if err != nil {
			in.skip(err)
		}
		if entry.IsDir() && (whole || ignored) {
			return fs.SkipDir
		}
		return nil
	})
	if err == nil && found == 0 {
		return fmt.Errorf("the folder %s has no recordings; make one with 'perfx record -- COMMAND'", path)
	}
	in.remarks = append(in.remarks, fmt.Sprintf("recordings in %s: %d; other files, left out: %d", path, found, others))
	return err
}

// skip reports a file of a folder that cannot be read. The others still can.
func (in *recordings) skip(err error) {
	notice(in.cmd, "left out: %v", err)
	in.status = exitStatus(statusPartial)
}

// add reads a recording's header. There may be thousands, so those that can be opened again are closed meanwhile.
func (in *recordings) add(file *recording) (err error) {
	info, err := os.Stat(file.path)
	if file.path == "-" {
		info, err = os.Stdin.Stat()
	}
	if err == nil {
		stat := info.Sys().(*syscall.Stat_t)
		id := [2]uint64{uint64(stat.Dev), stat.Ino} //nolint:unconvert // narrower on macOS
		if in.seen[id] {
			in.remarks = append(in.remarks, file.path+" was given twice, and counts once")
			return nil
		}
		in.seen[id] = true
	}
	if file.reader, err = openRecording(file.path, in.force); err != nil {
		return err
	}
	header := file.reader.Header()
	if in.reading.wall {
		if header, err = analyze.WallHeader(header); err != nil {
			file.close()
			return fmt.Errorf("%s: %w", file.path, err)
		}
	}
	in.files, file.events = append(in.files, file), in.mergeHeader(header)
	if len(in.files) > 1 && file.path != "-" && file.reader.Header().Bundle == nil && header.Bundle == nil && info != nil && (info.Mode().IsRegular() || info.IsDir()) {
		file.close()
	}
	return nil
}

func (r *recording) close() {
	if r.reader != nil {
		_ = r.reader.Close() // nothing was written
	}
	r.reader = nil
}

// title names the input in a heading, with no directory.
func (in *recordings) title() string {
	switch {
	case len(in.files) > 1:
		return fmt.Sprintf("%d recordings", len(in.files))
	case in.files[0].path == "-":
		return "standard input"
	}
	return filepath.Base(in.files[0].path)
}

func (in *recordings) paths() (paths []string) {
	for _, file := range in.files {
		paths = append(paths, file.path)
	}
	return paths
}

// eachReader opens the recordings in turn. The first stays open, for its header. After the last use
// of the others, it says what they lacked.
func (in *recordings) eachReader(last bool, use func(*recording) error) error {
	for i, file := range in.files {
		if file.reader == nil {
			var err error
			if file.reader, err = openRecording(file.path, in.force); err != nil && file.inFolder {
				in.skip(err) // a recorder that rotates its files has deleted it
				continue
			} else if err != nil {
				return err
			} else if len(file.reader.Header().Events) != len(file.events) {
				return fmt.Errorf("%s was replaced while the others were read; run the command again", file.path)
			}
		}
		if err := use(file); err != nil && len(in.files) > 1 {
			return fmt.Errorf("%s: %w", file.path, err)
		} else if err != nil {
			return err
		}
		if i > 0 && last {
			in.status = cmp.Or(readingNotices(in.cmd, file.reader.Stats(), ""), in.status)
			file.close()
		}
	}
	return nil
}

// each gives pass a session of each recording in turn, and the merged numbers of its events.
func (in *recordings) each(stacks bool, pass func(session *analyze.Session, events []int32) error) error {
	return in.eachReader(true, func(file *recording) error {
		session, err := in.reading.open(in.cmd, file.reader, stacks)
		if err != nil {
			return err
		}
		if in.reading.resolver != nil {
			session.Resolver.Inherit(in.reading.resolver)
		}
		if err := cmp.Or(pass(session, file.events), file.reader.Unchanged()); err != nil {
			return err
		}
		in.reading.resolver = session.Resolver
		in.Quality.Add(&session.Quality)
		in.Damage = append(in.Damage, file.reader.Stats().Notices()...)
		in.remarks = slices.Concat(in.remarks, session.Resolver.Finder.Warnings(), session.Resolver.LinesNotices())
		return nil
	})
}

// profile sums the samples of all the recordings.
func (in *recordings) profile(stacks bool, grain analyze.Grain) (p *profile.Profile, err error) {
	merger, several := profile.NewMerger(), len(in.files) > 1
	err = in.each(stacks, func(session *analyze.Session, events []int32) (err error) {
		if grain.Traced != nil && several {
			grain.Traced = in.traced.texts(session.Header.Events, session.Formats, events)
		}
		if p, err = load(in.cmd, session, grain); err != nil {
			return err
		}
		if grain.Traced != nil {
			in.status = cmp.Or(explainFormats(in.cmd, session), in.status)
		}
		if several {
			merger.Add(p, events, !grain.FoldThreads)
		}
		return nil
	})
	if err == nil && several {
		p = merger.Profile()
	}
	return p, err
}
