package recorder

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/recorder/jitfiles"
	"github.com/perfx/perfx/internal/timeline"
)

// maxCopies bounds the files that are held open while they wait to be copied.
const maxCopies = 512

// keeper puts an identity into every mapping of code, and copies that code to the cache while it can be reached.
// One goroutine calls identify, and another may call describeKernel.
type keeper struct {
	cache   locate.Cache
	stream  *capture.Stream
	layout  *abi.Layout
	clock   perfdata.ClockData
	release string
	vdsoID  func() string
	modules func() []abi.Mmap
	jit     *jitfiles.Keeper
	bpf     *bpfKeeper
	mapped  *mappedFiles // nil unless the recording is live, or its stacks are unwound as it is made

	parents   map[int32]int32        // of the living processes that we saw start
	versions  map[fileVersion]string // content ids
	kept      map[string]bool        // by id
	idsByPath map[string]string      // empty for a path that had no build id, or several
	unsampled map[int32][]abi.Mmap   // copies that wait for their process's first sample
	rewritten []byte
	vdso32ID  []byte

	kernelIDs    []perfdata.BuildID
	kernelHidden bool

	copies       chan func()
	copier       sync.WaitGroup
	mutex        sync.Mutex // guards idsByPath too
	firstFailure error
}

// fileVersion changes whenever a file's content does.
type fileVersion struct {
	device, inode     uint64
	size              int64
	modified, changed syscall.Timespec
}

func newKeeper(cacheDir string, stream *capture.Stream, header *perfdata.Header) *keeper {
	k := &keeper{
		cache: locate.Cache{Dir: cacheDir}, stream: stream, layout: stream.Layout(), clock: header.Clock, release: header.OSRelease,
		parents: map[int32]int32{}, versions: map[fileVersion]string{}, kept: map[string]bool{}, idsByPath: map[string]string{},
		unsampled: map[int32][]abi.Mmap{}, copies: make(chan func(), maxCopies),
	}
	k.modules = sync.OnceValue(k.loadedModules)
	k.jit, k.bpf = jitfiles.NewKeeper(k.cache), newBPFKeeper()
	k.vdsoID = sync.OnceValue(k.keepVDSO)
	k.copier.Go(func() {
		for copyFile := range k.copies {
			copyFile()
		}
	})
	return k
}

// identify rewrites a batch's mappings with their identities.
func (k *keeper) identify(batch *capture.Batch) {
	out := k.rewritten[:0]
	for header, record := range capture.Records(batch.Sideband) {
		switch header.Type {
		case abi.RecordMmap2:
			if m, _ := k.layout.Mmap(record); m.Prot&abi.ProtExec != 0 {
				origin, _ := k.layout.Trailer(record)
				k.identifyMapping(&m, origin.Time)
				out = k.layout.AppendMmap(out, m, origin)
				continue
			}
		case abi.RecordFork:
			if task, _ := k.layout.Task(record); task.Pid == task.Tid {
				k.parents[task.Pid] = task.ParentPid
				if inherited := k.unsampled[task.ParentPid]; header.Misc&abi.MiscForkExec == 0 && inherited != nil {
					k.copyUnsampled(task.ParentPid) // the child runs the same code
				}
			}
		case abi.RecordExit:
			if task, _ := k.layout.Task(record); task.Pid == task.Tid {
				delete(k.parents, task.Pid)
				k.jit.Ended(task.Pid, task.Time)
			}
		case abi.RecordComm:
			if comm, _ := k.layout.Comm(record); comm.Misc&abi.MiscCommExec != 0 {
				origin, _ := k.layout.Trailer(record)
				k.jit.Ended(comm.Pid, origin.Time)
			}
		}
		out = append(out, record...)
	}
	k.rewritten, batch.Sideband = batch.Sideband, out
	if k.cache.Dir != "" && len(k.unsampled)+len(k.modules()) > 0 {
		k.copySampled(batch.Samples)
	}
}

// copySampled copies the code that is kept only once it has run.
func (k *keeper) copySampled(samples []byte) {
	var sample abi.Sample
	for header, record := range capture.Records(samples) {
		if header.Type != abi.RecordSample || !k.stream.SampleLayout(record).DecodeSample(record, &sample) {
			continue
		}
		if k.copyUnsampled(sample.Pid); !sample.Misc.Mode().IsKernel() {
			continue
		}
		k.copyModuleAt(sample.IP)
		for i := 0; i < sample.Callchain.Len() && sample.Callchain.At(i) != abi.ContextUser; i++ {
			k.copyModuleAt(sample.Callchain.At(i))
		}
	}
}

