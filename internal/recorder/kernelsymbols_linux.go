package recorder

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/locate"
)

// kernelSymbols copies the running kernel's symbols to the cache. The kernel takes longer to print them than a short
// recording takes otherwise, so this is the first thing to start and the last to end.
type kernelSymbols struct {
	finder *locate.Finder // holds them, once they have been read
	done   chan error

	pause  atomic.Pointer[func()]
	needed chan struct{}
	hurry  func() // closes needed
}

func keepKernelSymbols(options *Options) *kernelSymbols {
	k := &kernelSymbols{
		finder: locate.NewFinder(locate.Options{CacheDir: options.Cache}, locate.Origin{}),
		done:   make(chan error, 1), needed: make(chan struct{}),
	}
	k.hurry = sync.OnceFunc(func() { close(k.needed) })
	if options.Cache == "" || !slices.ContainsFunc(options.Events[0], func(e event.Event) bool { return !e.Attr.Has(abi.AttrExcludeKernel) }) {
		close(k.done)
		return k
	}
	go func() {
		k.done <- k.finder.KeepKernel(func() {
			if pause := k.pause.Swap(nil); pause != nil {
				(*pause)()
			}
		})
	}()
	return k
}

// giveWay pauses the copy while the target runs, since it slows a thread on the same core and matters only after a
// reboot. It goes on when the workload ends, when names are needed, or when the recording has lasted so long that
// the copy no longer shows in it.
func (k *kernelSymbols) giveWay(workloadEnded <-chan struct{}) {
	const shortRun, longRun = 2 * time.Millisecond, 5 * time.Second
	time.AfterFunc(shortRun, func() {
		k.pause.Store(new(func() {
			select {
			case <-workloadEnded:
			case <-k.needed:
			case <-time.After(longRun):
			}
		}))
	})
}

func (k *kernelSymbols) wait() error {
	k.hurry()
	if err := <-k.done; err != nil {
		return fmt.Errorf("%s: %w", locate.KernelName, err)
	}
	return nil
}
