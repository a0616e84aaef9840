package locate

import (
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
)

// Options says where to look besides the usual places. Every field may be empty.
type Options struct {
	CacheDir string // the build-id cache
	Symfs    string // stands in for the root directory, or holds the files side by side
	Kallsyms string
	Vmlinux  string
	Modules  string // a tree of .ko files

	GuestMount    string // holds each guest's root directory under its pid
	GuestKallsyms string
	GuestModules  string // a copy of /proc/modules
	GuestVmlinux  string

	Bundle     map[string]string // the paths of the parts that came with the recording, by BundleKey
	Debuginfod *Debuginfod
	// Mapped returns the file that a running process has mapped, which it has verified, by its identity's BuildID; or nil.
	Mapped func(id string) *object.File
}

// Origin is what a recording says about where it was made. Unknown fields are empty.
type Origin struct {
	Arch, Hostname, OSRelease string    // as uname gives them
	RecordedAt                time.Time // when it ended; zero if it is still going on
	Started, Booted           time.Time // when it began, and when its clock was zero
	Fingerprint               string    // tells it from other recordings
}

// Finder finds the files behind identities. It is safe for concurrent use.
type Finder struct {
	awaitsKernel atomic.Bool

	options Options
	origin  Origin
	cache   Cache

	found   parallel.Memo[Identity, *Found]
	files   *parallel.Memo[string, opened[*object.File]]
	hashes  *parallel.Memo[*object.File, string]
	lists   *parallel.Memo[string, opened[*kallsyms.List]]
	modules parallel.Memo[string, map[string]string]

	mutex    sync.Mutex
	warnings []string
}

type opened[T any] struct {
	value T
	err   error
}

// NewFinder returns a Finder for one recording.
func NewFinder(options Options, origin Origin) *Finder {
	return &Finder{
		options: options, origin: origin, cache: Cache{options.CacheDir},
		files: new(parallel.Memo[string, opened[*object.File]]), hashes: new(parallel.Memo[*object.File, string]),
		lists: new(parallel.Memo[string, opened[*kallsyms.List]]),
	}
}

// ShareFiles makes f use the files and lists of kernel symbols that another recording's finder opens. Call it before f is used.
func (f *Finder) ShareFiles(other *Finder) {
	f.files, f.hashes, f.lists = other.files, other.hashes, other.lists
}

// CloseFiles unmaps the files that f has opened or shares, which a process that reads recording after recording must do.
// Nothing that was found in them may be used afterwards. The lists of kernel symbols stay.
func (f *Finder) CloseFiles() {
	for file := range f.files.Values {
		if file.value != nil {
			file.value.Close()
		}
	}
	f.files.Clear()
	f.hashes.Clear()
}

// Find searches once for each identity. The result is never nil.
func (f *Finder) Find(identity Identity) *Found {
	return f.found.Get(identity, func() *Found {
		found := &Found{Identity: identity, finder: f}
		found.guard(found.findCode)
		return found
	})
}

func (f *Finder) mapped(identity *Identity) *object.File {
	if f.options.Mapped == nil {
		return nil
	}
	return f.options.Mapped(identity.BuildID)
}

// Warnings lists what went wrong so far with the files and servers that the user named.
func (f *Finder) Warnings() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(f.warnings)))
}

// Warn adds to Warnings.
func (f *Finder) Warn(format string, args ...any) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

// open maps each path once, however many identities lead to it.
func (f *Finder) open(path string) (*object.File, error) {
	load := func() opened[*object.File] {
		file, err := object.Open(path)
		return opened[*object.File]{file, err}
	}
	// Most paths that are tried lead nowhere, and are not worth remembering.
	var info unix.Stat_t
	if err := unix.Stat(path, &info); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	// During a recording, files come and go under the same name.
	key := path
	if f.origin.RecordedAt.IsZero() {
		key = fmt.Sprint(path, info.Ino, info.Mtim)
	}
	result := f.files.Get(key, load)
	return result.value, result.err
}