// identifyMapping takes a time of zero for a mapping that was there before the recording.
func (k *keeper) identifyMapping(m *abi.Mmap, mappedAt uint64) {
	switch {
	case m.Path == locate.VDSOName && m.Start >= 1<<32: // a 32-bit process has another
		m.BuildID = []byte(k.vdsoID())
	case m.Path == locate.VDSOName:
		m.BuildID = k.keepVDSO32(m)
	case locate.IsJITDump(m.Path) || timeline.IsGenerated(m) && !k.isELFInMemory(m):
		m.ContentID = k.jit.Mapped(m, mappedAt)
		return
	case !strings.HasPrefix(m.Path, "/") || strings.HasPrefix(m.Path, "//"):
		return
	case !k.kept[string(m.BuildID)]:
		k.identifyFile(m, mappedAt)
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if earlier, seen := k.idsByPath[m.Path]; !seen {
		k.idsByPath[m.Path] = string(m.BuildID)
	} else if earlier != string(m.BuildID) {
		k.idsByPath[m.Path] = ""
	}
}

// isELFInMemory tells a program that was loaded from a memfd from code that was generated in one.
func (k *keeper) isELFInMemory(m *abi.Mmap) bool {
	if len(m.BuildID) > 0 || !strings.HasPrefix(m.Path, "/memfd:") {
		return len(m.BuildID) > 0
	}
	found, err := k.reach(m)
	if err == nil {
		_ = found.file.Close()
	}
	return err == nil
}

func (k *keeper) identifyFile(m *abi.Mmap, mappedAt uint64) {
	if len(m.BuildID) > 0 && k.cache.Dir == "" && !k.mapped.wants(string(m.BuildID)) {
		return
	}
	found, err := k.reach(m)
	if err == nil && len(m.BuildID) == 0 {
		if err = k.takeIdentity(m, found, mappedAt); err != nil {
			_ = found.file.Close()
		}
	}
	if err == nil {
		k.mapped.addOpen(identityOf(m), found.file)
	}
	switch {
	case errors.Is(err, object.ErrNotELF):
	case err != nil:
		if k.fail(m.Path, err); len(m.BuildID) == 0 && errors.Is(err, errGone) {
			// No file has this hash, so a later one that is given the same inode cannot pass for it.
			m.ContentID = slices.Repeat([]byte{0xff}, abi.MaxBuildID)
		}
	case mappedAt == 0 && len(k.stream.Scope.Threads) == 0 && k.cache.Dir != "":
		// Most of a whole machine's processes sleep throughout, and their code would fill the cache for nothing.
		k.unsampled[m.Pid] = append(k.unsampled[m.Pid], *m)
		_ = found.file.Close()
	default:
		k.copy(m, found)
	}
}

// takeIdentity is for a mapping that the kernel described by its inode.
func (k *keeper) takeIdentity(m *abi.Mmap, found reached, mappedAt uint64) error {
	stat := found.info.Sys().(*syscall.Stat_t)
	// A short run may be over, and its file overwritten or its inode given to another, before we get here.
	if modified := found.info.ModTime(); mappedAt != 0 && modified.After(k.wallTime(mappedAt)) && !modified.After(time.Now()) {
		return errGone
	}
	if m.BuildID = found.buildID; len(m.BuildID) > 0 {
		return nil
	}
	version := fileVersion{stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim}
	if k.versions[version] == "" {
		err := parallel.Guard(func() error {
			image, err := object.Map(found.file)
			if err == nil {
				defer image.Close()
				k.versions[version] = locate.Identify(image)
			}
			return err
		})
		if err != nil {
			return errGone
		}
	}
	m.ContentID = []byte(k.versions[version])
	return nil
}

func (k *keeper) wallTime(recorded uint64) time.Time {
	return time.Unix(0, int64(k.clock.Wall(recorded)))
}

func identityOf(m *abi.Mmap) string { return string(m.BuildID) + string(m.ContentID) }

// copy has the file copied in the background, and closes it.
func (k *keeper) copy(m *abi.Mmap, found reached) {
	path, id := m.Path, identityOf(m)
	if k.cache.Dir == "" || k.kept[id] {
		_ = found.file.Close()
		return
	}
	k.kept[id] = true
	k.copies <- func() {
		defer found.file.Close()
		copied, err := k.cache.AddFile(path, found.file)
		if err == nil && copied != id {
			err = errGone
		}
		k.fail(path, err)
	}
}

func (k *keeper) copyUnsampled(pid int32) {
	for _, m := range k.unsampled[pid] {
		if k.kept[identityOf(&m)] {
			continue
		}
		if found, err := k.reach(&m); err == nil {
			k.copy(&m, found)
		} else {
			k.fail(m.Path, err)
		}
	}
	delete(k.unsampled, pid)
}

func (k *keeper) keepVDSO() string {
	vdso, err := locate.RunningVDSO()
	if err != nil {
		return ""
	}
	if k.cache.Dir != "" {
		_, err = k.cache.AddVDSO()
		k.fail(locate.VDSOName, err)
	}
	return string(vdso.BuildID)
}

// fail notes the first reason why some code was not kept.
func (k *keeper) fail(path string, err error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if err != nil && k.firstFailure == nil {
		k.firstFailure = fmt.Errorf("%s: %w", path, err)
	}
}

// buildIDs returns the table from which perf lists and archives a recording's files. A reader applies it to every
// mapping of a path, so a path that stood for several files is left out: their mappings speak for themselves.
func (k *keeper) buildIDs() (table []perfdata.BuildID, mostBytes int) {
	const mostOverhead = 36 + 64 // an entry's fixed part, and its path's padding
	k.mutex.Lock()
	defer k.mutex.Unlock()
	table = slices.Clip(k.kernelIDs)
	for _, path := range slices.Sorted(maps.Keys(k.idsByPath)) {
		if id := k.idsByPath[path]; id != "" {
			table = append(table, perfdata.BuildID{Mode: abi.ModeUser, Pid: perfdata.HostPid, ID: []byte(id), Path: path})
		}
	}
	for _, entry := range table {
		mostBytes += mostOverhead + len(entry.Path)
	}
	return table, mostBytes
}

// finish waits for the copies.
func (k *keeper) finish() {
	close(k.copies)
	k.fail("a perf map or jitdump", k.jit.Close())
	k.copier.Wait()
}
