package analyze

import (
	"math"
	"time"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/timeline"
)

const (
	// firstRefresh comes early, and each wait after it is longer until it reaches the interval.
	firstRefresh = 150 * time.Millisecond
	// fade is what is left of a sample after one interval.
	fade = 7.0 / 8
	// liveHistory is how long address spaces are remembered. No sample is that far behind the latest record.
	liveHistory = uint64(5 * time.Second)
)

// Following says how to follow a live source.
type Following struct {
	Grain    Grain
	Interval time.Duration
	Fading   profile.Fading // empty, and without Describe
	Zeroes   func() bool    // whether a refresh drops all older samples
	Prepare  func()         // is called before each refresh
	// Publish takes each refresh, on the pipeline's goroutine. Sampling goes on meanwhile.
	Publish func(*Refresh)
}

// Refresh is the state of a live source at one moment. It never changes.
type Refresh struct {
	Profile *profile.Profile
	Quality Quality // since the start
	Rate    float64 // samples a second, since the refresh before
	Last    bool    // the source has ended
}

// follower is the state between refreshes.
type follower struct {
	*pass
	Following
	last     *Refresh
	lastAt   time.Time
	reached  uint64 // the time of the latest record, at the last refresh
	reloaded bool   // some names of generated code, since then
}

// Follow reads a live source until it ends, and publishes profiles in which old samples fade. The source must give
// every mapping before the samples that depend on it, as the recorder does, so nothing waits for a round to end.
func (s *Session) Follow(how Following) error {
	s.live = true
	s.Expect(profile.Detail{}) // most objects have faded before their lines are asked for
	f := &follower{Following: how, pass: &pass{Session: s, visit: s.summing(&how.Grain)}, last: new(Refresh), lastAt: time.Now()}
	f.Fading.Describe = func(frame profile.Frame) profile.Place {
		return profile.Describe(frame, s.Timeline.Objects(), s.Resolver, how.Grain.Detail)
	}
	batches, stop := s.readBatches()
	defer func() { _ = stop() }() // its error has been seen, or comes second
	return parallel.Guard(func() (err error) {
		started, wait := time.Now(), min(firstRefresh, how.Interval)
		for due := time.NewTimer(wait); err == nil; {
			select {
			case batch, more := <-batches:
				if !more {
					if err = stop(); err != nil {
						return err
					}
					return f.refresh(true)
				}
				if f.take(batch); len(batches) == 0 || f.heldBytes >= windowBytes {
					err = f.catchUp()
				}
			case <-due.C:
				// Until the first samples come, there is nothing to show but that.
				if err = f.refresh(false); s.Quality.Samples > 0 || time.Since(started) > time.Second {
					wait = min(3*wait, how.Interval)
				}
				due.Reset(wait)
			}
		}
		return err
	})
}

func (f *follower) catchUp() error {
	if f.Resolver.ReloadGenerated() {
		f.reloaded = true
		for _, worker := range f.workers {
			if worker != nil && worker.summer != nil {
				worker.forgetRecent()
			}
		}
	}
	err := f.flush(math.MaxUint64)
	f.Timeline.Forget(f.latest - min(f.latest, liveHistory))
	return err
}

func (f *follower) refresh(last bool) error {
	if err := f.catchUp(); err != nil {
		return err
	}
	f.Prepare()
	elapsed, arrived := time.Since(f.lastAt), f.Quality.Samples-f.last.Quality.Samples
	next := &Refresh{Profile: f.last.Profile, Quality: f.Quality, Rate: float64(arrived) / elapsed.Seconds(), Last: last}
	if f.reached > 0 && f.latest > f.reached { // samples come in batches, so their own clock gives a steadier rate
		next.Rate = float64(arrived) / time.Duration(f.latest-f.reached).Seconds()
	}
	if f.reached = f.latest; arrived == 0 {
		f.reached = 0
	}
	if f.lastAt = f.lastAt.Add(elapsed); !last || arrived > 0 || next.Profile == nil {
		factor := math.Pow(fade, float64(elapsed)/float64(f.Interval))
		if f.Zeroes() {
			factor = 0
		}
		next.Profile = f.sum(factor)
	}
	f.last = next
	f.Publish(next)
	return nil
}

func (f *follower) sum(factor float64) *profile.Profile {
	if f.reloaded {
		f.Fading.Rename()
		f.reloaded = false
	}
	var fresh []*profile.Builder
	for _, worker := range f.workers {
		if worker != nil {
			fresh = append(fresh, &worker.samples)
		}
	}
	sum, threads := f.Fading.Step(factor, fresh), map[int32]timeline.CommID{}
	for _, worker := range f.workers {
		if worker != nil && worker.summer != nil {
			worker.samples.Reset()
			worker.forgetRecent()
		}
	}
	for _, context := range sum.Contexts {
		if _, listed := threads[context.Pid]; !listed {
			threads[context.Pid] = context.Comm
		}
		threads[context.Tid] = context.Comm
	}
	used := make([]bool, len(f.Timeline.Objects()))
	for _, frame := range sum.Frames {
		if frame.Object >= 0 {
			used[frame.Object] = true
		}
	}
	f.Resolver.DropPages()
	f.Resolver.Keep(func(object *timeline.Object) bool { return used[object.ID] })
	sum.Timeline, sum.Resolver = f.Timeline.Snapshot(threads), f.Resolver
	return sum
}
