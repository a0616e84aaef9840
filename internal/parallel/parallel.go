// Package parallel runs work on every core. It is also where a fault on a memory-mapped file becomes an error,
// so code that reads a mapping runs under one of its functions.
package parallel

import (
	"errors"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// ErrShrunk reports a read from a mapped file that no longer has those bytes.
var ErrShrunk = errors.New("a file shrank while it was being read; wait until it is completely written, then run the command again")

// ErrOverwritten reports a mapped file whose bytes are no longer those that were checked. Guard returns a panic with it.
var ErrOverwritten = errors.New("the recording was overwritten while it was being read; wait until it is completely written, then run the command again")

// Workers is the number of goroutines that share a job. The GOMAXPROCS environment variable sets it.
func Workers() int { return workers() }

// The runtime may change its own figure while a job is running, so it is read once.
var workers = sync.OnceValue(func() int { return runtime.GOMAXPROCS(0) })

// Guard runs work on this goroutine, and returns ErrShrunk if it faults on a mapped file.
func Guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = ErrShrunk
		default:
			if cause != any(ErrOverwritten) {
				panic(cause)
			}
			err = ErrOverwritten
		}
	}()
	return work()
}

// Each calls work for every index below n, in rising order of start, and waits for the calls to end.
// Worker is below Workers(), and no two calls have the same one at once.
// An error stops new calls; the one returned is that of the lowest index.
func Each(n int, work func(worker, index int) error) error {
	var (
		next     atomic.Int64
		group    sync.WaitGroup
		mutex    sync.Mutex
		failure  error
		failedAt = n
	)
	run := func(worker int) {
		var index int
		err := Guard(func() error {
			for {
				if index = int(next.Add(1)) - 1; index >= n {
					return nil
				}
				if err := work(worker, index); err != nil {
					return err
				}
			}
		})
		if err != nil {
			next.Store(int64(n))
			mutex.Lock()
			defer mutex.Unlock()
			if index < failedAt {
				failure, failedAt = err, index
			}
		}
	}
	for worker := 1; worker < min(Workers(), n); worker++ {
		group.Go(func() { run(worker) })
	}
	run(0)
	group.Wait()
	return failure
}

// Both is Each for two different jobs.
func Both(first, second func() error) error {
	jobs := [...]func() error{first, second}
	return Each(len(jobs), func(_, index int) error { return jobs[index]() })
}
