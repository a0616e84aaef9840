// Package jitfiles copies the perf maps and jitdump files of recorded processes, which may be in a container's
// /tmp and gone, or overwritten, by the time the recording is read.
package jitfiles

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/jit"
	"github.com/perfx/perfx/internal/timeline"
)

// copyInterval is how far behind the copies are if the recorder is killed.
const copyInterval = 250 * time.Millisecond

// Keeper copies on a goroutine of its own, so that a large file never delays the draining of rings.
type Keeper struct {
	dir        string
	stop, done chan struct{}
	failure    error // the first one; the goroutine owns it until done

	mutex   sync.Mutex
	running map[int32]*process
	files   []*watchedFile
}

type process struct {
	since  uint64 // the time of its first mapping of generated code
	folder string
	start  time.Time
	owners []uint32
	files  map[string]*watchedFile // by the name of the copy
}

// NewKeeper starts to keep copies under a recording's own folder, which is created only if there is one to keep.
func NewKeeper(dir string) *Keeper {
	k := &Keeper{dir: dir, stop: make(chan struct{}), done: make(chan struct{}), running: map[int32]*process{}}
	go k.run()
	return k
}

// Observe takes in any record with its time. Call it soon after the record was made, while the process can still be reached.
func (k *Keeper) Observe(layout *abi.Layout, record []byte, when uint64) {
	switch abi.DecodeHeader(layout.Order, record).Type {
	case abi.RecordMmap2:
		if m, ok := layout.Mmap(record); ok && (timeline.IsGenerated(&m) || jit.IsDump(m.Path)) {
			k.mapped(&m, when)
		}
	case abi.RecordComm:
		if comm, ok := layout.Comm(record); ok && comm.Misc&abi.MiscCommExec != 0 {
			k.ended(comm.Pid, when)
		}
	case abi.RecordExit:
		if task, ok := layout.Task(record); ok && task.Pid == task.Tid {
			k.ended(task.Pid, when)
		}
	}
}

func (k *Keeper) mapped(m *abi.Mmap, when uint64) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	pid, p := int(m.Pid), k.running[m.Pid]
	if p == nil {
		p = &process{
			since: when, folder: filepath.Join(k.dir, jit.KeptFolderName(m.Pid, when)), start: capture.StartTime(pid),
			owners: append(statusNumbers(pid, "Uid"), uint32(os.Geteuid())), files: map[string]*watchedFile{},
		}
		k.running[m.Pid] = p
		// The last of a process's pids is the one that it sees itself.
		if pids := statusNumbers(pid, "NSpid"); len(pids) > 0 {
			k.watch(p, pid, "/tmp/"+jit.MapName(int32(pids[len(pids)-1])), jit.KeptMap)
		}
	}
	if jit.IsDump(m.Path) && p.files[jit.KeptDump] == nil {
		k.watch(p, pid, m.Path, jit.KeptDump)
	}
}

func statusNumbers(pid int, field string) (numbers []uint32) {
	for _, word := range capture.StatusField(pid, field) {
		if number, err := strconv.ParseUint(word, 10, 32); err == nil {
			numbers = append(numbers, uint32(number))
		}
	}
	return numbers
}

// watch holds the file's directory open, which keeps it in reach after the process and its mounts are gone.
// Java writes its map only as it exits.
func (k *Keeper) watch(p *process, pid int, original, copyName string) {
	root, err := os.OpenRoot(capture.ProcPath(pid, "root"))
	if err != nil {
		return
	}
	defer root.Close()
	dir, err := root.OpenRoot("." + path.Dir(original))
	if err != nil {
		return
	}
	f := &watchedFile{process: p, dir: dir, name: path.Base(original), copyPath: filepath.Join(p.folder, copyName)}
	f.reopen()
	p.files[copyName], k.files = f, append(k.files, f)
}

func (k *Keeper) ended(pid int32, when uint64) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	// Records from different CPUs arrive out of order, so this may be the exec that began the process.
	if p := k.running[pid]; p != nil && when >= p.since {
		delete(k.running, pid)
		for _, f := range p.files {
			f.ended = true
		}
	}
}

func (k *Keeper) run() {
	defer close(k.done)
	ticker := time.NewTicker(copyInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			k.copyAll(false)
		case <-k.stop:
			k.copyAll(true)
			return
		}
	}
}

func (k *Keeper) copyAll(last bool) {
	k.mutex.Lock()
	all := slices.Clone(k.files)
	k.files = slices.DeleteFunc(k.files, func(f *watchedFile) bool { return f.ended || last })
	remaining := slices.Clone(k.files)
	k.mutex.Unlock()
	for _, f := range all {
		k.failure = cmp.Or(k.failure, f.update())
		if len(remaining) > 0 && remaining[0] == f {
			remaining = remaining[1:]
		} else {
			f.close()
		}
	}
}

// Close brings the copies up to date. An error means that one is incomplete; the recording itself is unharmed.
func (k *Keeper) Close() error {
	close(k.stop)
	<-k.done
	return k.failure
}
