package locate

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/perfx/perfx/internal/jit"
	"github.com/perfx/perfx/internal/safefile"
)

const (
	// JITName is the path under which the cache files the copies of perf maps and jitdumps.
	JITName = "[jit]"

	jitKeyPrefix = "JIT\x00"
	maxJITNote   = 1 << 10

	// clockSlack allows for the coarse clock of file times, and for the drift of a recording's clock.
	clockSlack = time.Second
)

// NewJITKey returns the id under which one recording keeps one process's files. It is random, not a hash, because
// the recording names it before the files are complete.
func NewJITKey() string {
	key := make([]byte, idSize)
	_, _ = rand.Read(key[copy(key, jitKeyPrefix):])
	return string(key)
}

// IsJITKey tells an id from NewJITKey from that of a file.
func IsJITKey(id string) bool { return strings.HasPrefix(id, jitKeyPrefix) }

// Rejected names the part that holds, in place of a copy, the reason why the recorder made none.
func (p Part) Rejected() Part { return p + ".rejected" }

// JITMapPath is where a process writes the names of its generated code.
func JITMapPath(pid int32) string { return fmt.Sprintf("/tmp/perf-%d.map", pid) }

// IsJITDump reports whether a mapped path is that of a jitdump file, which a runtime maps to announce it.
func IsJITDump(path string) bool {
	ok, _ := filepath.Match("jit-[0-9]*.dump", filepath.Base(path))
	return ok
}

// CheckJITFile decides whether a file in a shared directory can be that of a process with this start and these owners.
func CheckJITFile(info fs.FileInfo, started time.Time, owners ...uint32) error {
	if uid := stat(info).Uid; uid != 0 && int(uid) != os.Geteuid() && !slices.Contains(owners, uid) {
		return fmt.Errorf("it belongs to user %d, who is neither you, root nor known to own the process", uid)
	}
	if info.ModTime().Add(clockSlack).Before(started) {
		return errors.New("it is older than its process, so an earlier process with that pid wrote it")
	}
	return nil
}

// PerfMap reads the perf map of a KindJIT identity. The code is nil if none can be used.
func (f *Found) PerfMap() (*jit.Code, Source) {
	return f.readJIT(PartPerfMap, jit.ReadMap, &Identity{Path: JITMapPath(f.Pid)})
}

// JITDump reads the jitdump that the process of a KindJIT identity mapped. The code is nil if it cannot be used.
func (f *Found) JITDump(mapped *Identity) (*jit.Code, Source) {
	return f.readJIT(PartJITDump, jit.ReadDump, mapped)
}

func (f *Found) readJIT(part Part, parse func(io.Reader) (*jit.Code, error), original *Identity) (*jit.Code, Source) {
	candidates := f.cached(InJITMap, f.BuildID, part)
	copies := len(candidates)
	if notes := f.cached(InJITMap, f.BuildID, part.Rejected()); copies == 0 && len(notes) > 0 {
		reason, _ := safefile.Read(notes[0].path, maxJITNote)
		f.Reject(original.Path, errors.New(string(reason)))
		return nil, Source{}
	}
	if path := f.livePath(part, original.Path); path != "" {
		candidates = append(candidates, candidate{place: InJITMap, path: path})
	} else {
		candidates = append(candidates, f.rooted(InJITMap, original.Path))
	}
	if f.root() != "" {
		candidates = append(candidates, f.rooted(InJITMap, filepath.Base(original.Path)))
	}
	for i, c := range candidates {
		file, err := safefile.OpenRegular(c.path)
		if err != nil {
			f.Reject(c.path, err)
			continue
		}
		if i >= copies && !c.named {
			err = f.checkUncopied(file, original.Inode)
		}
		var code *jit.Code
		if err == nil {
			code, err = parse(file)
		}
		if _ = file.Close(); err == nil {
			return code, Source{Place: InJITMap, Path: c.path, Unverified: i >= copies}
		}
		f.Reject(c.path, err)
	}
	return nil, Source{}
}

// livePath reaches a file of a process that is being sampled, which may be in a container. It is empty for any other process.
func (f *Found) livePath(part Part, path string) string {
	if !f.finder.origin.RecordedAt.IsZero() || f.root() != "" {
		return ""
	}
	root, ownPid := processView(f.Pid)
	if root == "" {
		return ""
	}
	if part == PartPerfMap {
		path = JITMapPath(ownPid)
	}
	return filepath.Join(root, filepath.Join("/", path))
}

// Stamp changes when a file does.
type Stamp struct {
	part           Part
	size, modified int64
}

// JITStamps has a stamp for the perf map and for the jitdump, which may be nil, of a process that is being sampled.
// It has none for a file that is not there, or once the process has ended.
func (f *Found) JITStamps(dump *Identity) (stamps []Stamp) {
	add := func(part Part, path string) {
		if info, err := os.Stat(f.livePath(part, path)); err == nil {
			stamps = append(stamps, Stamp{part, info.Size(), info.ModTime().UnixNano()})
		}
	}
	if add(PartPerfMap, ""); dump != nil {
		add(PartJITDump, dump.Path)
	}
	return stamps
}

// checkUncopied judges a map or dump of which the recorder kept no copy. The inode is zero if it is not known.
func (f *Found) checkUncopied(file *os.File, mappedInode uint64) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	origin := f.finder.origin
	switch {
	case f.Guest || !origin.isThisMachine():
		return errors.New("the recording was made on another machine")
	case mappedInode != 0 && inode(info) != mappedInode:
		return errors.New("another file was at this path during the recording")
	}
	var (
		started time.Time
		owners  []uint32
		running bool
	)
	if origin.isThisBoot() {
		// The kernel's default clock for events counts from boot. Any other clock gives a time that is not used.
		if started = bootTime().Add(time.Duration(f.Born)); started.After(time.Now()) {
			started = bootTime()
		}
		process, err := os.Stat(fmt.Sprint("/proc/", f.Pid))
		since := processStart(f.Pid)
		if running = err == nil && !since.IsZero() && (origin.RecordedAt.IsZero() || since.Before(origin.RecordedAt)); running {
			started, owners = since, []uint32{stat(process).Uid}
		}
	}
	// A process that is still running may be asked for its map after the recording, as jcmd does.
	if !running && !origin.RecordedAt.IsZero() && creation(file.Name()).After(origin.RecordedAt) {
		return errors.New("it was created after the recording, by a process that cannot be shown to be the recorded one")
	}
	return CheckJITFile(info, started, owners...)
}
