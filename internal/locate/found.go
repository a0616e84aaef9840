package locate

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"syscall"

	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
)

// Found is the outcome of the search for one identity. It is safe for concurrent use.
// Symbols and debug information are searched for when first asked for.
type Found struct {
	Identity
	Code *object.File // the file whose code ran, or nil

	finder *Finder
	code   Source   // of Code
	files  []Source // the matching files on this machine, in the order of the search

	filesOnce, symbolsOnce, debugOnce sync.Once
	symbols                           Source
	debug                             *object.File

	mutex    sync.Mutex
	rejected []Rejection
}

// Source is a place that holds an object's symbols.
type Source struct {
	Place      Place
	Path       string
	Unverified bool // the recording has no identity with which to prove that it is the right one

	// At most one of these is set.
	File     *object.File
	Kallsyms *kallsyms.Group

	// Slide is what to add to the addresses of a kernel's File or Kallsyms to get those of the recording.
	Slide uint64
}

// Rejection is a file that exists but was not used.
type Rejection struct {
	Path, Reason string
}

// Symbols returns the richest source of symbols. Its Place is Nowhere if there is none.
func (f *Found) Symbols() Source {
	f.symbolsOnce.Do(func() { f.guard(f.findSymbols) })
	return f.symbols
}

// Debug returns the file that holds the object's DWARF or its .debug_frame, which may be Code, or nil.
func (f *Found) Debug() *object.File {
	f.debugOnce.Do(func() { f.guard(f.findDebug) })
	return f.debug
}

// Files returns every ELF file on this machine that belongs to the object.
func (f *Found) Files() []Source {
	f.filesOnce.Do(func() { f.guard(f.findFiles) })
	return f.files
}

// Rejected lists the candidates that were turned down so far.
func (f *Found) Rejected() []Rejection {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.SortedFunc(slices.Values(f.rejected), func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Reason, b.Reason))
	})
}

// Reject notes why a file cannot be used. A file that does not exist is not worth a note.
func (f *Found) Reject(path string, err error) {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if rejection := (Rejection{path, err.Error()}); !slices.Contains(f.rejected, rejection) {
		f.rejected = append(f.rejected, rejection)
	}
	o := &f.finder.options
	if slices.Contains([]string{o.Kallsyms, o.Vmlinux, o.GuestKallsyms, o.GuestVmlinux}, path) && f.Kind == KindKernel {
		f.finder.Warn("%s is not used: %v", path, err)
	}
}

func (f *Found) guard(search func()) {
	if err := parallel.Guard(func() error { search(); return nil }); err != nil {
		f.Reject(f.Path, err)
		f.finder.Warn("%s: %v", f.Path, err)
	}
}

// Place is a kind of source. Its value is the letter that perf report -v prints for it.
type Place byte

// The places.
const (
	Nowhere            Place = 0
	InCache            Place = 'B'
	InCacheDebug       Place = 'D' // also what debuginfod sent
	ByDebugLink        Place = 'l'
	AtFedoraPath       Place = 'f'
	AtUbuntuPath       Place = 'u'
	AtMergedUsrPath    Place = 'x'
	AtOpenEmbeddedPath Place = 'o'
	ByBuildID          Place = 'b'
	InObject           Place = 'd'
	InMiniDebugInfo    Place = 'n'
	InJITMap           Place = 'j'
	InKallsyms         Place = 'k'
	InVmlinux          Place = 'v'
	InModule           Place = 'K'
	InPackedModule     Place = 'm'
	InGuestKallsyms    Place = 'g'
	InGuestVmlinux     Place = 'V'
	InGuestModule      Place = 'G'
	InRecording        Place = 'r'
)

// Letter returns the place's letter in report -v.
func (p Place) Letter() byte { return cmp.Or(byte(p), '!') }

func (p Place) String() string {
	switch p {
	case InCache:
		return "cached copy"
	case InCacheDebug:
		return "cached debug file"
	case ByDebugLink:
		return "debug link"
	case AtFedoraPath, AtUbuntuPath, AtMergedUsrPath, AtOpenEmbeddedPath, ByBuildID:
		return "debug file"
	case InObject, InModule, InPackedModule, InGuestModule:
		return "the file itself"
	case InMiniDebugInfo:
		return "MiniDebugInfo"
	case InRecording:
		return "names in the recording"
	case InJITMap:
		return "JIT map"
	case InKallsyms, InGuestKallsyms:
		return "kernel symbol list"
	case InVmlinux, InGuestVmlinux:
		return "vmlinux"
	}
	return "none"
}
