package locate

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/safefile"
)

const runningKallsyms = "/proc/kallsyms"

// PrefetchKernel reads the list that is most likely to name the kernel's code. The running kernel takes longer to
// print its list than a small report takes otherwise.
func (f *Finder) PrefetchKernel() {
	f.awaitsKernel.Store(true)
	go func() {
		defer f.awaitsKernel.Store(false)
		if path := f.likelyKallsyms(); path != "" {
			if list := f.startKallsyms(path).value; list != nil {
				_ = list.Complete(io.Discard) // whoever needs the list hears why it failed
			}
		}
	}()
}

// AwaitsKernel reports whether PrefetchKernel is still at work.
func (f *Finder) AwaitsKernel() bool { return f.awaitsKernel.Load() }

func (f *Finder) likelyKallsyms() string {
	path := f.options.Kallsyms
	if path == "" && f.options.Vmlinux == "" && f.origin.isThisKernel() {
		cached, _ := f.cache.Lookup(RunningKernelID(), PartKallsyms)
		path = cmp.Or(cached, runningKallsyms)
	}
	return path
}

// KeepKernel copies the running kernel's symbols to the cache, unless it has them or the kernel hides their addresses.
// The finder parses the list on the way, and then need not read the copy. Pace is called before each read, and may wait.
func (f *Finder) KeepKernel(pace func()) error {
	id := RunningKernelID()
	if held, ok := f.cache.Lookup(id, PartKallsyms); id == "" || ok && showsAddresses(held) || !showsAddresses(runningKallsyms) {
		return nil
	}
	list, err := followKallsyms(pace)
	if err != nil {
		return err
	}
	defer func() { _ = list.Complete(io.Discard) }() // if the cache has no place for it
	_, link, _ := EntryPaths(KernelName, id)
	for _, path := range []string{runningKallsyms, filepath.Join(f.cache.Dir, link, string(PartKallsyms))} {
		f.lists.Get(path, func() opened[*kallsyms.List] { return opened[*kallsyms.List]{value: list} })
	}
	return f.cache.store(KernelName, id, PartKallsyms, func(temporary *os.File) error { return list.Complete(temporary) })
}

func (f *Finder) startKallsyms(path string) opened[*kallsyms.List] {
	return f.lists.Get(path, func() (result opened[*kallsyms.List]) {
		if path == runningKallsyms {
			if result.value, result.err = followKallsyms(func() {}); result.err == nil {
				go func() { _ = result.value.Complete(io.Discard) }() // the list keeps its error
			}
			return result
		}
		var file *os.File
		if file, result.err = safefile.OpenRegular(path); result.err == nil {
			defer file.Close()
			result.value, result.err = kallsyms.Read(file)
		}
		return result
	})
}

func (f *Finder) kallsyms(path string) (*kallsyms.List, error) {
	result := f.startKallsyms(path)
	if result.err != nil {
		return nil, result.err
	}
	return result.value, result.value.Err()
}

// openList returns nil for no path, and for a list that it rejects.
func (f *Found) openList(path string) *kallsyms.List {
	if path == "" {
		return nil
	}
	list, err := f.finder.kallsyms(path)
	if err != nil {
		f.Reject(path, err)
		return nil
	}
	return list
}

// listedSymbols visits the lines of a kallsyms file, and reads no further than it is asked to.
func listedSymbols(path string) iter.Seq[kallsyms.Line] {
	return func(yield func(kallsyms.Line) bool) {
		file, err := safefile.OpenRegular(path)
		if err != nil {
			return
		}
		defer file.Close()
		for lines := bufio.NewScanner(file); lines.Scan(); {
			if line := (kallsyms.Line{}); line.Parse(lines.Bytes()) && !yield(line) {
				return
			}
		}
	}
}

// RunningSymbols visits the running kernel's symbols. A line is valid only during its visit.
func RunningSymbols() iter.Seq[kallsyms.Line] { return listedSymbols(runningKallsyms) }

// RunningKernelStart is kallsyms.TextStart for the running kernel. It reads only the first lines of its list.
func RunningKernelStart() (name string, start uint64) {
	first := map[string]uint64{}
	for symbol := range RunningSymbols() {
		if text, passed := first["_stext"]; passed && (text == 0 || symbol.Address > text) {
			break
		}
		if bytes.HasSuffix(symbol.Name, []byte("text")) {
			first[string(symbol.Name)] = symbol.Address
		}
	}
	return kallsyms.TextStart(func(name string) (uint64, bool) {
		address, ok := first[name]
		return address, ok
	})
}

// showsAddresses reads a kallsyms file as far as its first function.
func showsAddresses(path string) bool {
	for symbol := range listedSymbols(path) {
		if symbol.Type == 'T' {
			return symbol.Address != 0
		}
	}
	return false
}
