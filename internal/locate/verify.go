package locate

import (
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/object"
)

// idSize is the room that perf has for a build id.
const idSize = abi.MaxBuildID

// ContentID is the hash that stands in for the build id of a file that has none.
func ContentID(content []byte) string {
	sum := sha256.Sum256(content)
	return string(sum[:idSize])
}

// Identify returns the id to record for a file: its build id, or else its ContentID.
func Identify(file *object.File) string {
	if file.BuildID == nil {
		return ContentID(file.Data)
	}
	return string(file.BuildID[:min(len(file.BuildID), abi.MaxLongBuildID)])
}

// ShortID returns as much of a build id as perf knows.
func ShortID(id string) string { return id[:min(len(id), idSize)] }

// SameID compares build ids. Either may be as perf keeps it: cut short, and in old files padded with zeros.
func SameID(a, b string) bool {
	if len(a) > idSize && len(b) > idSize {
		return a[:min(len(a), abi.MaxLongBuildID)] == b[:min(len(b), abi.MaxLongBuildID)]
	}
	return strings.TrimRight(ShortID(a), "\x00") == strings.TrimRight(ShortID(b), "\x00")
}

func checkID(got, want string) error {
	switch {
	case got == "":
		return fmt.Errorf("it has no build id, and the one that ran has %x", want)
	case !SameID(got, want):
		return fmt.Errorf("its build id is %x, and the one that ran has %x", got, want)
	}
	return nil
}

func hasID(id string) func(candidate, *object.File) (bool, error) {
	return func(_ candidate, file *object.File) (bool, error) { return true, checkID(string(file.BuildID), id) }
}

// verifyCode decides whether a file is the one that was mapped.
func (f *Found) verifyCode(c candidate, file *object.File) (proven bool, err error) {
	id := f.recordedID()
	switch err := f.fitsProcess(file); {
	case err != nil:
		return false, err
	case id != "" && file.BuildID == nil && len(id) == idSize:
		if !f.isUntouched(file) && f.finder.hashes.Get(file, func() string { return ContentID(file.Data) }) != id {
			return false, fmt.Errorf("it has no build id, and its content is not what ran (%x)", id)
		}
		return true, nil
	case id != "":
		return true, checkID(string(file.BuildID), id)
	case c.named:
		return false, nil
	}
	return false, f.checkUnchanged(file)
}

// dropSuccessorID forgets an id that belongs to a later file. perf reads the id of each path as it finishes, so if
// the path got a new file during the recording, the earlier mappings are given the new one's id.
func (f *Found) dropSuccessorID() {
	origin := f.finder.origin
	if f.Inode == 0 || f.recordedID() == "" || f.root() != "" || f.Guest || origin.RecordedAt.IsZero() || !origin.isThisBoot() {
		return
	}
	file, err := f.finder.open(f.filePath())
	if err != nil || !SameID(string(file.BuildID), f.BuildID) || !f.sameDevice(file) {
		return
	}
	if changed := lastChange(file.Info); !f.sameInode(file) && changed.Before(origin.RecordedAt) && changed.After(bootTime()) {
		f.Reject(f.Path, errors.New("it was replaced during the recording, which has only the new file's build id"))
		f.BuildID = ""
	}
}

func (f *Found) sameInode(file *object.File) bool {
	return inode(file.Info) == f.Inode && sameGeneration(file.Path, f.Generation)
}

// isUntouched reports whether a file is the one that the recorder hashed in this boot, and has not changed since before
// the recording. That spares hashing it again, which for a large library takes longer than the rest of a report.
func (f *Found) isUntouched(file *object.File) bool {
	const slack = 2 * time.Second // the coarsest times that a file system keeps
	origin := f.finder.origin
	return f.Inode != 0 && !f.Guest && origin.isThisBoot() && origin.Booted.Sub(bootTime()).Abs() < slack &&
		f.sameDevice(file) && f.sameInode(file) && inodeChange(file.Info).Add(slack).Before(origin.Started)
}

func (f *Found) sameDevice(file *object.File) bool {
	return uint64(stat(file.Info).Dev) == unix.Mkdev(f.Major, f.Minor) //nolint:unconvert // 32 bits on macOS
}

// checkUnchanged is the evidence that is left when a recording has no id: the same inode, untouched since.
func (f *Found) checkUnchanged(file *object.File) error {
	const noID = "the recording has no build id for it, and "
	origin := f.finder.origin
	switch {
	case f.Guest || !origin.isThisMachine():
		return errors.New(noID + "was made on another machine")
	case f.Inode == 0:
		return errors.New(noID + "no inode either")
	case !f.sameInode(file):
		return errors.New(noID + "another file was at this path then")
	case !origin.RecordedAt.IsZero() && lastChange(file.Info).After(origin.RecordedAt):
		return errors.New(noID + "is older than the file's last change")
	}
	return nil
}

// verifyDebug decides whether a separate debug file belongs to the object.
func (f *Found) verifyDebug(c candidate, file *object.File) (proven bool, err error) {
	proven = !f.code.Unverified
	id := f.buildID()
	if file == f.Code {
		return proven, nil
	}
	if id != "" && (file.BuildID != nil || c.place != ByDebugLink) {
		// The link's CRC does not count then: packagers compress a debug file after they have linked to it.
		return proven, checkID(string(file.BuildID), id)
	}
	if f.Code != nil {
		if _, want, ok := f.Code.DebugLink(); ok {
			if got := crc32.ChecksumIEEE(file.Data); got != want {
				return false, fmt.Errorf("its CRC is %08x, and the debug link asks for %08x", got, want)
			}
			return proven, nil
		}
	}
	if c.named && (f.Code == nil || sameLayout(f.Code, file)) {
		return false, nil
	}
	return false, errors.New("neither a build id nor a debug link ties it to the code that ran")
}

func sameLayout(code, debug *object.File) bool {
	for _, s := range debug.Sections {
		if s.Name == ".text" && s.Flags&elf.SHF_ALLOC != 0 {
			text := code.Section(s.Name)
			return text != nil && text.Addr == s.Addr && text.Size == s.Size
		}
	}
	return false
}
