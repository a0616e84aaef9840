package locate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	maxJITSize = 2 << 30
	// clockSlack allows for the coarse clock of file times, and for the drift of a recording's clock.
	clockSlack = time.Second
)

// JITMapPath is where a process writes the names of its generated code.
func JITMapPath(pid int32) string { return fmt.Sprintf("/tmp/perf-%d.map", pid) }

// IsJITDump reports whether the identity is that of a jitdump file, which a runtime maps to announce it.
func (i *Identity) IsJITDump() bool {
	ok, _ := filepath.Match("jit-[0-9]*.dump", filepath.Base(i.Path))
	return ok && i.Kind == KindFile
}

// CheckJITMap decides whether a map in a shared directory can be that of a process with this start and owner.
func CheckJITMap(info fs.FileInfo, started time.Time, owner uint32) error {
	if uid := stat(info).Uid; uid != 0 && uid != owner && int(uid) != os.Geteuid() {
		return fmt.Errorf("it belongs to user %d, who is neither you, root nor known to own the process", uid)
	}
	if info.ModTime().Add(clockSlack).Before(started) {
		return errors.New("it is older than its process, so an earlier process with that pid wrote it")
	}
	return nil
}

func (f *Found) findJIT() {
	id, path := f.recordedID(), f.filePath()
	if f.Kind == KindJIT {
		path = JITMapPath(f.Pid)
	}
	candidates := append(f.cached(InJITMap, id, PartText), f.rooted(InJITMap, path))
	if f.root() != "" {
		candidates = append(candidates, f.rooted(InJITMap, filepath.Base(path)))
	}
	for _, c := range candidates {
		var err error
		if id == "" && !c.named {
			err = f.checkUnidentifiedJIT(c.path)
		}
		var text []byte
		if err == nil {
			text, err = readText(c.path, maxJITSize)
		}
		if err == nil && id != "" && ContentID(text) != id {
			err = errors.New("it has changed since the recording")
		}
		if err == nil {
			f.Text, f.code = text, Source{Place: InJITMap, Path: c.path, Unverified: id == ""}
			return
		}
		f.Reject(c.path, err)
	}
}

// checkUnidentifiedJIT judges a map or dump of which the recorder kept no copy.
func (f *Found) checkUnidentifiedJIT(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	origin := f.finder.origin
	switch {
	case f.Guest || !origin.isThisMachine():
		return errors.New("the recording was made on another machine")
	case !origin.RecordedAt.IsZero() && creation(path).After(origin.RecordedAt):
		return errors.New("it was created after the recording")
	case f.Kind == KindFile && f.Inode != 0 && inode(info) != f.Inode:
		return errors.New("another file was at this path during the recording")
	case f.Kind == KindFile:
		return nil
	}
	var (
		started time.Time
		owner   uint32
	)
	if origin.isThisBoot() {
		// The kernel's default clock for events counts from boot. Any other clock gives a time that is not used.
		if started = bootTime().Add(time.Duration(f.Born)); started.After(time.Now()) {
			started = bootTime()
		}
		if process, err := os.Stat(fmt.Sprint("/proc/", f.Pid)); err == nil {
			owner = stat(process).Uid
		}
	}
	return CheckJITMap(info, started, owner)
}
