// Package jitfiles copies the perf maps and jitdump files of recorded processes, which may be in a container's
// /tmp and gone, or overwritten, by the time the recording is read.
package jitfiles

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/locate"
)

// copyInterval is how far behind the copies are if the recorder is killed.
const copyInterval = 250 * time.Millisecond

// Keeper copies on a goroutine of its own, so that a large file never delays the draining of rings.
type Keeper struct {
	cache      locate.Cache
	stop, done chan struct{}
	failure    error // the first one; the goroutine owns it until done

	mutex   sync.Mutex
	running map[int32]*process
	files   []*watchedFile
}

type process struct {
	since  uint64 // the time of its first mapping of generated code
	key    string
	start  time.Time
	owners []uint32
	files  map[locate.Part]*watchedFile
}

// NewKeeper starts to keep copies in a cache.
func NewKeeper(cache locate.Cache) *Keeper {
	k := &Keeper{cache: cache, stop: make(chan struct{}), done: make(chan struct{}), running: map[int32]*process{}}
	if cache.Dir == "" {
		close(k.done) // there is nothing to wake up for
	} else {
		go k.run()
	}
	return k
}

// Mapped takes in a mapping of generated code or of a jitdump, and returns the key to the process's copies.
// Call it soon after the mapping was made, while the process can still be reached.
func (k *Keeper) Mapped(m *abi.Mmap, when uint64) (key []byte) {
	if k.cache.Dir == "" {
		return nil
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	pid, p := int(m.Pid), k.running[m.Pid]
	if p == nil {
		p = &process{
			since: when, key: locate.NewJITKey(), start: capture.StartTime(pid), owners: userIDs(pid),
			files: map[locate.Part]*watchedFile{},
		}
		k.running[m.Pid] = p
		if own := capture.OwnPid(pid); own != 0 {
			k.watch(p, pid, locate.JITMapPath(int32(own)), locate.PartPerfMap)
		}
	}
	if locate.IsJITDump(m.Path) && p.files[locate.PartJITDump] == nil {
		k.watch(p, pid, m.Path, locate.PartJITDump)
	}
	return []byte(p.key)
}

func userIDs(pid int) (ids []uint32) {
	for _, word := range capture.StatusField(pid, "Uid") {
		if id, err := strconv.ParseUint(word, 10, 32); err == nil {
			ids = append(ids, uint32(id))
		}
	}
	return ids
}

// watch holds the file's directory open, which keeps it in reach after the process and its mounts are gone.
// Java writes its map only as it exits.
func (k *Keeper) watch(p *process, pid int, original string, part locate.Part) {
	root, err := os.OpenRoot(capture.ProcPath(pid, "root"))
	if err != nil {
		return
	}
	defer root.Close()
	dir, err := root.OpenRoot("." + path.Dir(original))
	if err != nil {
		return
	}
	f := &watchedFile{process: p, dir: dir, name: path.Base(original), part: part}
	f.reopen()
	p.files[part], k.files = f, append(k.files, f)
}

// Ended takes in the exit of a process, or its exec of another program.
func (k *Keeper) Ended(pid int32, when uint64) {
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
		k.failure = cmp.Or(k.failure, f.update(k.cache))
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
